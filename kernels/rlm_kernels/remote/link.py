"""A link to a kernel on a Jupyter Server. No disk is shared: files cross in chunks."""

import asyncio
import contextlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contextfields.errors import InputError, RLMError
from rlm_kernels import blobs as blob_files
from rlm_kernels.errors import KernelDied, KernelError
from rlm_kernels.link import CallServer
from rlm_kernels.remote import versions
from rlm_kernels.remote.address import JupyterServer
from rlm_kernels.remote.conversation import Conversation, RemoteError
from rlm_kernels.remote.server import Server
from rlm_kernels.remote.stream import Envelope

CHUNK_BYTES = 4 * 2**20
_START_SECONDS = 180
_CLOSING_SECONDS = 5
_GUEST = "rlm_kernels.remote.guest"


@dataclass(frozen=True, kw_only=True)
class RemoteOptions:
    """What a session asks of the server."""

    session: str
    """The session's id, which names its folder on the server."""
    parent: str | None = None
    """A session on the same server, whose inputs this one may read."""
    stored: bool = True
    """Whether its snapshots stay there after it closes."""
    keep_seconds: float | None = None


class RemoteLink:
    connection_file = None
    contained = False

    def __init__(
        self,
        address: JupyterServer,
        options: RemoteOptions,
        inputs: Path,
        record: Path,
        memory_mb: float | None = None,
    ) -> None:
        """`inputs` is the host's folder of blobs. `record` holds the kernel's id, for the next host."""
        self._memory_mb = memory_mb
        self._server, self._options, self._inputs, self._record = Server(address), options, inputs, record
        self._serve: CallServer
        self._conversation: Conversation | None = None
        self._death: asyncio.Future[str] | None = None
        self._watching: asyncio.Task[None] | None = None
        self._creating: asyncio.Task[str] | None = None
        self._started = self._spare = False
        self._last_words = ""
        self._shared: set[str] = set()

    async def start(self, serve: CallServer) -> bool:
        self._serve = serve
        await self._stop_watching()
        joined = not self._started and await self._join()
        spare, self._spare, self._started = self._spare, False, True
        if not joined and not (spare and self._conversation and not self._conversation.lost.done()):
            await self._replace()
        conversation = self._live()
        self._send_terms()
        await conversation.command("ping")
        self._death = asyncio.get_running_loop().create_future()
        self._watching = asyncio.create_task(self._watch(conversation))
        return joined

    def limit_memory(self, megabytes: float | None) -> None:
        self._memory_mb = megabytes
        self._send_terms()

    async def send(self, body: str) -> None:
        self._live().request(body)

    async def receive(self) -> str:
        death = self.death()
        if self._conversation is None or self._spare or death.done():
            await asyncio.wait([death])
            raise KernelDied(death.result(), self._last_words)
        arrival = asyncio.create_task(self._conversation.replies.get())
        try:
            await asyncio.wait([arrival, death], return_when=asyncio.FIRST_COMPLETED)
            if not arrival.done():
                raise KernelDied(death.result(), self._last_words)
            return arrival.result()
        finally:
            arrival.cancel()

    def death(self) -> asyncio.Future[str]:
        assert self._death
        return self._death

    async def interrupt(self) -> None:
        if self._conversation:
            self._conversation.post(Envelope("interrupt"))

    async def share(self, blobs: Iterable[str]) -> None:
        """Uploads all the blobs that the host has, since a snapshot copied from a parent session is among
        them unnamed.
        """
        names = {path.name for path in self._inputs.iterdir() if blob_files.NAME.fullmatch(path.name)}
        if unshared := sorted(names - self._shared):
            for name in (await self._live().command("lacking", names=unshared)).details:
                if name in names:
                    await self.upload(self._inputs / name, f"inputs/{name}")
            self._shared.update(unshared)

    async def upload(self, source: Path, path: str) -> str:
        """Copy a file to `path` below the session's folder on the server. Returns its full path there."""
        conversation, at = self._live(), 0
        try:
            with source.open("rb") as file:
                while True:
                    chunk = await asyncio.to_thread(file.read, CHUNK_BYTES)
                    last = len(chunk) < CHUNK_BYTES
                    done = await conversation.command("write", chunk, path=path, at=at, last=last)
                    if last:
                        return str(done.details)
                    at += len(chunk)
        except OSError as error:
            raise KernelError(f"An input could not be uploaded: {error}") from error

    async def fetch(self, path: str, target: Path) -> None:
        conversation = self._live()
        with target.open("wb") as sink:
            while True:
                chunk = (await conversation.command("read", path=path, at=sink.tell(), size=CHUNK_BYTES)).data
                await asyncio.to_thread(sink.write, chunk)
                if len(chunk) < CHUNK_BYTES:
                    return

    async def kill(self) -> str:
        await self._stop_watching()
        if self._death is None or self._death.done():
            return self._last_words
        if self._options.stored and (task := asyncio.current_task()) and task.cancelling():
            # Someone is waiting for the run to stop, and no step follows that could use the output.
            self._last_words = ""
            self._death.set_result("it was stopped")
            with contextlib.suppress(RLMError):
                await self._end()
        else:
            await self._bury("it was stopped")
        return self._last_words

    async def close(self, *, keep_seconds: float | None = None) -> None:
        await self._stop_watching()
        try:
            with contextlib.suppress(RLMError, OSError):  # An abandoned guest ends by itself.
                async with asyncio.timeout(_CLOSING_SECONDS):
                    uploads = [] if keep_seconds else sorted(self._shared)
                    await self._live().command(
                        "leave", keep_seconds=keep_seconds, uploads=uploads, stored=self._options.stored
                    )
            with contextlib.suppress(RLMError):
                await (self._hang_up() if keep_seconds else self._end())
        finally:
            await self._server.close()

    def _send_terms(self) -> None:
        if self._conversation:
            self._conversation.post(Envelope("terms", details=[self._memory_mb, self._options.keep_seconds]))

    def _live(self) -> Conversation:
        if self._conversation is None:
            raise KernelDied("it was stopped")
        return self._conversation

    async def _watch(self, conversation: Conversation) -> None:
        await self._bury(await asyncio.shield(conversation.lost))

    async def _stop_watching(self) -> None:
        if watching := self._watching:
            self._watching = None
            watching.cancel()
            await asyncio.wait([watching])

    async def _bury(self, cause: str) -> None:
        """Records a kernel's death, with what it left on the server.

        Only another kernel can read that, so it is kept for the next start.
        """
        self._last_words, self._spare = "", True
        try:
            remains = await self._replace()
            self._last_words = self._server.without_token(str(remains["output"]))
            cause = str(remains["cause"] or cause)
        except RLMError:
            self._spare = False  # The next start meets the same obstacle, and reports it.
        finally:
            if not self.death().done():
                self.death().set_result(cause)

    async def _join(self) -> bool:
        if not self._record.exists():
            return False
        with contextlib.suppress(KernelError, OSError):
            async with asyncio.timeout(_CLOSING_SECONDS):  # One that the server restarted has no guest.
                conversation = await self._connect(self._record.read_text())
                conversation.begin()
                await conversation.command("ping")
                return True
        return False

    async def _replace(self) -> dict[str, Any]:
        """Start a kernel with the guest in it. Returns what the one before it left behind."""
        kernelspec, where = await self._server.require_kernelspec(), self._server.address.url
        await self._end()
        self._creating = asyncio.create_task(self._create(kernelspec))
        try:
            async with asyncio.timeout(_START_SECONDS):
                return await self._install(await self._connect(await asyncio.shield(self._creating)))
        except BaseException as error:
            await self._hang_up()
            if isinstance(error, KernelError | OSError):
                cause = str(error) or f"it did not answer within {_START_SECONDS} s"
                raise KernelError(f"The kernel on {where} did not start: {cause}.") from None
            raise

    async def _create(self, kernelspec: str) -> str:
        kernel = await self._server.start_kernel(kernelspec)
        self._record.write_text(kernel)
        return kernel

    async def _connect(self, kernel: str) -> Conversation:
        self._conversation = Conversation(
            self._server, kernel, await self._server.connect(kernel), self._serve
        )
        return self._conversation

    async def _install(self, conversation: Conversation) -> dict[str, Any]:
        address, options = self._server.address, self._options
        try:
            report = await conversation.evaluate(versions.__name__, "report")
        except RemoteError as error:
            raise InputError(
                f"The kernel on {address.url} lacks rlm-jupyter ({error}). {versions.remedy()}"
            ) from None
        versions.require_alike(report["versions"], f"The kernel on {address.url}")
        place = {"folder": address.folder, "session": options.session, "parent": options.parent}
        remains: dict[str, Any] = await conversation.evaluate(_GUEST, "install", json.dumps(place))
        conversation.begin()
        return remains

    async def _hang_up(self) -> None:
        if conversation := self._conversation:
            self._conversation = None
            await conversation.close()

    async def _end(self) -> None:
        await self._hang_up()
        if self._creating:  # A start that was cancelled has still made a kernel.
            await asyncio.gather(asyncio.shield(self._creating), return_exceptions=True)
        if self._record.exists():
            await self._server.end_kernel(self._record.read_text())
            self._record.unlink()
