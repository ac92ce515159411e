"""A provider's key goes only to that provider, or to an address that the environment sets beside it."""

import asyncio
import json

import httpx
import pytest

from rlm import Agent, InputError, Limits, Model
from rlm.cli import main
from rlm.models.protocol import ModelError
from rlm.models.served.keys import is_trusted
from rlm.models.spec import changed, placed
from rlm.testing import step
from tests.endpoint import Endpoint, Fault
from tests.models.calls import KEY, ask, describe

pytestmark = pytest.mark.usefixtures("loopback_only")

SECRET = "secret-of-"
PROVIDERS = {
    "openai/m": "OPENAI_API_KEY",
    "anthropic/m": "ANTHROPIC_API_KEY",
    "azure/m": "AZURE_API_KEY",
    "azure_ai/m": "AZURE_AI_API_KEY",
    "bedrock/converse/m": "AWS_BEARER_TOKEN_BEDROCK",
    "cohere_chat/m": "COHERE_API_KEY",
    "custom_openai/m": "OPENAI_API_KEY",
    "deepseek/m": "DEEPSEEK_API_KEY",
    "gemini/m": "GEMINI_API_KEY",
    "groq/m": "GROQ_API_KEY",
    "hosted_vllm/m": "HOSTED_VLLM_API_KEY",
    "litellm_proxy/m": "LITELLM_PROXY_API_KEY",
    "mistral/m": "MISTRAL_API_KEY",
    "ollama/m": "OLLAMA_API_KEY",
    "openrouter/v/m": "OPENROUTER_API_KEY",
    "together_ai/m": "TOGETHERAI_API_KEY",
    "xai/m": "XAI_API_KEY",
    "gpt-4o": "OPENAI_API_KEY",
}


