"""Whole runs against servers that think, refuse, stall and charge."""

import json
import re

import pytest

from rlm import Agent, ContextPolicy, InputError, Limits, Model
from rlm.models.litellm_loading import load
from rlm.models.migrations import model_from_stored
from rlm.models.protocol import Message
from rlm.models.served.catalogue import entry_for, retirement
from rlm.models.spec import EXAMPLE
from rlm.testing import ScriptedModel, step
from tests.endpoint import Endpoint, Fault, Reply
from tests.models.calls import ask, describe
from tests.support import ROOT, scripted

pytestmark = pytest.mark.slow

ANSWER = step("final(len('ab'))")
OVERFLOW = Fault(400, "This model's maximum context length is 4096 tokens.")


def at(endpoint, name="openai/m", **settings):
    return Model(name, api_base=endpoint.url, api_key="test-key", **settings)


def caps(endpoint):
    return [request.body["max_tokens"] for request in endpoint.requests]


@pytest.mark.parametrize(("name", "expected"), [(EXAMPLE, [32_768, 65_536]), ("openai/m", [4096, 16_384])])
def test_a_model_that_thinks_through_its_whole_cap_gets_a_larger_one(name, expected):
    with Endpoint([Reply(None, thinking="Hm.", cut=True), ANSWER]) as endpoint:
        result = Agent(at(endpoint, name)).run("Go.")
    assert (result.output, result.warnings, caps(endpoint)) == (2, [], expected)


def test_a_cap_of_the_users_own_stays_and_the_halt_names_it():
    with Endpoint(lambda _: Reply(None, thinking="Hm.", cut=True)) as endpoint:
        result = Agent(at(endpoint, max_output_tokens=900)).run("Go.")
    assert caps(endpoint) == [900] * 3
    assert "--max-output-tokens (max_output_tokens=)" in result.reason and "--reasoning" in result.reason


def test_a_larger_cap_that_the_server_refuses_is_taken_back():
    script = [Reply(None, thinking="Hm.", cut=True), Fault(400, "max_tokens is too large"), ANSWER]
    with Endpoint(script) as endpoint:
        assert Agent(at(endpoint)).run("Go.").output == 2
    assert caps(endpoint) == [4096, 16_384, 4096]


@pytest.mark.parametrize(
    ("name", "effort", "sent"),
    [
        ("openai/m", "off", {"reasoning_effort": "none"}),
        ("azure/deployment", "low", {"reasoning_effort": "low"}),
        (EXAMPLE, "high", {"output_config": {"effort": "high"}}),
    ],
)
def test_the_effort_reaches_the_server(name, effort, sent):
    with Endpoint(["ok"]) as endpoint:
        ask(at(endpoint, name, reasoning=effort))
    assert sent.items() <= endpoint.requests[0].body.items()


@pytest.mark.parametrize(
    ("name", "setting"), [(EXAMPLE, {"temperature": 0}), ("openai/gpt-4o", {"reasoning": "high"})]
)
def test_a_setting_that_the_model_lacks_is_refused_before_any_call(name, setting):
    with Endpoint([]) as endpoint, pytest.raises(InputError, match=f"Leave out --{min(setting)}"):
        Agent(at(endpoint, name, use_litellm=True, **setting)).run("Go.")


def test_a_small_window_that_is_not_known_still_serves():
    def server(request):
        return OVERFLOW if len(request.prompt) // 4 + request.body["max_tokens"] > 4096 else ANSWER

    with Endpoint(server) as endpoint:
        assert Agent(at(endpoint)).run("Go.").output == 2
    assert caps(endpoint) == [4096, 1024]


def test_a_refused_request_is_never_sent_again_and_the_error_names_the_flag():
    with Endpoint(lambda _: OVERFLOW) as endpoint:
        result = Agent(at(endpoint)).run("Go.")
    bodies = [json.dumps(request.body) for request in endpoint.requests]
    assert len(set(bodies)) == len(bodies) and "--context-window" in result.reason


