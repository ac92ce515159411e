"""The session's kernel, kept in step with the journal.

`ready` is the one way there: it waits for the last snapshot, replaces a dead kernel, and binds what
the journal has and the kernel lacks.
"""

import asyncio
import contextlib
import uuid
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from rlm import events as e
from rlm.abilities.ability import Function
from rlm.context.withholding import withholding_of
from rlm.engine import recovery
from rlm.errors import CellFailed, RLMError
from rlm.models.replies import Parsed
from rlm.store.folder import SessionFolder
from rlm.store.journal import Journal
from rlm.views import session_state
from rlm_kernels import blobs, codec
from rlm_kernels.errors import KernelDied, KernelError
from rlm_kernels.kernel import HostCall, Kernel
from rlm_kernels.link import Link
from rlm_kernels.reports import PersonReport, StepReport
from rlm_kernels.sandbox import Sandbox

_DEATHS_IN_A_ROW = 3
"""How often a kernel may die with no cell in between, as when its variables alone pass the memory limit."""


class SessionKernel:
    """A session's kernel. Abilities see it as a `KernelHandle`, which describes some of its methods."""

    def __init__(
        self,
        folder: SessionFolder,
        journal: Journal,
        link: Link,
        sandbox: Sandbox | None,
        setups: Mapping[str, Mapping[str, object]],
        on_call: Callable[[HostCall], Awaitable[Any]],
    ) -> None:
        self.link, self.client = link, Kernel(link, on_call, self._person_ran)
        self.sandbox = sandbox
        self.running_step: int | None = None
        self.last_step: int | None = None
        """The last cell that the host ran, if that was a step."""
        self._folder, self._journal, self._setups = folder, journal, setups
        self._lock = asyncio.Lock()
        self._up = False
        self._death: KernelDied | None = None
        self._deaths = 0
        self._saving: asyncio.Task[None] | None = None
        self._background: set[asyncio.Task[None]] = set()
        self._wanted: dict[str, dict[str, str]] = {}
        self._defined: dict[str, dict[str, str]] | None = None
        self._journalled: dict[str, dict[str, str]] | None = None
        self._bound_inputs = 0
        self._frame_coming = False
        self._snapshot: str | None = None
        self._closed = False
        self._interruption = ""

    @property
    def is_working(self) -> bool:
        """Whether the kernel is starting, running a cell or saving one."""
        return self._lock.locked()

    def offer(self, functions: Mapping[str, Function]) -> None:
        self._wanted = {name: _spec(function) for name, function in functions.items() if name[0] != "_"}

    def warm_up(self) -> None:
        """Gets the kernel ready in the background. Whoever needs it next meets any error again."""

        async def quietly() -> None:
            with contextlib.suppress(RLMError):
                await self.ready()

        if not self._closed:
            task = asyncio.create_task(quietly())
            self._background.add(task)
            task.add_done_callback(self._background.discard)

    def expect_frame(self) -> None:
        """Has the kernel import pandas now, while a frame is still being written and summarised."""
        self._frame_coming = True
        self.warm_up()

    async def ready(self) -> None:
        async with self._lock:
            await self._reconcile()

    async def recovered(self) -> None:
        """Restores a kernel that is known to be dead, so that the model hears of it before it replies."""
        if self._death:
            await self.ready()

    async def committed(self) -> None:
        """Waits for the last step's snapshot, but starts no kernel."""
        if (saving := self._saving) is None:
            return
        await asyncio.wait([saving])
        if self._saving is saving:
            self._saving = None
            if isinstance(error := saving.exception(), KernelDied):
                self._lose(error)
            elif error:
                self._lose(KernelDied("its variables could not be saved"))
                raise KernelError(f"The step's variables could not be saved: {error}") from error

    async def step(self, number: int, parsed: Parsed, seconds: float | None) -> e.StepFinished | None:
        """Runs a step. Returns None if the kernel died in it, and has been restored."""
        async with self._lock:
            await self._reconcile()
            started = e.StepStarted(
                step=number, code=parsed.code, more_blocks=parsed.more_blocks, functions=self._new_functions()
            )
            self._journal.append(started)
            self.running_step, self._interruption = number, ""
            try:
                report = await self._run(
                    parsed.code, str(number), seconds, lambda name: self._commit(name, step=number)
                )
            except KernelDied:
                await self._reconcile()
                return None
            if report.status == "timeout":
                report = report.model_copy(update={"cause": self._interruption})
            report = withholding_of(self._journal).with_marked_concerns(report)
            return self._journal.append(e.StepFinished(step=number, code=parsed.code, report=report))

    async def execute(self, code: str, seconds: float | None, *, helper: bool = False) -> StepReport:
        cell, names = uuid.uuid4().hex, list[str]()
        async with self._lock:
            await self._reconcile()
            try:
                report = await self._run(code, f"by a person {cell[:4]}", seconds, names.append)
            except KernelDied as death:
                await self._reconcile()
                raise CellFailed(f"The kernel was restarted, because {death}. The cell is undone.") from None
            await self.committed()
            if not names:
                raise CellFailed(f"The cell is undone, because {self._death} before it was saved.")
            details: dict[str, Any] = {
                "reads": report.reads,
                "changes": report.changes,
                "failed": report.status != "ok",
                "unrepeatable": "it was interrupted" if report.status == "timeout" else "",
            }
            self._person_ran(PersonReport(id=cell, code=code, snapshot=names[0], **details), helper)
        return report

    async def assign(self, values: Mapping[str, object]) -> None:
        encoded = {name: codec.encode(value) for name, value in values.items()}
        async with self._lock:
            await self._reconcile()
            changes, snapshot = await self.client.assign(encoded)
            self._commit(snapshot, changes=changes, values=encoded)

    async def invoke(self, function: str, /, **arguments: object) -> Any:
        return await self.client.invoke(function, **arguments)

    async def fetch(self, path: str, target: Path) -> None:
        await self.link.fetch(path, target)

    async def interrupt(self) -> None:
        await self.link.interrupt()

    async def interrupt_step(self, cause: str) -> None:
        """Interrupts the step in flight as its time limit would. Its report gives this cause."""
        self._interruption = cause
        await self.link.interrupt()

    async def restart(self, cause: str) -> None:
        """Gives up this kernel, so that the next `ready` starts a new one."""
        async with self._lock:
            await self.committed()
            if self._up:
                self._lose(KernelDied(cause))
                self._deaths = 0

    async def close(self, keep_seconds: float | None) -> None:
        self._closed = True
        try:
            for task in self._background:
                task.cancel()
            await asyncio.gather(*self._background, return_exceptions=True)
            with contextlib.suppress(RLMError):
                await (self.ready() if keep_seconds else self.committed())
        finally:
            if self._saving:
                self._saving.cancel()
            await self.link.close(keep_seconds=keep_seconds if self._up else None)

    async def _run(
        self, code: str, label: str, seconds: float | None, saved: Callable[[str], None]
    ) -> StepReport:
        self._deaths, self.last_step = 0, self.running_step
        try:
            report, self._saving = await self.client.run(
                code,
                label=label,
                seconds=seconds,
                by_person=self.running_step is None,
                keep=self._snapshot,
                on_snapshot=saved,
            )
        except KernelDied as death:
            self._lose(death)
            raise
        except BaseException as error:
            # Half a step must not run on, or be taken for a state. Treat it as a crash.
            cause = (
                "the run was stopped in mid-step" if isinstance(error, asyncio.CancelledError) else str(error)
            )
            self._lose(KernelDied(cause))
            self._death = KernelDied(cause, await self.link.kill())
            if isinstance(error, KernelError):
                raise self._death from error
            raise
        finally:
            self.running_step = None
        return report

    async def _reconcile(self) -> None:
        await self.committed()
        while True:
            if self._up and (death := self.link.death()).done():
                self._lose(KernelDied(death.result()))
            if self._deaths > _DEATHS_IN_A_ROW:
                self._deaths = 0  # The cause may be gone by the time that someone asks again.
                raise KernelError(f"The kernel keeps dying: {self._death}.")
            try:
                await self._catch_up()
                return
            except KernelDied as died:
                self._lose(died)

    async def _catch_up(self) -> None:
        if not self._up:
            await self._start()
        await self._define()
        if self._frame_coming:
            self._frame_coming = False
            await self.client.invoke("import_pandas")
        for added in self._journal.of(e.InputsAdded):
            if added.seq > self._bound_inputs:
                parcels = {stored.name: stored.parcel for stored in added.inputs}
                changes, snapshot = await self.client.add_inputs(parcels)
                self._commit(snapshot, changes=changes, inputs=added.seq)
                self._bound_inputs = added.seq
                blobs.sync_soon(self._folder.kernel.inputs)

    async def _define(self) -> None:
        if self._defined != (wanted := self._wanted):
            await self.client.define(wanted)
            self._defined = wanted

    def _new_functions(self) -> dict[str, dict[str, str]] | None:
        if self._journalled == self._defined:
            return None
        self._journalled = self._defined
        return {
            name: {key: value for key, value in spec.items() if value and key != "doc"}
            for name, spec in (self._defined or {}).items()
        }

    async def _start(self) -> None:
        self._folder.advertise(None)  # A notebook must not join a kernel whose variables are not back yet.
        joined = await self.client.start()
        if joined and recovery.uncommitted(self._journal):
            joined = await self.client.start()  # That step may still be running.
        self._defined = None
        await self._define()
        for function, arguments in self._setups.items():
            await self.client.invoke(function, **arguments)
        notes = await recovery.collect_missed_cells(self.client, self._journal)
        if not joined and (self._journal.of(e.StepStarted) or session_state.snapshots(self._journal)):
            await recovery.restore(self.client, self._journal, self._death, notes)
        self._snapshot = next((name for _, name in session_state.snapshots(self._journal)), None)
        self._bound_inputs = session_state.bound_inputs(self._journal)
        self._up, self._death = True, None
        self._folder.advertise(self.link.connection_file)
        self.link.death().add_done_callback(self._noticed)

    def _noticed(self, _: object) -> None:
        if self._up:
            self.warm_up()  # Attached notebooks get their kernel back without waiting for a step.

    def _lose(self, death: KernelDied) -> None:
        self._up, self._death = False, death
        self._deaths += 1

    def _commit(self, snapshot: str, **details: Any) -> None:
        self._journal.append(e.Committed(snapshot=snapshot, **details), durable=snapshot != self._snapshot)
        self._snapshot = snapshot

    def _person_ran(self, cell: PersonReport, helper: bool = False) -> None:
        self._journal.append(e.PersonRan(cell=cell, helper=helper), durable=True)
        self._snapshot, self._deaths = cell.snapshot or self._snapshot, 0


def _spec(function: Function) -> dict[str, str]:
    if function.guest_object:
        return {"object": function.guest_object}
    return {"doc": function.doc, "guest": function.guest or ""}
