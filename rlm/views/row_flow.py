"""What the row checks found behind a run's answer, its files and its checks."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from rlm import events as e
from rlm.store.journal import Events
from rlm.views.session_state import undone_steps
from rlm_kernels.reports import RowOperation, ValueReport

ROWS = "rows"
"""The cause of a refusal for concerns."""
_UNWATCHED = "not checked: a value that was handed over out of sight"


@dataclass(frozen=True)
class RowFlow:
    """One operation behind an answer.

    Attributes:
        step: Its number, or 0 for a person's cell.
        operation: Such as merge, filter, groupby, sum or sql join. Work that could not be watched has
            "not checked: " and the reason, and no counts.
        rows_in: Of a join, its left side.
        concern: What may make the figure wrong, or None.
    """

    step: int
    operation: str
    rows_in: int
    rows_out: int
    concern: str | None = None

    @property
    def checked(self) -> bool:
        return not self.operation.startswith("not checked")


def accounts_of(
    events: Events, run: int, answer: e.Answered | None, before: float = math.inf
) -> list[ValueReport]:
    """The answer's first. Of a file or a claim only the latest counts, and of claims only those that hold."""
    undone, latest = undone_steps(events), dict[tuple[str, str], ValueReport]()
    for step in (
        one for one in events.of(e.StepFinished, run) if one.step not in undone and one.seq < before
    ):
        for account in step.report.accounts:
            if account.to != "final" or (answer and answer.step == step.step):
                latest[account.to, account.name] = account
    if any(to == "check" for to, _ in latest):
        from rlm.views.evidence import evidence_of

        holding = {
            one.text for one in evidence_of(events, run) if one.kind == "check" and one.status == "passed"
        }
        latest = {key: one for key, one in latest.items() if one.to != "check" or one.name.strip() in holding}
    began = events.last(e.RunResumed, run) or events.last(e.RunStarted, run)
    if answer and ("final", "") not in latest and began and began.settings.get("row_checks"):
        unseen = RowOperation(step=answer.step, operation=_UNWATCHED, checked=False)
        latest["final", ""] = ValueReport(to="final", operations=(unseen,))
    return sorted(latest.values(), key=lambda one: one.to != "final")


def row_flow_of(accounts: list[ValueReport]) -> list[RowFlow]:
    """What only a check rests on is listed if it is in doubt."""
    listed = (
        one for account in accounts for one in account.operations if account.to != "check" or one.concern
    )
    ordered = sorted(listed, key=lambda one: (one.step, one.number))
    doubts: dict[tuple[int, int], dict[str, None]] = {}
    for one in ordered:
        doubts.setdefault((one.step, one.number), {}).update({one.concern: None} if one.concern else {})
    flows = (
        RowFlow(
            one.step,
            one.operation,
            one.rows_in,
            one.rows_out,
            "; and ".join(doubts[one.step, one.number]) or None,
        )
        for one in ordered
    )
    return list(dict.fromkeys(flows))


def concerns_of(accounts: list[ValueReport]) -> list[str]:
    """As sentences. One that does not bear on the answer names what it does bear on."""
    told: dict[str, str] = {}
    for account in accounts:
        where = {"final": "", "save": f"In {account.name}: ", "check": f"In the check {account.name!r}: "}[
            account.to
        ]
        for text in filter(None, (one.concern for one in account.operations)):
            told.setdefault(text, f"{where}{text}." if where else sentence(text))
    return list(told.values())


def kinds_of_concern(accounts: list[ValueReport]) -> tuple[tuple[str, str], ...]:
    """Each as its operation and its kind, which are the same when the steps meet it again on other data."""
    operations = (operation for account in accounts for operation in account.operations if operation.concern)
    return tuple(sorted({one.concern: (one.operation, one.kind) for one in operations}.values()))


def stands_by(events: Events, answer: e.Answered) -> bool:
    """Whether the answer has concerns, and calls them intended after the model was shown each of them."""
    accounts = accounts_of(events, answer.run, answer)
    if not (answer.intended and (concerns := _texts(accounts))):
        return False
    if events.of(e.Replayed, answer.run):
        return Counter(kinds_of_concern(accounts)) <= Counter(events.of(e.RerunPlanned)[-1].intended)
    answers = {one.step: one for one in events.of(e.Answered)}
    earlier = (one for one in events.of(e.StepFinished) if one.step < answer.step and one.step not in answers)
    shown = {_wherever(concern) for step in earlier for concern in step.report.concerns}
    for refused in (one for one in events.of(e.AnswerRefused) if one.cause == ROWS and one.seq < answer.seq):
        shown |= _texts(accounts_of(events, refused.run, answers[refused.step], before=refused.seq))
    return concerns <= shown


def _texts(accounts: list[ValueReport]) -> set[str]:
    return {_wherever(one.concern) for account in accounts for one in account.operations if one.concern}


def _wherever(concern: str) -> str:
    """A step that does the same work again meets the same concern, under its own number."""
    return re.sub(r" in step \d+", "", concern)


def sentence(concern: str) -> str:
    return f"{concern[:1].upper()}{concern[1:]}." if concern.startswith(("the ", "a ")) else f"{concern}."
