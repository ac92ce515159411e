"""An approved audit, on next month's data."""

import json
from pathlib import Path

import pandas as pd
import pytest

from rlm import Agent, InputError, Table, events, tool
from rlm.evidence import export, rerun, verify
from rlm.sessions import asking
from rlm.sessions.taking_over import take_over
from rlm.store import retention
from rlm.store.folder import SessionFolder
from rlm.support.threads import run_blocking
from rlm.testing import ScriptedModel
from tests.support import prompt_text, rlm_cli, scripted

MAY = (
    "date,vendor,status,gross\n2025-05-02,Acme,paid,100.50\n2025-05-20,Bolt,paid,20\n2025-05-30,Cord,open,7\n"
)
JUNE = (
    "Payments, June\n\ndate;vendor;status;gross\n03.06.2025;Acme;paid;1.000,25\n14.06.2025;Dune;paid;5,00\n"
    "20.06.2025;Bolt;open;1,00\n30.06.2025;Acme;paid;2,00\n"
)
AUDIT = (
    "print(ledger.loc[ledger.vendor == 'Cord', 'gross'].item())",
    "paid = ledger[ledger.status == 'paid']\ncheck('All are under 500', (paid.gross < 500).all())",
    "save(paid, 'paid.csv')\nfinal(round(paid.gross.sum(), 2))",
)
LATER_DAYS = "final(sql(\"SELECT sum(gross) FROM ledger WHERE date >= '2025-05-10'\").iloc[0, 0])"


@pytest.fixture(autouse=True)
def _two_months(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("may.csv").write_text(MAY)
    Path("june.csv").write_text(JUNE)


def may(*codes, ledger=Path("may.csv"), **options):
    result = Agent(scripted(*codes), **options).run("What was paid?", {"ledger": ledger})
    assert result.answered, result.reason
    return result.session_id


def june(source, **options):
    return rerun(source, {"ledger": Path("june.csv")}, **options)


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """The session of May's audit, which tests rerun and do not change."""
    (ledger := tmp_path_factory.mktemp("audited") / "may.csv").write_text(MAY)
    return may(*AUDIT, ledger=ledger, deliverables=["paid.csv"])


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """A rerun that meets several troubles, each in an input or a step of its own."""
    folder = tmp_path_factory.mktemp("eventful")
    texts = {
        "may": MAY,
        "plain": MAY,
        "titled": f"May\n{MAY}",
        "ledger": JUNE.replace("Dune;paid", "Dune;PAID"),
        "counted": JUNE,
        "exact": "date,vendor,status,gross\n2025-06-01,A,paid,1.10\n2025-06-02,B,paid,2.20\n",
    }
    files = {name: folder / f"{name}.csv" for name in texts}
    for name, text in texts.items():
        files[name].write_text(text)
    model = scripted(
        "total = ledger.gross.sum()\nfinal('?')",
        "M = 5",
        "final({'total': round(total, 2), 'paid': ledger[ledger.status == 'paid'].gross.sum(),\n"
        " 'month': ledger[ledger.date.dt.month == M].gross.sum(),\n"
        " 'counted': len(counted[counted.status == 'paid']), 'exact': str(exact.gross.sum())})",
    )
    inputs = {
        "ledger": files["may"],
        "counted": Table(files["plain"], separator=",", header=1, expect_rows=3),
        "exact": Table(files["titled"], header=2, exact_decimals=True),
    }
    first = Agent(model, accept=lambda answer: answer != "?" or "No.").run("What was paid?", inputs)
    assert first.answered, first.reason
    retention.expire(SessionFolder.find(first.session_id))
    files["may"].unlink()
    return rerun(first.session_id, {name: files[name] for name in inputs})


@pytest.fixture(scope="module")
def lazy(tmp_path_factory):
    """A session that queried a lazy table for the later days of May."""
    (ledger := tmp_path_factory.mktemp("lazy") / "may.csv").write_text(MAY)
    return may(LATER_DAYS, ledger=Table(ledger, lazy=True))


@pytest.mark.slow
def test_the_same_steps_give_next_months_answer_files_and_checks_with_no_model(audited):
    result = june(audited, out="out")
    assert (result.output, result.usage.calls, result.status) == (1007.25, 0, "uncertain")
    assert "All are under 500" in result.reason
    assert pd.read_csv("out/paid.csv").vendor.tolist() == ["Acme", "Dune", "Acme"]
    assert [
        note.partition(", ")[2] for note in result.load_notes["ledger"] if note.startswith("Against")
    ] == [
        "it has 4 rows, and had 3.",
        "'date' runs from 2025-06-03 to 2025-06-30, and ran from 2025-05-02 to 2025-05-30.",
        "'vendor' has the new value «Dune».",
        "'vendor' no longer has «Cord».",
    ]
    assert [warning[:54] for warning in result.warnings] == [
        "Step 1, from which the answer uses no variable, failed"
    ]
    assert result.session_id != audited
    assert verify(result.session_id)
    assert "What changed in the data" in export(result.session_id, "june.html").read_text()
    assert rerun(result.session_id, {"ledger": Path("may.csv")}).output == 120.5


@pytest.mark.slow
def test_on_the_same_data_it_warns_of_nothing(lazy):
    result = rerun(lazy)
    assert (result.output, result.warnings) == (27, [])


@pytest.mark.slow
def test_the_row_checks_run_again(eventful):
    assert any("written as «PAID»" in warning for warning in eventful.warnings)


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("ledger.date >= '2025-05-10'", "«2025-05-10», a date of the old data"),
        ("ledger.date.dt.month == 5", "«month == 5», a date"),
        (
            "ledger.date < pd.Timestamp(2025, 6, 1)",
            "«Timestamp(2025, 6, 1",
        ),
        ("ledger.date.dt.month_name() == 'May'", "«May», a date"),
        ("ledger.vendor.isin(['Acme', 'Bolt'])", "«Acme», «Bolt», which were picked from the old `vendor`"),
        ("ledger.vendor != 'Cord'", "«Cord», which was in the old `vendor` and is not in the new"),
        ("ledger.status.isin(['paid', 'open']) & (ledger.date.dt.year == 2025) & (ledger.gross > 5)", None),
        ("ledger[['vendor', 'status']].notna().all(axis=1) & (ledger.date > '2020-01-01')", None),
    ],
)
@pytest.mark.slow
def test_a_literal_of_the_old_data_is_warned_of(condition, words):
    said = [
        warning
        for warning in june(may(f"final(ledger[{condition}].gross.sum())")).warnings
        if "spells out" in warning
    ]
    assert [words in warning for warning in said] == ([True] if words else []), said


