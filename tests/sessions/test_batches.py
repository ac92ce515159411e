import asyncio
import os
import subprocess
import sys

import pytest

from rlm import Agent, InputError, Limits
from rlm.events import Progress
from rlm.testing import Completion, ModelError, ScriptedModel, step
from tests.support import prompt_text

pytestmark = pytest.mark.usefixtures("home")


def doubling(**options):
    return ScriptedModel(lambda messages: step("final(n * 2)"), **options)


@pytest.mark.slow
def test_each_task_gets_its_own_result_in_order_whatever_happens_to_the_others(tmp_path, capsys):
    flying, most, seen = set(), [0], []

    def watch(event):
        seen.append(event)
        if event.type == "run_started":
            flying.add(event.session_id)
            most[0] = max(most[0], len(flying))
        elif event.type == "run_finished":
            flying.remove(event.session_id)

    tasks = [
        "Double.",
        ("Double.", {"n": tmp_path / "missing.csv"}),
        ("Double.", {"n": 5}),
        ("Double.", {"n": 6}),
    ]
    batch = Agent(doubling(), on_event=watch).map(tasks, {"n": 1}, concurrency=2, progress=True)
    assert [result.candidate for result in batch] == [2, None, 10, 12]
    assert batch[1].status == "failed" and "missing.csv" in batch[1].reason
    assert most == [2]
    assert batch.usage.calls == 3
    progress = [event for event in seen if isinstance(event, Progress)]
    assert [event.done for event in progress] == [1, 2, 3, 4] and progress[-1].failed == 1
    assert "4 of 4, 1 without an answer" in capsys.readouterr().err


@pytest.mark.slow
def test_a_shared_budget_stops_the_batch_and_counts_what_earlier_calls_spent():
    model = doubling(dollars_per_call=1)
    agent, tasks = Agent(model), [("Double.", {"n": n}) for n in range(3)]
    for dollars, statuses in ((2, "completed completed halted"),) * 2 + (
        (3, "completed completed completed"),
    ):
        batch = agent.map(tasks, concurrency=1, budget=Limits(dollars=dollars), name="capped")
        assert [result.status for result in batch] == statuses.split()
        assert len(model.calls) == batch.usage.dollars == dollars
    assert [result.output for result in batch] == [0, 2, 4]


def test_the_budget_also_stops_a_run_in_flight():
    model = ScriptedModel(lambda messages: Completion(step(f"print({len(messages)})"), 60, 40))
    [result] = Agent(model).map(["Go on."], budget=Limits(tokens=200))
    assert (result.status, result.usage.tokens) == ("halted", 200)
    assert "tokens=200" in result.reason


CRASHING = """
import os
from rlm import Agent
from rlm.testing import ScriptedModel, step
replies = [step("final(n * 2)"), step("half = n"), lambda messages: os._exit(9)]
Agent(ScriptedModel(replies)).map([("Double.", {"n": n}) for n in (1, 2, 3)], concurrency=1, name="night")
"""


@pytest.mark.slow
def test_after_a_crash_only_unfinished_tasks_go_on_from_where_they_were():
    assert subprocess.run([sys.executable, "-c", CRASHING], env=os.environ).returncode == 9
    model = doubling()
    batch = Agent(model).map([("Double.", {"n": n}) for n in (1, 2, 3)], concurrency=1, name="night")
    assert [result.output for result in batch] == [2, 4, 6]
    assert ["half = n" in prompt_text(call) for call in model.calls] == [True, False]


@pytest.mark.slow
def test_an_answer_is_not_reused_once_its_file_has_changed(tmp_path):
    agent = Agent(ScriptedModel(lambda messages: step("final(text)")))
    for text in ("old", "newer"):
        (tmp_path / "a.txt").write_text(text)
        assert agent.map(["Read."], {"text": tmp_path / "a.txt"}, name="files")[0].output == text


def test_a_batch_that_is_running_cannot_be_started_again():
    async def reply(messages):
        with pytest.raises(InputError, match="already running") as caught:
            await agent.amap(["Go."], name="once")
        return ModelError(str(caught.value))

    agent = Agent(ScriptedModel(reply))
    assert "already running" in asyncio.run(agent.amap(["Go."], name="once"))[0].reason


@pytest.mark.parametrize(
    ("tasks", "options", "message"),
    [
        ("One question.", {}, "tasks must be a list"),
        (["Fine.", ""], {}, r"tasks\[1\]"),
        ([("Fine.", {"not a name": 1})], {}, "not a name"),
        (["Fine."], {"concurrency": 0}, "concurrency"),
        (["Fine."], {"budget": 5}, "budget must be Limits"),
        (["Fine."], {"name": "../up"}, "name has letters"),
        (["Fine."], {"name": "kept", "persist": False}, "persist=False"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(tasks, options, message):
    model = doubling()
    with pytest.raises(InputError, match=message):
        Agent(model).map(tasks, **options)
    assert not model.calls
