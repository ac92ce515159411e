import asyncio
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from rlm import Agent, InputError, Limits, Memory, Sandbox, Task, tool
from rlm.options.settings import DryRun, Settings
from rlm.testing import ScriptedModel, step
from rlm.tuning.scoring import matches_expected, score
from tests.support import prompt_text

CODE = {
    "Mail": "year = ask_user('Which year?')\nsave('x', 'a.md')\nremember('the answer')\n"
    "final([year, mail(to='cfo'), rate(), 1])",
    "Delegate": "final(clerk('Pay'))",
    "Pay": "final(mail(to='bank'))",
    "Stall": "x = 1",
}


def by_task(messages):
    return next(step(code) for task, code in CODE.items() if f"Task: {task}" in prompt_text(messages))


@pytest.mark.slow
def test_tasks_are_scored_on_their_conduct_and_nothing_external_happens(tmp_path):
    sent = []

    def mail(to: str) -> str:
        sent.append(to)
        return "real"

    def rate() -> float:
        return 0.2

    def metric(task, result):
        return result.output == task.expected, f"{result.questions} {result.tool_calls} {result.delegations}"

    model, mailing = ScriptedModel(by_task, dollars_per_call=0.5), tool(mail, effect=True, approval=True)
    agent = Agent(
        model,
        tools=[mailing, rate, tool(Agent(model, tools=[mailing]), name="clerk")],
        limits=Limits(steps=1),
        memory=tmp_path / "memory.db",
        context_map=tmp_path / "map.yaml",
        out=tmp_path / "out",
        approve_steps=True,
    )
    tasks = [
        Task("Mail", expected=["2025", "queued", 0.2, 1], answer="2025", tool_results={"mail": "queued"}),
        {"task": "Delegate", "expected": "real"},
        Task("Stall"),
    ]
    frame = agent.evaluate(tasks, metric, progress=False)
    assert frame[["task", "score", "status", "dollars"]].to_numpy().tolist() == [
        ["Mail", 1.0, "completed", 0.5],
        ["Delegate", 0.0, "completed", 1.0],
        ["Stall", 0.0, "halted", 0.5],
    ]
    assert frame["feedback"][0] == "['Which year?'] [('mail', {'to': 'cfo'}), ('rate', {})] []"
    assert frame["delegations"].tolist() == [0, 1, 0]
    assert (sent, Memory(tmp_path / "memory.db").count()) == ([], 0)
    assert [path.name for path in tmp_path.iterdir()] == ["memory.db"]
    with pytest.raises(InputError, match="rehearse"):
        agent.resume(frame["session_id"][2], limits=Limits())


def test_a_rehearsal_closes_the_sandbox(tmp_path):
    settings = Settings().updated(sandbox=Sandbox(write=[tmp_path], network=True))
    assert DryRun({}, None).applied(settings).sandbox == Sandbox(read=[tmp_path])


@pytest.mark.parametrize(
    ("got", "expected", "same"),
    [
        (0.1 + 0.2, 0.3, True),
        (np.float64(5), 5, True),
        (Decimal("1.10"), 1.1, True),
        (1e10 + 0.01, 1e10, False),
        (True, 1, False),
        ("5", 5, False),
        ({"a": [1, 2.0]}, {"a": (1, 2)}, True),
        ({"a": 1, "b": 2}, {"a": 1}, False),
        ([1], [1, 2], False),
        (pd.DataFrame({"a": [0.1 + 0.2]}), [{"a": 0.3}], True),
        (None, 0, False),
    ],
)
def test_the_default_metric_forgives_only_floating_point_noise(got, expected, same):
    assert matches_expected(Task("t", expected=expected), SimpleNamespace(output=got)) is same


@pytest.mark.parametrize(
    "metric", [lambda *_: None, lambda *_: "1", lambda *_: float("nan"), lambda *_: 1 / 0]
)
def test_a_metric_that_gives_no_score_is_refused(metric):
    with pytest.raises(InputError, match="The metric"):
        asyncio.run(score(metric, Task("t"), None))


@pytest.mark.parametrize(
    ("tasks", "cause"),
    [
        ([], "at least one"),
        ("Total?", "at least one"),
        ([{"question": "Total?"}], r"tasks\[0\]"),
        ([{"task": "Total?", "expect": 1}], "Did you mean 'expected'"),
        ([Task("Total?")], "no `expected`"),
        (pd.DataFrame({"task": ["Total?"], "expected": [1]}), "to_dict"),
        ([Task("First", None, 1), Task("Total?", {"x": Path("absent.csv")}, 1)], "absent.csv"),
        ([Task("First", None, 1), Task("Total?", {"final": 1}, 1)], "final"),
        ([Task("Total?", None, 1, tool_results={"mial": "sent"})], "'mial', which is not one of"),
        ([{"task": "Total?", "answer": 60}], "goes in `expected`"),
    ],
)
def test_bad_tasks_are_refused_before_any_call(tasks, cause):
    model = ScriptedModel([])
    with pytest.raises(InputError, match=cause):
        Agent(model).evaluate(tasks, concurrency=1)
    assert not model.calls
