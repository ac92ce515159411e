"""Runs that outlive their host, and stores that are damaged."""

import contextlib
import json
import shutil
import signal
import sqlite3
import stat
import subprocess

import pandas as pd
import psutil
import pytest

from rlm import Agent, InputError, Limits, Model, RLMError, StoreError, Table, tool
from rlm.events import Committed, RunStarted, Warned
from rlm.store import retention
from rlm.store.folder import SessionFolder
from rlm.testing import ModelError, step
from rlm.views.listing import list_sessions
from rlm_kernels.sandbox import obstacle
from tests.endpoint import Endpoint
from tests.support import RLM, prompt_text, require, rlm_cli, scripted, wait_until

pytestmark = pytest.mark.slow

KILLED_TWICE = """
import os, pathlib, sys
if "rlm_kernels.guest" in sys.orig_argv:
    folder = pathlib.Path(__file__).parent
    (folder / f"start-{os.getpid()}").touch()
    if len(list(folder.glob("start-*"))) < 3:
        os.kill(os.getpid(), 9)
"""
HANG = """
import subprocess, time
total += 1000
subprocess.Popen(["sleep", "1000"], start_new_session=True)
open("hanging", "w").close()
sum(range(10**13))
"""


def halted_run(*codes, inputs=None, **options):
    result = Agent(scripted(*codes), limits=Limits(steps=len(codes)), **options).run("Go.", inputs)
    assert result.status == "halted"
    return SessionFolder.find(result.session_id)


