"""Steers or cancels a run from outside, whether or not it has a live host."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from contextfields.loading import load
from contextfields.options import Table
from rlm import events as e
from rlm.abilities.ability import CANCELLED
from rlm.abilities.core.steering import instruction
from rlm.errors import InputError, RLMError
from rlm.store.folder import SessionFolder
from rlm.store.inbox import CANCEL, Inbox, Message
from rlm.store.journal import Events
from rlm.support.names import require_usable
from rlm.support.threads import run_blocking
from rlm.views import session_state
from rlm.views.listing import state_of
from rlm_kernels.local.supervisor_client import SupervisorClient

if TYPE_CHECKING:
    from rlm.engine.open_session import OpenSession

_PATIENCE_SECONDS = 60


def steer(session_id: str, text: str, inputs: Mapping[str, Path | Table] | None = None) -> None:
    """Posts a correction to a session's inbox.

    Whatever can be checked without the host is checked here, so that the sender hears of it.
    """
    folder = _top_session(session_id)
    journal = folder.read()
    if session_state.is_finished(journal):
        raise InputError(f"The run of session {folder.id} has finished, so it cannot be steered.")
    _require_text(text)
    _require_room(journal, text)
    for name, given in (inputs or {}).items():
        require_usable(name, "input")
        if not isinstance(given, Path | Table):
            raise InputError(f"The input {name!r} must be a Path or a Table to reach another process.")
        load(given)
    Inbox(folder.path).post(Message(text, inputs or {}))


def steer_open(session: OpenSession, text: str, added: Mapping[str, object]) -> None:
    """Posts a correction from the host's own event loop, after `added` have been added as inputs."""
    _require_text(text)
    session.run.prompt.require_room(text := instruction(text, added))
    Inbox(session.folder.path).post(Message(text, {}))


async def steer_with_inputs(session: OpenSession, text: str, inputs: Mapping[str, object] | None) -> None:
    _require_text(text)
    if session.run.source.uses_model:
        await session.open_models()
    session.run.prompt.require_room(text)
    await session.add_inputs(inputs)
    steer_open(session, text, inputs or {})


def cancel(session_id: str) -> list[str]:
    """Stops the run and any kept kernel, and keeps the state. Returns which of the two were stopped."""
    folder = _top_session(session_id)
    stopped = ["run"] if _halt_live_run(folder) else []
    is_closing = stopped or state_of(folder.read(), driven=True) == "waiting"
    if not _is_released(folder, seconds=10 if is_closing else 0):
        if stopped:
            return stopped  # Its session is open in a program, and the kernel is that program's.
        raise InputError(f"Session {folder.id} is open in another program, and has no run in progress.")
    with folder.lock(), contextlib.closing(folder.journal(write=True)) as journal:
        if (state := state_of(journal, driven=False)) in ("waiting", "interrupted"):
            seconds = session_state.seconds_spent(journal)
            journal.append(e.Cancelled())
            journal.append(e.RunFinished(status="halted", reason=CANCELLED, seconds=seconds), durable=True)
            stopped = ["run"]
        if kernel := folder.live_kernel():
            run_blocking(_end_kernel(kernel.parent))
            stopped.append("kernel")
    if not stopped:
        raise InputError(f"Session {folder.id} is {state}, so there is nothing to cancel.")
    return stopped


def _halt_live_run(folder: SessionFolder) -> bool:
    inbox, deadline = Inbox(folder.path), time.monotonic() + _PATIENCE_SECONDS
    with contextlib.closing(folder.journal()) as journal:
        known = len(journal.events)
        try:
            while folder.is_driven() and _is_under_way(journal):
                if time.monotonic() > deadline:
                    raise RLMError(f"The host of session {folder.id} did not stop in {_PATIENCE_SECONDS} s.")
                inbox.signal(CANCEL)
                time.sleep(0.05)
                journal.refresh()
        finally:
            inbox.take(CANCEL)
        journal.refresh()
        heard = any(isinstance(event, e.Cancelled) for event in journal.since(known))
        return heard and not session_state.is_finished(journal)


def _is_under_way(journal: Events) -> bool:
    began = session_state.latest_start(journal)
    finished = journal.last(e.RunFinished)
    return began is not None and not (finished and finished.seq > began.seq)


def _is_released(folder: SessionFolder, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while (driven := folder.is_driven()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not driven


async def _end_kernel(runtime: Path) -> None:
    if supervisor := await SupervisorClient.join(runtime):
        supervisor.order("keep", seconds=None)
        await supervisor.hang_up(wait=True)


def _top_session(session_id: str) -> SessionFolder:
    folder = SessionFolder.find(session_id)
    if folder.path.parent.name == "children":
        raise InputError(
            f"Session {folder.id} is a child agent's. Use its parent, {folder.path.parents[1].name}."
        )
    return folder


def _require_text(text: object) -> None:
    if not isinstance(text, str) or not text.strip():
        raise InputError("Steering takes a correction or an instruction, as text.")


def _require_room(journal: Events, text: str) -> None:
    """Refuses a message that is clearly too long for the prompt.

    Only the host can measure exactly. It warns of a message that passes here and still cannot fit.
    """
    bound = journal.last(e.BudgetChecked)
    if bound and len(text) > (most := min(bound.max_chars or 10**9, 4 * (bound.max_tokens or 10**9)) // 2):
        raise InputError(
            f"The text has {len(text):,} characters, and this run's prompt has room for about {most:,}. "
            "An instruction is never cut: put it in a file, and pass that as NAME=PATH."
        )
