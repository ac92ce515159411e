import httpx
import pytest

from rlm import Agent, Model
from rlm.models.protocol import ContextOverflow, Message
from tests.models.calls import ask, describe

LONG = [Message("user", "Add these: " + "7 " * 600)]


@pytest.mark.parametrize("prefix", ["ollama", "ollama_chat"])
@pytest.mark.parametrize(
    ("settings", "window"),
    [({}, 8192), ({"context_window": 1024}, 1024), ({"options": {"num_ctx": 1024}}, 1024)],
)
def test_ollama_has_the_window_that_we_budget_for_and_a_cut_reply_is_marked(ollama, prefix, settings, window):
    model = Model(f"{prefix}/tiny", api_base=ollama.url, max_output_tokens=3, **settings)
    assert ask(model, [Message("user", "Write a long story about a ledger.")]).cut
    (loaded,) = httpx.get(f"{ollama.url}/api/ps", trust_env=False).json()["models"]
    assert describe(model).context_window == loaded["context_length"] == window


def test_a_prompt_beyond_the_window_is_refused_and_not_cut(ollama):
    with pytest.raises(ContextOverflow):
        ask(Model("ollama/tiny", api_base=ollama.url, context_window=256), LONG)


@pytest.mark.parametrize("is_cut", [True, False])
def test_a_prompt_that_is_cut_all_the_same_gives_a_warning(ollama, is_cut):
    body = {"truncate": True, "options": {"num_ctx": 64 if is_cut else 2048, "num_predict": 1}}
    model = Model("ollama/tiny", api_base=ollama.url, options={"extra_body": body})
    assert any("may have cut the prompt" in warning for warning in Agent(model).run("Go.").warnings) == is_cut


def test_a_prompt_that_is_cut_behind_the_openai_format_is_noticed(ollama):
    narrow = {"model": "narrow", "from": "tiny", "parameters": {"num_ctx": 2048}, "stream": False}
    httpx.post(f"{ollama.url}/api/create", json=narrow, trust_env=False, timeout=60).raise_for_status()
    model = Model("openai/narrow", api_base=f"{ollama.url}/v1", max_output_tokens=1)
    assert ask(model, [Message("user", "Add these: " + "seven and " * 4000)]).prompt_cut


def test_a_name_that_was_not_pulled_is_named(ollama):
    reason = Agent(Model("ollama/absent", api_base=ollama.url)).run("Go.").reason
    assert "'absent' not found" in reason and "--model" in reason
