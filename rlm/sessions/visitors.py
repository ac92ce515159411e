"""Answers the questions that other processes put to a session while a program has it open."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

from rlm import events as e
from rlm.engine.open_session import OpenSession
from rlm.errors import InputError, RLMError
from rlm.options.limits import Limits
from rlm.sessions import resuming
from rlm.sessions.asking import FOR_ONE_TASK
from rlm.sessions.interrupting import interrupt
from rlm.sessions.visits import BEGUN, INTERRUPT, POLL_SECONDS, QUEUE
from rlm.store.inbox import Inbox, Message
from rlm.views.pending import decide_later

T = TypeVar("T")


class Visitors:
    """Serves the session's queue, whenever the program that has the session open asks nothing itself."""

    def __init__(self, session: OpenSession) -> None:
        self._session, self._queue = session, Inbox(session.folder.path, QUEUE)
        self._turn = asyncio.Lock()
        self._starting: tuple[str, int] | None = None
        """The message whose run has yet to begin, and how many events came before it was taken."""
        self._runs: set[int] = set()
        """The runs that visitors began. The requests of any other are for the program to decide."""
        session.journal.listen(self._note_beginning)
        self._serving = asyncio.create_task(self._serve())

    async def after(self, work: Awaitable[T]) -> T:
        """Awaits the program's own work, after any visitor's question that is being answered."""
        async with self._turn:
            pass
        return await work

    async def close(self) -> None:
        self._serving.cancel()
        await asyncio.gather(self._serving, return_exceptions=True)
        await self._session.close()

    async def _serve(self) -> None:
        while True:
            await asyncio.sleep(2 * POLL_SECONDS)
            for name in self._queue.names():
                async with self._turn:
                    await self._take(name)

    async def _take(self, name: str) -> None:
        try:
            message = self._queue.read(name)
        except InputError as error:
            if self._queue.remove(name):
                self._queue.reply(name, error=str(error))
            return
        options = dict(message.options)
        if not _is_alive(options.pop("asker")):
            self._queue.remove(name)
        elif self._can_serve(options) and self._queue.remove(name):
            try:
                await self._answer(name, message, options)
            except RLMError as error:
                self._queue.reply(name, error=str(error))

    def _can_serve(self, options: dict[str, Any]) -> bool:
        if "unsendable" in options:
            return True
        is_for_program = "decision" in options and self._session.journal.run not in self._runs
        return not (self._session.is_busy or is_for_program)

    async def _answer(self, name: str, message: Message, options: dict[str, Any]) -> None:
        session = self._session
        if option := options.get("unsendable"):
            raise InputError(
                f"Session {session.folder.id} is open in another program, which cannot be given {option}."
            )
        if decision := options.get("decision"):
            work = resuming.resume_open(session, **decision)
        else:
            work = session.ask(message.text, message.inputs, self._run_options(options))
        self._starting = name, len(session.journal.events)
        watch = asyncio.create_task(self._interrupt_on_signal(name, run := asyncio.create_task(work)))
        try:
            await run
        except asyncio.CancelledError:
            if self._serving.cancelling():
                raise
        finally:
            watch.cancel()
            starting, self._starting = self._starting, None
        if starting:  # No run began, so the sender has no ending to read.
            self._queue.reply(name)

    def _run_options(self, sent: dict[str, Any]) -> dict[str, Any]:
        """The options of a visitor's run.

        Its requests go back to the sender, who is not at this program's terminal.
        """
        options = {**FOR_ONE_TASK, **sent, "on_request": self._session.settings.on_request or decide_later}
        options |= {"limits": Limits(**options["limits"])} if "limits" in options else {}
        return {key: value for key, value in options.items() if value or key != "out"}

    async def _interrupt_on_signal(self, name: str, run: asyncio.Task[Any]) -> None:
        await self._queue.signalled(INTERRUPT.format(name))
        await interrupt(self._session, run)

    def _note_beginning(self, event: e.Event) -> None:
        if self._starting and isinstance(event, e.RunStarted | e.RunResumed):
            (name, after), self._starting = self._starting, None
            self._runs.add(event.run)
            self._queue.reply(BEGUN.format(name), run=event.run, after=after)


def _is_alive(pid: int) -> bool:
    """Whether the asker's process exists.

    A question whose asker was killed must not be paid for days later.
    """
    import psutil

    return psutil.pid_exists(pid)
