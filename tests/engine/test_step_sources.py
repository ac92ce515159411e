"""Steps come from one source, and a run whose source needs no model opens none."""

import asyncio
from decimal import Decimal

import pandas as pd
import pytest

from rlm import Agent, InputError, Model
from rlm import events as e
from rlm.engine.open_session import OpenSession
from rlm.engine.steps.from_caller import CallerSteps
from rlm.evidence import verify
from rlm.options.settings import Settings
from rlm.store.folder import SessionFolder
from rlm.testing import ScriptedModel, step
from rlm.views.row_flow import ROWS
from rlm.views.steps import steps_of
from tests.support import prompt_text


class Caller:
    """A question whose steps are given one at a time."""

    def __init__(self, session, task, **options):
        self._session, self._steps = session, CallerSteps()
        self.question = asyncio.create_task(session.ask(task, None, options, source=self._steps))

    async def step(self, code):
        self.result = await self._steps.supply(code, self.question)
        return steps_of(self._session.journal)[-1]


class CountedModel(ScriptedModel):
    opened = 0

    async def open(self):
        self.opened += 1
        return await super().open()


@pytest.fixture
def no_default_model(monkeypatch):
    monkeypatch.setattr("rlm.models.local.local_model.installed", lambda: False)


@pytest.mark.slow
def test_a_callers_steps_are_checked_and_sent_back_with_no_model(no_default_model):
    inputs = {
        "ledger": pd.DataFrame({"vendor": ["a", "b", "c"], "amount": [10, 20, 30]}),
        "vendors": pd.DataFrame({"vendor": ["a", "a", "b", "c"], "tier": [1, 1, 2, 3]}),
    }

    async def audit():
        async with OpenSession.create(Settings(), inputs).using() as session:
            await session.add_inputs(inputs)
            caller = Caller(session, "What is the total?", output=Decimal)
            assert (await caller.step("len(ledger)")).output == "3"
            assert "final() needs" in (await caller.step("final(ledger)")).error

            await caller.step("final(ledger.merge(vendors, on='vendor').amount.sum())")
            assert session.journal.last(e.AnswerRefused).cause == ROWS
            assert caller.result is None

            await caller.step("final(ledger.merge(vendors.drop_duplicates(), on='vendor').amount.sum())")
            with pytest.raises(InputError, match="No model is named"):
                await session.ask("And by vendor?")
            with pytest.raises(InputError, match="has ended"):
                await caller.step("1")
            return caller.result

    result = asyncio.run(audit())
    assert (result.status, result.output, result.usage.calls) == ("completed", Decimal(60), 0)
    assert [taken.status for taken in result.steps] == ["ok", "error", "stopped", "stopped"]
    assert verify(result.session_id, inputs=inputs)


def test_a_model_is_opened_when_it_is_called_and_can_take_turns_with_a_caller():
    model, sub_model = CountedModel([step("final(total + 1)")]), CountedModel(["yes"])

    async def take_turns():
        settings = Settings().chosen(model=model, sub_model=sub_model)
        async with OpenSession.create(settings, None).using() as session:
            caller = Caller(session, "Add them.")
            await caller.step("total = sum(range(4))")
            assert (model.opened, sub_model.opened) == (0, 0)
            assert (await caller.step("llm_query('Well?')")).output == "'yes'"
            await caller.step("final(total)")
            assert (model.opened, sub_model.opened) == (0, 1)

            assert (await session.ask("And one more?")).output == 7
            assert (model.opened, sub_model.opened) == (1, 1)
            assert "total = sum(range(4))" in prompt_text(model.calls[0])

            caller = Caller(session, "And twice?")
            assert (await caller.step("final(2 * total)")).number == 5
            assert caller.result.output == 12

    asyncio.run(take_turns())


def test_inputs_that_came_before_a_small_model_was_opened_still_fit_its_window():
    wide = pd.DataFrame({f"column_{number}": [f"value {number}"] for number in range(200)})
    model = CountedModel([step("final(wide.shape[1])")], context_window=2500)
    with Agent(model).session({"wide": wide}) as session:
        assert model.opened == 0
        assert session.run("How wide is it?").output == 200
    assert "describe(name) shows any input" in prompt_text(model.calls[0])


@pytest.mark.slow
@pytest.mark.parametrize("option", ["model", "sub_model"])
def test_a_misspelt_model_is_refused_before_the_session_begins(home, option):
    agent = Agent(**{"model": ScriptedModel([]), option: "antropic/claude-sonnet-5-5"})
    for begin in (agent.session, lambda: agent.run("Go.")):
        with pytest.raises(InputError, match="No provider is known for the model 'antropic/"):
            begin()
    assert SessionFolder.all() == []


def test_a_session_needs_no_key_until_its_model_is_called(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    with Agent(Model("anthropic/claude-sonnet-5-5")).session({"n": 2}) as session:
        assert session.execute("n + 1").output == "3"
        with pytest.raises(InputError, match="ANTHROPIC_API_KEY"):
            session.run("Go.")
