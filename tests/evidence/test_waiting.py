"""Evidence of a run that used the other kernel functions, and waited for a person on the way."""

from types import SimpleNamespace

import pytest

from rlm import Agent, tool
from rlm.evidence import export, verify
from rlm.evidence.record.lookup import report_of
from rlm.views.report.terminal import View
from tests.evidence.exports import Page, run_script
from tests.support import scripted


@pytest.fixture(scope="module")
def approved(tmp_path_factory):
    paid = []

    def pay(amount: int) -> str:
        """Pays."""
        paid.append(amount)
        return f"paid {amount}"

    model = scripted(
        "import time\ndue = sum(amounts)\nnote('plan', 'Pay it.')\ndraft(due)\n"
        "save(str(time.time()), 'log.md')\ncheck('Nothing is negative', min(amounts) >= 0)",
        "try:\n    pay(due)\nexcept BaseException:\n    due = 0\ndue = -1",
        "receipts = [v for v in list(globals().values()) if type(v) is str and v[:4] == 'paid']\n"
        "check('It is all paid', draft.get(1) == due)\nfinal([due, receipts[0]])",
    )
    agent = Agent(model, tools=[tool(pay, approval=True, effect=True)], review=False)
    waiting = agent.run("Pay what is due.", {"amounts": [1, 2, 3]})
    before = report_of(waiting.session_id)
    report = export(waiting.session_id, tmp_path_factory.mktemp("waiting") / "a.html").read_text()
    assert agent.resume(waiting.session_id, approve=True).output == [6, "paid 6"]
    return SimpleNamespace(id=waiting.session_id, waiting=waiting, before=before, report=report, paid=paid)


@pytest.mark.slow
def test_every_view_says_what_a_waiting_run_needs(approved, capsys):
    View(approved.before).show()
    pages = (Page(approved.report).open_text, Page(approved.waiting._repr_html_()).open_text)
    request = approved.waiting.pending.id
    commands = [f"rlm approve {request}"] * 2 + [f'agent.resume("{request}", approve=True)']
    for text, command in zip((capsys.readouterr().out, *pages), commands, strict=True):
        assert command in text
        assert "log.md" in text
        assert "Nothing is negative" in text
    assert "stopped at line 2" in pages[0]


def test_verify_binds_the_approved_result_and_names_a_file_that_differs(approved):
    outcome = verify(approved.id, {"amounts": [1, 2, 3]})
    assert outcome.same_answer and not outcome and "log.md is not the file" in str(outcome)
    assert outcome.first_difference == 1
    assert approved.paid == [6]


@pytest.mark.slow
def test_the_script_stops_where_the_step_waited(approved, tmp_path):
    ran = run_script(export(approved.id, tmp_path / "a.py"))
    assert (
        "log.md is not the file that the run saved: it now has other bytes. The answer is the same."
        in ran.stderr
    )
    assert approved.paid == [6]
