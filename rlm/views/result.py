"""What a run gives back, read from the journal."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from rlm import events as e
from rlm.errors import RunIncomplete
from rlm.events import RunFinished, Status
from rlm.schema.contracts import Contract, Mismatch
from rlm.store.journal import Events
from rlm.views.actions import actions_of
from rlm.views.artifacts import artifacts_of, latest_saves
from rlm.views.code.cells import RunCells
from rlm.views.outcome import RunOutcome
from rlm.views.pending import pending_of
from rlm.views.row_flow import accounts_of, concerns_of, row_flow_of, stands_by
from rlm.views.session_state import scales_of, stored_inputs
from rlm.views.steps import steps_of
from rlm.views.usage import usage_of
from rlm_kernels import codec

if TYPE_CHECKING:
    from rlm.views.evidence import Evidence

EXIT_CODES: dict[Status, int] = {"completed": 0, "failed": 1, "uncertain": 3, "waiting": 4, "halted": 5}

T_co = TypeVar("T_co", covariant=True, default=Any)


@dataclass(frozen=True, kw_only=True, eq=False)
class Result(RunOutcome, Generic[T_co]):
    """How a run ended. Read `output` for the answer, and `warnings` before you trust it.

    Attributes:
        status: completed; uncertain, with the doubt in `reason`; waiting for a person; halted; or failed.
        candidate: The answer, or the best draft of a run that has none.
        steps: Each with its code and output.
        usage: Tokens and cost, child agents included.
        warnings: What could make the answer wrong.
        load_notes: By input: every inference that was made in reading it.
        artifacts: The files that it saved.
        pending: What a `waiting` run needs from a person.
        actions: Calls to tools that have an effect or need approval, each with its state.
        evidence: Checks, plans, drafts and reviews, each marked as observed or as a claim.
        row_flow: The operations behind the answer and the files, with rows in and out and any concern.
        session_id: For `Agent.resume`, `rlm.evidence` and the command line.
    """

    @property
    def output(self) -> T_co:
        """The accepted answer. Raises `RunIncomplete` if there is none."""
        if not self.answered:
            raise RunIncomplete(self)
        answer: T_co = self.candidate
        return answer

    def _repr_html_(self) -> str:
        from rlm.views.report import pages, run_report

        return pages.result_view(run_report.RunReport(self))


def read_result(events: Events, contract: Contract | None = None, run: int | None = None) -> Result:
    """The result of `run`, by default the latest. `contract` turns the answer into the caller's type."""
    run = events.run_numbered(run)
    pending = pending_of(events) if run == events.run else None
    finished = RunFinished(status="waiting", reason=pending.reason) if pending else _ending(events, run)
    answers = events.of(e.Answered, run)
    answer = next(
        (given for given in answers if given.seq == finished.answer), answers[-1] if answers else None
    )
    inputs = stored_inputs(events)
    loads: list[e.StoredInput | e.FilesLoaded] = [
        *inputs.values(),
        *(load for load in events.of(e.FilesLoaded) if load.run <= run),
    ]
    accounts = accounts_of(events, run, answer)
    warnings = [
        *(f"{load.name}: {warning}" for load in loads for warning in load.warnings),
        *(
            warned.text
            for warned in events.of(e.Warned)
            if warned.run == run or (warned.lasting and warned.run < run)
        ),
        *(answer.warnings if answer else ()),
        *(warning for saved in latest_saves(events, run) for warning in saved.warnings),
        *concerns_of(accounts),
        *(
            [f"The model claims that this is intended: {answer.intended}"]
            if answer and stands_by(events, answer)
            else ()
        ),
        *(RunCells(events, run).by_people() if events.of(e.PersonRan) else ()),
    ]
    candidate: e.Answered | e.Drafted | None = answer
    evidence: list[Evidence] = []
    if events.of(e.LongTaskEvent, run):
        from rlm.views.candidates import best_candidate
        from rlm.views.evidence import evidence_of

        evidence = evidence_of(events, run)
        if finished.answer is None:
            candidate = best_candidate(events, run) or answer
    return Result(
        status=finished.status,
        evidence=evidence,
        reason=finished.reason,
        candidate=_typed(candidate.value, contract, events, warnings) if candidate else None,
        steps=steps_of(events, run),
        usage=usage_of(events.of(e.Spending, run)),
        warnings=list(dict.fromkeys(warnings)),
        load_notes=_notes(loads, events),
        artifacts=artifacts_of(events, run),
        pending=pending,
        actions=actions_of(events, run),
        row_flow=row_flow_of(accounts),
        session_id=events.session_id,
        _events=events,
        _run=run,
    )


def _notes(loads: list[e.StoredInput | e.FilesLoaded], events: Events) -> dict[str, tuple[str, ...]]:
    notes = {load.name: load.notes for load in loads if load.notes}
    for name, changes in (item for plan in events.of(e.RerunPlanned) for item in plan.changes.items()):
        notes[name] = (*notes.get(name, ()), *(f"Against the earlier run, {change}" for change in changes))
    return notes


def _ending(events: Events, run: int) -> RunFinished:
    """How a run that waits for nothing ended. An ending no longer holds once the run was resumed."""
    finished = events.last(RunFinished, run)
    decisions = (decided for decided in events.of(e.RequestDecided, run) if decided.by == "resume")
    if finished is None or any(
        event.seq > finished.seq for event in (*events.of(e.RunResumed, run), *decisions)
    ):
        return RunFinished(status="halted", reason="Its host process ended.")
    return finished


def _typed(encoded: Any, contract: Contract | None, events: Events, warnings: list[str]) -> Any:
    value = codec.decode(encoded)
    with contextlib.suppress(Mismatch):
        return contract.check(value, scales_of(events)).value if contract else value
    warnings.append(
        "The stored value does not have this agent's output type, so it is given as it was stored."
    )
    return value