@pytest.mark.slow
def test_a_renamed_column_is_named_and_a_model_takes_over():
    Path("june.csv").write_text(JUNE.replace("gross", "Brutto"))
    failed = rlm_cli("rerun", may(*AUDIT[1:]), "ledger=june.csv", "--json")
    result = json.loads(failed.stdout)
    assert (failed.returncode, result["status"]) == (1, "failed")
    assert "Step 1 failed: line 2" in result["reason"]
    assert "the column 'gross' is gone. ledger: it has the new column 'Brutto'." in result["reason"]
    model = scripted("final(round(paid.Brutto.sum(), 2))")
    with Agent(model).session(resume=result["session_id"]) as session:
        assert session.run("Go on.").output == 1007.25
    assert "has no attribute 'gross'" in prompt_text(model.calls[0])


def test_an_answer_that_was_sent_back_is_not_taken(eventful):
    assert eventful.output["total"] == 1008.25
    assert any("accept= is not here" in warning for warning in eventful.warnings)


def test_the_old_files_options_hold_only_where_they_fit(eventful):
    notes = " ".join(eventful.load_notes["counted"])
    assert eventful.output["counted"] == 3
    assert "without the old file's options" in notes and "expect_rows=" in notes


def test_the_old_data_need_not_be_there_to_be_compared(eventful):
    assert any("no longer has «Cord»" in note for note in eventful.load_notes["ledger"])


@pytest.mark.parametrize("exported", [False, True])
@pytest.mark.slow
def test_a_recorded_sub_call_serves_for_the_same_prompt_only(exported):
    code = "final(llm_map([f'Trade of {v}?' for v in sorted(set(ledger.vendor))]))"
    first = may(code, sub_model=ScriptedModel(lambda messages: f"then {messages[-1].content[9]}"))
    first = export(first, "may.py") if exported else first
    assert rerun(first).output == ["then A", "then B", "then C"]
    assert "1 of 3 prompts are not the earlier run's" in june(first).reason
    result = june(first, model=ScriptedModel(lambda messages: "now"))
    assert (result.output, result.usage.calls) == (["then A", "then B", "now"], 1)


