"""Where the manual shows what a snippet or a command prints, it does."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

SESSION_ID = r"\b[0-9a-f]{12}\b"


def blocks(page, pattern):
    return re.findall(pattern, (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "count"), [("guides/approvals.md", 1), ("guides/long-tasks.md", 2), ("guides/skills.md", 1)]
)
def test_a_snippet_prints_what_the_page_says(page, count, capsys):
    pairs = blocks(page, r"```python\n(.*?)```\n\n```text\n(.*?)```")
    assert len(pairs) == count
    for code, output in pairs:
        exec(code, {})
        assert capsys.readouterr().out == output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "made"),
    [
        ("start/tutorial.md", "report.html"),
        ("guides/approvals.md", "results"),
        ("guides/recovery.md", "results/paid_twice.csv"),
        ("guides/reports.md", "audit.xlsx"),
        ("guides/reruns.md", "corrected/paid_twice.csv"),
        ("guides/verify.md", "results/paid_twice.csv"),
    ],
)
def test_a_command_prints_what_the_page_says(page, made, tmp_path):
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "RLM_HOME": str(tmp_path / "home")}

    def with_own_id(text):
        return re.sub(SESSION_ID, lambda _: next((tmp_path / "home" / "sessions").iterdir()).name, text)

    for exchange in re.split(r"(?m)^\$ ", "".join(blocks(page, r"```console\n(.*?)```")))[1:]:
        command, _, shown = exchange.partition("\n")
        printed = subprocess.run(
            ["bash", "-c", f"{with_own_id(command)} 2>&1"],
            cwd=folder,
            env=env,
            capture_output=True,
            text=True,
        ).stdout
        pattern = ".*".join(map(re.escape, re.split(r"(?m)^…\n|…", with_own_id(shown))))
        assert re.fullmatch(pattern, printed, re.DOTALL), f"$ {command}\n{printed}"
    assert (folder / made).exists()
