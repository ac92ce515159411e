"""A session that stays open: its limits from one run to the next, its kernel, and closing it."""

import threading
import time
from unittest import mock

import pytest

from rlm import Agent, Limits, RLMError
from rlm.testing import step
from tests.support import scripted


@pytest.fixture(scope="module")
def opened(replies):
    def peek():
        return session.get("ledger")

    with Agent(replies.model, tools=[peek], protocol="off").session({"ledger": [1, 2, 3]}) as session:
        yield session


def test_a_tool_that_reads_its_own_session_fails_instead_of_hanging(opened, replies):
    replies.code("peek()")
    result = opened.run("Peek.", limits=Limits(steps=1, seconds=20))
    assert "waits for this call" in result.steps[0].error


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
