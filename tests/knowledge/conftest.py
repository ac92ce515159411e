import pytest

from rlm import Agent, Limits
from tests.support import Replies


@pytest.fixture
def replies():
    return Replies()


@pytest.fixture
def agent_with(replies):
    """An agent on `replies`, with nothing else in its prompt."""

    def make(**options):
        return Agent(replies.model, **{"protocol": "off", "limits": Limits(sub_calls=0), **options})

    return make
