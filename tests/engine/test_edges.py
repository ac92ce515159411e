"""Places where two features meet, and a state could be wrong with nothing said."""

import datetime as dt
import threading
import time
from unittest import mock

import pandas as pd
import pytest

from rlm import Agent, ContextField, InputError, Limits, RLMError, tool
from rlm.models.replies import parse
from rlm.schema.contracts import Mismatch, contract_for
from rlm.store import retention
from rlm.store.folder import SessionFolder
from rlm.testing import ScriptedModel, step
from tests.support import prompt_text, scripted


def test_a_grouped_frame_keeps_its_keys_when_it_becomes_records():
    totals = pd.DataFrame({"vendor": ["a", "b", "a"], "amount": [1, 2, 3]}).groupby("vendor").sum()
    records = [{"vendor": "a", "amount": 4}, {"vendor": "b", "amount": 2}]
    check = contract_for(list[dict]).check
    assert check(totals).value == records
    assert check(totals.reset_index()).value == records
    assert check(totals.reset_index().set_index("vendor", drop=False)).value == records


@pytest.mark.parametrize(("kind", "value"), [(dt.timedelta, 30), (dt.datetime, 20250131), (dt.date, 0)])
def test_a_number_is_not_taken_for_seconds(kind, value):
    with pytest.raises(Mismatch, match=kind.__name__):
        contract_for(kind).check(value)


def test_a_draft_in_reasoning_that_the_chat_template_opened_does_not_run():
    reply = f"Perhaps\n{step('final(999)')}\nNo, compute it.\n</think>\n\n{step('final(total)')}"
    assert parse(reply).code == "final(total)"
    assert parse(step("print('</think>')")).code == "print('</think>')"


def test_a_fence_in_a_comment_does_not_end_the_step():
    assert parse("```python\nx = 1  # ```\nx = 2\n```").code.endswith("x = 2")


def test_one_session_over_the_cap_does_not_evict_the_others(home, monkeypatch):
    monkeypatch.setattr(retention, "KEPT_BYTES", 1000)
    small, large = SessionFolder.create(), SessionFolder.create()
    for folder, size in ((small, 10), (large, 2000)):
        (folder.kernel.inputs / "blob").write_bytes(b"x" * size)
        retention.retain(folder)
    assert retention.is_expired(large)
    assert not retention.is_expired(small)


@pytest.fixture(scope="module")
def opened(replies):
    def peek():
        return session.get("ledger")

    fields = {"policy": ContextField(keep_chars=2000)}
    agent = Agent(replies.model, tools=[peek], context_fields=fields, protocol="off")
    with agent.session({"ledger": pd.DataFrame({"amount": [1, 2, 3]})}) as session:
        yield session


def test_a_context_field_without_its_input_is_only_a_warning(opened, replies):
    replies.code("final(len(ledger))")
    result = opened.run("Count.")
    assert result.output == 3
    assert any("'policy'" in warning for warning in result.warnings)


def test_a_tool_that_reads_its_own_session_fails_instead_of_hanging(opened, replies):
    replies.code("peek()")
    result = opened.run("Peek.", limits=Limits(steps=1, seconds=20))
    assert "waits for this call" in result.steps[0].error


def test_a_replaced_input_is_said_to_be_replaced(opened, replies):
    replies.code("final(len(ledger))")
    assert opened.run("Count.", {"ledger": pd.DataFrame({"amount": [1, 2]})}).output == 2
    assert "replace earlier inputs of the same name: `ledger`" in replies.told()


def test_nan_from_a_sub_call_is_a_failure(opened, replies):
    replies.raw(step("llm_query('How much?', output=float)"), "NaN", "NaN")
    assert "llm_query failed" in opened.run("Ask.", limits=Limits(steps=1)).steps[0].error


