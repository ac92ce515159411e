"""A link to a kernel on this machine: a supervisor, private ipc and a socket for host calls."""

from __future__ import annotations

import asyncio
import contextlib
import json
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlm_kernels import wire
from rlm_kernels.errors import KernelDied, KernelError
from rlm_kernels.link import REPLY, REQUEST, CallServer
from rlm_kernels.local.calls import CallSocket
from rlm_kernels.local.launch import Launch, Runtime, inherited_environment
from rlm_kernels.local.supervisor_client import SupervisorClient
from rlm_kernels.untrusted import open_within

if TYPE_CHECKING:
    from jupyter_client.asynchronous.client import AsyncKernelClient

_START_SECONDS = 180
_START_RETRIES = 2
"""How often a start is tried again.

Whatever ended the last kernel, such as a shortage of memory, may also end the next as it starts.
"""
_READ_BYTES = 200_000


class LocalLink:
    def __init__(
        self,
        launch: Launch,
        *,
        join: Path | None = None,
        keep_seconds: float | None = None,
        remove: Sequence[Path] = (),
    ) -> None:
        """`join` is the connection file of a kernel that may still be alive.

        With `keep_seconds` the kernel outlives even a host that crashes. The supervisor deletes the
        folders in `remove` as it goes.
        """
        self.launch = launch
        self._runtime = Runtime(join.parent) if join else None
        self._keep_seconds, self._remove = keep_seconds, remove
        self._supervisor: SupervisorClient | None = None
        self._calls: CallSocket | None = None
        self._client: AsyncKernelClient | None = None

    @property
    def connection_file(self) -> Path | None:
        return self._runtime.connection_file if self._runtime else None

    @property
    def contained(self) -> bool:
        return self.launch.sandbox is not None

    async def start(self, serve: CallServer) -> bool:
        try:
            for _ in range(_START_RETRIES):
                with contextlib.suppress(KernelDied):
                    return await self._start(serve)
            return await self._start(serve)
        except (KernelDied, TimeoutError) as error:
            assert self._runtime
            cause = str(error) or f"it did not answer within {_START_SECONDS} s"
            log = _read_text(self._runtime.log).strip()[-2000:]
            raise KernelError(f"The kernel did not start: {cause}.\n{log}".strip()) from None

    async def _start(self, serve: CallServer) -> bool:
        await self._disconnect()
        self.launch.folders.create()
        joined = await self._join()
        if fresh := (self._supervisor is None or self._supervisor.gone):
            await self._spawn_supervisor()
        assert self._supervisor and self._runtime
        self._supervisor.order("keep", seconds=self._keep_seconds)
        self._calls = CallSocket(serve)
        await self._calls.open(self._runtime.shared / "host")
        if not joined:
            if not fresh:
                await self._supervisor.ask("kill")  # Or the new client might reach the last kernel.
            self._supervisor.order("launch", **self.launch.order(self._runtime))
        self._client = await asyncio.to_thread(_new_client, self._runtime.connection_file)
        if not joined:
            await self.send(wire.dumps({"id": 0, "function": "ping", "arguments": {}}))
            await asyncio.wait_for(self.receive(), _START_SECONDS)
        return joined

    async def _join(self) -> bool:
        if self._supervisor or not self._runtime:
            return False
        self._supervisor = await SupervisorClient.join(self._runtime.folder)
        if self._supervisor is None:
            return False
        status = await self._supervisor.ask("status")
        return bool(status["running"]) and self.launch.matches(status["command"], self._runtime)

    async def _spawn_supervisor(self) -> None:
        if self._supervisor:
            await self._supervisor.hang_up(wait=False)
        self._runtime = Runtime.create()
        self._supervisor = await SupervisorClient.spawn(
            self._runtime.folder, self._remove, inherited_environment()
        )

    async def send(self, body: str) -> None:
        assert self._client
        self._client.shell_channel.send(self._client.session.msg(REQUEST, {"body": body}))

    async def receive(self) -> str:
        if self._client is None or self._supervisor is None:
            raise KernelDied("it was stopped")
        death = self._supervisor.death
        arrival = asyncio.ensure_future(self._client.shell_channel.get_msg())
        try:
            await asyncio.wait([arrival, death], return_when=asyncio.FIRST_COMPLETED)
            if not arrival.done():
                raise KernelDied(death.result(), self._last_words())
        finally:
            arrival.cancel()
        message = arrival.result()
        return str(message["content"]["body"]) if message["msg_type"] == REPLY else await self.receive()

    def death(self) -> asyncio.Future[str]:
        assert self._supervisor
        return self._supervisor.death

    async def interrupt(self) -> None:
        # By message, because a SIGINT sent from outside would end the sandbox itself.
        assert self._client
        self._client.control_channel.send(self._client.session.msg("interrupt_request", {}))

    async def share(self, blobs: Iterable[str]) -> None:
        """Does nothing, since a local kernel maps the host's own files."""

    async def fetch(self, path: str, target: Path) -> None:
        def copy() -> None:
            with (
                open_within(self.launch.folders.state, *path.split("/")) as source,
                target.open("wb") as sink,
            ):
                shutil.copyfileobj(source, sink, 1 << 22)

        await asyncio.to_thread(copy)

    async def kill(self) -> str:
        if supervisor := self._supervisor:
            await supervisor.ask("kill")
            if not supervisor.death.done():
                supervisor.death.set_result("it was stopped")
        return self._last_words()

    async def close(self, *, keep_seconds: float | None = None) -> None:
        await self._disconnect()
        if self._supervisor:
            supervisor, self._supervisor = self._supervisor, None
            supervisor.order("keep", seconds=keep_seconds)
            await supervisor.hang_up(wait=keep_seconds is None)

    async def _disconnect(self) -> None:
        if self._calls:
            await self._calls.close()
        if self._client:
            self._client.context.destroy(linger=0)
        self._calls = self._client = None

    def _last_words(self) -> str:
        return _read_text(self.launch.folders.state / "output")


def _new_client(connection_file: Path) -> AsyncKernelClient:
    """Makes a Jupyter client.

    It runs in a worker thread, so that the import overlaps the kernel's own start.
    """
    import zmq.asyncio
    from jupyter_client.asynchronous.client import AsyncKernelClient

    context = zmq.asyncio.Context()
    context.setsockopt(zmq.MAXMSGSIZE, 2 * wire.MAX_BYTES)
    context.setsockopt(zmq.RECONNECT_IVL, 10)
    client = AsyncKernelClient(context=context)
    client.load_connection_file(str(connection_file))
    client.session.unpack = _without_date
    return client


def _without_date(part: bytes) -> dict[str, Any]:
    """A message's header without its date, which jupyter_client would parse twice for each step."""
    return {name: value for name, value in json.loads(part).items() if name != "date"}


def _read_text(path: Path) -> str:
    with contextlib.suppress(OSError), open_within(path.parent, path.name) as file:
        return file.read(_READ_BYTES).decode(errors="replace")
    return ""
