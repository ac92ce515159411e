"""One virtual environment for each system, kept in the user's cache folder."""

import subprocess
import sys
import tomllib
import venv
from pathlib import Path

from platformdirs import user_cache_path

CHECKOUT = Path(__file__).parents[2]
CACHE = user_cache_path("rlm-jupyter-peers")
SHARED = ["numpy==2.4.6", "pandas==3.1.2", "pyarrow==27.0.0"]
"""Every system computes with the same libraries."""
PEERS = {
    "rlms": ["rlms[ipython]==0.1.3"],
    "dspy": ["dspy==3.5.1"],
    "smolagents": ["smolagents[openai]==1.26.0"],
}


def python(name: str) -> Path:
    return CACHE / name / "bin" / "python"


def prepare(name: str) -> None:
    """Install a peer once, and the checkout anew each time. pip byte-compiles what it installs."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    requirements = SHARED + (project["dependencies"] if name == "ours" else PEERS[name])
    stamp, wanted = CACHE / name / "installed.txt", "\n".join([sys.version, *requirements])
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing {name} into {stamp.parent}", file=sys.stderr)
        venv.create(stamp.parent, clear=True, symlinks=True)
        _install(name, *requirements)
        stamp.write_text(wanted)
    if name == "ours":
        _install(name, "--no-deps", "--force-reinstall", str(CHECKOUT))


def _install(name: str, *arguments: str) -> None:
    command = [sys.executable, "-m", "pip", "--python", str(python(name)), "install", "--compile", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"pip could not install {name}:\n{done.stderr}")
