"""The typed events of a session's journal, as `on_event` receives them."""

from rlm.events.base import Event as Event
from rlm.events.context import *  # noqa: F403
from rlm.events.core import *  # noqa: F403
from rlm.events.delivery import *  # noqa: F403
from rlm.events.knowledge import *  # noqa: F403
from rlm.events.longtask import *  # noqa: F403
from rlm.events.rerun import *  # noqa: F403
