import datetime as dt
from decimal import Decimal

import pandas as pd
import pytest

from rlm import Agent, InputError, Limits, tool
from rlm.abilities.auditing.agreement import compared
from rlm.testing import ScriptedModel
from tests.support import prompt_text, scripted

INPUTS = {"pay": [{"gross": 1002.5}, {"gross": 50.5}, {"gross": -25.0}]}
"""Plain values, since each test starts two kernels and would import pandas in both."""
TOTAL = "final(sum(row['gross'] for row in pay))"
POSITIVE = "final(sum(max(row['gross'], 0) for row in pay))"


@pytest.mark.slow
def test_a_blind_solver_with_the_same_task_and_inputs_agrees(tmp_path):
    (pay := tmp_path / "pay.csv").write_text("id,gross\na,100.60\nb,200.70\nc,-25.00\n")
    second = scripted(
        "assert 'secret' not in dir()\nfinal(round(sql('SELECT sum(gross) FROM pay').iloc[0, 0], 2))"
    )
    agent = Agent(scripted("secret = 1", "final(pay.gross.sum())"), second_opinion=second, output=float)
    result = agent.run("What is the total?", inputs={"pay": pay})
    assert (result.status, result.warnings, result.usage.calls) == ("completed", [], 3)
    told = prompt_text(second.calls[0])
    assert "What is the total?" in told
    assert "gross" in told
    assert "secret" not in told
    assert "has the same answer" in result._repr_html_()


@pytest.mark.slow
def test_the_first_solver_sees_both_methods_once_and_may_change_its_mind():
    model = scripted(POSITIVE, TOTAL, TOTAL)
    result = Agent(model, second_opinion=True).run("Total?", inputs=INPUTS)
    assert (result.status, round(result.output, 2)) == ("completed", 1028)
    assert all(code in model.calls[2][-1].content for code in (POSITIVE, TOTAL))


@pytest.mark.slow
@pytest.mark.parametrize("again", [[POSITIVE], []])
def test_a_difference_that_remains_makes_the_run_uncertain(again):
    second = scripted(TOTAL)
    result = Agent(scripted(POSITIVE, *again), second_opinion=second).run("Total?", inputs=INPUTS)
    assert (result.status, result.output, len(second.calls)) == ("uncertain", 1053.0, 1)
    assert result.reason == "A second solver disagrees. This answer: 1053.0. The second solver's: 1028.0."


@pytest.mark.slow
def test_a_second_solver_that_fails_costs_no_answer():
    agent = Agent(scripted(POSITIVE), second_opinion=scripted("1", "2"), limits=Limits(steps=2))
    result = agent.run("Total?", inputs=INPUTS)
    assert (result.status, result.output) == ("uncertain", 1053.0)
    assert result.reason.startswith("There is no second opinion. The second solver halted")


@pytest.mark.slow
def test_it_can_look_things_up_and_cannot_act():
    sent = []

    def rate() -> int:
        return 3

    def send(text: str) -> None:
        sent.append(text)

    second = scripted("send('second')", "final(rate())")
    result = Agent(
        scripted("send('first')\nfinal(rate())"), tools=[rate, tool(send, effect=True)], second_opinion=second
    ).run("?")
    assert (result.status, sent) == ("completed", ["first"])


def test_what_is_no_model_is_refused():
    with pytest.raises(InputError, match="second_opinion must be True, False or a model"):
        Agent(scripted(), second_opinion=2)


FRAME = pd.DataFrame({"team": ["red", "blue"], "total": [1.5, 2.25]})


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (0.1 + 0.2, 0.3), (1234.5678, 1234.57), (1234.5, 1234.499), (Decimal("12.50"), 12.5), (3, 3.0),
        ("1,200", 1200), (" Acme  Ltd", "acme ltd"), (dt.date(2024, 3, 1), pd.Timestamp("2024-03-01")),
        ([1, 2], (2, 1)), ({"A": float("nan")}, {"a": None}), (FRAME, FRAME.iloc[::-1, ::-1]),
        (pd.Series({"a": 1}), {"a": 1}),
        (1 / 3, 0.33), ("£1,200.50", 1200.5),
        ("The payments come to 1,028.00 in all.", "the payments come to 1028 in all"),
    ],
)  # fmt: skip
def test_the_same_answer_put_differently(ours, theirs):
    assert compared(ours, theirs, "Which?") == ("", [])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (1234.56, 1234.57), (1234.5, 1234.54), (1235, 1234.57), (9_876_543_210.01, 9_876_543_210.02),
        (0, 0.004), (10**15, 10**15 + 1), (True, 1), ("007", 7), (None, 0), ([1, 1, 2], [1, 2, 2]),
        ({"a": 1}, {"a": 1, "b": 0}), (FRAME, FRAME.assign(total=[2.25, 1.5])), ("1.10", "1.1.0"),
        (0.05, 0.0545), ([10.5, 20.5], [20.5, 10.5]), ("£5", "$5"),
        ("Acme was paid most, with 1,200.50 in May.", "Bolt was paid most, with 1,200.50 in May."),
        ("The ledger does reconcile, at 1,028.00.", "The ledger does not reconcile, at 1,028.00."),
        ("Acme was paid 100 and Bolt 200 in May.", "Acme was paid 200 and Bolt 100 in May."),
        ("Most went to Acme, at 100 in all.", "In all 100 was paid, chiefly to Bolt."),
    ],
)  # fmt: skip
def test_answers_that_differ(ours, theirs):
    assert compared(ours, theirs, "Which?")[0]


@pytest.mark.parametrize(
    ("verdict", "status"),
    [
        ("SAME", "completed"),
        ("DIFFERENT", "uncertain"),
        pytest.param(None, "uncertain", marks=pytest.mark.slow),
    ],
)
def test_a_model_judges_prose_that_code_cannot(verdict, status):
    ours, theirs = (
        "The payments of March come to 1,028.00 in all.",
        "In all, 1028 was paid out over that month.",
    )
    judge = ScriptedModel([verdict] if verdict else [])
    agent = Agent(
        scripted(f"final({ours!r})"), sub_model=judge, second_opinion=scripted(f"final({theirs!r})")
    )
    result = agent.run("What was paid?")
    assert (result.status, result.output) == (status, ours)
    assert theirs in prompt_text(judge.calls[0])


def test_order_counts_where_the_task_asks_for_one():
    assert compared(["a", "b"], ["b", "a"], "The top two?")[0] == '[0]: "a" against "b"'
