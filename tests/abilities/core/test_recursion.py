"""Sub-calls, child agents and the distiller."""

import asyncio
import contextlib
import itertools

import pandas as pd
import pytest

from rlm import Agent, Limits, Model, tool
from rlm import events as e
from rlm.store.folder import SessionFolder
from rlm.testing import Completion, ModelError, ScriptedModel, step
from tests.endpoint import Endpoint
from tests.support import Replies, prompt_text, scripted

pytestmark = pytest.mark.slow


class Echo:
    """A sub-model that replies with the prompt's first line, later prompts sooner."""

    def __init__(self):
        self.in_flight = self.most = 0
        self.model = ScriptedModel(self.reply, context_window=8000)

    async def reply(self, messages):
        text = messages[0].content
        self.in_flight += 1
        self.most = max(self.most, self.in_flight)
        await asyncio.sleep({"slow": 0.05, "bug": 0}.get(text, 0.02 / len(self.model.calls)))
        self.in_flight -= 1
        if "An earlier attempt" in text and text.startswith("second time"):
            return "2"
        faults = {
            "down": ModelError("it is down"),
            "cut": Completion("ha", 1, 1, cut=True),
            "bug": RuntimeError("a bug"),
        }
        return faults.get(text, text.split("\n")[0])


@pytest.fixture(scope="module")
def desk():
    replies, echo, events = Replies(), Echo(), []
    with Agent(
        replies.model, sub_model=echo.model, context_policy="full", on_event=events.append
    ).session() as session:

        def run(*codes, **limits):
            replies.code(*codes)
            echo.model.calls.clear()
            return session.run("Go.", limits=Limits(steps=len(codes), **limits))

        yield run, echo, events


def test_a_map_is_typed_ordered_and_as_concurrent_as_allowed(desk):
    run, echo, _ = desk
    result = run("final(llm_map([str(n) for n in range(100)], output=int))")
    assert result.output == list(range(100)) and echo.most == 32
    assert (result.usage.by_role["sub"].calls, result.usage.by_role["actor"].calls) == (100, 1)


def test_replies_are_validated_against_a_type_from_the_kernel(desk):
    code = """
        from typing import Literal
        from pydantic import BaseModel
        class Label(BaseModel):
            kind: Literal["a", "b"]
        one = llm_query('```json {"kind": "a"}```', output=Label)
        final([one.kind, llm_query("b", output=Literal["a", "b"]), llm_query("second time", output=int)])
    """
    assert desk[0](code).output == ["a", "b", 2]


def test_a_reply_keeps_all_its_digits_as_a_decimal(desk):
    code = "from decimal import Decimal\nfinal(str(llm_query('12345678901234567.89', output=Decimal)))"
    assert desk[0](code).output == "12345678901234567.89"


def test_a_failed_item_loses_no_other_and_cannot_pass_for_an_answer(desk):
    uses = ["final(got)", "got.count('x')", "bool(got[1])", "f'{got[2]}'", "(pd.Series(got) == 'a').sum()"]
    result = desk[0](
        "got = llm_map(['a', 'down', 'cut', 'b'])",
        *uses,
        "final([x for x in got if not isinstance(x, Exception)])",
    )
    assert result.output == ["a", "b"] and "positions 1, 2" in result.steps[0].output
    assert all("fail" in taken.error for taken in result.steps[1:-1])
    assert "2 of 4 llm_map items failed" in result.warnings[0]
    assert "does not fit the type" in desk[0]("llm_query('true', output=int)").steps[0].error


def test_an_oversized_prompt_is_refused_with_its_size_and_nothing_is_sent(desk):
    run, echo, _ = desk
    result = run(
        "llm_query(pd.DataFrame({'n': range(1_000_000)}).to_csv())", "llm_map(['a', 'word ' * 9000])"
    )
    assert "13,777,783 characters" in result.steps[0].error and "5,400 tokens" in result.steps[0].error
    assert "prompt 1" in result.steps[1].error and echo.model.calls == []


def test_a_map_over_the_budget_spends_nothing(desk):
    run, echo, _ = desk
    result = run("llm_map(['a'] * 50)", sub_calls=10)
    assert "needs about 50 sub_calls, and 10 are left" in result.steps[0].error and echo.model.calls == []


