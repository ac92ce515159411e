"""The host's end of its connection to a supervisor."""

from __future__ import annotations

import asyncio
import contextlib
import json
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rlm_kernels.migrations import SUPERVISOR_SOCKET

_GONE = {"died": "its supervisor process was ended"}
_LINE_BYTES = 1 << 24
"""The longest line that the supervisor may send.

A status repeats the kernel's command, which may name thousands of files.
"""


class SupervisorClient:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._answers: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self.death: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._listener = asyncio.create_task(self._listen(reader))

    @classmethod
    async def spawn(cls, runtime: Path, remove: Sequence[Path], env: Mapping[str, str]) -> SupervisorClient:
        ours, theirs = socket.socketpair()
        with theirs:
            arguments = [str(theirs.fileno()), str(runtime), *map(str, remove)]
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "rlm_kernels.local.supervisor", *arguments],
                env=env,
                cwd="/",
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # A Ctrl-C at the terminal is for the host to handle.
            )
        threading.Thread(target=process.wait, name="rlm-supervisor-reaper", daemon=True).start()
        return cls(*await asyncio.open_unix_connection(sock=ours, limit=_LINE_BYTES))

    @classmethod
    async def join(cls, runtime: Path) -> SupervisorClient | None:
        try:
            return cls(*await asyncio.open_unix_connection(runtime / SUPERVISOR_SOCKET, limit=_LINE_BYTES))
        except OSError:
            return None

    @property
    def gone(self) -> bool:
        return self._listener.done()

    def order(self, order: str, **details: object) -> None:
        if order == "launch":
            self.death = asyncio.get_running_loop().create_future()
        if self.gone:
            self._report(_GONE)
        else:
            self._writer.write(json.dumps({"order": order, **details}).encode() + b"\n")

    async def ask(self, order: str) -> dict[str, Any]:
        if self.gone:
            return {"running": False}
        self.order(order)
        return await self._answers.get()

    async def hang_up(self, *, wait: bool) -> None:
        """Closes the connection to the supervisor.

        With `wait`, return only when the supervisor has cleaned up and gone.
        """
        with contextlib.suppress(OSError):
            self._writer.write_eof()
            if wait:
                await asyncio.wait([self._listener], timeout=30)
        self._listener.cancel()
        self._writer.close()
        with contextlib.suppress(OSError):
            await self._writer.wait_closed()

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        with contextlib.suppress(OSError):
            while line := await reader.readline():
                self._report(json.loads(line))
        self._report(_GONE)
        self._answers.put_nowait({"running": False})

    def _report(self, news: dict[str, Any]) -> None:
        if "died" not in news:
            self._answers.put_nowait(news)
        elif not self.death.done():
            self.death.set_result(news["died"])