def test_attempts_that_time_out_are_counted_and_stop_at_the_limit():
    with Endpoint(lambda _: Reply("late", delay=60)) as endpoint:
        slow = at(endpoint, timeout=0.2, retries=2, input_price=1000, output_price=1000)
        failed, limited = Agent(slow).run("Go."), Agent(slow, limits=Limits(dollars=0.01)).run("Go.")
    assert (failed.status, failed.usage.calls, limited.status, limited.usage.calls) == (
        "failed",
        3,
        "halted",
        1,
    )
    assert failed.usage.dollars == pytest.approx(3 * limited.usage.dollars) and limited.usage.dollars > 0.01
    assert str(failed.usage).endswith("(estimated)")


def test_a_refusal_costs_what_the_server_says_and_a_rate_limit_nothing():
    with Endpoint([Fault(429), Reply(None, message={"refusal": "No."})]) as endpoint:
        usage = Agent(at(endpoint)).run("Go.").usage
    assert (usage.calls, usage.input_tokens, usage.estimated) == (1, endpoint.input_tokens, False)


@pytest.mark.parametrize("name", ["openai/vendor/m", "openrouter/vendor/m"])
def test_a_cost_that_the_server_reports_counts_against_the_limit(name):
    with Endpoint(lambda _: Reply(step("x = 1"), usage={"cost": 0.25})) as endpoint:
        result = Agent(at(endpoint, name), limits=Limits(dollars=0.4)).run("Go.")
    assert (result.status, result.usage.dollars, result.warnings) == ("halted", 0.5, [])


@pytest.mark.parametrize(
    ("name", "options", "dollars"),
    [
        ("openai/gpt-5", {}, 0.00225),
        ("openai/gpt-5", {"service_tier": "priority"}, 0.0045),
        ("openai/gpt-5", {"service_tier": "flex"}, 0.001125),
        ("azure/deployment", {"base_model": "azure/gpt-5"}, 0.00225),
    ],
)
def test_the_price_follows_the_tier_and_the_base_model(name, options, dollars):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
    with Endpoint([Reply("ok", usage=usage)]) as endpoint:
        model = at(endpoint, name, options=options, use_litellm=True)
        assert (ask(model).dollars, describe(model).context_window) == (pytest.approx(dollars), 272_000)


@pytest.mark.parametrize(("price", "dollars"), [(None, 0.251), (4, 0.401)])
def test_own_prices_charge_more_for_writing_to_claudes_cache(price, dollars):
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 100_000, "output_tokens": 100}
    with Endpoint([Reply("ok", usage=usage)]) as endpoint:
        model = at(endpoint, EXAMPLE, input_price=2, output_price=10, cache_write_price=price)
        assert ask(model).dollars == pytest.approx(dollars)


def tool_call(**arguments):
    function = {"name": "run", "arguments": json.dumps(arguments)}
    return Reply(
        None, message={"tool_calls": [{"index": 0, "id": "a", "type": "function", "function": function}]}
    )


@pytest.mark.parametrize("use_litellm", [False, True])
def test_a_tool_call_runs_if_it_holds_code_and_is_named_if_not(use_litellm):
    with Endpoint([tool_call(code="final(len('ab'))"), *[tool_call(query="total")] * 3]) as endpoint:
        agent = Agent(at(endpoint, use_litellm=use_litellm))
        assert agent.run("Go.").output == 2
        assert "tool calls are not read" in agent.run("Go.").reason
    assert "tool calls are not read" in endpoint.requests[-1].texts[-1]


def test_a_map_stops_at_an_error_that_no_prompt_can_avoid():
    with Endpoint(lambda _: Fault(404, "no such model")) as endpoint:
        model = scripted("final(len(llm_map([f'Row {n}' for n in range(300)])))")
        result = Agent(model, sub_model=at(endpoint), limits=Limits(concurrency=4)).run("Go.")
    assert len(endpoint.requests) <= 4 and "HTTP 404: no such model" in " ".join(result.warnings)


def test_sub_calls_that_failed_still_count_after_a_resume():
    ask_five = "llm_map(list('abcde'))"
    with Endpoint(lambda _: Fault(500)) as endpoint:
        sub_model = at(endpoint, retries=1)
        first = Agent(scripted(ask_five), sub_model=sub_model, limits=Limits(steps=1, sub_calls=6)).run("Go.")
        agent = Agent(scripted(ask_five), sub_model=sub_model)
        result = agent.resume(first.session_id, limits=Limits(steps=2, sub_calls=6))
    assert len(endpoint.requests) == 10 and "and 1 are left" in result.warnings[-1]


