"""State that must be the same in every step, and with or without a restore."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pandas as pd
import pytest

from rlm import Agent, Limits, Table
from rlm.errors import StoreError
from rlm.evidence import verify
from rlm.store.folder import SessionFolder
from rlm.store.journal import Journal
from rlm.testing import step
from rlm.views.result import read_result
from tests.support import ROOT, prompt_text, scripted

pytestmark = pytest.mark.slow

HALF_UP = "import decimal\ndecimal.getcontext().rounding = decimal.ROUND_HALF_UP"
CENTS = "str(decimal.Decimal('2.665').quantize(decimal.Decimal('0.01')))"


@pytest.mark.parametrize("wait", ["", "import asyncio\nawait asyncio.sleep(0)\n"], ids=["plain", "awaiting"])
def test_steps_share_one_context(wait):
    model = scripted(
        f"{wait}{HALF_UP}\nnp.seterr(divide='raise')", f"final([{CENTS}, np.geterr()['divide']])"
    )
    result = Agent(model).run("Round.")
    assert result.output == ["2.67", "raise"] and verify(result.session_id)


def test_rounding_and_float_errors_survive_a_restore_without_a_warning():
    halted = Agent(scripted(f"{HALF_UP}\nnp.seterr(divide='raise')"), limits=Limits(steps=1)).run("Round.")
    model = scripted(f"final([{CENTS}, np.geterr()['divide']])")
    result = Agent(model).resume(halted.session_id, limits=Limits(steps=2))
    assert (result.output, result.warnings) == (["2.67", "raise"], [])


@pytest.fixture(scope="module")
def crashed():
    """The result and the model of a run whose kernel dies in its second step."""
    table = pd.DataFrame({"date": pd.to_datetime(["2024-01-01", "2024-01-02"])})
    model = scripted(
        "np.set_printoptions(precision=2)\n"
        "t = pair['t']\npair['c'].loc[0, 'date'] = pd.Timestamp('1999-01-01')\nc = t.dropna()",
        "import os; os._exit(1)",
        "c.loc[1, 'date'] = pd.Timestamp('1998-01-01')\nfinal([x.date.dt.year.tolist() for x in (t, c)])",
    )
    return Agent(model).run("Go.", {"pair": {"t": table, "c": table.dropna()}}), model


def test_the_model_is_told_of_a_setting_that_a_restore_lost(crashed):
    _, model = crashed
    assert "back at their defaults: format_options" in prompt_text(model.calls[-1])


def test_related_frames_stay_independent_when_sent_to_the_kernel_and_when_restored(crashed):
    result, _ = crashed
    assert result.output == [[2024, 2024], [2024, 1998]]


def database(path, amount):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS t (amount)")
        connection.execute("INSERT INTO t VALUES (?)", [amount])


def parquet(path, amount):
    pd.DataFrame({"amount": [amount]}).to_parquet(path)


def documents(path, amount):
    path.mkdir(exist_ok=True)
    for name in "ab":
        (path / f"{name}.md").write_text(f"We paid {amount}.")


@pytest.fixture(scope="module")
def changed_meanwhile(tmp_path_factory):
    """The result and the model of a run whose input files change between its steps."""
    folder = tmp_path_factory.mktemp("inputs")
    writers = {"db.db": database, "lazy.parquet": parquet, "docs": documents, "loaded.parquet": parquet}
    for name, write in {**writers, "touched.db": database}.items():
        write(folder / name, 30)
    inputs = {path.stem: path for path in folder.iterdir()}
    inputs["lazy"] = Table(inputs["lazy"], lazy=True)
    look = f"repr([{', '.join(inputs)}])"

    def change(_):
        for name, write in writers.items():
            write(folder / name, 60)
        os.utime(folder / "touched.db")
        return step(look)

    model = scripted(look, change, f"final(len({look}))")
    return Agent(model).run("Go.", inputs), model


@pytest.mark.parametrize("name", ["db", "lazy", "docs"])
def test_an_input_that_is_read_at_query_time_warns_when_it_changes(changed_meanwhile, name):
    result, model = changed_meanwhile
    (warning,) = (text for text in result.warnings if f"`{name}`" in text)
    assert f"has changed or gone since it was loaded as `{name}`" in warning
    assert warning in prompt_text(model.calls[-1])


def test_a_file_that_is_only_touched_or_already_in_memory_gives_no_warning(changed_meanwhile):
    result, _ = changed_meanwhile
    assert len(result.warnings) == 3
    assert not [text for text in result.warnings if "`touched`" in text or "`loaded`" in text]


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_a_commit_that_reaches_only_the_log_warns_and_changes_no_count(tmp_path, sandbox):
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as connection:
        connection.execute("PRAGMA journal_mode=WAL")
    database(path, 30)

    def commit(_):
        writer.execute("INSERT INTO t VALUES (30)")
        return step("counts.append(len(data['t']))")

    def close(_):
        writer.close()
        return step("final([*counts, len(data['t'])])")

    with closing(sqlite3.connect(path, check_same_thread=False, isolation_level=None)) as writer:
        model = scripted("counts = [len(data['t'])]", commit, close)
        result = Agent(model, sandbox=sandbox).run("Go.", {"data": path})
    assert result.output == [1, 1, 1]
    assert "a.db has changed" in prompt_text(model.calls[2])
    assert "a.db has changed" in result.warnings[0]


def test_what_a_step_loads_lazily_is_watched_too(tmp_path):
    (folder := tmp_path / "books").mkdir()
    for name in "ab":
        (folder / f"{name}.csv").write_text("amount\n1\n")
    database(folder / "live.db", 30)
    database(folder / "unused.db", 30)

    def change(_):
        database(folder / "live.db", 30)
        database(folder / "unused.db", 30)
        return step("final(len(db['t']))")

    result = Agent(scripted("db = load(files(data)['live.db'])", change)).run("Go.", {"data": folder})
    assert [warning.partition(" ")[0] for warning in result.warnings if "has changed" in warning] == [
        f"{folder}/live.db"
    ]


def test_a_disk_that_is_full_at_the_start_leaves_no_session(home, monkeypatch):
    def full(*_, **__):
        raise StoreError("database or disk is full")

    before = set(home.glob("sessions/*"))
    monkeypatch.setattr(Journal, "append", full)
    with pytest.raises(StoreError, match="disk is full"):
        Agent(scripted()).run("Go.")
    assert set(home.glob("sessions/*")) == before


def test_time_for_which_the_program_is_stopped_is_not_the_steps():
    job = """