def go_on(folder, *codes, **options):
    model = scripted(*codes)
    return Agent(model, **options).resume(folder.id, limits=Limits(steps=20)), model


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("death", "sandbox"), [(signal.SIGKILL, "auto"), (signal.SIGKILL, "off"), (signal.SIGINT, "auto")]
)
def test_a_host_that_dies_in_mid_step_leaves_no_process_and_the_run_resumes(home, death, sandbox):
    require(sandbox == "off" or obstacle() is None, obstacle())
    with Endpoint([step("total = 1"), step(HANG), step("final(total)")]) as endpoint:
        flags = ["--model", "openai/m", "--api-base", endpoint.url, "--sandbox", sandbox, "--json"]
        host = subprocess.Popen(
            [*RLM, "run", "Go.", *flags], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        wait_until(lambda: list(home.glob("sessions/*/workspace/hanging")))
        (folder,) = SessionFolder.all()
        with pytest.raises(InputError, match=f"driven by process {host.pid}"):
            Agent(scripted()).resume(folder.id)
        family, runtime = psutil.Process(host.pid).children(recursive=True), folder.live_kernel().parent
        host.send_signal(death)
        printed, errors = host.communicate(timeout=60)
        wait_until(lambda: not any(map(alive, family)))
        assert len(family) >= 3 and not runtime.exists() and "Traceback" not in errors
        if death == signal.SIGINT:
            assert (host.returncode, json.loads(printed)["status"]) == (5, "halted")
        resumed = rlm_cli("resume", "--all" if death == signal.SIGKILL else folder.id[:8], "--json")
    result = json.loads(resumed.stdout)
    assert (resumed.returncode, result["output"], result["usage"]["calls"]) == (0, 1, 3)
    assert "Step 2 did not complete" in endpoint.requests[-1].texts[-1]


def cut_journal(folder, before):
    """As if the host had been killed just before the last event of that type."""
    with contextlib.closing(sqlite3.connect(folder.path / "journal.sqlite")) as db, db:
        db.execute(
            "DELETE FROM events WHERE seq >= (SELECT max(seq) FROM events WHERE data LIKE ?)",
            [f'{{"type":"{before}"%'],
        )


def test_a_recorded_reply_is_not_paid_for_again():
    folder = halted_run("x = [1]", "x.append(2)")
    cut_journal(folder, before="step_started")
    result, model = go_on(folder, "final(x)")
    assert (result.output, len(model.calls), result.usage.calls) == ([1, 2], 1, 3)


def test_a_reply_to_an_uncommitted_step_is_dropped_with_it():
    folder = halted_run("x = [1]", "x.append(2)", "'unseen'")
    journal = folder.read()
    lost = next(event.seq for event in journal.of(Committed) if event.step == 2)
    reply = max(event.seq for event in journal.events if event.type == "model_called")
    (folder.path / "journal.sqlite").unlink()
    with contextlib.closing(folder.journal(write=True)) as rewritten:
        for event in journal.events[:reply]:
            if event.seq != lost:
                rewritten.append(event)
    result, model = go_on(folder, "final(x)")
    assert result.output == [1] and "unseen" not in prompt_text(model.calls[0])
    assert [taken.status for taken in result.steps] == ["ok", "undone", "not_run", "stopped"]


def test_a_run_keeps_its_budget_type_and_result_across_resumptions():
    first = Agent(scripted("x = 2", ModelError("down"))).run("Go.", output=int, limits=Limits(steps=2))
    assert first.status == "failed"
    assert "steps=2" in Agent(scripted("final('two')")).resume(first.session_id).reason
    result, _ = go_on(SessionFolder.find(first.session_id), "final(x)")
    assert (result.output, result.usage.calls) == (2, 3)
    assert Agent(scripted()).resume(first.session_id).output == 2
    with Agent(scripted("final(x + y)")).session({"y": 1}, resume=first.session_id) as session:
        assert session.run("And now?").output == 3


def test_a_session_is_not_resumed_without_the_code_that_guarded_it():
    folder = halted_run("pass", redact=str.upper)
    with pytest.raises(InputError, match="started with redact"):
        go_on(folder)


def test_a_resuming_agent_cannot_drop_an_approval_or_lift_the_runs_own_cap():
    def pay(): ...

    with pytest.raises(InputError, match="approval=True on pay"):
        go_on(halted_run("pass", tools=[tool(pay, approval=True)]), tools=[pay])
    agent = Agent(scripted("pass", dollars_per_call=2), limits=Limits(dollars=100))
    assert "dollars=1." in agent.resume(agent.run("Go.", limits=Limits(dollars=1)).session_id).reason


def test_a_changed_input_file_is_detected(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("amount\n1.00\n")
    folder = halted_run("pass", inputs={"a": path})
    path.write_text("amount\n1.01\n")
    result, _ = go_on(folder, "final(a['amount'].sum())")
    assert result.output == 1.0 and "a.csv has changed" in result.warnings[0]


def test_a_lazy_input_is_queried_in_the_sandbox_and_must_not_change(tmp_path):
    (tmp_path / "parts").mkdir()
    (path := tmp_path / "parts" / "a.parquet").write_bytes(pd.DataFrame({"n": [1, 2]}).to_parquet())
    folder = halted_run("big = data.filter('n > 1')", inputs={"data": Table(path.parent, lazy=True)})
    with Agent(scripted()).session(resume=folder.id) as session:
        assert (
            session.execute("print(big.fetchall()[0][0], sql('SELECT count(*) FROM data').iloc[0, 0])").output
            == "2 2"
        )
    path.write_bytes(path.read_bytes() + b" ")
    with pytest.raises(InputError, match="old and new figures would mix"):
        go_on(folder)


def test_damaged_snapshots_give_the_last_good_state_with_a_notice():
    folder = halted_run("big = b'x' * 100_000; n = 1", "n = 2")
    files = folder.kernel.state / "snapshots"
    (files / folder.read().last(Committed).snapshot).write_text("{}")
    next(path for path in files.iterdir() if path.stat().st_size > 90_000).write_bytes(b"y" * 100_000)
    result, _ = go_on(folder, "final([n, 'big' in globals()])")
    assert result.output == [1, False] and result.steps[1].status == "undone"
    assert "latest snapshot is damaged" in result.warnings[0] and "is corrupt" in result.warnings[0]


def test_a_snapshot_that_cannot_be_written_fails_the_run_and_loses_only_that_step():
    full = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))"
    failed = Agent(scripted("n = 1", f"{full}\nn = 'x' * 99_999", "final(n)")).run("Go.")
    assert failed.status == "failed" and "could not be saved" in failed.reason
    assert go_on(SessionFolder.find(failed.session_id), "final(n)")[0].output == 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("PRAGMA user_version=99", "has format 99"),
        ("UPDATE events SET data = replace(data, 'Go.', 'No.')", "is damaged"),
        ("DELETE FROM events WHERE seq = 2", "event 2 is damaged"),
        (None, "cannot be"),
    ],
)
def test_a_damaged_or_newer_journal_is_a_clear_error(home, damage, message):
    folder = SessionFolder.create()
    with contextlib.closing(folder.journal(write=True)) as journal:
        for event in (Warned(text="a"), RunStarted(task="Go.", settings={}), Warned(text="b")):
            journal.append(event)
    path = folder.path / "journal.sqlite"
    if damage:
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.execute(damage)
    else:
        path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(StoreError, match=message):
        Agent(scripted()).resume(folder.id)
    assert [session.state for session in list_sessions()] == ["unreadable"]


