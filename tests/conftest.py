import pytest


@pytest.fixture(scope="session", autouse=True)
def _private_home(tmp_path_factory):
    """No test reads or writes the user's own store, whatever the scope of its fixtures."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RLM_HOME", str(tmp_path_factory.mktemp("home")))
        for name in ("RLM_MODEL", "RLM_SESSION"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty store of this test's own."""
    monkeypatch.setenv("RLM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
