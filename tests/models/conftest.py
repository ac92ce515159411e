import pytest

from rlm.models import retry


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    """No developer's key, model or proxy reaches these tests, and backoff is brief."""
    for name in ("RLM_MODEL", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")
    monkeypatch.setattr(retry, "FIRST_DELAY", 0.002)
