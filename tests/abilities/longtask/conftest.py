import pytest

from rlm import Agent, Limits
from tests.support import Replies


@pytest.fixture(scope="package")
def replies():
    return Replies()


@pytest.fixture(scope="package")
def _events():
    return []


@pytest.fixture(scope="package")
def _calls():
    return []


@pytest.fixture(scope="package")
def session(replies, _events, _calls):
    def rate(currency: str, year: int = 2025) -> float:
        _calls.append(currency)
        return 1.25

    agent = Agent(replies.model, tools=[rate], context_policy="full", on_event=_events.append)
    with agent.session() as session:
        yield session


@pytest.fixture
def tool_calls(_calls):
    _calls.clear()
    return _calls


@pytest.fixture
def run(session, replies):
    """Run these steps in the shared kernel, where `amounts` is [10, 20, 30]."""
    session.execute("%reset_selective -f ^(?!inputs$|final$)[a-zA-Z]\namounts = [10, 20, 30]")

    def run_steps(*codes, task="Add up the amounts.", limits=None, **options):
        replies.code(*codes)
        return session.run(task, limits=limits or Limits(), **options)

    return run_steps
