"""The host's end of its conversation with one remote kernel. It outlasts the socket that carries it."""

import ast
import asyncio
import contextlib
import itertools
import json
import time
import uuid
from collections.abc import Coroutine
from typing import Any

from rlm_kernels import wire
from rlm_kernels.errors import CodecError, KernelDied, KernelError
from rlm_kernels.link import CallServer
from rlm_kernels.remote.server import Channels, Server
from rlm_kernels.remote.stream import BELL, PACKET, Envelope, Stream

RECONNECT_SECONDS = 60.0
_BEAT_SECONDS = 2.0


class RemoteError(KernelError):
    """An expression raised in the remote kernel."""


class Conversation:
    def __init__(self, server: Server, kernel: str, channels: Channels, serve: CallServer) -> None:
        self._server, self._kernel, self._channels, self._serve = server, kernel, channels, serve
        self._stream, self._host = Stream(), uuid.uuid4().hex
        self._process = ""
        """The kernel's session id, which is new in each process."""
        self._due = asyncio.Event()
        self._numbers = itertools.count(1)
        self._requests = self._rung = 0
        self._commands: dict[int, asyncio.Future[Envelope]] = {}
        self._calls: dict[int, asyncio.Task[None]] = {}
        self._keeping: asyncio.Task[None] | None = None
        self.replies: asyncio.Queue[str] = asyncio.Queue()
        self.lost: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """A future that is done, with the cause, once nothing more can arrive."""

    async def evaluate(self, module: str, function: str, *arguments: str) -> Any:
        """Calls a function that returns JSON, in a kernel that may not have our guest.

        Use it before `begin`.
        """
        call = f"__import__('importlib').import_module({module!r}).{function}(*{arguments!r})"
        request = {"code": "", "silent": True, "store_history": False, "user_expressions": {"value": call}}
        asked = await self._channels.send("shell", "execute_request", request)
        while True:
            message, _ = await self._channels.receive()
            if _announces_death(message):
                raise KernelDied("it ended as it started; see the server's log")
            if message["channel"] == "shell" and message["parent_header"].get("msg_id") == asked:
                break
        outcome = message["content"].get("user_expressions", {}).get("value", message["content"])
        if outcome.get("status") != "ok" or "data" not in outcome:
            raise RemoteError(f"{outcome.get('ename', 'Error')}: {outcome.get('evalue', 'it is not Python')}")
        self._process = message["header"]["session"]
        return json.loads(ast.literal_eval(outcome["data"]["text/plain"]))

    def begin(self) -> None:
        self._keeping = asyncio.create_task(self._keep())

    def post(self, envelope: Envelope) -> None:
        self._stream.post(envelope)
        self._due.set()

    def request(self, body: str) -> None:
        self._requests += 1
        self.post(Envelope("request", self._requests, data=body.encode()))

    async def command(self, name: str, data: bytes = b"", /, **arguments: object) -> Envelope:
        """Has the guest do something at once, even in the middle of a step.

        Raises `OSError` if it fails there.
        """
        number = next(self._numbers)
        done = self._commands[number] = asyncio.Future[Envelope]()
        self.post(Envelope("errand", number, {"name": name, "arguments": arguments}, data))
        endings: list[asyncio.Future[Any]] = [done, self.lost]
        try:
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._commands[number]
        if not done.done():
            raise KernelDied(self.lost.result())
        if done.result().kind == "failed":
            raise OSError(f"on {self._server.address.url}: {done.result().details}")
        return done.result()

    async def close(self) -> None:
        self._lose("it was stopped")
        tasks = [*filter(None, [self._keeping]), *self._calls.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._channels.close()

    def _lose(self, cause: str) -> None:
        if not self.lost.done():
            self.lost.set_result(cause)

    async def _keep(self) -> None:
        try:
            while True:
                with contextlib.suppress(OSError):
                    await _until_one_fails(self._read(), self._write())
                await self._channels.close()
                self._channels = await self._reconnect()
        except KernelError as error:
            self._lose(str(error))
        except Exception as error:
            self._lose(f"it sent a malformed message ({type(error).__name__})")

    async def _reconnect(self) -> Channels:
        deadline, pause = time.monotonic() + RECONNECT_SECONDS, 0.05
        while True:
            await asyncio.sleep(pause)
            try:
                return await self._server.connect(self._kernel)
            except OSError as error:
                if time.monotonic() > deadline:
                    raise KernelDied(
                        f"the connection to it was lost for {RECONNECT_SECONDS:g} s ({error})"
                    ) from None
            pause = min(pause * 2, 2)

    async def _write(self) -> None:
        self._rung, next_beat = 0, 0.0
        while True:
            self._due.clear()
            if beat := time.monotonic() >= next_beat:
                next_beat = time.monotonic() + _BEAT_SECONDS
            for head, data in self._stream.packets(beat=beat):
                await self._channels.send("control", PACKET, {**head, "host": self._host, "beat": beat}, data)
                beat = False
            if self._rung < self._requests:
                self._rung = self._requests
                await self._channels.send("shell", BELL, {"host": self._host, "number": self._rung})
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(next_beat - time.monotonic()):
                    await self._due.wait()

    async def _read(self) -> None:
        while True:
            message, data = await self._channels.receive()
            answers_us = message["parent_header"].get("msg_type") == PACKET
            if answers_us and not self._process:
                self._process = message["header"]["session"]
            # A restart while the socket was down is announced to nobody, but another process answers.
            if _announces_death(message) or (answers_us and message["header"]["session"] != self._process):
                raise KernelDied("its process ended")
            if message["header"]["msg_type"] == PACKET and message["content"]["host"] == self._host:
                for envelope in self._stream.accept(message["content"], data):
                    self._open(envelope)
                self._due.set()

    def _open(self, envelope: Envelope) -> None:
        match envelope.kind:
            case "reply":
                self.replies.put_nowait(self._server.without_token(envelope.data.decode()))
            case "call":
                self._calls[envelope.number] = call = asyncio.create_task(self._answer(envelope))
                call.add_done_callback(lambda _: self._calls.pop(envelope.number, None))
            case "hang up" if envelope.number in self._calls:
                self._calls[envelope.number].cancel()
            case "done" | "failed" if envelope.number in self._commands:
                self._commands[envelope.number].set_result(envelope)

    async def _answer(self, call: Envelope) -> None:
        try:
            request = json.loads(self._server.without_token(call.data.decode()))
            answer = wire.dumps(await self._serve(request))
        except (CodecError, ValueError, RecursionError) as error:
            answer = wire.dumps({"error": str(error)})
        self.post(Envelope("answer", call.number, data=answer.encode()))


def _announces_death(message: dict[str, Any]) -> bool:
    is_status = message["header"]["msg_type"] == "status"
    return is_status and message["content"].get("execution_state") in ("restarting", "dead")


async def _until_one_fails(*works: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(work) for work in works]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