@pytest.mark.slow
def test_a_tool_needs_its_agent_and_an_action_an_approval():
    sent = []

    def send(total: float) -> str:
        sent.append(total)
        return f"receipt {len(sent)}"

    tools = [tool(send, effect=True)]
    code = "n = 0\nn += 1\nreceipts = [send(x) for x in (ledger.gross.max(), 1)]\nfinal([n, receipts])"
    first = may(code, tools=tools)
    assert "send() needs the agent that had it" in june(first).reason
    agent = Agent(scripted(), tools=tools)
    waiting = june(first, agent=agent)
    assert (waiting.status, sent) == ("waiting", [100.5, 1])
    assert agent.resume(waiting.session_id, approve=True).status == "waiting"
    assert agent.resume(waiting.session_id, approve=True).output == [1, ["receipt 3", "receipt 4"]]
    assert sent == [100.5, 1, 1000.25, 1]
    rejected = agent.resume(june(first, agent=agent).session_id, approve=False)
    assert (rejected.status, "was rejected" in rejected.reason, len(sent)) == ("failed", True, 4)


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.slow
def test_a_run_that_had_waited_for_an_approval(at_once):
    sent = []

    def send(total: float) -> int:
        sent.append(total)
        return len(sent)

    model = scripted("receipt = send(ledger.gross.max())\nnever = 1 / 0", "final(receipt)")
    agent = Agent(model, tools=[tool(send, approval=True)])
    first = agent.resume(agent.run("Send it.", {"ledger": Path("may.csv")}).session_id, approve=True)
    agent = Agent(scripted(), tools=[tool(send, approval=True)], on_request=lambda _: at_once or None)
    result = june(first.session_id, agent=agent)
    result = result if at_once else agent.resume(result.session_id, approve=True)
    assert (result.output, sent) == (2, [100.5, 1000.25])


@pytest.mark.slow
def test_an_input_that_the_run_did_not_have_is_refused(audited):
    with pytest.raises(InputError, match="It had: ledger"):
        rerun(audited, {"payments": Path("june.csv")})


@pytest.mark.parametrize("joint", ["\n", "\n---\n"])
@pytest.mark.slow
def test_an_answer_that_was_written_out_is_uncertain(joint):
    result = june(may(*f"print(ledger.vendor.max()){joint}final('Cord')".split("\n---\n")))
    assert result.status == "uncertain" and "still that of the old data" in result.reason


@pytest.mark.slow
def test_a_date_of_the_old_data_is_found_in_a_lazy_table(lazy):
    result = june(lazy)
    assert (result.status, "«2025-05-10», a date of the old data" in result.reason) == ("uncertain", True)
    assert "'vendor' has the new value «Dune»" in str(result.load_notes)


@pytest.mark.slow
def test_a_date_of_the_old_data_is_found_after_its_lazy_table_has_gone():
    first = may(LATER_DAYS, ledger=Table("may.csv", lazy=True))
    Path("may.csv").unlink()
    result = june(first)
    assert (result.status, "«2025-05-10», a date of the old data" in result.reason) == ("uncertain", True)


def test_a_month_in_a_variable_is_found(eventful):
    assert any("month == 5" in warning for warning in eventful.warnings)


def test_two_inputs_of_one_name_are_refused():
    model = scripted("then = sum(ledger)\nfinal(then)", "final(sum(ledger) - then)")
    with Agent(model).session({"ledger": [100.5, 20]}) as session:
        session.run("Total?")
        result = session.run("And the change?", {"ledger": [1000.25, 5]})
    with pytest.raises(InputError, match="both called 'ledger'"):
        rerun(result.session_id)


def test_only_the_options_that_do_not_fit_are_dropped(eventful):
    assert eventful.output["exact"] == "3.30" and "options (header)" in str(eventful.load_notes["exact"])


@pytest.mark.slow
def test_going_on_after_a_failure_keeps_the_task_and_its_deliverables(audited):
    Path("june.csv").write_text(JUNE.replace("gross", "Brutto"))
    failed = june(audited)
    model = scripted("final(len(paid))", "save(paid, 'paid.csv')\nfinal(len(paid))")
    result = run_blocking(take_over(Agent(model)._settings, failed.session_id, {}, asking.FOR_ONE_TASK))
    assert [file.name for file in result.artifacts] == ["paid.csv"]
    assert "What was paid?" in result._events.last(events.RunStarted).task
    with pytest.raises(InputError, match="for a rerun that gave no answer"):
        run_blocking(take_over(Agent(model)._settings, failed.session_id, {}, {}))
