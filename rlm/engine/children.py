"""Child runs: each has a session and a kernel of its own, and spends from its parent's budget."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

from contextfields.options import ContextField
from rlm import events as e
from rlm.abilities.ability import origin
from rlm.engine.session_kernel import SessionKernel
from rlm.errors import InputError
from rlm.options.inputs import Inputs
from rlm.options.settings import Settings
from rlm.views.result import Result
from rlm_kernels import blobs

if TYPE_CHECKING:
    from rlm.engine.open_session import OpenSession
    from rlm.engine.run import Run


async def run_child(
    parent: Run,
    settings: Settings,
    task: str,
    given: Inputs | e.InputsAdded | None,
    *,
    role: str = "child",
    copy_state: bool = False,
) -> Result:
    inputs, relayed = (None, given) if isinstance(given, e.InputsAdded) else (given, None)
    if any(isinstance(value, Path) for value in (inputs or {}).values()):
        raise InputError("Give another agent values, not paths: the host opens no file that a kernel names.")
    child = await _create(parent, settings, inputs, copy_state=copy_state)
    child.journal.listen(functools.partial(_charge, parent, role))
    parent.journal.append(e.ChildStarted(child=child.folder.id, task=task, role=role, step=origin().step))
    finished = e.ChildFinished(
        child=child.folder.id, status="halted", reason="It was stopped with its parent."
    )
    try:
        async with child.using():
            if relayed:
                await _relay(parent, child, relayed)
            if copy_state:
                await _copy_state(parent, child)
            result = await child.ask(task, inputs)
        finished = e.ChildFinished(child=child.folder.id, status=result.status, reason=result.reason)
        for concern in (one.concern for one in result.row_flow if one.concern and role == "child"):
            parent.warn(f"In the child agent {child.folder.id}: {concern}.")
    except Exception as error:
        finished = e.ChildFinished(child=child.folder.id, status="failed", reason=str(error))
        raise
    finally:
        parent.journal.append(finished)
    return result


@contextlib.asynccontextmanager
async def copy_kernel(parent: Run, settings: Settings) -> AsyncIterator[SessionKernel]:
    async with (await _create(parent, settings, None, copy_state=True)).using() as child:
        await _copy_state(parent, child)
        yield child.kernel


async def _create(parent: Run, settings: Settings, inputs: Inputs | None, *, copy_state: bool) -> OpenSession:
    if copy_state:
        await parent.kernel.ready()
    settings = settings.updated(keep_alive=False, persist=True)
    if inputs and not parent.shows_samples:
        own = {name: settings.context_fields.get(name, ContextField()).description for name in inputs}
        hidden = {name: ContextField(description=words, samples=False) for name, words in own.items()}
        settings = settings.updated(context_fields=hidden)
    return parent.session.create(settings, inputs, parent=parent, copy=copy_state)


def _charge(parent: Run, role: str, event: e.Event) -> None:
    if isinstance(event, e.Spending):
        spent = {name: getattr(event, name) for name in e.Spending.model_fields}
        spent["role"] = role if event.role == "actor" else event.role
        parent.journal.append(e.ChildSpent(child=event.session_id, **spent))


async def _relay(parent: Run, child: OpenSession, added: e.InputsAdded) -> None:
    for name in {name for one in added.inputs for name in one.parcel["blobs"]}:
        target = child.folder.kernel.inputs / name
        if own := blobs.Blobs(parent.session.folder.kernel.inputs).find(name):
            _link(own, target)
        else:
            await parent.kernel.fetch(f"outbox/{name}", target)
    child.journal.append(added)
    child.kernel.warm_up()


async def _copy_state(parent: Run, child: OpenSession) -> None:
    folder = child.folder.kernel.inputs
    for source in parent.session.folder.kernel.inputs.iterdir():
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