def test_a_long_map_shows_progress(desk, monkeypatch):
    monkeypatch.setattr("rlm.abilities.core.sub_calls._PROGRESS_SECONDS", 0.1)
    run, _, events = desk
    events.clear()
    run("llm_map(['slow'] * 10)", concurrency=2)
    done = [event.done for event in events if isinstance(event, e.Progress)]
    assert 0 < done[0] < done[-1] == 10


def test_a_map_that_breaks_sends_no_more_prompts(desk):
    run, echo, _ = desk
    run("llm_map(['bug', *['slow'] * 49])", "final(len(''))", concurrency=2)
    assert 1 <= len(echo.model.calls) <= 2


def test_sub_calls_stop_at_the_limit_match_the_endpoint_and_are_not_paid_for_twice():
    loop = step(
        """
        got = []
        for n in range(50):
            try:
                got.append(llm_query(f"item {n}"))
            except BaseException:
                pass
        final(len(got))
        """
    )
    with Endpoint(lambda request: "yes" if request.texts[0].startswith("item") else loop) as endpoint:
        agent = Agent(Model("openai/m", api_base=endpoint.url))
        result = agent.run("Go.", limits=Limits(sub_calls=10))
        assert (result.status, result.reason) == ("halted", "It reached the limit sub_calls=10.")
        assert len(endpoint.requests) == result.usage.calls == 11
        result = agent.resume(result.session_id, limits=Limits(sub_calls=50))
    assert (result.output, result.usage.by_role["sub"].calls) == (50, 50)
    assert (result.usage.input_tokens, result.usage.output_tokens) == (
        endpoint.input_tokens,
        endpoint.output_tokens,
    )


def test_a_dollar_limit_is_passed_by_one_call_at_most_however_many_are_in_flight():
    sub = ScriptedModel(lambda _: "yes", dollars_per_call=1, latency=0.01)
    actor = scripted("llm_map(['a'] * 50)", dollars_per_call=1)
    result = Agent(actor, sub_model=sub, limits=Limits(dollars=10)).run("Go.")
    assert (result.status, result.usage.dollars) == ("halted", 10)


def by_task(**scripts):
    """A model that follows one script per task."""

    def reply(messages):
        task = next(task for task in scripts if f"Task: {task}" in prompt_text(messages))
        return step(scripts[task].pop(0))

    return ScriptedModel(reply)


def test_children_get_values_by_reference_nest_to_a_depth_and_count_as_the_parents():
    events = []
    model = by_task(
        top=[
            "scale = 2\ngiven = {'rows': big, 'part': big.head(3), 'f': lambda n: n * scale}\n"
            "final([rlm_query('middle', given, output=int), len(big)])"
        ],
        middle=[
            "rows.drop(rows.index, inplace=True)\nfinal('text')",
            "final(f(len(inputs.rows)) + rlm_query('bottom', {'part': part}))",
        ],
        bottom=["final(len(part) + 100 * ('rlm_query' in globals()), uncertain='a doubt')"],
    )
    result = Agent(model, on_event=events.append).run("top", {"big": pd.DataFrame({"n": range(100_000)})})
    assert result.output == [200_003, 100_000] and "a doubt" in result.warnings[0]
    assert (result.usage.calls, result.usage.by_role["child"].calls, len(result.steps)) == (4, 3, 1)
    assert (
        "100,000 rows" in prompt_text(model.calls[1])
        and "is not of type 'integer'" in model.calls[2][-1].content
    )
    (child,) = SessionFolder.find(result.session_id).read().of(e.ChildFinished)
    assert child.status == "uncertain" and len({event.session_id for event in events}) == 3


def test_a_child_that_has_answered_is_not_paid_for_again_after_a_crash():
    ask = "n = rlm_query('child', {'part': [1, 2]})\n"
    model = by_task(top=[ask + "import os; os._exit(1)", ask + "final(n)"], child=["final(sum(part))"])
    result = Agent(model).run("top")
    assert (result.output, result.usage.by_role["child"].calls) == (3, 1)


