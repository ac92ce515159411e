"""Passes events to the caller's callbacks, which can never fail a run."""

import asyncio
import inspect
import logging
import sys
from collections.abc import Awaitable, Callable

from rlm.events import Event

_log = logging.getLogger("rlm")


def notebook_view() -> Callable[[Event], object] | None:
    """Live progress, for a caller in a notebook."""
    if "ipykernel" not in sys.modules:
        return None
    from rlm.views.report.live import live_view

    return live_view()


class Listeners:
    def __init__(self, *callbacks: Callable[[Event], object] | None) -> None:
        self._callbacks = [callback for callback in callbacks if callback]
        self._pending: set[asyncio.Future[None]] = set()
        self.failure: str | None = None
        """The first exception that a callback raised."""

    def __call__(self, event: Event) -> None:
        for callback in self._callbacks:
            try:
                if inspect.isawaitable(outcome := callback(event)):
                    task = asyncio.ensure_future(self._await(outcome))
                    self._pending.add(task)
                    task.add_done_callback(self._pending.discard)
            except Exception as error:
                self._failed(error)

    async def drain(self) -> None:
        if self._pending:
            await asyncio.wait(self._pending, timeout=10)

    async def _await(self, outcome: Awaitable[object]) -> None:
        try:
            await outcome
        except Exception as error:
            self._failed(error)

    def _failed(self, error: Exception) -> None:
        if self.failure is None:
            self.failure = f"An on_event callback raised {type(error).__name__}: {error}"
            _log.warning("%s", self.failure, exc_info=error)
