"""The stored sessions and the state of each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from rlm import events as e
from rlm.errors import StoreError
from rlm.store.folder import SessionFolder
from rlm.store.journal import Events


@dataclass(frozen=True)
class Listed:
    id: str
    state: str
    """A run's status, or `running`, `interrupted` (its host died), `open`, `empty` or `unreadable`."""
    task: str
    steps: int
    updated: float
    kernel_alive: bool


def list_sessions() -> Iterator[Listed]:
    """The most recently started or reopened first."""
    for folder in SessionFolder.all():
        yield listed(folder)


def listed(folder: SessionFolder) -> Listed:
    driven = (
        folder.is_driven()
    )  # Before reading, so that a run which ends meanwhile is not taken for crashed.
    alive = folder.live_kernel() is not None
    try:
        journal = folder.read()
    except StoreError as error:
        return Listed(folder.id, "unreadable", str(error), 0, folder.path.stat().st_mtime, alive)
    started = journal.last(e.RunStarted)
    steps = sum(call.role == "actor" for call in journal.of(e.ModelCalled))
    updated = journal.events[-1].time if journal.events else folder.path.stat().st_mtime
    return Listed(
        folder.id, state_of(journal, driven=driven), started.task if started else "", steps, updated, alive
    )


def state_of(journal: Events, *, driven: bool) -> str:
    began = journal.last(e.RunResumed, journal.run) or journal.last(e.RunStarted)
    finished = journal.last(e.RunFinished)
    if began is None:
        return "open" if driven else "empty"
    if finished and finished.seq > began.seq:
        return finished.status
    return "running" if driven else "interrupted"
