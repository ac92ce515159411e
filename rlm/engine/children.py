"""Child agents. Each has a session and a kernel of its own, and spends from its parent's budget."""

import asyncio
import contextlib
import functools
import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from contextfields.options import ContextField
from rlm import events as e
from rlm.abilities.ability import origin
from rlm.abilities.handle import RunHandle
from rlm.engine.resources import Resources
from rlm.engine.session_kernel import SessionKernel
from rlm.errors import InputError
from rlm.options.inputs import Inputs
from rlm.options.settings import Settings
from rlm.views.result import Result
from rlm_kernels import blobs

Parent = TypeVar("Parent", bound=RunHandle, contravariant=True)


class ChildSession(Protocol):
    """What a parent needs of its child's `OpenSession`."""

    resources: Resources

    def using(self) -> contextlib.AbstractAsyncContextManager[object]: ...

    async def ask(self, task: str, inputs: Inputs | None) -> Result: ...


class OpenChild(Protocol[Parent]):
    """`OpenSession.create`. A session makes runs and a run makes sessions, so the run is handed this."""

    def __call__(
        self, settings: Settings, inputs: Inputs | None, *, parent: Parent, copy: bool
    ) -> ChildSession: ...


class Children(Generic[Parent]):
    """The `ChildrenHandle` of a run. That protocol describes its methods."""

    def __init__(self, parent: Parent, resources: Resources, open_child: OpenChild[Parent]) -> None:
        self._parent, self._resources, self._open_child = parent, resources, open_child

    async def run(
        self,
        settings: Settings,
        task: str,
        inputs: Inputs | e.InputsAdded | None = None,
        *,
        role: str = "child",
        copy_state: bool = False,
    ) -> Result:
        values, relayed = (None, inputs) if isinstance(inputs, e.InputsAdded) else (inputs, None)
        if any(isinstance(value, Path) for value in (values or {}).values()):
            raise InputError(
                "Give another agent values, not paths: the host opens no file that a kernel names."
            )
        child = await self._create(settings, values, copy_state=copy_state)
        child_id, journal = child.resources.folder.id, self._resources.journal
        child.resources.journal.listen(functools.partial(self._charge, role))
        journal.append(e.ChildStarted(child=child_id, task=task, role=role, step=origin().step))
        finished = e.ChildFinished(child=child_id, status="halted", reason="It was stopped with its parent.")
        try:
            async with child.using():
                if relayed:
                    await _relay(self._resources, child.resources, relayed)
                if copy_state:
                    await _copy_state(self._resources, child.resources)
                result = await child.ask(task, values)
            finished = e.ChildFinished(child=child_id, status=result.status, reason=result.reason)
            for operation in result.row_flow:
                if operation.concern and role == "child":
                    self._parent.warn(f"In the child agent {child_id}: {operation.concern}.")
        except Exception as error:
            finished = e.ChildFinished(child=child_id, status="failed", reason=str(error))
            raise
        finally:
            journal.append(finished)
        return result

    @contextlib.asynccontextmanager
    async def copy_kernel(self, settings: Settings) -> AsyncIterator[SessionKernel]:
        child = await self._create(settings, None, copy_state=True)
        async with child.using():
            await _copy_state(self._resources, child.resources)
            yield child.resources.kernel

    async def _create(self, settings: Settings, inputs: Inputs | None, *, copy_state: bool) -> ChildSession:
        if copy_state:
            await self._resources.kernel.ready()
        settings = settings.updated(keep_alive=False, persist=True)
        if inputs and self._parent.prompt.withholding.is_on:
            own = {name: settings.context_fields.get(name, ContextField()).description for name in inputs}
            hidden = {name: ContextField(description=words, samples=False) for name, words in own.items()}
            settings = settings.updated(context_fields=hidden)
        return self._open_child(settings, inputs, parent=self._parent, copy=copy_state)

    def _charge(self, role: str, event: e.Event) -> None:
        """Journals a child's spending as the parent's too."""
        if isinstance(event, e.Spending):
            spent = {name: getattr(event, name) for name in e.Spending.model_fields}
            spent["role"] = role if event.role == "actor" else event.role
            self._resources.journal.append(e.ChildSpent(child=event.session_id, **spent))


async def _relay(parent: Resources, child: Resources, added: e.InputsAdded) -> None:
    """Gives the child inputs that are already pickled, without opening them on the host."""
    for name in {name for stored in added.inputs for name in stored.parcel["blobs"]}:
        target = child.folder.kernel.inputs / name
        if own := blobs.Blobs(parent.folder.kernel.inputs).find(name):
            _link(own, target)
        else:
            await parent.kernel.fetch(f"outbox/{name}", target)
    child.journal.append(added)
    child.kernel.warm_up()


async def _copy_state(parent: Resources, child: Resources) -> None:
    """Gives the child the parent's inputs and its latest snapshot."""
    folder = child.folder.kernel.inputs
    for source in parent.folder.kernel.inputs.iterdir():
        _link(source, folder / source.name)
    snapshot, names = await parent.kernel.client.snapshot_files()
    missing = (name for name in names if blobs.Blobs(folder).find(name) is None)
    await asyncio.gather(*(parent.kernel.fetch(f"snapshots/{name}", folder / name) for name in missing))
    last = None
    for added in parent.journal.of(e.InputsAdded):
        last = child.journal.append(added).seq
    child.journal.append(e.Committed(snapshot=snapshot, inputs=last))
    child.kernel.warm_up()


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
