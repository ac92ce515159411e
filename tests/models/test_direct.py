import base64

import pytest

from rlm.errors import InputError
from rlm.models.protocol import ModelError
from rlm.models.spec import Model
from tests.endpoint import Endpoint, Fault
from tests.models.calls import ask, describe


def test_a_keyless_server_gets_no_authorization_and_the_models_whole_name():
    with Endpoint(["ok"]) as endpoint:
        ask(Model("openai/Qwen/Qwen3-8B", api_base=f"{endpoint.url}/v1/?api-version=2"))
    (request,) = endpoint.requests
    assert (request.path, request.body["model"]) == ("/v1/chat/completions?api-version=2", "Qwen/Qwen3-8B")
    assert "authorization" not in request.headers


def test_a_familiar_name_says_nothing_about_another_server():
    with Endpoint([]) as endpoint:
        info = describe(Model("openai/gpt-4o", api_base=endpoint.url))
    assert (info.context_window, info.priced, info.takes_images) == (None, False, False)


def test_a_login_in_the_url_is_sent_and_hidden():
    login = base64.b64encode(b"ann:p@ss-word").decode()
    with Endpoint([Fault(401, f"No: Basic {login}, that is p@ss-word")]) as endpoint:
        model = Model("openai/m", api_base=endpoint.url.replace("//", "//ann:p%40ss-word@"))
        with pytest.raises(ModelError) as caught:
            ask(model)
    assert endpoint.requests[0].headers["authorization"] == f"Basic {login}"
    assert login not in str(caught.value) and "ss-word" not in str(caught.value)


def test_the_newer_name_for_the_output_limit_is_used_when_the_server_asks():
    refusal = Fault(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    with Endpoint([refusal, "ok"]) as endpoint:
        assert ask(Model("openai/m", api_base=endpoint.url, max_output_tokens=9, retries=0)).text == "ok"
    body = endpoint.requests[1].body
    assert body["max_completion_tokens"] == 9 and "max_tokens" not in body


@pytest.mark.parametrize(("bypass", "answer"), [("", "proxy"), ("127.0.0.1", "server")])
def test_the_environments_proxy_is_honoured(monkeypatch, bypass, answer):
    with Endpoint(["proxy"]) as proxy, Endpoint(["server"]) as server:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", bypass)
        assert ask(Model("openai/m", api_base=server.url)).text == answer


def test_a_garbled_key_in_the_environment_is_named_but_not_shown(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-first\nsecond")
    with Endpoint([]) as endpoint, pytest.raises(InputError) as caught:
        describe(Model("openai/m", api_base=endpoint.url, api_key_env="OPENAI_API_KEY"))
    assert "OPENAI_API_KEY" in str(caught.value) and "sk-first" not in str(caught.value)
