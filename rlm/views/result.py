"""What a run gives back, read from the journal."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from rlm import events as e
from rlm.errors import RunIncomplete
from rlm.events import RunFinished, Status
from rlm.presentation.jsonable import as_json
from rlm.schema.contracts import Contract, Mismatch
from rlm.store.journal import Events
from rlm.views.actions import Action, actions_of
from rlm.views.artifacts import Artifact, artifacts_of, latest_saves
from rlm.views.code.cells import RunCells
from rlm.views.pending import Pending, pending_of
from rlm.views.row_flow import RowFlow, accounts_of, concerns_of, row_flow_of, stands_by
from rlm.views.session_state import scales_of, stored_inputs
from rlm.views.steps import Step, steps_of
from rlm.views.usage import Usage, usage_of
from rlm_kernels import codec

if TYPE_CHECKING:
    from rlm.views.evidence import Evidence

EXIT_CODES: dict[Status, int] = {"completed": 0, "failed": 1, "uncertain": 3, "waiting": 4, "halted": 5}

T_co = TypeVar("T_co", covariant=True, default=Any)


@dataclass(frozen=True, kw_only=True, eq=False)
class Result(Generic[T_co]):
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

    status: Status
    reason: str
    candidate: Any = field(repr=False)
    steps: list[Step] = field(repr=False)
    usage: Usage
    warnings: list[str]
    load_notes: Mapping[str, tuple[str, ...]] = field(repr=False)
    artifacts: list[Artifact] = field(default_factory=list)
    pending: Pending | None = None
    actions: list[Action] = field(default_factory=list, repr=False)
    evidence: list[Evidence] = field(default_factory=list, repr=False)
    row_flow: list[RowFlow] = field(default_factory=list, repr=False)
    session_id: str
    _events: Events = field(repr=False)
    _run: int = field(repr=False)

    @property
    def output(self) -> T_co:
        """The accepted answer. Raises `RunIncomplete` if there is none."""
        if not self.answered:
            raise RunIncomplete(self)
        answer: T_co = self.candidate
        return answer

    @property
    def answered(self) -> bool:
        """Whether there is an `output`."""
        return self.status in ("completed", "uncertain")

    def _repr_html_(self) -> str:
        from rlm.views.report import pages, run_report

        return pages.result_view(run_report.RunReport(self))

    def to_dict(self) -> dict[str, Any]:
        """As `rlm run --json` prints it."""
        fields = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        data: dict[str, Any] = as_json(fields)
        return {"status": self.status, "output": data["candidate"] if self.answered else None, **data}


def other_warnings(result: Result) -> list[str]:
    """Those that its `reason` does not repeat."""
    return [warning for warning in result.warnings if warning not in result.reason]


def read_result(events: Events, contract: Contract | None = None, run: int | None = None) -> Result:
    """Of `run`, by default the latest. `contract` turns the answer into the caller's type."""
    run = events.run_numbered(run)
    pending = pending_of(events) if run == events.run else None
    finished = RunFinished(status="waiting", reason=pending.reason) if pending else _ending(events, run)
    answers = events.of(e.Answered, run)
    answer = next((one for one in answers if one.seq == finished.answer), answers[-1] if answers else None)
    inputs = stored_inputs(events)
    loads: list[e.StoredInput | e.FilesLoaded] = [
        *inputs.values(),
        *(one for one in events.of(e.FilesLoaded) if one.run <= run),
    ]
    accounts = accounts_of(events, run, answer)
    warnings = [
        *(f"{one.name}: {warning}" for one in loads for warning in one.warnings),
        *(one.text for one in events.of(e.Warned) if one.run == run or (one.lasting and one.run < run)),
        *(answer.warnings if answer else ()),
        *(one for saved in latest_saves(events, run) for one in saved.warnings),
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
    notes = {one.name: one.notes for one in loads if one.notes}
    for name, changes in (item for plan in events.of(e.RerunPlanned) for item in plan.changes.items()):
        notes[name] = (*notes.get(name, ()), *(f"Against the earlier run, {one}" for one in changes))
    return notes


def _ending(events: Events, run: int) -> RunFinished:
    """Of a run that waits for nothing. An ending no longer holds once it was decided on or resumed."""
    finished = events.last(RunFinished, run)
    decisions = (one for one in events.of(e.RequestDecided, run) if one.by == "resume")
    if finished is None or any(one.seq > finished.seq for one in (*events.of(e.RunResumed, run), *decisions)):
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