def test_a_torn_last_write_leaves_the_events_before_it(tmp_path):
    folder, copy = SessionFolder.create(), SessionFolder(tmp_path / "copy")
    with contextlib.closing(folder.journal(write=True)) as journal:
        journal.append(Warned(text="whole"))
        journal.append(Warned(text="torn"))
        shutil.copytree(folder.path, copy.path, ignore=shutil.ignore_patterns("*-shm"))
    log = copy.path / "journal.sqlite-wal"
    log.write_bytes(log.read_bytes()[:-100])
    assert [event.text for event in copy.read().events] == ["whole"]


def test_the_store_is_private_and_no_key_reaches_it_or_the_kernel(home, monkeypatch):
    monkeypatch.setenv("SOME_SERVICE_TOKEN", "sk-in-the-environment")
    with Endpoint([step("import os; final(dict(os.environ))")]) as endpoint:
        result = Agent(Model("openai/m", api_base=endpoint.url, api_key="sk-given"), sandbox="off").run("Go.")
    assert "PATH" in result.output and "sk-" not in str(result.output)
    assert not any(b"sk-given" in path.read_bytes() for path in home.rglob("*") if path.is_file())
    folder = SessionFolder.find(result.session_id).path
    assert [stat.S_IMODE(path.stat().st_mode) for path in (home, folder, folder / "journal.sqlite")] == [
        0o700,
        0o700,
        0o600,
    ]


def test_persist_false_leaves_nothing_and_still_survives_its_kernel(home, tmp_path_factory, monkeypatch):
    scratch = tmp_path_factory.mktemp("t")
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    result = Agent(scripted("x = [n]", "import os; os._exit(1)", "final(x)"), persist=False).run(
        "Go.", {"n": 1}
    )
    assert result.output == [1] and not home.exists() and not list(scratch.iterdir())


def test_the_cap_takes_the_oldest_finished_variables_and_never_a_journal(home, monkeypatch):
    monkeypatch.setattr(retention, "KEPT_BYTES", 150_000)
    unfinished = halted_run("x = b'0' * 100_000")
    old, new = (Agent(scripted(f"x = b'{n}' * 100_000; final(len(x))")).run("Go.").session_id for n in (1, 2))
    assert [
        retention.is_expired(SessionFolder.find(session_id)) for session_id in (unfinished.id, old, new)
    ] == [
        False,
        True,
        False,
    ]
    assert Agent(scripted()).resume(old).output == 100_000
    with pytest.raises(InputError, match="no longer kept"):
        Agent(scripted()).session(resume=old)


def test_a_kept_kernel_is_joined_with_what_no_snapshot_holds_and_then_times_out():
    agent = Agent(scripted("numbers = iter(n for n in range(9)); final(next(numbers))"), keep_alive=30)
    folder = SessionFolder.find(agent.run("Go.").session_id)
    assert folder.live_kernel()
    with agent.session(resume=folder.id, keep_alive=0.5) as session:
        assert session.execute("next(numbers)").output == "1"
    wait_until(lambda: folder.live_kernel() is None)


def test_a_kernel_that_exits_as_it_starts_shows_its_stderr(tmp_path, monkeypatch):
    (tmp_path / "ipykernel.py").write_text("raise SystemExit('this ipykernel is broken')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(RLMError, match=r"(?s)did not start.*code 1.*this ipykernel is broken"):
        Agent(scripted(), sandbox="off").session()


def test_a_kernel_that_is_killed_as_it_starts_is_started_again(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(KILLED_TWICE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert Agent(scripted("final(len('ab'))"), sandbox="off").run("Go.").output == 2
    assert len(list(tmp_path.glob("start-*"))) == 3


def test_the_typed_copy_of_a_lazy_csv_belongs_to_its_session(home, tmp_path, monkeypatch):
    monkeypatch.delenv("CONTEXTFIELDS_CACHE", raising=False)
    (path := tmp_path / "a.csv").write_text("amount\n1.50\n2.25\n")
    model = scripted("final(sql('SELECT sum(amount) FROM a').iloc[0, 0])")
    result = Agent(model).run("Go.", {"a": Table(path, lazy=True)})
    assert result.output == 3.75
    assert len(list(SessionFolder.find(result.session_id).kernel.inputs.glob("*.parquet"))) == 1
