"""An event loop for a library that must stay on one."""

from __future__ import annotations

import asyncio
import atexit
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class LoopThread:
    """An event loop that lasts as long as the process, and awaits `finish` at its end."""

    def __init__(self, name: str, finish: Callable[[], Awaitable[None]]) -> None:
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, args=(finish,), name=name, daemon=True)
        self._thread.start()
        atexit.register(self._stop)

    @property
    def alive(self) -> bool:
        """False in a forked child."""
        return self._thread.is_alive()

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Await `work` from any other loop. Cancelling the caller cancels it."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    def _serve(self, finish: Callable[[], Awaitable[None]]) -> None:
        async def main() -> None:
            await self._stopping.wait()
            await finish()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(main())

    def _stop(self) -> None:
        if self.alive:
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join(timeout=2)
