"""Which session to attach to, how to get its kernel up, and what to say about it."""

import asyncio
import contextlib
import itertools
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlm import events as e
from rlm.errors import InputError
from rlm.notebook.wire import Received
from rlm.store.folder import SessionFolder, home
from rlm.store.journal import Events
from rlm.support.text import one_line
from rlm.views.code.cell_graph import CellGraph
from rlm.views.listing import list_sessions, state_of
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
    if live := next((folder for folder in stored if folder.live_kernel() or folder.is_driven()), None):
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
    if folder.live_kernel() is None:
        _require_local(folder)
    deadline, revivals = time.monotonic() + _START_SECONDS, 0
    while (connection_file := folder.live_kernel()) is None:
        if time.monotonic() > deadline or revivals > 1:
            raise InputError(
                f"The kernel of session {folder.id} does not come up. See `rlm show {folder.id}`."
            )
        if folder.is_driven():
            await asyncio.sleep(0.1)
        else:
            revivals += 1
            await asyncio.shield(asyncio.to_thread(_revive, folder))  # Half a revival helps nobody.
    return connection_file


def _require_local(folder: SessionFolder) -> None:
    started = folder.read().last(e.SessionStarted)
    if started and isinstance(server := started.settings.get("kernel"), dict):
        raise InputError(f"The kernel of session {folder.id} is on {server['url']}. Attach to it there.")


def _revive(folder: SessionFolder) -> None:
    from rlm.options.settings import Settings
    from rlm.sessions import opening

    async def restore_and_leave() -> None:
        # No program stays to serve tools, so their servers are not started.
        opened = await opening.reopen(Settings(), folder.id, keep_alive=True, mcp=None)
        async with opened.using():
            await opened.kernel.ready()

    try:
        asyncio.run(restore_and_leave())
    except InputError:
        if not folder.is_driven():  # Otherwise another process got there first, and will start it.
            raise


def greeting(folder: SessionFolder) -> str:
    driven, journal = folder.is_driven(), folder.read()
    started = journal.last(e.RunStarted)
    task = f": {one_line(started.task, 100)}" if started else ""
    live = _variables(folder, journal)
    lines = [
        f"Attached to session {folder.id} ({state_of(journal, driven=driven)}){task}",
        *_described(live),
        f"Working folder, which you may write to: {folder.kernel.workspace}",
    ]
    restored = journal.last(e.KernelRestored)
    lost = restored.lost.items() if restored else ()
    lines += [f"Not restored: {name} ({why})" for name, why in lost if name not in live]
    if not driven:
        lines.append("The program that ran it has ended, so your cells cannot call tools or sub-calls.")
    lines.append("%steps shows the agent's steps, and a cell that starts with %%ask is a question for it.")
    return "\n".join(lines)


def during_step(folder: SessionFolder, request: Received) -> dict[str, Any] | None:
    """A reply to a request for completions or help, if the kernel is too busy with a step to give one."""
    journal = folder.read()
    started, finished = journal.last(e.StepStarted), journal.last(e.StepFinished)
    if (
        not started
        or (finished and finished.seq > started.seq)
        or state_of(journal, driven=folder.is_driven()) != "running"
    ):
        return None
    why = f"step {started.step} is running, so only variables' names are known"
    if request.kind == "inspect_request":
        return {"found": True, "data": {"text/plain": f"No help yet: {why}."}, "metadata": {}}
    end = request.content.get("cursor_pos", 0)
    word = re.findall(r"[\w.]*", request.content.get("code", "")[:end][::-1])[0][::-1]
    matches = [name for name in _variables(folder, journal) if name.startswith(word)] or [
        word,
        f"{word}  # {why}",
    ]
    return {"matches": matches, "cursor_start": end - len(word), "cursor_end": end, "metadata": {}}


def listing(current: SessionFolder | None) -> str:
    rows = [
        f"{'*' if current and current.id == session.id else ' '} {session.id}  {session.state:11}  "
        f"{'alive' if session.kernel_alive else '-':6}  {one_line(session.task, 60)}"
        for session in itertools.islice(list_sessions(), _LISTED)
    ]
    if not rows:
        return f"There are no sessions in {home()}. Start one with `rlm run TASK FILE --keep-alive`."
    more = len(SessionFolder.all()) - len(rows)
    footer = "`%session ID` switches." + (f" `rlm ls --all` lists {more:,} more." if more > 0 else "")
    return "\n".join([f"  {'ID':12}  {'STATE':11}  KERNEL  TASK", *rows, footer])


def _variables(folder: SessionFolder, journal: Events) -> dict[str, str]:
    """The shapes of a session's variables.

    They come from the journal, since the kernel may be busy with a step for minutes.
    """
    known = {event.cell.id for event in journal.of(e.PersonRan)}
    missed = (e.PersonRan(cell=cell) for cell in _missed_cells(folder) if cell.id not in known)
    return CellGraph([*journal.events, *missed]).variables


def _missed_cells(folder: SessionFolder) -> Iterator[PersonReport]:
    """Cells that ran with no host there. They reach the journal when the session is next opened."""
    with contextlib.suppress(OSError, ValueError), open_within(folder.kernel.state, "missed-cells") as file:
        yield from map(PersonReport.model_validate_json, file.read(_MISSED_BYTES).splitlines())


def _described(shapes: dict[str, str]) -> list[str]:
    """Lists variables, with a line each for the most recently changed.

    Modules, which have no shape, are left out.
    """
    names = [name for name, shape in shapes.items() if shape]
    earlier, latest = names[:-_LISTED], names[-_LISTED:]
    width = max(map(len, latest), default=0)
    rows = [f"  {name:{width}}  {one_line(shapes[name], 90)}" for name in latest]
    if earlier:
        rows.append(f"  and {len(earlier):,} more: {one_line(', '.join(earlier), 500)}")
    return ["Variables:", *rows] if rows else ["It has no variables yet."]
