"""Signed Jupyter messages over the sockets that a connection file describes."""

from __future__ import annotations

import contextlib
import json
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import zmq
import zmq.asyncio
from jupyter_client.session import Session

Channel = Literal["shell", "control", "stdin", "iopub", "hb"]
Message = dict[str, Any]

_AS_KERNEL: dict[Channel, int] = {
    "shell": zmq.ROUTER,
    "control": zmq.ROUTER,
    "stdin": zmq.ROUTER,
    "iopub": zmq.XPUB,
    "hb": zmq.ROUTER,
}
_AS_CLIENT: dict[Channel, int] = {
    "shell": zmq.DEALER,
    "control": zmq.DEALER,
    "stdin": zmq.DEALER,
    "iopub": zmq.SUB,
}


@dataclass(frozen=True)
class Received:
    message: Message
    route: list[bytes]
    """The way back to the sender."""

    @property
    def kind(self) -> str:
        return str(self.message["msg_type"])

    @property
    def id(self) -> str:
        return str(self.message["msg_id"])

    @property
    def parent(self) -> dict[str, Any]:
        return dict(self.message["parent_header"])

    @property
    def content(self) -> dict[str, Any]:
        return dict(self.message["content"])


class Wire:
    """One end of a connection. A message that crosses from one wire to another is signed anew."""

    def __init__(self, connection_file: Path) -> None:
        self._info = json.loads(connection_file.read_text())
        scheme = self._info.get("signature_scheme", "hmac-sha256")
        self.session = Session(key=self._info.get("key", "").encode(), signature_scheme=scheme)
        self.sockets: dict[Channel, zmq.asyncio.Socket] = {}

    def bind(self, context: zmq.asyncio.Context) -> None:
        """Opens the sockets as a kernel does."""
        for channel, kind in _AS_KERNEL.items():
            socket = self._open(context, channel, kind)
            if kind == zmq.ROUTER:
                socket.router_handover = 1  # A client that reconnects keeps its identity.
            if secret := self._info.get("curve_secretkey"):
                socket.curve_secretkey = secret.encode()
                socket.curve_publickey = self._info["curve_publickey"].encode()
                socket.curve_server = True
            socket.bind(self._address(channel))

    def connect(self, context: zmq.asyncio.Context) -> zmq.asyncio.Socket:
        """Connects as a client, and only once, so that nothing reaches a later kernel.

        The socket returned reports a hang-up.
        """
        identity = uuid.uuid4().hex.encode()  # A kernel finds the stdin of a request by its shell's name.
        for channel, kind in _AS_CLIENT.items():
            socket = self._open(context, channel, kind)
            socket.reconnect_ivl, socket.identity = -1, identity
        self.sockets["iopub"].subscribe(b"")
        hang_ups = self.sockets["shell"].get_monitor_socket(zmq.EVENT_DISCONNECTED | zmq.EVENT_CLOSED)
        for channel, socket in self.sockets.items():
            socket.connect(self._address(channel))
        return hang_ups

    def close(self) -> None:
        for socket in self.sockets.values():
            socket.close(linger=0)

    async def receive(self, channel: Channel) -> Received:
        while True:
            frames = await self.sockets[channel].recv_multipart()
            with contextlib.suppress(ValueError, TypeError, KeyError):  # Unsigned or malformed.
                route, rest = self.session.feed_identities(frames)
                return Received(self.session.deserialize(rest), route)

    async def send(self, channel: Channel, message: Message, route: list[bytes] | None = None) -> None:
        frames = [*self.session.serialize(message, route), *message.get("buffers", ())]
        await self.sockets[channel].send_multipart(frames)

    def _open(self, context: zmq.asyncio.Context, channel: Channel, kind: int) -> zmq.asyncio.Socket:
        socket = self.sockets[channel] = context.socket(kind)
        socket.hwm = 0  # At the default limit, a slow reader loses output and the end of its cell.
        return socket

    def _address(self, channel: Channel) -> str:
        transport, ip, port = self._info["transport"], self._info["ip"], self._info[f"{channel}_port"]
        return f"{transport}://{ip}{'-' if transport == 'ipc' else ':'}{port}"
