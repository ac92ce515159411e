"""What a model tells its caller while a call is under way."""

import asyncio
import contextlib
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from rlm.models.protocol import Completion

Activity = Literal["thinking", "writing"]


@dataclass(frozen=True)
class FailedAttempt:
    error: str
    """What went wrong, without any secret."""
    error_type: str
    """The HTTP status, or a word such as `timeout`."""
    seconds: float
    spent: Completion | None = None
    """What the provider may bill for it."""
    retried: bool = False


class Watcher:
    """Hears of a call's progress, and by default does nothing.

    A caller that wants to hear puts a subclass in `watcher`.
    """

    wants_step = True
    """Whether only the reply's first block of code will be read, so that the model may be stopped after it.
    """

    def active(self, activity: Activity) -> None:
        """A piece of the reply has arrived."""

    def failed(self, attempt: FailedAttempt) -> None:
        """An attempt has failed. Raise to prevent a retry."""

    def warn(self, text: str) -> None:
        """The reply cannot be trusted as usual."""


watcher: ContextVar[Watcher] = ContextVar("watcher", default=Watcher())  # noqa: B039
"""The watcher of the current call.

It is not an argument of `complete`, since users' own models have that method too.
"""


def from_any_thread(active: Callable[[Activity], object]) -> Callable[[Activity], None]:
    """Passes each change of activity to `active`, on the event loop that is running now."""
    loop, last = asyncio.get_running_loop(), None

    def relay(activity: Activity) -> None:
        nonlocal last
        if activity != last:
            last = activity
            with contextlib.suppress(RuntimeError):  # The caller has gone, and its loop with it.
                loop.call_soon_threadsafe(active, activity)

    return relay