@pytest.fixture
def keys(monkeypatch):
    others = ("ANTHROPIC_AUTH_TOKEN", "AZURE_AD_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "MINE")
    for name in (*PROVIDERS.values(), *others):
        monkeypatch.setenv(name, SECRET + name)


def refusing():
    return Endpoint(lambda request: Fault(401, f"Who is {request.headers}?"))


def received(endpoint):
    assert endpoint.requests
    return str(endpoint.requests)


@pytest.mark.parametrize("name", [*PROVIDERS, "direct"])
def test_another_server_gets_only_the_key_that_is_named_for_it(keys, name):
    route = {"name": "openai/m"} if name == "direct" else {"name": name, "use_litellm": True}
    with refusing() as endpoint, pytest.raises(ModelError, match=r"No key was sent.*--api-key-env"):
        ask(Model(**route, api_base=endpoint.url))
    assert SECRET not in received(endpoint)

    with refusing() as endpoint, pytest.raises(ModelError, match="Check the key: MINE") as caught:
        ask(Model(**route, api_base=endpoint.url, api_key_env="MINE"))
    assert SECRET + "MINE" in str(endpoint.requests[-1].headers)
    assert SECRET not in received(endpoint).replace(SECRET + "MINE", "") + str(caught.value)


@pytest.mark.parametrize(
    ("name", "variable"),
    [("openai/m", "OPENAI_API_BASE"), ("groq/m", "GROQ_API_BASE"), ("azure/m", "AZURE_API_BASE")],
)
@pytest.mark.parametrize("is_named_again", [False, True])
def test_the_key_goes_to_the_address_beside_it(keys, monkeypatch, name, variable, is_named_again):
    with Endpoint(["ok"]) as endpoint:
        monkeypatch.setenv(variable, f"{endpoint.url}/v1")
        ask(Model(name, api_base=endpoint.url if is_named_again else None))
    assert SECRET + PROVIDERS[name] in received(endpoint)


def test_openais_key_is_no_fallback_for_another_provider(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    with Endpoint(["ok"]) as endpoint:
        monkeypatch.setenv("LITELLM_PROXY_API_BASE", endpoint.url)
        ask(Model("litellm_proxy/m"))
    assert SECRET not in received(endpoint)


def test_an_address_among_the_options_gets_no_ambient_sign_in(keys, monkeypatch):
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
    with refusing() as endpoint, pytest.raises(ModelError):
        ask(Model("bedrock/converse/m", options={"aws_bedrock_runtime_endpoint": endpoint.url}))
    assert SECRET not in received(endpoint)


def test_credentials_among_the_options_go_to_the_models_address(keys, monkeypatch):
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
    options = {"aws_access_key_id": "given-id", "aws_secret_access_key": "given-secret"}
    with refusing() as endpoint:
        for name, given in (("bedrock/converse/m", options), ("openai/m", {"extra_headers": {"X-Key": KEY}})):
            with pytest.raises(ModelError):
                ask(Model(name, api_base=endpoint.url, options=given))
    signed, plain = endpoint.requests
    assert "given-id" in signed.headers["authorization"] and plain.headers["x-key"] == KEY
    assert SECRET not in received(endpoint)


@pytest.mark.parametrize(
    ("provider", "url", "expected"),
    [
        ("openai", "https://api.openai.com/v1", True),
        ("openai", "https://eu.api.openai.com/v1", True),
        ("openai", "http://api.openai.com/v1", False),
        ("openai", "https://api.openai.com.example.org/v1", False),
        ("openai", "https://api.openai.com@example.org/v1", False),
        ("openai", "https://api.anthropic.com/v1", False),
        ("azure", "https://books.openai.azure.com", True),
        ("azure", "https://books.cloudapp.azure.com", False),
        ("bedrock", "https://bedrock-runtime.eu-west-2.amazonaws.com", True),
        ("bedrock", "https://abc.execute-api.eu-west-2.amazonaws.com", False),
        ("vertex_ai", "https://europe-west4-aiplatform.googleapis.com", True),
        ("ollama_chat", "https://ollama.com", True),
        ("hosted_vllm", "https://example.org", False),
    ],
)
def test_a_providers_own_hosts_are_known(provider, url, expected):
    assert is_trusted(provider, url) == expected


def test_a_redirect_takes_neither_the_key_nor_the_data_elsewhere(model):
    with Endpoint(["ok"]) as other:
        moved = Fault(307, headers={"Location": other.url + "/v1/messages"})
        with Endpoint([moved]) as endpoint, pytest.raises(ModelError, match=f"HTTP 307: .*{other.url}"):
            ask(model(endpoint))
    assert other.requests == []


def test_a_redirect_of_a_side_request_is_not_followed():
    with Endpoint([]) as other, Endpoint([Fault(307, headers={"Location": other.url})]) as endpoint:
        describe(Model("ollama/moved", api_base=endpoint.url, api_key=KEY))
    assert (endpoint.requests[0].path, other.requests) == ("/api/show", [])


def test_litellm_follows_a_redirect_within_the_server():
    with Endpoint([Fault(307, headers={"Location": "/new/chat/completions"}), "ok"]) as endpoint:
        assert ask(Model("openai/m", api_base=endpoint.url, use_litellm=True)).text == "ok"


def test_a_programs_own_requests_are_left_alone():
    async def post(url):
        async with httpx.AsyncClient(follow_redirects=True) as client:
            return await client.post(url, json={"messages": []}, headers={"X-Key": KEY})

    with Endpoint(["ok"]) as other, Endpoint(["ok", Fault(307, headers={"Location": other.url})]) as endpoint:
        ask(Model("openai/m", api_base=endpoint.url, use_litellm=True))
        asyncio.run(post(endpoint.url))
    assert other.requests[0].headers["x-key"] == KEY


@pytest.mark.slow
def test_the_doctor_sends_no_key_unless_it_is_named(keys):
    with Endpoint(["ready", "ready"]) as endpoint:
        flags = ["doctor", "--model", "openai/m", "--api-base", endpoint.url, "--call"]
        main(flags)
        main([*flags, "--api-key-env", "MINE"])
    assert [one.headers.get("authorization") for one in endpoint.requests] == [None, f"Bearer {SECRET}MINE"]


@pytest.mark.slow
def test_a_named_key_serves_sub_calls_and_a_resumed_run_but_stays_at_its_address(keys, home, capsys):
    with Endpoint([step("word = llm_query('Hello')"), "hi", step("x = 1")]) as first:
        model = Model("openai/big", api_base=first.url, api_key_env="MINE")
        session = Agent(model, sub_model="openai/small", limits=Limits(steps=1)).run("Go.").session_id
        main(["resume", session, "--steps", "2"])
    with Endpoint([step("final(word + llm_query('Again'))"), "ho"]) as second:
        capsys.readouterr()
        main(["resume", session, "--steps", "3", "--api-base", second.url, "--json"])
    assert json.loads(capsys.readouterr().out)["output"] == "hiho"
    assert [request.headers["authorization"] for request in first.requests] == [f"Bearer {SECRET}MINE"] * 3
    assert SECRET not in received(second)
    assert not any(SECRET.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_credentials_stay_behind_when_a_flag_moves_the_model():
    options = {"top_p": 0.5, "extra_headers": {"X-Key": KEY}}
    model = Model("openai/m", api_base="http://127.0.0.1:1/v1", api_key=KEY, options=options)
    same, moved = (changed(model, api_base=f"http://127.0.0.1:{port}/v2") for port in (1, 2))
    assert (same.api_key, same.options, moved.api_key, moved.options) == (KEY, options, None, {"top_p": 0.5})


@pytest.mark.parametrize(
    ("main_name", "sub_name", "key"),
    [
        ("openai/gpt-4o", "gpt-4o-mini", KEY),
        ("gpt-4o", "gpt-4o-mini", KEY),
        ("openai/gpt-4o", "claude-sonnet-5-5", None),
        ("gpt-4o", "anthropic/claude-sonnet-5-5", None),
    ],
)
def test_a_bare_name_takes_the_key_only_to_the_same_provider(main_name, sub_name, key):
    assert getattr(placed(sub_name, Model(main_name, api_key=KEY)), "api_key", None) == key


def test_a_variable_that_is_not_set_is_named_before_any_call(model):
    with Endpoint([]) as endpoint, pytest.raises(InputError, match="ABSENT, which is not set"):
        describe(model(endpoint, api_key=None, api_key_env="ABSENT"))


def test_a_key_given_as_its_variable_is_refused_and_not_shown():
    with pytest.raises(InputError, match="name of a variable") as caught:
        Model("openai/m", api_key_env="gsk_abc123")
    assert "abc123" not in str(caught.value)
