"""What commit 4c86770 stored must open, resume and verify. Never regenerate a fixture: add one.

The files are as it wrote them, but for their folder, which became the relative `stored-files/`.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from jupyter_client.manager import KernelManager
from nbclient import NotebookClient

from rlm import Agent, Limits, tool
from rlm.cli import main
from rlm.evidence import export, rerun, verify
from tests.evidence.exports import SharedReplays
from tests.support import prompt_text, rlm_cli, scripted

FIXTURE = Path(__file__).parent / "fixtures" / "release-1"
FINISHED, WAITING, DELEGATING, HALTED = "d6f45a8bdc0f", "db6354afbc73", "b458c8d81041", "1769c0f6f781"
ANSWER = {"total": 1180.25, "lines": [5], "rebate": 0.5, "first": "ok"}
LEDGER = pd.DataFrame(
    {"id": ["007", "008", "009"], "vendor": ["Acme", "Bolt", "Acme"], "amount": [1200.5, -30.25, 10.0]}
)


def rate(vendor: str) -> float:
    """A vendor's rebate."""
    return 0.25


@pytest.fixture(autouse=True)
def _stored(home, tmp_path, monkeypatch):
    shutil.copytree(FIXTURE / "sessions", home / "sessions")
    (tmp_path / "stored-files").mkdir()
    for file in (FIXTURE / "stored-files").iterdir():
        shutil.copy(file, tmp_path / "stored-files" / file.name.removesuffix(".txt"))
    monkeypatch.chdir(tmp_path)


def test_every_session_is_listed_and_shown(capsys):
    assert main(["ls", "--json"]) == 0
    states = {session["id"]: session["state"] for session in json.loads(capsys.readouterr().out)}
    assert states == {FINISHED: "uncertain", WAITING: "waiting", DELEGATING: "completed", HALTED: "halted"}
    for session in states:
        main(["show", session, "--all"])
    shown = capsys.readouterr().out
    assert "The vendors add up" in shown and "send(to='cfo')" in shown and "ZeroDivisionError" in shown


def test_a_finished_session_gives_its_result_and_verifies():
    result = Agent(scripted()).resume(FINISHED)
    assert (result.output, result.artifacts[0].path.read_text().count("\n")) == (ANSWER, 3)
    outcome = verify(FINISHED)
    assert outcome and outcome.first_difference is None, outcome


@pytest.mark.slow
def test_a_finished_session_reopens_with_all_its_variables():
    code = "final([type(caught).__name__, options.dayfirst, source(ledger).line.tolist(), note('method')])"
    with Agent(scripted(code), tools=[rate]).session(resume=FINISHED) as session:
        assert session.run("And?").output == ["HostCallError", True, [4, 5, 6], ["Summed by vendor."]]
        if sys.version_info[:2] == (3, 11):  # Functions are stored as bytecode.
            assert session.execute("rebate('Acme'), rebate.__name__").output == "(0.25, 'rebate')"


@pytest.mark.slow
def test_a_run_with_sub_calls_and_a_child_verifies():
    outcome = verify(DELEGATING, {"ledger": LEDGER})
    assert (bool(outcome), outcome.first_difference) == (True, None), outcome
    assert outcome.answer == ["supplier", [3], 1210.5]


@pytest.mark.slow
def test_a_waiting_session_makes_the_approved_call_once():
    sent = []

    def send(to: str) -> str:
        """Send the report."""
        sent.append(to)
        return "sent"

    agent = Agent(scripted("final([total, receipt])"), tools=[tool(send, approval=True, effect=True)])
    assert (agent.resume(f"{WAITING}-1", approve=True).output, sent) == ([1180.25, "sent"], ["cfo"])


@pytest.mark.slow
def test_a_halted_session_goes_on_from_what_its_prose_recorded():
    """Its answer was sent back once already, a helper was defined, and a step replaced the input."""
    model = scripted("final(total)", '{"add": [{"text": "The total is 1210.5.", "kind": "result"}]}')
    result = Agent(model).resume(HALTED, limits=Limits(steps=30))
    assert (result.status, result.output, len(model.calls)) == ("uncertain", 1210.5, 1)
    assert "`inputs.ledger`" in prompt_text(model.calls[0]) and result.steps[0].plots
    export(HALTED, "report.html")
    report = Path("report.html").read_text()
    assert "context map" in report and "[plot]" not in report and "ZeroDivisionError" in report


@pytest.mark.slow
def test_its_context_map_still_gives_its_note_and_helper():
    model = scripted("final(paid(ledger))", "{}")
    agent = Agent(model, context_map="stored-files/ledger.map.yaml", sandbox="off")
    assert agent.run("Total?", {"ledger": LEDGER}).output == 1180.25
    assert "Brackets are refunds." in prompt_text(model.calls[0])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "answer"), [("audit.py", "1180.25"), ("delegating.py", "1210.5")])
def test_an_exported_script_runs(name, answer):
    done = subprocess.run([sys.executable, f"stored-files/{name}"], capture_output=True, text=True)
    assert done.returncode == 0 and answer in done.stdout, done.stderr


@pytest.mark.slow
def test_an_exported_notebook_runs():
    notebook = NotebookClient(nbformat.read("stored-files/audit.ipynb", 4)).execute()
    assert "1180.25" in json.dumps(notebook.cells[-1].outputs)


@pytest.mark.slow
def test_an_installed_kernelspec_starts(tmp_path, monkeypatch):
    (folder := tmp_path / "kernels" / "rlm").mkdir(parents=True)
    shutil.copy(FIXTURE / "kernel.json", folder)
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    manager = KernelManager(kernel_name="rlm")
    manager.start_kernel(env={**os.environ, "RLM_SESSION": WAITING})
    client, heard = manager.client(), []
    client.start_channels()
    try:
        client.wait_for_ready(timeout=100)
        client.execute_interactive("print(total)", output_hook=heard.append, timeout=100)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
        rlm_cli("cancel", WAITING)  # The revived kernel would be kept for an hour.
    assert "1180.25\n" in "".join(message["content"].get("text", "") for message in heard)


@pytest.mark.slow
def test_its_exports_verify_with_no_store(home, monkeypatch):
    shutil.rmtree(home)
    SharedReplays().use(monkeypatch)
    for name in ("audit.ipynb", "audit.py"):
        outcome = verify(f"stored-files/{name}")
        assert outcome, outcome


@pytest.mark.slow
def test_its_export_reruns(home):
    shutil.rmtree(home)
    assert rerun("stored-files/audit.ipynb", agent=Agent(scripted(), tools=[rate])).output == ANSWER | {
        "rebate": 0.25
    }
    assert rerun("stored-files/delegating.py", {"ledger": LEDGER}).output == ["supplier", [3], 1210.5]
