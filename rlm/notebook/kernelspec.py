"""Registers the proxy with Jupyter, for good or for one command."""

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rlm.store.folder import home

NAME = "rlm"


def install(prefix: str | None = None) -> Path:
    """Installs the kernelspec for this user, or under `prefix`.

    An `RLM_HOME` that is set now goes into it.
    """
    from jupyter_client.kernelspec import KernelSpecManager

    env = {"RLM_HOME": str(home())} if os.environ.get("RLM_HOME") else {}
    with tempfile.TemporaryDirectory() as scratch:
        source = _write(Path(scratch) / NAME, env)
        return Path(KernelSpecManager().install_kernel_spec(str(source), NAME, not prefix, prefix=prefix))


@contextlib.contextmanager
def temporary(session_id: str, *flags: str) -> Iterator[dict[str, str]]:
    """An environment in which Jupyter's kernel `rlm` joins this session, whatever is installed."""
    with tempfile.TemporaryDirectory(prefix="rlm-attach-") as scratch:
        _write(Path(scratch) / "kernels" / NAME, {"RLM_HOME": str(home()), "RLM_SESSION": session_id}, *flags)
        path = os.pathsep.join(filter(None, (scratch, os.environ.get("JUPYTER_PATH"))))
        yield {**os.environ, "JUPYTER_PATH": path}


def _write(folder: Path, env: dict[str, str], *flags: str) -> Path:
    spec = {
        # A bare `python` would mean the server's own. -P keeps the notebook's folder off the path.
        "argv": [sys.executable, "-P", "-m", "rlm.notebook", "-f", "{connection_file}", *flags],
        "display_name": "rlm (attach to an agent)",
        "language": "python",
        "interrupt_mode": "message",
        "env": {name: value.replace("$", "$$") for name, value in env.items()},  # Jupyter expands `$`.
        "metadata": {"debugger": False},
    }
    folder.mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps(spec, indent=2))
    return folder
