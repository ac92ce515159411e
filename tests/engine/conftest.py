import pytest

from rlm import Agent, Limits
from tests import audit
from tests.support import Replies


@pytest.fixture(scope="module")
def replies():
    return Replies()


@pytest.fixture(scope="module")
def _session(replies):
    agent = Agent(replies.model, context_policy="full", protocol="off")
    with agent.session({"ledger": audit.make_ledger(1000)}) as session:
        yield session


@pytest.fixture
def session(_session):
    """One kernel for a whole module, with only `ledger` in it at the start of each test."""
    _session.execute("%reset_selective -f ^(?!inputs$|final$)[a-zA-Z]\nledger = inputs.ledger")
    return _session


@pytest.fixture
def run(session, replies):
    """Run these steps. The run halts after the last, unless one of them has answered."""

    def run_steps(*codes, step_seconds=60, **options):
        replies.code(*codes)
        return session.run("Go.", limits=Limits(steps=len(codes), step_seconds=step_seconds), **options)

    return run_steps
