"""What the model and the user are told of inputs that are missing, replaced, changed or hidden."""

import pandas as pd
import pytest

from rlm import Agent, ContextField, InputError, tool
from tests.support import prompt_text, scripted


@pytest.fixture(scope="module")
def opened(replies):
    agent = Agent(replies.model, context_fields={"policy": ContextField(keep_chars=2000)}, protocol="off")
    with agent.session({"ledger": [1, 2, 3]}) as session:
        yield session


def test_a_context_field_without_its_input_is_only_a_warning(opened, replies):
    replies.code("final(len(ledger))")
    result = opened.run("Count.", {"ledger": [1, 2, 3]})
    assert result.output == 3
    assert any("'policy'" in warning for warning in result.warnings)


def test_a_replaced_input_is_said_to_be_replaced(opened, replies):
    replies.code("final(len(ledger))")
    assert opened.run("Count.", {"ledger": [1, 2]}).output == 2
    assert "replace earlier inputs of the same name: `ledger`" in replies.told()


def test_a_changed_input_is_still_named_after_a_compaction():
    filler = [f"print('{n} ' * 1500)" for n in range(8)]
    model = scripted("ledger = ledger[1:]", *filler, "final(len(ledger))")
    agent = Agent(model, sub_model=scripted(), context_policy="lean", protocol="off")
    agent.run("Count.", {"ledger": [1, 2, 3]})
    last = prompt_text(model.calls[-1])
    assert "Step 1 " not in last
    assert "The original is `inputs.ledger`" in last


@pytest.mark.slow
def test_hidden_values_stay_hidden_from_an_agent_that_is_a_tool():
    helper = scripted("final(len(rows))")
    agent = Agent(
        scripted("final(helper('Count.', {'rows': ledger}))"),
        tools=[tool(Agent(helper), name="helper")],
        context_fields={"ledger": ContextField(samples=False)},
    )
    assert agent.run("Count.", {"ledger": pd.DataFrame({"name": ["MARKER"] * 3})}).output == 3
    assert "MARKER" not in prompt_text(helper.calls[0])


def test_a_field_that_hides_values_must_name_an_input():
    agent = Agent(scripted(), context_fields={"payments": ContextField(samples=False)})
    with pytest.raises(InputError, match="payments"):
        agent.run("Count.", {"ledger": "text"})
