"""Calls from the kernel to the host. They work from any thread."""

import contextlib
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlm_kernels import codec, wire
from rlm_kernels.errors import HostCallError
from rlm_kernels.guest import stopping, turn

Transport = Callable[[dict[str, Any]], dict[str, Any]]
"""Sends one request and blocks for its answer. Raises `OSError` when no host is there."""

_transport: Transport


def over_socket(path: Path) -> Transport:
    def exchange(request: dict[str, Any]) -> dict[str, Any]:
        message = wire.pack(request)
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(path))
            connection.sendall(message)
            answer: dict[str, Any] = wire.receive(connection)
            return answer

    return exchange


def use(transport: Transport) -> None:
    global _transport
    _transport = transport


def call(name: str, /, *args: object, **kwargs: object) -> Any:
    """Call the host function `name`."""
    step = stopping.current_step()
    stopping.check()
    request = {
        "name": name,
        "args": [codec.encode(value) for value in args],
        "kwargs": {key: codec.encode(value) for key, value in kwargs.items()},
        "by_person": turn.is_persons(),
    }
    try:
        answer = _transport(request)
    except OSError:
        raise HostCallError(
            f"{name}() runs in the program that started this session, and that program has ended. "
            "The variables are still here."
        ) from None
    if "stop" in answer:
        stopping.stop(answer["stop"], step)
    if "error" in answer:
        raise HostCallError(answer["error"])
    return codec.decode(answer["value"])


def notify(notice: str, **details: object) -> bool:
    """Tell the host something. False if it is not there to hear it."""
    with contextlib.suppress(OSError):
        return "error" not in _transport({"notice": notice, **details})
    return False
