"""The stored sessions, the state of each, and who owns its next step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rlm import events as e
from rlm.errors import StoreError
from rlm.store.folder import SessionFolder
from rlm.store.journal import Events
from rlm.views import session_state
from rlm.views.actions import Action, actions_of
from rlm.views.artifacts import Artifact, artifacts_of
from rlm.views.pending import Pending, pending_of


@dataclass(frozen=True)
class Listed:
    id: str
    state: str
    """A run's status, or `running`, `interrupted` (its host died), `open`, `empty` or `unreadable`."""
    task: str
    steps: int
    updated: float
    kernel_alive: bool
    owner: Literal["agent", "user"] | None = None
    """Who takes the next step, or None where there is none."""
    pending: Pending | None = None
    artifacts: tuple[Artifact, ...] = ()
    actions: tuple[Action, ...] = ()


def list_sessions() -> Iterator[Listed]:
    """The stored sessions, with the most recently started or reopened first."""
    for folder in SessionFolder.all():
        yield listed(folder)


def listed(folder: SessionFolder) -> Listed:
    # Asked before reading, so that a run which ends meanwhile is not taken for crashed.
    driven = folder.is_driven()
    alive = folder.live_kernel() is not None
    try:
        journal = folder.read()
    except StoreError as error:
        return Listed(folder.id, "unreadable", str(error), 0, folder.path.stat().st_mtime, alive)
    started, state = journal.last(e.RunStarted), state_of(journal, driven=driven)
    return Listed(
        id=folder.id,
        state=state,
        task=started.task if started else "",
        steps=sum(call.role == "actor" for call in journal.of(e.ModelCalled))
        + len(journal.of(e.StepSupplied)),
        updated=journal.events[-1].time if journal.events else folder.path.stat().st_mtime,
        kernel_alive=alive,
        owner=_OWNERS.get(state),
        pending=pending_of(journal),
        artifacts=tuple(artifacts_of(journal)),
        actions=tuple(actions_of(journal, live=driven)),
    )


_OWNERS: dict[str, Literal["agent", "user"]] = {
    "running": "agent",
    "waiting": "user",
    "interrupted": "user",
    "halted": "user",
    "failed": "user",
}


def state_of(journal: Events, *, driven: bool) -> str:
    began = session_state.latest_start(journal)
    finished = journal.last(e.RunFinished)
    if began is None:
        return "open" if driven else "empty"
    if pending_of(journal):
        return "waiting"
    if finished and finished.seq > began.seq and finished.status != "waiting":  # That wait has been decided.
        return finished.status
    return "running" if driven else "interrupted"
