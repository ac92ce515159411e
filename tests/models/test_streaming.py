"""Streams, and servers that want other terms, on both routes and in both wire formats."""

import threading

import pytest

from rlm import Agent, Limits, Model
from rlm.events import ModelActive, ModelFailed
from rlm.models.protocol import ModelError
from rlm.testing import step
from tests.endpoint import DROP, END, Endpoint, Fault, Reply
from tests.models.calls import ask

LONG = "The total is 12.50,\u2028or £12.50 in all. " * 4


def stop_at(position, order):
    return lambda at: order if at == position else None


def test_a_reply_is_streamed_and_arrives_whole(model):
    with Endpoint([Reply(LONG, thinking="Let me add them up, one by one.")]) as endpoint:
        completion = ask(model(endpoint))
    assert endpoint.requests[0].body["stream"] is True
    assert (completion.text, completion.estimated) == (LONG, False)
    assert (completion.input_tokens, completion.output_tokens) == (
        endpoint.input_tokens,
        endpoint.output_tokens,
    )


@pytest.mark.parametrize("order", [DROP, END])
def test_half_a_stream_is_never_taken_for_a_reply(model, order):
    with Endpoint([Reply(LONG, between=stop_at(4, order)), "whole"]) as endpoint:
        assert ask(model(endpoint)).text == "whole"


@pytest.mark.slow
def test_by_default_only_silence_times_out(model, monkeypatch):
    over = threading.Event()
    steady = Reply(LONG * 3, between=lambda _: over.wait(0.1))
    stalled = Reply(LONG, between=lambda at: at == 4 and over.wait(60))
    with Endpoint([steady, stalled, steady]) as endpoint:
        monkeypatch.setattr("rlm.models.served.failures.SILENCE_SECONDS", 2)
        assert ask(model(endpoint, retries=0)).text == LONG * 3
        monkeypatch.setattr("rlm.models.served.failures.SILENCE_SECONDS", 1)
        with pytest.raises(ModelError, match=r"silent for the timeout of 1 s.*--timeout \(timeout=\)"):
            ask(model(endpoint, retries=0))
        with pytest.raises(ModelError, match="no whole reply within the timeout of 1 s"):
            ask(model(endpoint, timeout=1, retries=0))
        over.set()


def test_a_server_that_does_not_stream_still_serves(model):
    with Endpoint(lambda _: "ok", streams=False) as endpoint:
        assert ask(model(endpoint, retries=0)).text == "ok"


@pytest.mark.parametrize(
    ("refused", "complaint"),
    [
        ("stream_options", "Unrecognized request argument: stream_options"),
        ("stream", "Your organization must be verified to stream this model."),
        ("max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
    ],
)
@pytest.mark.parametrize("name", ["openai/alias", "litellm_proxy/alias", "azure/deployment"])
@pytest.mark.slow
def test_an_argument_that_the_server_refuses_is_left_out_from_then_on(name, refused, complaint):
    replies = iter([step("x = 1"), step("final(x)")])
    with Endpoint(
        lambda request: Fault(400, complaint) if request.body.get(refused) else next(replies)
    ) as endpoint:
        result = Agent(Model(name, api_base=endpoint.url, api_key="test-key", retries=0)).run("Go.")
    assert (result.output, len(endpoint.requests), result.usage.calls) == (1, 3, 2)


def test_listeners_hear_of_thinking_and_writing_before_the_reply_ends(model):
    heard, writing = [], threading.Event()

    def listen(event):
        if isinstance(event, ModelActive):
            heard.append(event.activity)
            if event.activity == "writing":
                writing.set()

    waits = []
    code = step("total = 1  # " + "and so on " * 20 + "\nfinal(total)")
    reply = Reply(code, thinking="Hm.", between=lambda at: at == 9 and waits.append(writing.wait(60)))
    with Endpoint([reply]) as endpoint:
        assert Agent(model(endpoint), on_event=listen).run("Go.").output == 1
    assert (heard, waits) == (["thinking", "writing"], [True])


def test_a_call_that_is_stopped_in_mid_stream_is_still_counted(model, clock):
    def listen(event):
        events.append(event)
        clock.advance(3 * isinstance(event, ModelActive))

    over, events = threading.Event(), []
    with Endpoint([Reply(LONG, between=lambda at: at == 5 and over.wait(120))]) as endpoint:
        agent = Agent(
            model(endpoint, input_price=1, output_price=1), limits=Limits(seconds=3), on_event=listen
        )
        result = agent.run("Go.")
        over.set()
    assert result.status == "halted" and result.usage.estimated and result.usage.dollars > 0
    assert [event.error_type for event in events if isinstance(event, ModelFailed)] == ["cancelled"]
