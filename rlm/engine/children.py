"""Child runs: each has a session and a kernel of its own, and spends from its parent's budget."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import shutil
from collections.abc import AsyncIterator, Iterable, Mapping
from pathlib import Path

from contextfields.options import ContextField
from rlm import events as e
from rlm.engine import calls, opening, positions
from rlm.engine.ability import Stop
from rlm.engine.engine import Engine
from rlm.engine.run import Run
from rlm.errors import InputError
from rlm.result import Result
from rlm.settings import Settings
from rlm_kernels import blobs
from rlm_kernels.errors import HostCallError


def inherited(parent: Run, **options: object) -> Settings:
    """The parent's models, tools and limits, without what belongs to its own task."""
    kept = ("model", "sub_model", "instructions", "tools", "context_policy", "limits", "sandbox", "redact")
    own = {
        name: getattr(parent.settings, name)
        for name in (*kept, "kernel", "cluster", "protocol", "skills", "memory")
    }
    return Settings().updated(**{**own, **options})


async def run_child(
    parent: Run,
    settings: Settings,
    task: str,
    *,
    role: str = "child",
    inputs: Mapping[str, object] | None = None,
    relayed: e.InputsAdded | None = None,
    copy_state: bool = False,
) -> Result:
    """`inputs` are values on the host, and `relayed` ones were packed by the parent's kernel.

    With `copy_state`, between steps, the child starts from a copy of all the parent's variables.
    """
    if any(isinstance(value, Path) for value in (inputs or {}).values()):
        raise InputError("Give another agent values, not paths: the host opens no file that a kernel names.")
    child = await _create(parent, settings, inputs, copy_state=copy_state)
    child.journal.listen(functools.partial(_charge, parent, role))
    parent.journal.append(
        e.ChildStarted(child=child.folder.id, task=task, role=role, step=calls.origin().step)
    )
    finished = e.ChildFinished(
        child=child.folder.id, status="halted", reason="It was stopped with its parent."
    )
    try:
        async with opening.using(child):
            if relayed:
                await _relay(parent, child, relayed)
            if copy_state:
                await _copy_state(parent, child)
            result = await child.ask(task, inputs)
        finished = e.ChildFinished(child=child.folder.id, status=result.status, reason=result.reason)
    except Exception as error:
        finished = e.ChildFinished(child=child.folder.id, status="failed", reason=str(error))
        raise
    finally:
        parent.journal.append(finished)
    return result


@contextlib.asynccontextmanager
async def open_copy(parent: Run, settings: Settings) -> AsyncIterator[Engine]:
    """Between steps: a new kernel with a copy of the parent's variables, and no run."""
    async with opening.using(await _create(parent, settings, None, copy_state=True)) as child:
        await _copy_state(parent, child)
        yield child


async def _create(
    parent: Run, settings: Settings, inputs: Mapping[str, object] | None, *, copy_state: bool
) -> Engine:
    if copy_state:
        await parent.bench.ready()
    settings = settings.updated(keep_alive=False, persist=True)
    if inputs and not parent.engine.shows_samples:
        own = {name: settings.context_fields.get(name, ContextField()).description for name in inputs}
        hidden = {name: ContextField(description=words, samples=False) for name, words in own.items()}
        settings = settings.updated(context_fields=hidden)
    read = [Path(path) for one in positions.stored_inputs(parent.journal).values() for path in one.reads]
    return opening.create(
        settings, inputs, parent=parent, read=read, start=not copy_state, read_only=copy_state
    )


def answer_of(parent: Run, result: Result) -> Result:
    """A child's result, if it has an answer. Its doubts become the parent's."""
    if result.status == "waiting":  # Its request is the top run's, and no `except` may get past it.
        raise Stop("waiting", result.reason)
    if not result.answered:
        parent.budget.require("tokens", "dollars", "seconds")
        parent.warn(f"A child agent ({result.session_id}) gave no answer: {result.reason}")
        raise HostCallError(f"The child agent is {result.status}: {result.reason}")
    for doubt in (*result.warnings, *filter(None, [result.reason])):
        parent.warn(f"A child agent ({result.session_id}): {doubt}")
    return result


def _charge(parent: Run, role: str, event: e.Event) -> None:
    if isinstance(event, e.Spending):
        spent = {name: getattr(event, name) for name in e.Spending.model_fields}
        spent["role"] = role if event.role == "actor" else event.role
        parent.journal.append(e.ChildSpent(child=event.session_id, **spent))


async def _relay(parent: Run, child: Engine, added: e.InputsAdded) -> None:
    for name in {name for one in added.inputs for name in one.parcel["blobs"]}:
        target = child.folder.kernel.inputs / name
        if own := blobs.Blobs(parent.engine.folder.kernel.inputs).find(name):
            _link(own, target)
        else:
            await parent.bench.link.fetch(f"outbox/{name}", target)
    child.journal.append(added)
    child.bench.warm_up()


async def _copy_state(parent: Run, child: Engine) -> None:
    for source in parent.engine.folder.kernel.inputs.iterdir():
        _link(source, child.folder.kernel.inputs / source.name)
    snapshot, names = await parent.bench.kernel.snapshot_files()
    await _fetch_all(parent, names, child.folder.kernel.inputs)
    last = None
    for added in parent.journal.of(e.InputsAdded):
        last = child.journal.append(added).seq
    child.journal.append(e.Committed(snapshot=snapshot, inputs=last))
    child.bench.warm_up()


async def _fetch_all(parent: Run, names: Iterable[str], folder: Path) -> None:
    missing = (name for name in names if blobs.Blobs(folder).find(name) is None)
    await asyncio.gather(*(parent.bench.link.fetch(f"snapshots/{name}", folder / name) for name in missing))


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
