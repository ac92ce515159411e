"""Which session to attach to, how to get its kernel up, and what to say about it."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import time
from collections.abc import Iterator
from pathlib import Path

from rlm import events as e
from rlm.context.lineage import Lineage
from rlm.context.wording import one_line, variables
from rlm.errors import InputError
from rlm.store.folder import SessionFolder, home
from rlm.store.journal import Events
from rlm.store.listing import list_sessions, state_of
from rlm_kernels.reports import PersonReport
from rlm_kernels.untrusted import open_within

_LISTED = 15
_START_SECONDS = 200
_MISSED_BYTES = 1 << 22


def choose(session_id: str | None = None) -> SessionFolder:
    """The session named here or by `RLM_SESSION`, else the newest live one."""
    if wanted := session_id or os.environ.get("RLM_SESSION"):
        return SessionFolder.find(wanted)
    stored = SessionFolder.all()
    if live := next((one for one in stored if one.live_kernel() or one.is_driven()), None):
        return live
    revival = (
        f"\nOr bring back the variables of a stored one: `%session {stored[0].id}` in a notebook, "
        f"`rlm attach {stored[0].id}` in a terminal."
        if stored
        else ""
    )
    raise InputError(
        f"No session is live in {home()}. Start one with `rlm run TASK FILE --keep-alive`, "
        f"or with agent.run(..., keep_alive=True).{revival}"
    )


async def reach(folder: SessionFolder) -> Path:
    """The connection file of its kernel, which is revived if no program is there to start it."""
    deadline = time.monotonic() + _START_SECONDS
    while (connection_file := folder.live_kernel()) is None:
        if time.monotonic() > deadline:
            raise InputError(
                f"Session {folder.id} has had no kernel on this machine for {_START_SECONDS} s. "
                "A kernel on another machine is attached through that machine's Jupyter server."
            )
        if folder.is_driven():
            await asyncio.sleep(0.1)
        else:
            await asyncio.shield(asyncio.to_thread(_revive, folder))  # Half a revival helps nobody.
    return connection_file


def _revive(folder: SessionFolder) -> None:
    from rlm.engine import opening
    from rlm.settings import Settings

    async def restore_and_leave() -> None:
        async with opening.using(await opening.reopen(Settings(), folder.id, keep_alive=True)) as engine:
            await engine.bench.ready()

    try:
        asyncio.run(restore_and_leave())
    except InputError:
        if not folder.is_driven():  # Otherwise another process got there first, and will start it.
            raise


def greeting(folder: SessionFolder) -> str:
    driven, journal = folder.is_driven(), folder.read()
    started = journal.last(e.RunStarted)
    task = f": {one_line(started.task, 100)}" if started else ""
    lines = [
        f"Attached to session {folder.id} ({state_of(journal, driven=driven)}){task}",
        f"Variables: {variables(_variables(folder, journal), 1500) or 'none yet'}",
        f"Working folder, which you may write to: {folder.kernel.workspace}",
    ]
    if (restored := journal.last(e.KernelRestored)) and (lost := _still_lost(folder, journal, restored)):
        lines.append(f"Not restored: {lost}")
    if not driven:
        lines.append("The program that ran it has ended, so tools and sub-calls do not work.")
    return "\n".join(lines)


def listing(current: SessionFolder | None) -> str:
    rows = [
        f"{'*' if current and current.id == one.id else ' '} {one.id}  {one.state:11}  "
        f"{'alive' if one.kernel_alive else '-':6}  {one_line(one.task, 60)}"
        for one in itertools.islice(list_sessions(), _LISTED)
    ]
    if not rows:
        return f"There are no sessions in {home()}. Start one with `rlm run TASK FILE --keep-alive`."
    more = len(SessionFolder.all()) - len(rows)
    footer = "`%session ID` switches." + (f" `rlm ls --all` lists {more:,} more." if more > 0 else "")
    return "\n".join([f"  {'ID':12}  {'STATE':11}  KERNEL  TASK", *rows, footer])


def _variables(folder: SessionFolder, journal: Events) -> dict[str, str]:
    """From the record, since the kernel may be busy with a step for minutes."""
    known = {event.cell.id for event in journal.of(e.PersonRan)}
    missed = (e.PersonRan(cell=cell) for cell in _missed_cells(folder) if cell.id not in known)
    return Lineage([*journal.events, *missed]).variables


def _missed_cells(folder: SessionFolder) -> Iterator[PersonReport]:
    """Cells that ran with no host there. They reach the journal when the session is next opened."""
    with contextlib.suppress(OSError, ValueError), open_within(folder.kernel.state, "missed-cells") as file:
        yield from map(PersonReport.model_validate_json, file.read(_MISSED_BYTES).splitlines())


def _still_lost(folder: SessionFolder, journal: Events, restored: e.KernelRestored) -> str:
    live = _variables(folder, journal)
    return "; ".join(f"{name} ({why})" for name, why in restored.lost.items() if name not in live)
