"""The one place where calls are retried. Both routes are told never to do so themselves."""

import asyncio
import logging
import random
import threading
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar
from weakref import WeakValueDictionary

from rlm.models.served.failures import Failure
from rlm.models.spec import Model

T = TypeVar("T")

FIRST_DELAY = 0.5
"""The seconds before the first retry.

They double each time, so that the default seven retries outlast a per-minute rate limit.
"""
LONGEST_DELAY = 32.0
LONGEST_RETRY_AFTER = 300.0
"""The longest `Retry-After` that is waited out.

A longer wait is a daily quota, which the user should hear about at once.
"""
UNREACHED_RETRIES = 2
"""The retries for a server that has never answered, which is more likely mistyped than restarting."""

_log = logging.getLogger("rlm.models")
# Our own generator, so that retries leave a seeded program's sequence alone.
_jitter = random.Random()


class GaveUp(Exception):
    def __init__(self, failure: Failure, attempts: int) -> None:
        super().__init__(f"after {attempts} attempts")
        self.failure = failure
        self.attempts = attempts


class _Pause:
    """When one model may next be called, shared by every session in the process."""

    def __init__(self) -> None:
        self._until = 0.0

    def extend(self, seconds: float) -> None:
        with _lock:
            self._until = max(self._until, time.monotonic() + seconds)

    async def wait(self) -> None:
        while (left := self._until - time.monotonic()) > 0:
            # Spread out, so that those waiting do not all return in the same instant.
            await asyncio.sleep(left + _jitter.uniform(0, min(left / 4, 1)))


_lock = threading.Lock()
_pauses: WeakValueDictionary[tuple[str | None, ...], _Pause] = WeakValueDictionary()


class Retrier:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._successes = 0
        with _lock:
            self._pause = _pauses.setdefault((model.name, model.api_base, model.api_key), _Pause())

    async def call(self, attempt: Callable[[], Awaitable[T]], retrying: Callable[[Failure], None]) -> T:
        """Await `attempt` until it succeeds, or raise `GaveUp`."""
        attempts = spent = 0
        seen = self._successes
        while True:
            await self._pause.wait()
            attempts += 1
            try:
                result = await attempt()
            except Failure as failure:
                if failure.crowded and self._successes > seen:
                    # Other calls are getting through, so this is a queue, and losing a turn is no fault.
                    spent, seen = 0, self._successes
                if not self._worth_retrying(failure, spent):
                    raise GaveUp(failure, attempts) from None
                retrying(failure)
                await self._back_off(failure, spent)
                spent += 1
            else:
                self._successes += 1
                return result

    def _worth_retrying(self, failure: Failure, spent: int) -> bool:
        allowed = self._model.retries
        if failure.kind == "unreachable" and not self._successes:
            allowed = min(allowed, UNREACHED_RETRIES)
        return failure.transient and spent < allowed and (failure.retry_after or 0) <= LONGEST_RETRY_AFTER

    async def _back_off(self, failure: Failure, spent: int) -> None:
        delay = failure.retry_after
        if delay is None:
            delay = min(LONGEST_DELAY, FIRST_DELAY * 2 ** min(spent, 16)) * _jitter.uniform(1, 1.25)
        cause = f"HTTP {failure.status}" if failure.status else "no usable reply"
        _log.info("%s: %s; trying again in %.1f s", self._model.name, cause, delay)
        if failure.crowded:
            self._pause.extend(delay)
        else:
            await asyncio.sleep(delay)
