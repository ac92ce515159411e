"""A run as `verify` and `rerun` take it: from the store, or from an export."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rlm import events as e
from rlm.errors import InputError
from rlm.evidence.recording import Outcome, outcomes
from rlm.options.limits import Limits
from rlm.store.folder import SessionFolder
from rlm.store.journal import Events
from rlm.views import positions
from rlm.views.cells import Binding, Cell, RunCells
from rlm.views.row_flow import accounts_of, concerns_of

_NOT_ASKED = "The database was not asked: its results are those on record. `rlm rerun` asks it anew."


@dataclass(frozen=True, kw_only=True)
class Recorded:
    """
    Attributes:
        answer: Encoded.
        answer_step: None where the last `final` counts.
        events: Its session's. None for an export, which is not trusted.
        replies: Of sub-calls, by the key of each prompt.
        profiles: Of an export's inputs, as they were.
        remarks: What a reader should know of it.
        concerns: Of the row checks. None if they did not run.
        stated: The answer that an export shows its reader.
    """

    session_id: str
    task: str
    entries: list[Cell | Binding]
    answer: Any
    answer_step: int | None
    calls: list[Outcome]
    run: int = 1
    events: Events | None = None
    had_cluster: bool = False
    needs_watching: bool = False
    replies: Mapping[str, str] = field(default_factory=dict)
    profiles: Mapping[str, Any] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    concerns: tuple[str, ...] | None = None
    stated: str | None = None

    @property
    def cells(self) -> list[Cell]:
        return [entry for entry in self.entries if isinstance(entry, Cell)]

    @property
    def inputs(self) -> list[e.StoredInput]:
        """A name comes twice if it was given again for a later question."""
        return [stored for entry in self.entries if isinstance(entry, Binding) for stored in entry.inputs]

    def latest_inputs(self, given: Mapping[str, object]) -> dict[str, e.StoredInput]:
        latest = {stored.name: stored for stored in self.inputs}
        for name in given.keys() - latest.keys():
            raise InputError(f"The run had no input {name!r}. It had: {', '.join(latest) or 'none'}.")
        return latest

    def limits(self, run: int) -> Limits:
        began = self.events and positions.latest_start(self.events, run)
        return Limits(**began.settings["limits"]) if began else Limits()


def replies_of(events: Events) -> dict[str, str]:
    """A rerun has those of the run that it repeats too."""
    inherited = {key: text for plan in events.of(e.RerunPlanned) for key, text in plan.replies.items()}
    return inherited | {one.key: one.text for one in events.of(e.ModelCalled) if one.key and not one.cut}


def stored_run(session_id: str, run: int | None) -> Recorded:
    events = SessionFolder.find(session_id).read()
    work = RunCells(events, run)
    started = events.last(e.RunStarted, work.run)
    if work.answer is None or started is None:
        raise InputError(f"Session {events.session_id} has no accepted answer to repeat.")
    additions = (told.text for told in events.of(e.Told, work.run) if told.by_user)
    concerns = tuple(concerns_of(accounts_of(events, work.run, work.answer)))
    return Recorded(
        session_id=events.session_id,
        task="\n".join([started.task, *additions]),
        entries=work.entries,
        answer=work.answer.value,
        answer_step=work.answer.step,
        calls=outcomes(work.calls),
        run=work.run,
        events=events,
        had_cluster=work.had_cluster,
        needs_watching=work.needs_watching,
        replies=replies_of(events),
        remarks=(
            *work.by_people(),
            *work.answer.warnings,
            *[_NOT_ASKED] * any(one.name == "_query" for one in work.calls),
        ),
        concerns=concerns if "row_checks" in started.settings else None,
    )
