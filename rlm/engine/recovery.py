"""Brings a new kernel to the session's last durable state, and records what that undid."""

from rlm import events as e
from rlm.presentation.jsonable import as_text
from rlm.store.journal import Journal
from rlm.support.text import one_line
from rlm.views import session_state
from rlm.views.actions import Action, actions_of
from rlm.views.code.cell_graph import cell_graph_of
from rlm_kernels.errors import KernelDied
from rlm_kernels.kernel import Kernel


def uncommitted(journal: Journal) -> list[int]:
    """The steps that started after the latest snapshot."""
    states = session_state.snapshots(journal)
    return session_state.steps_after(journal, states[0][0] if states else 0)


async def collect_missed_cells(kernel: Kernel, journal: Journal) -> list[str]:
    """Journals what people ran while the kernel was kept alive without a host.

    Returns a note for `restore` if those cells must be rolled back.
    """
    known = {event.cell.id for event in journal.of(e.PersonRan)}
    tainted = bool(uncommitted(journal))  # Their snapshots would include part of an unfinished step.
    missed = [cell for cell in await kernel.missed_cells() if cell.id not in known]
    for cell in missed:
        journal.append(e.PersonRan(cell=cell.model_copy(update={"snapshot": None}) if tainted else cell))
    return ["Cells that a person ran after the crash were rolled back."] if missed and tainted else []


async def restore(kernel: Kernel, journal: Journal, death: KernelDied | None, notes: list[str]) -> None:
    """Restores the latest snapshot that loads. `death` is None if the last kernel ended with its host."""
    states = session_state.snapshots(journal)
    names = list(dict.fromkeys(name for _, name in states))[:2]
    inputs = session_state.stored_inputs(journal, session_state.bound_inputs(journal))
    restored = await kernel.restore({name: stored.parcel for name, stored in inputs.items()}, names)
    reached = next((seq for seq, name in states if name == restored.snapshot), 0)
    undone = session_state.steps_after(journal, reached)
    notes = [*notes, *restored.notes]
    if names and restored.snapshot != names[0]:
        fallback = "an earlier one was used" if restored.snapshot else "only the inputs were restored"
        notes.append(f"The latest snapshot is damaged, so {fallback}.")
    if not (death or undone or restored.lost or notes):
        return
    reply = session_state.unused_reply(journal)
    producers = cell_graph_of(journal).producers
    event = e.KernelRestored(
        cause=str(death or ("its host process ended" if undone else "the session was reopened")),
        variables=restored.variables,
        lost={name: _with_origin(why, producers.get(name)) for name, why in restored.lost.items()},
        undone=tuple(undone),
        dropped_reply=reply.step if reply and undone else None,
        output=death.output if death and undone else "",
        actions=tuple(_action(action) for action in actions_of(journal) if action.step in undone),
        notes=tuple(notes),
        snapshot=restored.snapshot,
    )
    journal.append(event, durable=True)
    if not session_state.is_finished(journal):  # An answer that was given before is not affected.
        journal.append(e.Warned(text=_warning(event)))


def losses_between_runs(journal: Journal) -> list[str]:
    """Warnings for a run that is about to begin, of what restores have lost since work was last done."""
    worked = [event.seq for kind in (e.RunFinished, e.StepFinished) if (event := journal.last(kind))]
    restores = (event for event in journal.of(e.KernelRestored) if event.seq > max(worked, default=0))
    return [_warning(event) for event in restores if event.lost or event.undone or event.notes]


def _with_origin(why: str, producer: e.Event | None) -> str:
    return f"made in step {producer.step}: {why}" if isinstance(producer, e.StepFinished) else why


def _action(action: Action) -> str:
    outcome = "done" if action.state == "receipted" else action.state
    return f"{action.tool}({one_line(as_text(action.arguments), 200)}): {outcome}"


def _warning(event: e.KernelRestored) -> str:
    parts = [f"The kernel was restarted, because {event.cause}.", *event.notes]
    if event.undone:
        parts.append(f"Rolled back: step {', '.join(map(str, event.undone))}.")
    if event.lost:
        parts.append(f"Lost: {'; '.join(f'{name} ({why})' for name, why in event.lost.items())}.")
    return " ".join(parts)
