import gc
import time
from types import SimpleNamespace

import pytest

from rlm import Agent, Limits
from rlm.errors import SandboxUnavailable
from rlm_kernels.sandbox import obstacle
from tests.support import Replies, require, require_module


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """On a machine with no sandbox, a test that turns out to need one is skipped."""
    try:
        return (yield)
    except SandboxUnavailable:
        require(obstacle() is None, obstacle())
        raise


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(scope="session", autouse=True)
def _private_home(tmp_path_factory):
    """No test reads or writes the user's own store, whatever the scope of its fixtures."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RLM_HOME", str(tmp_path_factory.mktemp("home")))
        for name in ("RLM_MODEL", "RLM_SESSION", "RLM_SANDBOX"):
            patch.delenv(name, raising=False)
        if obstacle():  # The tests' code is our own, so it may run where nothing can contain it.
            patch.setenv("RLM_SANDBOX", "off")
        yield


@pytest.fixture(scope="module", autouse=True)
def _small_heap():
    """Spares the garbage collector, and snapshots' searches of the heap, all that earlier files imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty store of this test's own."""
    monkeypatch.setenv("RLM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def jupyter(tmp_path_factory):
    """It cannot see the tests' own temporary files, the store among them."""
    from tests.remote_servers import Jupyter

    for name in ("jupyter_server", "websockets"):
        require_module(name)
    with Jupyter(tmp_path_factory.getbasetemp()) as server:
        yield server


@pytest.fixture
def replies():
    return Replies()


@pytest.fixture
def agent_with(replies):
    """An agent on `replies`, with nothing else in its prompt."""

    def make(**options):
        return Agent(replies.model, **{"protocol": "off", "limits": Limits(sub_calls=0), **options})

    return make


@pytest.fixture
def clock(monkeypatch):
    """The time limits' clock stands still until the test moves it, so the machine's speed plays no part."""
    now = [time.monotonic()]
    monkeypatch.setattr("rlm_kernels.clock.time", SimpleNamespace(monotonic=lambda: now[0]))
    return SimpleNamespace(advance=lambda seconds: now.insert(0, now[0] + seconds))
