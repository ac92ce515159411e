"""A run as `verify` and `rerun` take it: from the store, or from an export."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rlm import events as e
from rlm.errors import InputError
from rlm.evidence.record.call_log import Outcome, outcomes, taken_on_trust
from rlm.evidence.record.visible_text import Shown
from rlm.options.limits import Limits
from rlm.store.journal import Events
from rlm.support.text import without
from rlm.views import session_state
from rlm.views.code.cells import Binding, Cell, RunCells
from rlm.views.code.statements import statements_of
from rlm.views.row_flow import accounts_of, concerns_of, kinds_of_concern, stands_by

_NOT_ASKED = "The database was not asked: its results are those on record. `rlm rerun` asks it anew."


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """A run that gave an answer, with all that is needed to repeat it.

    Attributes:
        answer: The answer, encoded.
        answer_step: The step that gave it, or None where the last `final` counts.
        events: The events of its session. An export has None, and is not trusted.
        replies: The replies to sub-calls, by the key of each prompt.
        profiles: The profiles that an export's inputs had.
        remarks: What a reader should know of it.
        concerns: The concerns of the row checks, or None if they did not run.
        asked: All the user's own words, in earlier questions too.
        intended: The concerns that the answer stood by, each as its operation and its kind.
        copied: What an export's steps took from earlier steps' output.
        shown: What an export tells its reader.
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
    asked: str = ""
    output_schema: dict[str, Any] | None = None
    intended: tuple[tuple[str, str], ...] = ()
    copied: tuple[e.CopiedLiteral, ...] = ()
    shown: Shown | None = None

    @property
    def stored_session(self) -> str | None:
        """The id of the session whose folder may be read. An export's word is not taken for it."""
        return self.session_id if self.events else None

    @property
    def answering_cell(self) -> Cell | None:
        cells = (cell for cell in reversed(self.cells) if cell.rerun)
        if self.answer_step:
            return next((cell for cell in cells if cell.step.number == self.answer_step), None)
        return next(
            (cell for cell in cells if any("final" in part.names for part in statements_of(cell.rerun))), None
        )

    @property
    def cells(self) -> list[Cell]:
        return [entry for entry in self.entries if isinstance(entry, Cell)]

    @property
    def inputs(self) -> list[e.StoredInput]:
        """The run's inputs, in the order in which they were given.

        A name comes twice if it was given again for a later question.
        """
        return [stored for entry in self.entries if isinstance(entry, Binding) for stored in entry.inputs]

    def latest_inputs(self, given: Mapping[str, object]) -> dict[str, e.StoredInput]:
        latest = {stored.name: stored for stored in self.inputs}
        if unknown := given.keys() - latest.keys():
            raise InputError(f"The run had no input {min(unknown)!r}. It had: {', '.join(latest) or 'none'}.")
        return latest

    def limits(self, run: int) -> Limits:
        began = self.events and session_state.latest_start(self.events, run)
        return Limits(**began.settings["limits"]) if began else Limits()


def replies_of(events: Events) -> dict[str, str]:
    """The replies to a session's sub-calls, by key. A rerun also has those of the run that it repeats."""
    inherited = {key: text for plan in events.of(e.RerunPlanned) for key, text in plan.replies.items()}
    return inherited | {call.key: call.text for call in events.of(e.ModelCalled) if call.key and not call.cut}


def stored_run(events: Events, run: int | None) -> RunRecord:
    work = RunCells(events, run)
    started = events.last(e.RunStarted, work.run)
    finished = events.last(e.RunFinished, work.run)
    if work.answer is None or started is None or finished is None:
        raise InputError(f"Session {events.session_id} has no accepted answer to repeat.")
    additions = (told.text for told in events.of(e.Told, work.run) if told.by_user)
    accounts = accounts_of(events, work.run, work.answer)
    concerns, calls = tuple(concerns_of(accounts)), outcomes(work.calls)
    doubt = without(finished.reason, (*concerns, *work.answer.warnings))
    functions = {name for cell in work.cells for name in cell.functions}
    return RunRecord(
        session_id=events.session_id,
        task="\n".join([started.task, *additions]),
        entries=work.entries,
        answer=work.answer.value,
        answer_step=work.answer.step,
        calls=calls,
        run=work.run,
        events=events,
        had_cluster=work.had_cluster,
        needs_watching=work.needs_watching,
        replies=replies_of(events),
        remarks=(
            *work.by_people(),
            *work.answer.warnings,
            *([_NOT_ASKED] if any(call.name == "_query" for call in work.calls) else []),
            *taken_on_trust(
                [call for call in calls if call["name"] != "_query"], functions, "the run's journal"
            ),
            *([f"The run was uncertain: {doubt}"] if doubt else []),
        ),
        asked=session_state.users_words(events, work.run),
        output_schema=started.output_schema,
        intended=kinds_of_concern(accounts) if stands_by(events, work.answer) else (),
        concerns=concerns if "row_checks" in started.settings else None,
    )
