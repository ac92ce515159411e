"""`Result.evidence`: what was observed in a run, and what was only said."""

from dataclasses import dataclass
from typing import Literal

from rlm import events as e
from rlm.store.journal import Events
from rlm.views.candidates import name_of
from rlm.views.check_states import CheckState, CheckStates
from rlm.views.checkpoints import as_text


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """One item of `Result.evidence`: something that code observed, or that a model claimed.

    Attributes:
        observed: True for a check that is still fresh, and for what `accept=` said. All else is a claim.
        status: A check is passed, failed, stale, constant, replaced, retired or undone; `accept` is passed or
            failed; a review is ready, repairable, uncertain or unavailable; a plan has its intent.
        condition: A check's code.
        candidate: What it is about, such as "draft 2".
    """

    kind: Literal["check", "accept", "plan", "draft", "review", "summary"]
    observed: bool
    text: str
    status: str = ""
    step: int
    detail: str = ""
    condition: str = ""
    reads: tuple[str, ...] = ()
    candidate: str | None = None

    def __str__(self) -> str:
        heading = " ".join(filter(None, (self.kind, self.status)))
        detail = f" ({self.detail})" if self.detail else ""
        return f"{'observed' if self.observed else 'claim'}, step {self.step}, {heading}: {self.text}{detail}"


def evidence_of(events: Events, run: int) -> list[Evidence]:
    """A run's evidence, in the order in which it came about."""
    found = [(state.check.seq, _of_check(state)) for state in CheckStates(events, run).all()]
    latest = events.last(e.Answered, run)
    for event in events.of(e.LongTaskEvent, run):
        if item := _of_event(event, latest.step if latest else None):
            found.append((event.seq, item))
    if written := events.last(e.CheckpointWritten, run):
        found.append((written.seq, _of_checkpoint(written, events)))
    return [item for _, item in sorted(found, key=lambda pair: pair[0])]


def _of_check(state: CheckState) -> Evidence:
    check = state.check
    return Evidence(
        kind="check",
        observed=state.standing in ("passed", "failed"),
        text=check.claim,
        status=state.standing,
        step=check.step,
        detail=state.why,
        condition=check.condition,
        reads=check.reads,
        candidate=name_of(state.candidate) if state.candidate else None,
    )


def _of_event(event: e.LongTaskEvent, last_answer: int | None) -> Evidence | None:
    step, answer = event.step, f"the answer of step {event.step}"
    match event:
        case e.PlanDecided(charter=charter):
            text = charter.milestone or charter.objective or "; ".join(event.next) or event.reason
            detail = event.reason if event.plan == "continue" else f"a new plan: {event.reason}"
            return Evidence(
                kind="plan", observed=False, text=text, status=event.intent, step=step, detail=detail
            )
        case e.Drafted():
            name = name_of(event)
            return Evidence(kind="draft", observed=False, text=event.note or name, step=step, candidate=name)
        case e.Reviewed():
            text, status = event.findings or "No findings.", event.verdict or "unavailable"
            return Evidence(
                kind="review", observed=False, text=text, status=status, step=step, candidate=answer
            )
        case e.AcceptJudged():
            return Evidence(
                kind="accept",
                observed=True,
                text="; ".join(event.missing) or "The caller's accept= took the answer.",
                status="failed" if event.missing else "passed",
                step=step,
                detail="" if step == last_answer else "another answer followed",
                candidate=answer,
            )
    return None


def _of_checkpoint(written: e.CheckpointWritten, events: Events) -> Evidence:
    steps = (started.step for started in reversed(events.of(e.StepStarted)) if started.seq < written.seq)
    return Evidence(kind="summary", observed=False, text=as_text(written.checkpoint), step=next(steps, 0))
