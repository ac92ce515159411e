"""Serves host calls on a Unix socket, one connection per call."""

import asyncio
import contextlib
import socket
from pathlib import Path

from rlm_kernels import wire
from rlm_kernels.errors import CodecError
from rlm_kernels.link import CallServer


class CallSocket:
    def __init__(self, serve: CallServer) -> None:
        self._serve = serve
        self._server: asyncio.Server | None = None
        self._calls: set[asyncio.Task[None]] = set()

    async def open(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(path))
        self._server = await asyncio.start_unix_server(self._accept, sock=listener, backlog=1024)

    async def close(self) -> None:
        if self._server:
            self._server.close()
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        call = asyncio.create_task(self._answer(reader, writer))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        call.add_done_callback(lambda _: writer.close())

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, EOFError, ValueError, RecursionError):
            try:
                writer.write(wire.pack(await self._until_hangup(await wire.read(reader), reader)))
            except CodecError as error:
                writer.write(wire.pack({"error": str(error)}))
            await writer.drain()

    async def _until_hangup(self, request: object, reader: asyncio.StreamReader) -> object:
        """Serves one call, and cancels it if the caller closes its connection, as an interrupted one does."""
        work, hangup = asyncio.ensure_future(self._serve(request)), asyncio.create_task(reader.read(1))
        try:
            await asyncio.wait([work, hangup], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise EOFError
            return work.result()
        finally:
            work.cancel()
            hangup.cancel()
            await asyncio.gather(work, hangup, return_exceptions=True)
