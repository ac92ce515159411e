"""Envelopes that arrive once and in order, over packets that a dropped socket may lose or repeat.

Each side numbers the bytes that it sends, and keeps them until the other has acknowledged them. This
module does no I/O, and both sides use it.
"""

import json
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rlm_kernels import wire
from rlm_kernels.errors import KernelError

PACKET, BELL = "rlm_packet", "rlm_bell"
"""Packets use the control channel: a busy kernel still reads it, and no rate limit applies to it.

The bell is a shell message. It gives a request its turn among the cells of any notebook.
"""

PACKET_BYTES = 2**20
"""The most bytes in one packet. Servers refuse a message over 10 MiB."""
_WINDOW_BYTES = 8 * PACKET_BYTES
_SIZES = struct.Struct("!IQ")


@dataclass(frozen=True)
class Envelope:
    kind: str
    number: int = 0
    details: Any = None
    data: bytes = b""


Packet = tuple[dict[str, Any], bytes]


class Stream:
    def __init__(self) -> None:
        self._unacknowledged = bytearray()
        self._acknowledged = self._sent = 0
        self._partial = bytearray()
        self._received = self._reported = 0
        self._missed = False

    def post(self, envelope: Envelope) -> None:
        head = json.dumps([envelope.kind, envelope.number, envelope.details]).encode()
        self._unacknowledged += _SIZES.pack(len(head), len(envelope.data)) + head
        self._unacknowledged += envelope.data

    def packets(self, *, beat: bool = False) -> Iterator[Packet]:
        """The packets that are due.

        A `beat` is an empty packet, from which the other side can tell what it missed.
        """
        if beat or self._missed:
            yield self._packet(b"")
        while (start := self._sent - self._acknowledged) < min(len(self._unacknowledged), _WINDOW_BYTES):
            yield self._packet(bytes(self._unacknowledged[start : start + PACKET_BYTES]))
        if self._received - self._reported >= _WINDOW_BYTES // 4:
            yield self._packet(b"")

    def accept(self, head: Mapping[str, Any], data: bytes) -> list[Envelope]:
        """The envelopes that this packet completes."""
        if (newly := head["received"] - self._acknowledged) > 0:
            del self._unacknowledged[:newly]
            self._acknowledged += newly
        self._sent = self._acknowledged if head["again"] else max(self._sent, self._acknowledged)
        if head["at"] > self._received:
            self._missed = self._missed or not data  # Once a beat, not for every packet behind the gap.
            return []
        fresh = data[self._received - head["at"] :]
        self._partial += fresh
        self._received += len(fresh)
        return list(self._whole_envelopes())

    def _packet(self, data: bytes) -> Packet:
        head = {"at": self._sent, "received": self._received, "again": self._missed}
        self._sent += len(data)
        self._reported, self._missed = self._received, False
        return head, data

    def _whole_envelopes(self) -> Iterator[Envelope]:
        while len(self._partial) >= _SIZES.size:
            head_size, data_size = _SIZES.unpack_from(self._partial)
            if head_size + data_size > wire.MAX_BYTES + PACKET_BYTES:
                raise KernelError("it sent a message that is too large")
            middle = _SIZES.size + head_size
            if len(self._partial) < middle + data_size:
                return
            kind, number, details = json.loads(self._partial[_SIZES.size : middle])
            data = bytes(self._partial[middle : middle + data_size])
            del self._partial[: middle + data_size]
            yield Envelope(kind, number, details, data)
