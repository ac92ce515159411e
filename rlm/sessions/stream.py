"""A run as an iterator of its events."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Mapping

from rlm.errors import InputError
from rlm.events import Event
from rlm.options.settings import Settings
from rlm.sessions import opening
from rlm.support.threads import LoopThread
from rlm.views.result import Result


class EventStream:
    """The events of a run, from `Agent.stream`.

    The run starts with `for` or `async for`, and leaving the loop cancels it.
    """

    def __init__(self, settings: Settings, task: str, inputs: Mapping[str, object] | None) -> None:
        self._settings, self._task, self._inputs = settings, task, inputs
        self._started = False
        self._result: Result | None = None

    @property
    def result(self) -> Result:
        """The run's result, once the loop over the stream has ended."""
        if self._result is None:
            raise InputError("The result is there once the loop over the stream has run to its end.")
        return self._result

    def __iter__(self) -> Iterator[Event]:
        events = aiter(self)

        async def following() -> Event | None:
            return await anext(events, None)

        async def close() -> None:
            await events.aclose()

        with LoopThread() as loop:
            try:
                while (event := loop.call(following())) is not None:
                    yield event
            finally:
                loop.call(close())

    async def __aiter__(self) -> AsyncGenerator[Event, None]:
        if self._started:
            raise InputError("A stream can be read once. Call agent.stream again for another run.")
        self._started = True
        waiting, own = asyncio.Queue[Event | None](), self._settings.on_event

        def listen(event: Event) -> object:
            waiting.put_nowait(event)
            return own(event) if own else None

        run = asyncio.create_task(
            opening.run_once(self._settings.updated(on_event=listen), self._task, self._inputs)
        )
        run.add_done_callback(lambda _: waiting.put_nowait(None))
        try:
            while (event := await waiting.get()) is not None:
                yield event
            self._result = run.result()
        finally:
            run.cancel()
            await asyncio.gather(run, return_exceptions=True)
