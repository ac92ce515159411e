"""Runs that pass from one process to another."""

import json
import os
import signal
import subprocess
import sys
import threading

import pandas as pd
import pexpect
import psutil
import pytest

from rlm import Agent, InputError, Model
from rlm.cli import main
from rlm.events import RunStarted
from rlm.sessions import triggers
from rlm.store.folder import SessionFolder
from rlm.testing import step
from tests.endpoint import Endpoint
from tests.support import RLM, ROOT, rlm_cli, scripted, wait_until

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "examples"
AUDIT = ["run", "Audit.", "--agent", "staged_audit:agent"]


@pytest.fixture
def ledger(tmp_path):
    (tmp_path / "ledger.csv").write_text("id,vendor,amount\nP-1,Acme,120.50\nP-2,=1+1,7400.25\n")
    return tmp_path / "ledger.csv"


@pytest.fixture
def command(capsys):
    """For commands that drive no run, and so need no process of their own."""

    def run(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run


def latest(command):
    return json.loads(command("ls", "--json")[1])[0]


def kill(pid, session_id):
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not SessionFolder.find(session_id).is_driven())


def test_a_run_killed_while_asking_still_waits_and_sends_exactly_once(
    home, mailbox, ledger, command, tmp_path
):
    arguments = [*RLM[1:], *AUDIT, str(ledger), "--out", str(tmp_path / "out")]
    with pexpect.spawn(RLM[0], arguments, cwd=EXAMPLES, timeout=100) as terminal:
        terminal.expect("(?s)Select the payments.*Approve")
        terminal.sendline("maybe")
        terminal.expect("Type y or n")
        terminal.sendline("y")
        terminal.expect("(?s)send_report\\(\\) needs approval.*audit@example.com.*Approve")
        session_id = latest(command)["id"]
        kill(terminal.pid, session_id)
    session = latest(command)
    assert (session["state"], session["owner"], mailbox.keys) == ("waiting", "user", [])
    assert f"rlm approve {session['pending']['id']}" in command("ls")[1]
    assert pd.read_csv(tmp_path / "out" / "findings.csv").vendor.tolist() == ["'=1+1"]
    assert "7,400.25" in (tmp_path / "out" / "report.html").read_text()

    approve = [*RLM, "approve", session_id, "--json"]
    rivals = [subprocess.Popen(approve, stdout=subprocess.PIPE, stderr=subprocess.PIPE) for _ in range(2)]
    outputs = {rival.communicate()[0]: rival.returncode for rival in rivals}
    assert sorted(outputs.values()) == [0, 2]
    result = json.loads(max(outputs, key=len))
    assert (result["output"], [action["key"] for action in result["actions"]]) == (7400.25, mailbox.keys)

    code, _, error = command("approve", session_id)
    assert (code, len(mailbox.keys)) == (2, 1) and "already approved" in error and "completed" in error


def test_a_host_killed_in_mid_send_leaves_the_action_unknown_and_unrepeated(
    home, mailbox, ledger, command, tmp_path
):
    (tmp_path / "trusting.py").write_text(
        f"import sys\nsys.path.append({str(EXAMPLES)!r})\nfrom staged_audit import make_agent\n"
        "agent = make_agent(on_request=lambda pending: None if pending.takes_answer else True)\n"
    )
    mailbox.holding = True
    started = rlm_cli(
        "run",
        "Audit.",
        ledger,
        "--agent",
        "trusting:agent",
        "--detach",
        "--json",
        "--events",
        "events",
        cwd=tmp_path,
    )
    host = json.loads(started.stdout)
    wait_until(lambda: mailbox.keys)
    session = latest(command)
    assert (session["state"], session["owner"], session["actions"][0]["state"]) == (
        "running",
        "agent",
        "submitted",
    )
    kill(host["pid"], host["session_id"])
    assert "action_submitted" in (tmp_path / "events").read_text()
    assert "send_report(): unknown" in command("ls")[1]

    resumed = rlm_cli("resume", host["session_id"], "--json")
    result = json.loads(resumed.stdout)
    assert (resumed.returncode, result["pending"]["kind"], result["actions"][0]["state"]) == (
        4,
        "action",
        "unknown",
    )
    code, _, error = command("answer", host["session_id"], "perhaps")
    assert code == 2 and "not one of the choices" in error
    settled = json.loads(rlm_cli("answer", host["session_id"], "done", "--json").stdout)
    assert (settled["output"], settled["actions"][0]["state"], len(mailbox.keys)) == (7400.25, "receipted", 1)


