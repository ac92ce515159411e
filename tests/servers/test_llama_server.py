import json

import httpx
import pytest

from rlm import Agent, Model
from rlm.events import ModelActive, ModelFailed
from rlm.models.protocol import Message, ModelUnusable
from rlm.testing import step
from tests.models.calls import ask

STORY = [Message("user", "Write a long story about a ledger.")]


@pytest.fixture(params=[False, True], ids=["direct", "litellm"])
def model(request):
    def at(server, **settings):
        return Model("openai/tiny", api_base=f"{server.url}/v1", use_litellm=request.param, **settings)

    return at


def saying(text):
    """A grammar that allows one reply, since this model could not write it."""
    return "--grammar", f"root ::= {json.dumps(text)}"


def test_a_run_streams_and_its_usage_is_the_servers_own(llama_server, model):
    server, events = llama_server("--metrics", *saying(step("final(sum(amounts))"))), []
    result = Agent(model(server), on_event=events.append).run("What is the total?", {"amounts": [20, 22]})
    lines = httpx.get(f"{server.url}/metrics", trust_env=False).text.splitlines()
    tally = dict(line.split() for line in lines if not line.startswith("#"))
    assert (result.output, result.usage.estimated) == (42, False)
    assert result.usage.input_tokens == int(tally["llamacpp:prompt_tokens_total"])
    assert result.usage.output_tokens == int(tally["llamacpp:tokens_predicted_total"])
    assert [event.activity for event in events if isinstance(event, ModelActive)] == ["writing"]


def test_a_task_beyond_the_window_fails_with_the_flag_that_mends_it(llama_server, model):
    result = Agent(model(llama_server())).run("Add these: " + "7 " * 3000)
    assert (result.status, result.usage.calls) == ("failed", 0)
    assert "2048 tokens" in result.reason and "--context-window" in result.reason


def test_a_reply_at_the_output_limit_is_marked_cut(llama_server, model):
    completion = ask(model(llama_server(), max_output_tokens=5), STORY)
    assert (completion.cut, completion.output_tokens) == (True, 5)


def test_a_server_with_a_key_gets_only_the_one_that_is_named(llama_server, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-key")
    server = llama_server("--api-key", "the-key")
    with pytest.raises(ModelUnusable, match=r"HTTP 401.*--api-key-env"):
        ask(model(server), STORY)
    assert ask(model(server, api_key_env="OPENAI_API_KEY", max_output_tokens=2), STORY).text


def test_a_list_of_zeros_arrives_whole(llama_server, model):
    zeros = "[" + " zero" * 150 + "]"
    assert ask(model(llama_server(*saying(zeros)), retries=0, max_output_tokens=1000), STORY).text == zeros


def test_a_server_that_dies_in_mid_reply_gives_no_answer(llama_server, model):
    server, events = llama_server(*saying(step("final(len('a'))\n" + "# and so on\n" * 200))), []

    def listen(event):
        events.append(event)
        if isinstance(event, ModelActive):
            server.process.kill()

    result = Agent(model(server, retries=1), on_event=listen).run("Go.")
    first, second = (event for event in events if isinstance(event, ModelFailed))
    assert (result.status, result.steps) == ("failed", [])
    assert first.estimated and first.output_tokens > 0 and second.outcome == "failed"
