import itertools
from types import SimpleNamespace

import pytest

from rlm import Agent, Limits
from rlm import events as e
from rlm.abilities.core import reserves
from rlm.abilities.longtask.stagnation import Stagnation
from rlm.engine.budget import Budget
from rlm.store.journal import Events
from rlm.testing import Completion, ScriptedModel, step
from rlm_kernels.reports import Changes, StepReport
from tests.abilities.longtask.scripts import LONG, events
from tests.support import scripted


def first_signal(steps):
    """Each step is its code, what it prints, and whether it changes a variable."""
    stagnation = Stagnation()
    for number, (code, output, changes) in enumerate(steps, 1):
        report = StepReport(
            status="ok", output=output, changes=Changes(bound={"x": "int"} if changes else {})
        )
        stagnation.add(e.StepStarted(step=number, code=code))
        stagnation.add(e.StepFinished(step=number, code=code, report=report))
        if due := stagnation.due():
            return number, due[0][0]
    return None


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("x = 1", "", True), *[("x = 1", "", False)] * 5], (3, "repeats")),
        ([(f"look({at})", "the same", False) for at in range(9)], (4, "nothing_new")),
        ([(f"look({at})", str(at), False) for at in range(9)], (6, "no_progress")),
        ([("x += 1", "", True)] * 20, (12, "no_candidate")),
        ([("poll()", str(at), False) for at in range(5)], None),
        ([("print(x)", "1", False), ("y += 1", "", True)] * 5, None),
    ],
)
def test_each_signal_fires_when_it_should(steps, expected):
    assert first_signal(steps) == expected


def test_ordinary_work_loses_nothing_to_signals(run, replies, tool_calls):
    result = run(*["print(1)"] * 38, "rate('EUR')", "final(sum(amounts))", limits=Limits(steps=40))
    assert (result.status, tool_calls, len(replies.model.calls)) == ("completed", ["EUR"], 40)
    assert all(taken.status in ("ok", "stopped") for taken in result.steps)
    told = [event.signal for event in events(result, e.Signalled) if event.told]
    assert told == ["repeats"] * 3 + ["delivery", "finalisation"]
    for earlier, later in itertools.pairwise(replies.model.calls):
        assert [m.content for m in later[: len(earlier)]] == [m.content for m in earlier]


def test_counters_never_override_a_declared_horizon(run, replies):
    short = 'decide("short", next="look", intent="continue_exploration", reason="one sum")'
    result = run(short, *["print(1)"] * 14, "final(sum(amounts))")
    assert events(result, e.Signalled) and not events(result, e.Reviewed)
    assert (result.status, len(replies.model.calls)) == ("completed", 16)


def test_a_long_task_finishes_without_tools(run, replies, tool_calls):
    steps = [LONG, "draft(amounts[0])", "rate('EUR')", "rate('USD')"]
    result = run(*steps, limits=Limits(steps=4))
    assert "1 step is left. Your candidate is draft 1." in replies.told()
    assert (result.status, result.candidate, tool_calls) == ("halted", 10, ["EUR"])


@pytest.mark.parametrize("limits", [Limits(tokens=2000), Limits(dollars=2)], ids=["tokens", "dollars"])
def test_token_and_dollar_limits_keep_a_reserve(limits):
    def model(messages):
        told = messages[-1].content
        code = "final(n)" if "Call final(value) now" in told else f"n = {len(messages)}"
        return Completion(step(code), 190, 10, dollars=0.2)

    result = Agent(ScriptedModel(model, dollars_per_call=0.2), limits=limits).run("Go.")
    assert result.status == "completed"
    assert [(event.signal, event.step) for event in events(result, e.Signalled)] == [
        ("delivery", 6),
        ("finalisation", 8),
    ]


@pytest.mark.parametrize(
    ("seconds", "left", "stage"),
    [
        (3600, 245, None),
        (3600, 240, "delivery"),
        (3600, 65, "delivery"),
        (3600, 60, "finalisation"),
        (100, 45, None),
        (100, 40, "delivery"),
        (100, 10, "finalisation"),
    ],
)
def test_deadline_reserves_scale_down_for_short_deadlines(seconds, left, stage):
    limits, journal = Limits(seconds=seconds), Events("")
    run = SimpleNamespace(
        settings=SimpleNamespace(limits=limits), journal=journal, budget=Budget(limits, journal, 1)
    )
    run.budget.clock.reset(seconds - left)
    assert (reserves.reached(run) or [None])[0] == stage


def test_a_long_tasks_step_is_interrupted_while_there_is_time_to_answer(clock):
    def reach_the_reserve():
        clock.advance(95)

    endless = f"{LONG}\nn = len('ab')\nreach_the_reserve()\nwhile True: pass"
    model = scripted(endless, "final(n, uncertain='cut short')")
    result = Agent(model, tools=[reach_the_reserve], review=False).run("Go.", limits=Limits(seconds=100))
    assert (result.status, result.output, result.steps[0].status) == ("uncertain", 2, "timeout")