def test_a_childs_tool_cannot_wait_for_the_kernel_that_waits_for_it():
    def peek() -> int:
        return session.get("x")

    model = by_task(top=["x = 1\nfinal(rlm_query('child'))"], child=["peek()", "final(len('ab'))"])
    with Agent(model, tools=[peek]).session() as session:
        assert session.run("top").output == 2
    assert "kernel waits for this call" in model.calls[2][-1].content


def test_a_child_stops_at_its_parents_deadline(clock):
    def pass_the_deadline(event):
        if isinstance(event, e.StepStarted) and "while" in event.code:
            clock.advance(60)

    model = by_task(top=["rlm_query('endless')"], endless=["while True: pass"])
    result = Agent(model, limits=Limits(seconds=60), on_event=pass_the_deadline).run("top")
    (child,) = SessionFolder.find(result.session_id).read().of(e.ChildFinished)
    assert (result.status, child.status) == ("halted", "halted")
    assert SessionFolder.find(child.child).live_kernel() is None
    assert [finished.status for finished in SessionFolder.find(child.child).read().of(e.RunFinished)] == [
        "halted"
    ]


def test_a_child_stops_when_its_parent_is_cancelled():
    model = by_task(top=["rlm_query('endless')"], endless=["while True: pass"])
    with contextlib.closing(iter(Agent(model).stream("top"))) as events:  # Closing it cancels the run.
        asking, _ = itertools.islice((event for event in events if isinstance(event, e.StepStarted)), 2)
    parent = SessionFolder.find(asking.session_id).read()
    (child,) = parent.of(e.ChildFinished)
    assert (parent.last(e.RunFinished).status, child.status) == ("halted", "halted")
    assert SessionFolder.find(child.child).live_kernel() is None
    assert SessionFolder.find(child.child).read().last(e.RunFinished).status == "halted"


def test_an_agent_is_another_agents_tool():
    specialist = Agent(scripted("final(sum(numbers))"), output=int, instructions="Adds numbers.")
    model = scripted("final(adder('Add.', {'numbers': [1, 2]}))")
    result = Agent(model, tools=[tool(specialist, name="adder")]).run("Go.")
    assert (result.output, result.usage.calls) == (3, 2) and "Adds numbers." in model.calls[0][0].content


def test_the_distiller_hands_over_a_shape_and_only_the_executor_has_tools():
    def rate(vendor: str) -> int:
        """The secret of its signature."""
        return len(vendor)

    narrow = "rows = ledger[ledger.n > 40]; print('NOISE'); hand_over(rows, 'the large ones')"
    model = scripted("rate('a')", narrow, "final([rate(evidence.vendor.item()), evidence is rows])")
    ledger = pd.DataFrame({"n": [1, 50], "vendor": ["a", "abc"]})
    result = Agent(model, tools=[rate], distill=True).run("Go.", {"ledger": ledger})
    distiller, executor = prompt_text(model.calls[1]), prompt_text(model.calls[2])
    assert result.output == [3, True] and "Tools are for the second agent" in distiller
    assert "secret of its signature" in executor and "secret of its signature" not in distiller
    assert "`evidence`" in executor and "the large ones" in executor and "NOISE" not in executor


def test_the_distiller_may_answer_by_itself():
    result = Agent(scripted("final(len(text))"), distill=True).run("Go.", {"text": "abc"})
    assert (result.output, result.usage.calls) == (3, 1)


def test_what_is_switched_off_costs_no_prompt_text():
    model = scripted("final('llm_map' in globals())")
    assert Agent(model, limits=Limits(sub_calls=0)).run("Go.").output is False
    assert "llm_" not in prompt_text(model.calls[0]) and "rlm_query" not in prompt_text(model.calls[0])


def test_nan_from_a_sub_call_is_a_failure(desk):
    run, echo, _ = desk
    assert "llm_query failed" in run("llm_query('NaN', output=float)").steps[0].error
    assert len(echo.model.calls) == 2


def test_a_map_on_a_dearer_model_passes_the_dollar_limit_by_one_call_at_most():
    dear = ScriptedModel(lambda messages: "yes", dollars_per_call=0.1, latency=0.01)
    model = scripted("llm_map(map(str, range(100)))", dollars_per_call=0.001)
    result = Agent(model, sub_model=dear, limits=Limits(dollars=0.25)).run("Go.")
    assert (result.status, len(dear.calls)) == ("halted", 3)
