"""Length-prefixed JSON: the wire format of host calls."""

import asyncio
import json
import socket
import struct
from typing import Any

from rlm_kernels.errors import CodecError

MAX_BYTES = 256 * 2**20
"""The largest message that a kernel may send, so that it cannot exhaust the host's memory."""

_HEADER = struct.Struct("!Q")


def dumps(message: object) -> str:
    text = json.dumps(message, separators=(",", ":"))
    _require_size(len(text))
    return text


def pack(message: object) -> bytes:
    body = dumps(message).encode()
    return _HEADER.pack(len(body)) + body


def receive(connection: socket.socket) -> Any:
    with connection.makefile("rb") as stream:
        header = stream.read(_HEADER.size)
        if len(header) < _HEADER.size:
            raise ConnectionError("the other side closed the connection")
        return json.loads(stream.read(_HEADER.unpack(header)[0]))


async def read(reader: asyncio.StreamReader) -> Any:
    (size,) = _HEADER.unpack(await reader.readexactly(_HEADER.size))
    _require_size(size)
    return json.loads(await reader.readexactly(size))


def _require_size(size: int) -> None:
    if size > MAX_BYTES:
        raise CodecError(
            f"The value takes {size / 2**20:,.0f} MB, and at most {MAX_BYTES // 2**20} MB can cross between "
            "kernel and host at once. Aggregate it, or write it to a file."
        )
