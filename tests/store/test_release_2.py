"""What commit 79dac95 stored must open, resume and verify. Never regenerate a fixture: add one.

The files are as it wrote them, under `/audit`. Each test moves them to a folder of its own.
"""

import json
from decimal import Decimal
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from rlm import Agent, Limits
from rlm.cli import main
from rlm.evidence import export, rerun, verify
from tests.evidence.exports import SharedReplays, run_script
from tests.store import released
from tests.support import require_module, scripted

REPLAYS = SharedReplays()
AUDIT, RERUN, TRACED, INFLATED = "c365a5e3a817", "2bff045f2057", "31cfd36a1529", "586bff22b0d8"
DATABASE, FOLDER, UNITS = "162784a6686b", "4412da34fd89", "ca92fde959d4"
DECIMALS, FORMULAS = "632103da3161", "2d10bea2ab59"
MAY, JUNE = {"total": 200.5, "lines": [4, 5, 7]}, {"total": 30.5, "lines": [2, 3]}
BOOKS = [3, ["date", "vendor", "amount"], 160.25, 2]


@pytest.fixture(autouse=True)
def _stored(home, tmp_path, monkeypatch):
    monkeypatch.chdir(released.install("release-2", home, {"/audit": tmp_path}))


def ask(session_id, code):
    with Agent(scripted(code)).session(resume=session_id) as session:
        return session.run("And?").output


def test_every_session_is_listed_shown_and_exported_with_the_status_that_it_had(capsys):
    assert main(["ls", "--json"]) == 0
    states = {session["id"]: session["state"] for session in json.loads(capsys.readouterr().out)}
    assert (len(states), states.pop(TRACED), set(states.values())) == (9, "halted", {"completed"})
    for session in states:
        assert main(["show", session, "--all"]) == 0
        assert session in export(session, "report.html").read_text()
    assert "the sum of `amount` rose by 7.30" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        (AUDIT, MAY),
        (RERUN, JUNE),
        (DATABASE, 30.75),
        (FOLDER, BOOKS),
        ("audit.py", MAY),
        ("audit.ipynb", MAY),
        ("folder.ipynb", BOOKS),
        ("folder.py", BOOKS),
        pytest.param("database.py", 30.75, marks=pytest.mark.slow),
        pytest.param("inflated.py", 214.79999999999995, marks=pytest.mark.slow),
        pytest.param(UNITS, 43054, marks=pytest.mark.slow),
    ],
)
def test_it_verifies(source, answer, monkeypatch):
    REPLAYS.use(monkeypatch)
    outcome = verify(source)
    assert (bool(outcome), outcome.answer, outcome.first_difference) == (True, answer, None), outcome


@pytest.mark.parametrize("source", [DECIMALS, pytest.param("decimals.py", marks=pytest.mark.slow)])
def test_decimals_verify(source):
    outcome = verify(source)
    assert (bool(outcome), outcome.answer["paid"]) == (True, Decimal("207.50")), outcome


def test_row_traces_come_back_with_the_run():
    model = scripted(*["print(source(large).line.tolist())\nfinal(joined.amount.sum())"] * 2)
    result = Agent(model).resume(TRACED, limits=Limits(steps=30))
    assert result.steps[1].output == "[5]"
    assert "The merge in step 1 turned 4 rows of `pay` into 7" in result.warnings[0]


@pytest.mark.slow
def test_sessions_reopen_with_their_inputs_as_they_were_read():
    assert ask(FOLDER, "final([len(books), books.amount.sum()])") == [3, 160.25]
    assert ask(RERUN, "final([totals.sum(), source(paid).line.tolist()])") == [30.5, [2, 3]]
    assert ask(DECIMALS, "final([worth.sum(), exact.sum()])") == [Decimal("0.06"), Decimal("207.50")]


@pytest.mark.slow
def test_a_stored_database_is_asked_again():
    require_module("sqlalchemy")
    assert ask(DATABASE, "final([len(rows), erp['invoices'].amount.max()])") == [2, 20.25]
    assert rerun(DATABASE, run=1).output == 30.75


@pytest.mark.slow
@pytest.mark.parametrize("source", [AUDIT, RERUN, "audit.py", "audit.ipynb"])
def test_it_reruns(source):
    result = rerun(source, {"pay": Path("june.csv")})
    assert (result.status, result.output, len(result.artifacts)) == ("completed", JUNE, 3), result.reason


@pytest.mark.slow
def test_a_folder_that_was_one_table_reruns_as_one():
    assert rerun(FOLDER).output[::2] == [3, 160.25]


@pytest.mark.slow
def test_a_total_that_rested_on_a_misreading_is_not_verified_and_the_input_is_not_blamed():
    outcome = verify(FORMULAS)
    assert (bool(outcome), outcome.changed_inputs, outcome.answer) == (False, (), 1599.75)
    assert "has the same bytes, and this release has corrected how it is read" in str(outcome)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["audit.py", "database.py", "folder.py", "decimals.py"])
def test_an_exported_script_runs(name):
    done = run_script(Path(name).absolute())
    assert done.returncode == 0 and "the same answer" in done.stdout, done.stderr


@pytest.mark.slow
def test_an_exported_notebook_runs():
    notebook = NotebookClient(nbformat.read("audit.ipynb", 4)).execute()
    assert "200.5" in json.dumps(notebook.cells[-1].outputs)