from rlm import Agent, Limits
from tests.support import scripted
def begun():
    'Say so.'
    print(flush=True)
code = "import time; begun(); time.sleep(0.5); begun(); time.sleep(0.2); final(len('a'))"
print(Agent(scripted(code), tools=[begun], limits=Limits(step_seconds=3)).run("Go.").steps[0].status)
"""
    with subprocess.Popen([sys.executable, "-c", job], stdout=subprocess.PIPE, text=True, cwd=ROOT) as host:
        host.stdout.readline()
        time.sleep(0.2)
        host.send_signal(signal.SIGSTOP)
        time.sleep(4)
        host.send_signal(signal.SIGCONT)
        assert host.stdout.read().split() == ["stopped"]


def test_a_follow_up_warns_of_a_variable_that_reopening_its_session_lost():
    agent = Agent(scripted("numbers = (n for n in range(9))\nfinal(next(numbers))", *["final(len('a'))"] * 2))
    first = agent.run("Begin.")
    with agent.session(resume=first.session_id) as session:
        follow_up, later = session.run("And now?"), session.run("And then?")
    (warning,) = follow_up.warnings
    assert "Lost: numbers (made in step 1" in warning and follow_up.status == "completed"
    assert later.warnings == read_result(SessionFolder.find(first.session_id).read(), run=1).warnings == []