def test_raising_one_limit_keeps_a_spending_limit_that_was_not_reached(opened, replies):
    replies.code("x = 1", "x = 2", "x = 3")
    assert "steps=1" in opened.run("Go.", limits=Limits(steps=1, tokens=10**6)).reason
    replies.code("llm_map(['x' * 30_000] * 200)")
    assert "Nothing was sent" in opened.resume(limits=Limits(steps=2)).steps[-1].error


def test_a_finished_runs_deadline_does_not_bind_a_persons_sub_call(opened, replies):
    replies.raw(step("final(len(ledger))"), "yes")
    assert opened.run("Count.", limits=Limits(seconds=600)).answered
    later = time.monotonic() + 1000
    with mock.patch("rlm_kernels.clock.time") as clock:
        clock.monotonic.return_value = later
        assert opened.execute("llm_query('Well?')").output == "'yes'"


@pytest.mark.parametrize(
    ("code", "warning"),
    [
        ("ledger = pd.DataFrame({'amount': [7]}); final(len(ledger))", "replaced the input `ledger`"),
        ("ledger = inputs.ledger.head(1); final(len(ledger))", None),
        ("ledger['vat'] = ledger.amount / 5; final(len(ledger))", None),
        ("total: float = 9161.1; final(total)", "typed 9161.1"),
        ("final(np.float64(9161.1))", "typed 9161.1"),
    ],
)
def test_made_up_data_is_named_in_the_result(opened, replies, code, warning):
    replies.code(code, code)
    result = opened.run("Go.", {"ledger": pd.DataFrame({"amount": [1, 2, 3]})})
    found = [text for text in result.warnings if "sandbox" not in text and "context_fields" not in text]
    assert [warning in text for text in found] == ([True] if warning else [])
    assert result.status == ("uncertain" if warning else "completed")


def test_a_map_on_a_dearer_model_passes_the_dollar_limit_by_one_call_at_most():
    dear = ScriptedModel(lambda messages: "yes", dollars_per_call=0.1, latency=0.01)
    model = scripted("llm_map(map(str, range(100)))", dollars_per_call=0.001)
    result = Agent(model, sub_model=dear, limits=Limits(dollars=0.25)).run("Go.")
    assert (result.status, len(dear.calls)) == ("halted", 3)


def test_a_key_that_is_a_tools_default_stays_out_of_the_prompt():
    def rate(currency="GBP", api_key="sk-MARKER"):
        return currency, api_key

    assert tool(rate).doc == "rate(currency = 'GBP', api_key = ...)"


def test_a_changed_input_is_still_named_after_a_compaction():
    filler = [f"print('{n} ' * 1500)" for n in range(8)]
    model = scripted("ledger = ledger[ledger.amount > 1]", *filler, "final(len(ledger))")
    agent = Agent(model, sub_model=scripted(), context_policy="lean", protocol="off")
    agent.run("Count.", {"ledger": pd.DataFrame({"amount": [1, 2, 3]})})
    last = prompt_text(model.calls[-1])
    assert "Step 1 " not in last
    assert "The original is `inputs.ledger`" in last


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


def test_a_session_tries_its_kernel_again_after_giving_up_on_it(monkeypatch):
    monkeypatch.setattr("rlm.engine.session_kernel._DEATHS_IN_A_ROW", 0)
    with Agent(scripted()).session() as session:
        session.execute("x = 1")
        with pytest.raises(RLMError, match="keeps dying"):
            session.execute("import os; os._exit(1)")
        assert session.get("x") == 1


def test_closing_a_session_halts_a_question_that_is_still_being_prepared():
    model, preparing, results = scripted("final(None)", latency=30), threading.Event(), []

    class SlowToSend:
        def __reduce__(self):
            preparing.set()
            return int, ()

    session = Agent(model).session()
    asking = threading.Thread(target=lambda: results.append(session.run("Go.", {"x": SlowToSend()})))
    asking.start()
    assert preparing.wait(60)
    session.close()
    asking.join()
    assert results[0].status == "halted"
