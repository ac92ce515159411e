import pytest

from rlm.errors import InputError
from rlm.models.protocol import ModelError
from rlm.models.spec import Model
from tests.endpoint import Endpoint, Reply
from tests.models.calls import ask, describe

CLAUDE = "anthropic/claude-sonnet-5-5"


def test_the_catalogue_gives_the_window_and_prices_cached_tokens_lower():
    with Endpoint([Reply("twelve pounds", cached_tokens=10)]) as endpoint:
        model = Model(CLAUDE, api_base=endpoint.url, api_key="test-key")
        info, completion = describe(model), ask(model)
    assert (info.context_window, info.priced, info.takes_images) == (1_000_000, True, True)
    assert completion.dollars == pytest.approx((3 * 2 + 10 * 0.1 + 4 * 10) / 1e6)


def test_writing_to_the_cache_is_counted_and_priced():
    usage = {"input_tokens": 10, "cache_creation_input_tokens": 1000, "output_tokens": 2}
    with Endpoint([Reply("okay", usage=usage)]) as endpoint:
        completion = ask(Model(CLAUDE, api_base=endpoint.url, api_key="test-key"))
    assert (completion.input_tokens, completion.cached_tokens, completion.output_tokens) == (1010, 0, 2)
    assert completion.dollars == pytest.approx((10 * 2 + 1000 * 2.5 + 2 * 10) / 1e6)


def test_missing_usage_is_estimated_and_still_priced():
    with Endpoint([Reply("ok", usage=None)]) as endpoint:
        completion = ask(Model("openai/gpt-4o", api_base=endpoint.url, use_litellm=True))
    assert completion.estimated and completion.input_tokens > 0 and completion.dollars > 0


@pytest.mark.parametrize("value", [None, ""])
def test_a_missing_key_is_named_before_any_call(monkeypatch, value):
    if value is not None:
        monkeypatch.setenv("ANTHROPIC_API_KEY", value)
    with Endpoint([]) as endpoint, pytest.raises(InputError, match="Set ANTHROPIC_API_KEY and name it"):
        ask(Model(CLAUDE, api_base=endpoint.url))
    assert endpoint.requests == []


@pytest.mark.parametrize("name", ["openai/m", "hosted_vllm/m"])
def test_a_keyless_server_needs_no_key(name):
    with Endpoint(["ok"]) as endpoint:
        assert ask(Model(name, api_base=endpoint.url, use_litellm=True)).text == "ok"


def test_an_unknown_provider_is_explained(capfd):
    with Endpoint([]) as endpoint, pytest.raises(InputError, match="openai/Qwen/Qwen3"):
        ask(Model("Qwen/Qwen3-8B", api_base=endpoint.url))
    assert capfd.readouterr().out == ""


def test_options_choose_litellm_and_reach_the_server():
    with Endpoint(["ok"]) as endpoint:
        ask(Model("openai/m", api_base=endpoint.url, options={"top_p": 0.5, "extra_body": {"min_p": 0.1}}))
    body = endpoint.requests[0].body
    assert (body["top_p"], body["min_p"]) == (0.5, 0.1)


def test_an_option_that_the_provider_lacks_is_refused_and_not_dropped():
    with Endpoint(["ok"]) as endpoint:
        model = Model(CLAUDE, api_base=endpoint.url, api_key="test-key", options={"frequency_penalty": 1})
        with pytest.raises(ModelError) as caught:
            ask(model)
    assert "frequency_penalty" in str(caught.value) and "attempts" not in str(caught.value)


def test_an_output_limit_beyond_the_listed_window_is_refused():
    with Endpoint([]) as endpoint:
        model = Model(CLAUDE, api_base=endpoint.url, api_key="test-key", max_output_tokens=10**7)
        with pytest.raises(InputError, match="no room for a prompt"):
            describe(model)