def test_the_example_runs(home, tmp_path):
    done = subprocess.run(
        [sys.executable, EXAMPLES / "staged_audit.py", tmp_path / "out"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert (
        "Sent so far: []" in done.stdout and "12500.25" in done.stdout and "already approved" in done.stderr
    )
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["findings.csv", "report.html"]


def test_a_started_run_is_steered_and_cancelled_and_its_key_stays_in_memory(home, command):
    key, steered = "sk-kept-in-memory", threading.Event()
    script = [lambda request: steered.wait(60) and step("kept = 41 + n"), step("import time\ntime.sleep(60)")]
    with Endpoint(script) as endpoint:
        model = Model("openai/scripted", api_base=endpoint.url, api_key=key)
        run = Agent(model).start("Count.", {"n": 1}, keep_alive=True)
        process = psutil.Process(run.pid)
        assert key not in " ".join([*process.cmdline(), *process.environ().values()])
        with pytest.raises(TimeoutError):
            run.wait(0.1)
        wait_until(lambda: endpoint.requests)
        assert command("steer", run.id, "Count twice.")[0] == 0
        steered.set()
        wait_until(lambda: len(endpoint.requests) == 2)
        run.cancel()
    assert (run.wait().status, latest(command)["kernel_alive"]) == ("halted", False)
    assert (
        "Count twice." in endpoint.requests[1].prompt and key in endpoint.requests[0].headers["authorization"]
    )
    assert not any(key.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert command("cancel", run.id)[0] == 2
    assert Agent(scripted("final(kept)")).resume(run.id).output == 42
    assert command("cancel", run.id)[0] == 0  # The resumed run was kept alive too.


def test_a_run_that_cannot_start_says_why_to_its_caller(home, tmp_path):
    with Endpoint([]) as endpoint, pytest.raises(InputError, match=r"absent\.csv"):
        Agent(Model("openai/x", api_base=endpoint.url)).start("Go.", {"x": tmp_path / "absent.csv"})
    with pytest.raises(InputError, match="top level of an importable module"):
        Agent(scripted()).start("Go.")
    with pytest.raises(InputError, match="stored session"):
        Agent("local").start("Go.", persist=False)
    assert SessionFolder.all() == []


def test_a_trigger_waits_for_its_last_run_and_passes_the_last_result_on(home, command):
    counting = step("final((last_result['output'] if last_result else 0) + len('x'))")
    with Endpoint([counting, step("ask_user('Go on?')"), counting]) as endpoint:
        run = [
            "run",
            "Count.",
            "--model",
            "openai/scripted",
            "--api-base",
            endpoint.url,
            "--trigger",
            "daily",
        ]
        assert rlm_cli(*run).stdout == "1\n"
        assert rlm_cli(*run).returncode == 4
        waiting = latest(command)["id"]
        code, _, error = command(*run)
        assert code == 2 and f"{waiting}, is waiting" in error
        assert command("cancel", waiting)[0] == 0
        assert "was cancelled" in command("answer", waiting, "yes")[2]
        assert rlm_cli(*run).stdout == "2\n"
        assert command(*run[:-1], "../up")[0] == 2


def test_a_trigger_says_when_its_last_result_was_deleted(home, caplog):
    with triggers.held("daily") as trigger:
        trigger(RunStarted(session_id="0123456789ab", task="Count.", settings={}, output=""))
    with triggers.held("daily") as trigger:
        assert trigger.last_result() is None
    assert "0123456789ab of the trigger daily has been deleted" in caplog.text
