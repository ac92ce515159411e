"""The proxy's connection to one life of an agent's kernel."""

from __future__ import annotations

import asyncio
import contextlib
from pathlib import Path
from typing import Any

import zmq.asyncio

from rlm.errors import RLMError
from rlm.notebook.front import Front
from rlm.notebook.screening import Screen
from rlm.notebook.wire import Channel, Message, Received, Wire
from rlm_kernels.link import INTERRUPT

_RETRY_SECONDS = 0.1


class Withdrawn(RLMError):
    def __init__(self) -> None:
        super().__init__("This cell was interrupted while it waited for its turn, and did not run.")


class KernelGone(RLMError):
    def __init__(self) -> None:
        super().__init__(
            "The session's kernel ended before this cell was done. The cell is not run again; "
            "the next one gets the variables as they were last saved."
        )


class Target:
    """The agent's kernel, as the proxy reaches it.

    It passes on only what this notebook's own requests cause, and one request is in flight at a time.
    """

    def __init__(
        self, connection_file: Path, context: zmq.asyncio.Context, front: Front, screen: Screen
    ) -> None:
        self._wire, self._front, self._screen = Wire(connection_file), front, screen
        self._hang_ups = self._wire.connect(context)
        self._subscribed = asyncio.Event()
        self._clients: set[str] = set()
        self._request: Received | None = None
        self._news: asyncio.Queue[Received | RLMError] = asyncio.Queue()
        channels: tuple[Channel, ...] = ("iopub", "shell", "stdin", "control")
        self._tasks = [asyncio.create_task(self._listen(channel)) for channel in channels]
        self._tasks.append(asyncio.create_task(self._watch()))
        self.gone = False

    async def subscribed(self) -> bool:
        """Wait until no output can be missed. The control channel answers even during a step."""
        while not (self._subscribed.is_set() or self.gone):
            await self._wire.send("control", self._wire.session.msg("kernel_info_request"))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._subscribed.wait(), _RETRY_SECONDS * 5)
        return not self.gone

    async def ask(self, request: Received, **changes: object) -> dict[str, Any]:
        """The reply's content, once the kernel is idle again and so has saved what changed."""
        self._request, self._news = request, asyncio.Queue()
        reply: dict[str, Any] | None = None
        idle = False
        try:
            await self.forward("shell", {**request.message, "content": {**request.content, **changes}})
            while reply is None or not idle:
                if isinstance(news := await self._news.get(), RLMError):
                    raise news
                if news.kind == "status":
                    idle = news.content.get("execution_state") == "idle"
                else:
                    reply = news.content
            return self._screen.reply(reply)
        finally:
            self._request = None

    async def forward(self, channel: Channel, message: Message) -> None:
        if self.gone:
            raise KernelGone
        self._clients.add(message["header"].get("session"))
        await self._wire.send(channel, message)

    async def interrupt(self) -> bool:
        """Stop or withdraw the cell in flight. False if there is none."""
        if self.gone or self._request is None or self._request.kind != "execute_request":
            return False
        await self._wire.send("control", self._wire.session.msg(INTERRUPT, {"cell": self._request.id}))
        return True

    def close(self) -> None:
        if not self.gone:
            self.gone = True
            self._news.put_nowait(KernelGone())
            for task in self._tasks:
                task.cancel()
            self._wire.sockets["shell"].disable_monitor()
            self._hang_ups.close(linger=0)
            self._wire.close()

    async def _watch(self) -> None:
        await self._hang_ups.recv_multipart()
        await asyncio.sleep(_RETRY_SECONDS)  # Its last words may still be on their way.
        self.close()

    async def _listen(self, channel: Channel) -> None:
        while True:
            received = await self._wire.receive(channel)
            if channel == "iopub":
                self._subscribed.set()
            if channel == "control":
                await self._interrupted(received.content)
            elif received.parent.get("session") in self._clients:
                await self._pass_on(channel, received)

    async def _pass_on(self, channel: Channel, received: Received) -> None:
        request = self._request
        if channel == "iopub" and received.kind != "status":
            if message := self._screen.broadcast(received):
                await self._front.send("iopub", message)
        elif request is None or received.parent.get("msg_id") != request.id:
            return
        elif channel == "stdin":
            if received.kind == "input_request":
                await self._front.send("stdin", received.message, request.route)
        else:
            self._news.put_nowait(received)

    async def _interrupted(self, reply: dict[str, Any]) -> None:
        if self._request and reply.get("cell") == self._request.id:
            if reply.get("state") == "withdrawn":
                self._news.put_nowait(Withdrawn())
            elif reply.get("state") == "starting":
                await asyncio.sleep(_RETRY_SECONDS)
                await self.interrupt()
