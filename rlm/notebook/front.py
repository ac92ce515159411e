"""The side of the proxy that a notebook takes for a kernel."""

from __future__ import annotations

import asyncio
import platform
from pathlib import Path
from typing import Any

import zmq.asyncio

from rlm.notebook.wire import Channel, Received, Wire

_LISTENER_MILLISECONDS = 5000
KERNEL_INFO = {
    "protocol_version": "5.3",
    "implementation": "rlm",
    "implementation_version": "1",
    "banner": "%%ask asks the agent, %steps shows its steps, and %session switches. `exit` only detaches.",
    "help_links": [],
    "supported_features": [],  # A subshell would run beside the agent's steps, unrecorded.
    "language_info": {
        "name": "python",
        "version": platform.python_version(),
        "mimetype": "text/x-python",
        "file_extension": ".py",
        "codemirror_mode": {"name": "ipython", "version": 3},
        "pygments_lexer": "ipython3",
        "nbconvert_exporter": "python",
    },
}


class Front(Wire):
    def __init__(self, connection_file: Path, context: zmq.asyncio.Context) -> None:
        super().__init__(connection_file)
        self.bind(context)
        self._heard = False
        self._line: asyncio.Future[str] | None = None
        self.is_closing = False

    async def await_listener(self) -> None:
        """Waits until a new client is listening.

        The proxy is quick enough to end a cell before a new client hears it, which then waits for ever.
        """
        if not self._heard:
            await self.sockets["iopub"].poll(_LISTENER_MILLISECONDS)  # A subscription arrives as a message.
            self._heard = True

    async def publish(self, kind: str, request: Received | None, /, **content: object) -> None:
        await self.send("iopub", self.session.msg(kind, content, request.message if request else None))

    async def say(self, request: Received, text: str) -> None:
        await self.publish("stream", request, name="stdout", text=f"{text}\n")

    async def read_line(self, request: Received, prompt: str) -> str:
        """Ask the person, as `input` does. An interrupt gives an empty line."""
        self._line = asyncio.get_running_loop().create_future()
        asking = self.session.msg("input_request", {"prompt": prompt, "password": False}, request.message)
        try:
            await self.send("stdin", asking, request.route)
            return await self._line
        except asyncio.CancelledError:
            if self.is_closing:
                raise
            return ""
        finally:
            self._line = None

    def takes_line(self, reply: Received) -> bool:
        """Whether this reply on the stdin channel is the one that `read_line` waits for."""
        if self._line is None or self._line.done():
            return False
        self._line.set_result(str(reply.content.get("value", "")))
        return True

    async def reply(self, channel: Channel, request: Received, content: dict[str, Any]) -> None:
        kind = request.kind.replace("_request", "_reply")
        message = self.session.msg(kind, {"status": "ok", **content}, request.message)
        await self.send(channel, message, request.route)

    async def echo_heartbeats(self) -> None:
        while True:
            await self.sockets["hb"].send_multipart(await self.sockets["hb"].recv_multipart())
