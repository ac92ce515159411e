import socket

import pytest

from rlm.models.served import retry
from rlm.models.spec import Model
from tests.models.calls import KEY, ROUTES


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    """No developer's key, model or proxy reaches these tests, and backoff is brief."""
    for name in ("RLM_MODEL", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")
    monkeypatch.setattr(retry, "FIRST_DELAY", 0.002)


@pytest.fixture
def loopback_only(monkeypatch):
    """For tests of many providers: one that ignored its address would fail, and reach no other host."""
    look_up, strays = socket.getaddrinfo, []

    def guarded(host, *args, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            strays.append(host)
            raise socket.gaierror(f"{host} is not loopback")
        return look_up(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    yield
    assert strays == []


@pytest.fixture(params=ROUTES)
def route(request):
    return ROUTES[request.param]


@pytest.fixture
def model(route):
    return lambda endpoint, **settings: Model(
        **{**route, "api_base": endpoint.url, "api_key": KEY, **settings}
    )
