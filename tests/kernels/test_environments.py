"""A table is handed over, in the sandbox, however Python and its packages are installed."""

import os
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from rlm import Agent
from rlm_kernels.sandbox import obstacle
from tests.support import ROOT, require, scripted

JOB = """
import pandas as pd
from own import Rate
from rlm import Agent
from rlm.evidence import verify
from rlm.testing import ScriptedModel, step

inputs = {"t": pd.DataFrame({"gross": [1.5, 2.5]}), "rate": Rate()}
code = "import getpass; getpass.getuser()\\nfinal(t.gross.sum() * rate.value)"
for sandbox in ("required", "off"):
    result = Agent(ScriptedModel([step(code)]), sandbox=sandbox).run("Total?", inputs)
    print(result.output)
print(verify(result.session_id, inputs).same_answer)
"""
PACKAGES = Path(site.getsitepackages()[0])


def bare_python(folder):
    venv.create(folder / "bare", symlinks=True)
    return folder / "bare/bin/python"


def by_pth(folder):
    python = bare_python(folder)
    [own] = folder.glob("bare/lib/*/site-packages")
    (own / "more.pth").write_text(f"import site; site.addsitedir({str(PACKAGES)!r})")
    return python, {}


def by_pythonpath(folder):
    """As `pip install --target` leaves them, beside the user's own module."""
    for package in PACKAGES.iterdir():
        (folder / "work" / package.name).symlink_to(package)
    return bare_python(folder), {"PYTHONPATH": os.pathsep.join(map(str, [".", ROOT, ROOT / "kernels"]))}


def by_link(folder):
    by_pth(folder)
    (folder / "work/venv").symlink_to(folder / "bare")
    return folder / "work/venv/bin/python", {}


def from_beside(folder):
    by_pth(folder)
    return "../bare/bin/python", {}


@pytest.mark.slow
@pytest.mark.parametrize("install", [by_pth, by_pythonpath, by_link, from_beside])
def test_the_main_job_runs(install, tmp_path):
    require(obstacle() is None and sys.prefix != sys.base_prefix, "It needs a sandbox, and a venv.")
    (work := tmp_path / "work").mkdir()
    (work / "own.py").write_text("class Rate:\n    value = 2")
    (work / "job.py").write_text(JOB)
    python, variables = install(tmp_path)
    env = os.environ | variables
    done = subprocess.run([python, "job.py"], cwd=work, env=env, capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["8.0", "8.0", "True"], done.stderr


def test_a_zip_on_the_search_path_can_be_imported_in_the_sandbox(tmp_path, monkeypatch):
    require(obstacle() is None, "It needs a sandbox.")
    with zipfile.ZipFile(path := tmp_path / "packages.zip", "w") as archive:
        archive.writestr("zipped_rates.py", "RATE = 2")
    monkeypatch.setenv("PYTHONPATH", str(path))
    monkeypatch.syspath_prepend(path)
    assert (
        Agent(scripted("import zipped_rates; final(zipped_rates.RATE)"), sandbox="required").run("Go.").output
        == 2
    )
