"""Crossing between threads and event loops."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

from rlm.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Like `asyncio.to_thread`, but with no queue, and a call that hangs cannot keep the process alive."""
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(*args, **kwargs))
            except (SystemExit, StopIteration) as error:  # Either would derail the event loop.
                outcome.set_exception(RuntimeError(f"it raised {error!r}"))
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def call_users(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function, sync or async, without blocking the loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    value = await in_thread(function, *args, **kwargs)
    return await value if inspect.isawaitable(value) else value


class LoopThread:
    """An event loop on a thread of its own, so that blocking calls work inside a notebook's loop too."""

    def __init__(self, finish: Callable[[], Awaitable[None]] | None = None) -> None:
        """`finish` is awaited on the loop as it closes."""
        self._finish = finish
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="rlm-loop", daemon=True)
        self._thread.start()

    def __enter__(self) -> LoopThread:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())
            if self._finish:
                self._loop.run_until_complete(self._finish())

    @property
    def alive(self) -> bool:
        """Whether the loop runs, which it does not once it is closed, or in a forked child."""
        return self._thread.is_alive()

    @property
    def is_current(self) -> bool:
        """Whether the caller is on this loop, as an `on_event` callback is."""
        return threading.current_thread() is self._thread

    def call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Runs a coroutine on the loop, and waits for it.

        On Ctrl-C the work is cancelled, and has cleaned up before `KeyboardInterrupt` goes on.
        """
        if self.is_current:
            coroutine.close()
            raise InputError("A session's blocking methods cannot be called from its own callbacks.")
        tasks: list[asyncio.Task[T]] = []
        done = threading.Event()

        def begin() -> None:
            tasks.append(self._loop.create_task(coroutine))
            tasks[0].add_done_callback(lambda _: done.set())

        self._loop.call_soon_threadsafe(begin)
        try:
            done.wait()
        except BaseException:
            self._loop.call_soon_threadsafe(lambda: tasks[0].cancel())
            done.wait()
            raise
        return tasks[0].result()

    async def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """`call`, from another event loop. Cancelling the caller cancels the work."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._loop))

    def close(self, seconds: float = 10) -> None:
        if self.alive:
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(seconds)


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but it also works where a loop is already running."""
    with LoopThread() as loop:
        return loop.call(coroutine)


async def each(work: Callable[[T], Awaitable[R]], items: Sequence[T], at_once: int) -> list[R]:
    """Does the work for each item, and gives the results in order.

    After an error nothing more begins, but what is being paid for is left to end.
    """
    results: dict[int, R] = {}
    pending, errors = enumerate(items), list[Exception]()

    async def worker() -> None:
        while not errors and (taken := next(pending, None)):
            try:
                results[taken[0]] = await work(taken[1])
            except Exception as error:
                errors.append(error)

    async with asyncio.TaskGroup() as workers:
        for _ in range(min(at_once, len(items))):
            workers.create_task(worker())
    if errors:
        raise errors[0]
    return [results[at] for at in range(len(items))]
