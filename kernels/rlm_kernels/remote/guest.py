"""The kernel's end of the conversation with a remote host.

The stream belongs to ipykernel's control thread. Other threads only hand it envelopes, so an interrupt in
a step cannot leave it half updated.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import json
import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

from rlm_kernels import activity, wire
from rlm_kernels.errors import HostCallError
from rlm_kernels.guest import service, upstream
from rlm_kernels.link import REQUEST
from rlm_kernels.remote.folder import RemoteFolder
from rlm_kernels.remote.stream import BELL, PACKET, Envelope, Stream

ABANDONED_SECONDS = 150
"""How long a kernel lives without a word from the host.

It is well past the time for which a host tries to reconnect.
"""
_TICK_SECONDS = 0.25
_SERVER_TOKENS = ("JUPYTER_TOKEN", "KG_AUTH_TOKEN", "JUPYTERHUB_API_TOKEN", "JPY_API_TOKEN")

_end: RemoteGuest | None = None


def install(place: str) -> str:
    global _end
    from ipykernel.kernelbase import Kernel

    for name in _SERVER_TOKENS:
        os.environ.pop(name, None)
    session_folder = RemoteFolder(**json.loads(place))
    remains = session_folder.remains()
    _end = RemoteGuest(Kernel.instance(), session_folder)
    return json.dumps(remains)


def server_folder() -> Path:
    """Where the server started this kernel, which is its root folder."""
    assert _end
    return _end.started_in


class RemoteGuest:
    def __init__(self, kernel: Any, session_folder: RemoteFolder) -> None:
        self._kernel, self._folder, self._pid = kernel, session_folder, os.getpid()
        self._host: str | None = None
        self._lost_host: str | None = None
        self._route: tuple[Any, Any] = None, None
        self._stream, self._flush_due = Stream(), False
        self._requests: dict[int, bytes] = {}
        self._taken = 0
        self._numbers = itertools.count(1)
        self._callers: dict[int, queue.SimpleQueue[bytes | None]] = {}
        self._present, self._silence = False, 0.0
        self._memory_mb: float | None = None
        self._keep_seconds: float | None = None
        self.started_in = Path.cwd()
        os.chdir(session_folder.folders.workspace)
        for output in (sys.stdout, sys.stderr):
            vars(output).pop("write", None)  # IPython leaves one behind, which would hide ours on the class.
        service.install(kernel, session_folder.folders, self._call)
        self._handle_request = kernel.shell_handlers[REQUEST]
        upstream.serve(kernel, BELL, self._bell)
        upstream.serve_control(kernel, PACKET, self._packet)
        threading.Thread(target=self._watch, name="rlm-watch", daemon=True).start()

    def send_multipart(self, parts: list[bytes], **_: object) -> None:
        """Sends a reply to the host. The service calls this as it would a socket's method."""
        self._post(Envelope("reply", data=json.loads(parts[-1])["body"].encode()))

    def _call(self, request: dict[str, Any]) -> dict[str, Any]:
        if os.getpid() != self._pid:
            raise HostCallError("On a remote kernel, a forked process cannot call the host. Use threads.")
        number, answers = next(self._numbers), queue.SimpleQueue[bytes | None]()
        envelope = Envelope("call", number, data=wire.dumps(request).encode())
        self._callers[number] = answers
        try:
            if self._present:
                self._post(envelope)
                if (answer := answers.get()) is not None:
                    return dict(json.loads(answer))
        except BaseException:
            self._post(Envelope("hang up", number))
            raise
        finally:
            del self._callers[number]
        raise ConnectionError("the host has gone")

    async def _bell(self, stream: Any, ident: Any, message: dict[str, Any]) -> None:
        """Serve the requests up to this one. The bell may come before its request, or come twice."""
        host, number = message["content"]["host"], message["content"]["number"]
        while self._present and self._host == host and self._taken < number:
            if (body := self._requests.pop(self._taken + 1, None)) is None:
                await asyncio.sleep(0.002)
                continue
            self._taken += 1
            await self._handle_request(self, None, {**message, "content": {"body": body.decode()}})

    def _post(self, envelope: Envelope) -> None:
        self._kernel.control_thread.io_loop.add_callback(self._enqueue, envelope)

    def _enqueue(self, envelope: Envelope) -> None:
        self._stream.post(envelope)
        if not self._flush_due:  # So that a burst of calls shares its packets.
            self._flush_due = True
            self._kernel.control_thread.io_loop.add_callback(self._flush)

    def _flush(self, *, beat: bool = False) -> None:
        self._flush_due = False
        (ident, parent), kernel = self._route, self._kernel
        for head, data in self._stream.packets(beat=beat):
            content = {**head, "host": self._host}
            kernel.session.send(kernel.control_stream, PACKET, content, parent, ident, [data] if data else [])

    async def _packet(self, stream: Any, ident: Any, message: dict[str, Any]) -> None:
        head = message["content"]
        if head["host"] == self._lost_host:  # Its calls have failed since, so the step must be rolled back.
            self._quit("it heard nothing from its host")
        if head["host"] != self._host:
            self._part()
            self._stream, self._requests, self._taken = Stream(), {}, 0
            self._host, self._present = head["host"], True
        self._route, self._silence = (ident, message["header"]), 0.0
        for envelope in self._stream.accept(head, b"".join(message["buffers"])):
            self._open(envelope)
        self._flush(beat=head["beat"])

    def _open(self, envelope: Envelope) -> None:
        match envelope.kind:
            case "request":
                self._requests[envelope.number] = envelope.data
            case "answer" if caller := self._callers.get(envelope.number):
                caller.put(envelope.data)
            case "terms":
                self._memory_mb, self._keep_seconds = envelope.details
            case "interrupt":
                _signal(signal.SIGINT)
            case "errand":
                try:
                    value = self._command(envelope.data, **envelope.details)
                    parts = (None, value) if isinstance(value, bytes) else (value, b"")
                    self._stream.post(Envelope("done", envelope.number, *parts))
                except Exception as error:
                    self._stream.post(Envelope("failed", envelope.number, str(error)))

    def _command(self, data: bytes, name: str, arguments: dict[str, Any]) -> object:
        match name:
            case "lacking":
                return self._folder.lacking(**arguments)
            case "write":
                return self._folder.write(data, **arguments)
            case "read":
                return self._folder.read(**arguments)
            case "leave":
                self._keep_seconds = arguments["keep_seconds"]
                self._part()
                self._folder.clean_up(arguments["uploads"], arguments["stored"])
        return None

    def _part(self) -> None:
        self._present = False
        for caller in list(self._callers.values()):
            caller.put(None)

    def _watch(self) -> None:
        """Does the supervisor's job of watching the kernel.

        It counts ticks, as a step that holds the GIL also stops the packets.
        """
        marked = activity.file_in(self._folder.folders.state)
        for tick in itertools.count():
            time.sleep(_TICK_SECONDS)
            self._silence += _TICK_SECONDS
            if tick % 1000 == 0:
                self._folder.touch()
            if excess := activity.excess(marked, self._memory_mb, with_self=True):
                self._quit(excess)
            if self._present and self._silence > ABANDONED_SECONDS:
                self._part()
                self._lost_host = self._host
            if not self._present:
                with contextlib.suppress(OSError):
                    if time.time() - marked.stat().st_mtime < 1 or marked.stat().st_size:
                        self._silence = 0.0  # A person is using it.
                if self._silence > (self._keep_seconds or ABANDONED_SECONDS):
                    self._quit("it heard nothing from its host")

    def _quit(self, cause: str) -> None:
        self._folder.leave_cause(cause)
        _signal(signal.SIGKILL)


def _signal(number: int) -> None:
    """Sends a signal to the kernel, and to its children too if it leads their group."""
    (os.killpg if os.getpgrp() == os.getpid() else os.kill)(os.getpid(), number)
