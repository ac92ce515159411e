"""A question or a decision that waits in a session's queue, as the process that sent it sees it.

`visitors.py` is the other side: the program that has the session open, and answers the queue.
"""

import asyncio
import contextlib
import dataclasses
import os
import time
from collections.abc import Callable
from typing import Self

from rlm import events as e
from rlm.errors import InputError
from rlm.store.folder import SessionFolder
from rlm.store.inbox import CANCEL, Inbox, Message
from rlm.views.result import Result, read_result

QUEUE = "questions"
BEGUN, INTERRUPT = "{}-begun", "{}-interrupt"
"""Names for a message's first reply, which gives its run, and for the signal that interrupts that run."""
POLL_SECONDS = 0.1
_HEAD_START_SECONDS = 1.0
"""For each earlier sender to open a session that has come free. One that is suspended holds nobody up."""


class Visit:
    def __init__(self, folder: SessionFolder, message: Message) -> None:
        self._folder, self._queue = folder, Inbox(folder.path, QUEUE)
        options = {**message.options, "asker": os.getpid()}
        self._name = self._queue.post(dataclasses.replace(message, options=options))
        self._free_since = time.monotonic()
        self._run: int | None = None
        self._heard = 0
        self._has_ended = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.withdraw()

    def withdraw(self) -> bool:
        """Takes the message out of the queue. Returns False if the program has already taken it."""
        return self._queue.remove(self._name)

    def is_taken(self) -> bool:
        return self._name not in self._queue.names()

    def may_open_session(self) -> bool:
        """Whether no program has the session, and earlier senders have had their chance to open it."""
        if self._folder.is_driven():
            self._free_since = time.monotonic()
            return False
        earlier = sum(name < self._name for name in self._queue.names())
        return time.monotonic() - self._free_since >= earlier * _HEAD_START_SECONDS

    async def pause(self, on_event: Callable[[e.Event], object] | None) -> None:
        """Waits a moment for this message's turn.

        A cancellation meanwhile withdraws the message, or halts its run.
        """
        try:
            await asyncio.sleep(POLL_SECONDS)
        except asyncio.CancelledError:
            if not self.withdraw():
                await self._interrupt(on_event)
            raise

    async def outcome(self, on_event: Callable[[e.Event], object] | None) -> Result | None:
        """The result of a message that was taken. None if the program ended before it began on it."""
        try:
            await self._follow(on_event)
        except asyncio.CancelledError:
            await self._interrupt(on_event)
            raise
        return read_result(self._folder.read(), run=self._run) if self._run else None

    async def _interrupt(self, on_event: Callable[[e.Event], object] | None) -> None:
        """Halts the run, and keeps the kernel. A second cancellation ends the step in flight by force."""
        self._queue.signal(INTERRUPT.format(self._name))
        try:
            await self._follow(on_event)
        except asyncio.CancelledError:
            if self._run and not self._has_ended:
                Inbox(self._folder.path).signal(CANCEL)
            raise

    async def _follow(self, on_event: Callable[[e.Event], object] | None) -> None:
        """Passes on the events of this message's own run, until the program is done with it."""
        with contextlib.closing(self._folder.journal()) as journal:
            while True:
                is_driven, reply = self._folder.is_driven(), self._queue.take_reply(self._name)
                if begun := self._queue.take_reply(BEGUN.format(self._name)):
                    self._run, self._heard = begun["run"], begun["after"]
                journal.refresh()
                for event in journal.since(self._heard) if self._run else ():
                    if on_event and not self._has_ended:
                        on_event(event)
                    self._heard = event.seq
                    self._has_ended |= isinstance(event, e.RunFinished)
                if reply and "error" in reply:
                    raise InputError(reply["error"])
                if reply is not None or not is_driven or self._has_ended:
                    return
                await asyncio.sleep(POLL_SECONDS)
