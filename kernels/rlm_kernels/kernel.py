"""The host's handle on a kernel: run a step under a time limit, and answer its host calls."""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from rlm_kernels import wire
from rlm_kernels.clock import Clock
from rlm_kernels.errors import HostCallError, KernelDied, KernelError, StopStep
from rlm_kernels.link import Link
from rlm_kernels.pickles import Parcel
from rlm_kernels.reports import Changes, PersonReport, Restored, StepReport

GRACE_SECONDS = 2.0
"""How long an interrupted step has to stop. Loops in C never do."""
SAVING_SECONDS = 900.0
"""How long pickling may take after a step. It can run the user's code, and so can hang."""
_TICK_SECONDS = 0.5

R = TypeVar("R", bound=BaseModel)


@dataclass(frozen=True)
class HostCall:
    name: str
    args: list[Any]
    """The call's arguments, as the codec encodes them."""
    kwargs: dict[str, Any]
    by_person: bool


class Kernel:
    """The host's handle on a kernel.

    One request is in flight at a time. After `KernelDied`, call `start` and `restore`.
    """

    def __init__(
        self,
        link: Link,
        on_call: Callable[[HostCall], Awaitable[Any]],
        on_person: Callable[[PersonReport], None] | None = None,
    ) -> None:
        self.link = link
        self._on_call, self._on_person = on_call, on_person
        self._turn = asyncio.Lock()
        self._answered = asyncio.Event()
        self._answered.set()
        self._serial = secrets.randbits(40)  # Unlike that of an earlier host of the same kernel.
        self._clock = Clock()
        self._person_active = False
        self._saving = False

    async def start(self) -> bool:
        """Starts the kernel.

        Gives True if one that was kept alive was joined, with its variables as they are.
        """
        self._person_left()
        return await self.link.start(self._serve)

    async def invoke(self, function: str, /, **arguments: object) -> Any:
        """Call `module:function` in the kernel, between cells, with JSON arguments."""
        await self._take_turn()
        try:
            await self._send(function, arguments)
            return await self._reply()
        finally:
            self._end_turn()

    async def define(self, functions: Mapping[str, Mapping[str, str]]) -> None:
        """Set the kernel functions: each has a `doc`, and may name its `guest` side as `module:name`."""
        await self.invoke("define", functions=functions)

    async def add_inputs(self, inputs: Mapping[str, Parcel]) -> tuple[Changes, str]:
        """Binds each input as `NAME` and `inputs.NAME`.

        Returns the changes and the snapshot that holds them.
        """
        await self.link.share(name for parcel in inputs.values() for name in parcel["blobs"])
        reply = await self.invoke("add_inputs", inputs=inputs)
        return _read(Changes, reply["changes"]), str(reply["snapshot"])

    async def try_inputs(self, inputs: Mapping[str, Parcel]) -> None:
        """Raises `KernelError` unless each input can be loaded. Nothing is bound."""
        await self.link.share(name for parcel in inputs.values() for name in parcel["blobs"])
        await self.invoke("try_inputs", inputs=inputs)

    async def assign(self, values: Mapping[str, Any]) -> tuple[Changes, str]:
        """Bind encoded values as plain variables."""
        reply = await self.invoke("assign", values=values)
        return _read(Changes, reply["changes"]), str(reply["snapshot"])

    async def restore(self, inputs: Mapping[str, Parcel], snapshots: Sequence[str]) -> Restored:
        """Load the inputs, then the first of `snapshots` that is whole."""
        await self.link.share(name for parcel in inputs.values() for name in parcel["blobs"])
        return _read(Restored, await self.invoke("restore", inputs=inputs, snapshots=snapshots))

    async def snapshot_files(self) -> tuple[str, list[str]]:
        """A snapshot of the present state, and every blob that it needs."""
        reply = await self.invoke("snapshot_files")
        return str(reply["snapshot"]), [str(name) for name in reply["files"]]

    async def missed_cells(self) -> list[PersonReport]:
        """People's cells that ran while no host was there."""
        return [_read(PersonReport, cell) for cell in await self.invoke("missed_cells")]

    async def get(self, name: str) -> Any:
        """A variable, encoded."""
        return await self.invoke("get", name=name)

    async def run(
        self,
        code: str,
        *,
        label: str,
        seconds: float | None,
        by_person: bool = False,
        keep: str | None = None,
        on_snapshot: Callable[[str], None] | None = None,
    ) -> tuple[StepReport, asyncio.Task[None]]:
        """Run a step. The task ends when its snapshot is durable; no cell runs before then.

        `keep` names a snapshot that must outlive this step's.
        """
        await self._take_turn()
        try:
            self._clock.reset()
            self._saving = False
            await self._send("step", {"code": code, "label": label, "by_person": by_person, "keep": keep})
            report = _read(StepReport, await self._await_step(seconds))
        except BaseException:
            self._end_turn()
            raise
        saving = asyncio.create_task(self._await_snapshot(on_snapshot))
        saving.add_done_callback(lambda _: self._end_turn())
        return report, saving

    async def _take_turn(self) -> None:
        await self._turn.acquire()
        self._answered = asyncio.Event()

    def _end_turn(self) -> None:
        self._answered.set()
        self._turn.release()

    async def _await_snapshot(self, on_snapshot: Callable[[str], None] | None) -> None:
        snapshot = str(await self._reply())
        if on_snapshot:
            on_snapshot(snapshot)

    async def _await_step(self, seconds: float | None) -> Any:
        reply = asyncio.create_task(self._reply())
        try:
            if await self._within(reply, seconds):
                return reply.result()
            if not self._saving:
                await self.link.interrupt()
                self._clock.reset()
                if await self._within(reply, GRACE_SECONDS):
                    return reply.result()
            cause = f"it passed the step limit of {seconds or 0:g} s and ignored the interrupt"
            if self._saving:
                cause = f"saving its variables took over {SAVING_SECONDS:g} s"
            reply.cancel()
            raise KernelDied(cause, await self.link.kill())
        finally:
            reply.cancel()

    async def _within(self, reply: asyncio.Task[Any], seconds: float | None) -> bool:
        while not reply.done():
            limit = SAVING_SECONDS if self._saving else seconds
            left = None if limit is None else limit - self._clock.elapsed
            if left is not None and left <= 0:
                return False
            before, wait = self._clock.elapsed, None if left is None else min(max(left, 0.02), _TICK_SECONDS)
            await asyncio.wait([reply], timeout=wait)
            if wait and self._clock.elapsed - before > wait + _TICK_SECONDS:  # We were stopped, as by Ctrl-Z.
                self._clock.reset(before + wait)
        return True

    async def _send(self, function: str, arguments: Mapping[str, object]) -> None:
        self._serial += 1
        await self.link.send(wire.dumps({"id": self._serial, "function": function, "arguments": arguments}))

    async def _reply(self) -> Any:
        while True:
            try:
                reply = json.loads(await self.link.receive())
                if reply["id"] != self._serial:
                    continue  # It answers a request that was given up.
                if "error" in reply:
                    raise KernelError(str(reply["error"]))
                return reply["value"]
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                raise KernelError(f"The kernel sent a malformed reply: {error!r}") from error

    async def _serve(self, request: Any) -> dict[str, Any]:
        try:
            if "notice" in request:
                await self._notice(request)
                return {"value": None}
            by_person = self._person_active or bool(request["by_person"])
            call = HostCall(str(request["name"]), list(request["args"]), dict(request["kwargs"]), by_person)
            with self._clock.paused():
                return {"value": await self._on_call(call)}
        except StopStep as stop:
            return {"stop": str(stop)}
        except HostCallError as error:
            return {"error": str(error)}
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"}

    async def _notice(self, request: dict[str, Any]) -> None:
        match request["notice"]:
            case "saving" if not self._saving:
                self._saving = True
                self._clock.reset()
            case "person_arrived" if not self._person_active:
                self._person_active = True
                self._clock.pause()
            case "person_left":
                self._person_left()
                if request["served"] == self._serial:
                    await self._answered.wait()  # That reply came first, though by a slower route.
                if self._on_person and request["report"]:
                    self._on_person(_read(PersonReport, request["report"]))

    def _person_left(self) -> None:
        if self._person_active:
            self._person_active = False
            self._clock.resume()


def _read(kind: type[R], data: object) -> R:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise KernelError(f"The kernel sent a malformed report: {error}") from error