@pytest.mark.parametrize("name", [EXAMPLE, "openai/m"])
def test_a_long_shared_start_is_cached_where_that_must_be_asked_for(name):
    with Endpoint(lambda _: Reply("ok", delay=0.2)) as endpoint:
        model = scripted("final(llm_map(['Rule. ' * 1000 + f'Row {n}' for n in range(3)]))")
        assert Agent(model, sub_model=at(endpoint, name)).run("Go.").output == ["ok"] * 3
    first, second, _ = endpoint.requests
    (message,) = first.body["messages"]
    if name == EXAMPLE:
        start, rest = message["content"]
        assert (start["text"] + rest["text"], "cache_control" in rest) == ("Rule. " * 1000 + "Row 0", False)
        assert start["cache_control"] and second.time - first.time >= 0.2
    else:
        assert isinstance(message["content"], str)


def test_a_model_past_its_date_is_named_with_its_successor():
    with Endpoint([Fault(404)]) as endpoint:
        result = Agent(at(endpoint, "anthropic/claude-sonnet-4-5")).run("Go.")
    notice = "retired on 2026-11-30, by litellm's catalogue. Its successor is anthropic/claude-sonnet-5-5."
    assert notice in result.reason and notice in result.warnings[0]


def test_no_model_that_the_manual_names_is_past_its_date():
    litellm, _ = load()
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.py")]
    providers = "anthropic|openai|azure|gemini|mistral|openrouter|bedrock|groq|xai|deepseek"
    names = {
        name for page in pages for name in re.findall(rf"\b(?:{providers})/[\w./-]*\w", page.read_text())
    }
    assert EXAMPLE in names and entry_for(litellm, EXAMPLE, None)
    assert not list(filter(None, (retirement(name, entry_for(litellm, name, None)) for name in names)))


@pytest.mark.parametrize("timeout", [None, 300, 2.5])
def test_a_timeout_means_the_same_once_it_is_stored(timeout):
    stored = json.dumps(Model("a/b", timeout=timeout)._storable())
    assert model_from_stored(json.loads(stored)).timeout == timeout


def test_the_default_timeout_of_an_earlier_release_is_still_the_default():
    assert model_from_stored({"name": "a/b", "timeout": 300}) == Model("a/b")


@pytest.mark.parametrize(
    ("window", "policy", "is_whole"),
    [
        (200_000, ContextPolicy(), True),
        (200_000, ContextPolicy(output_chars=3000), False),
        (200_000, ContextPolicy(budget_chars=12_000), False),
        (16_000, ContextPolicy(), False),
    ],
)
def test_a_large_window_shows_more_of_a_steps_output(window, policy, is_whole):
    model = scripted("print('word ' * 2000)", context_window=window)
    first = Agent(model, context_policy=policy, limits=Limits(steps=1)).run("Go.")
    model = scripted("final(len('a'))", context_window=window)
    Agent(model).resume(first.session_id, limits=Limits(steps=2))
    assert ("characters left out" not in model.calls[0][-1].content) == is_whole


@pytest.mark.parametrize(
    ("usage", "is_cut"),
    [
        ({}, False),
        ({"prompt_tokens": 2048}, True),
        ({"prompt_tokens": 10}, False),
        ({"prompt_tokens": 2048, "prompt_tokens_details": {"cached_tokens": 9000}}, False),
    ],
    ids=["true", "window", "placeholder", "cached-apart"],
)
def test_a_server_that_counts_far_too_few_tokens_has_cut_the_prompt(usage, is_cut):
    with Endpoint([Reply("ok", usage=usage)]) as endpoint:
        assert ask(at(endpoint), [Message("user", "Add this too. " * 3000)]).prompt_cut == is_cut


def test_a_step_in_an_unlabelled_fence_runs():
    model = ScriptedModel(["I will add them up.\n```\ntotal = sum(n)\nfinal(total)\n```"])
    assert Agent(model).run("What is the total?", {"n": [20, 22]}).output == 42
