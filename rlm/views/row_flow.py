"""What the row checks found behind a run's answer, its files and its checks."""

import math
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
        rows_in: The rows that went in. For a join, those of its left side.
        concern: What may make the figure wrong, or None.
        checked: False for work that could not be watched.
    """

    step: int
    operation: str
    rows_in: int
    rows_out: int
    concern: str | None = None
    checked: bool = True


def accounts_of(
    events: Events, run: int, answer: e.Answered | None, before: float = math.inf
) -> list[ValueReport]:
    """The reports on a run's answer, files and claims, with the answer's first.

    Only the latest report on a file or a claim counts, and only the claims that hold.
    """
    undone, latest = undone_steps(events), dict[tuple[str, str], ValueReport]()
    for step in events.of(e.StepFinished, run):
        if step.step in undone or step.seq >= before:
            continue
        for account in step.report.accounts:
            if account.to != "final" or (answer and answer.step == step.step):
                latest[account.to, account.name] = account
    if any(to == "check" for to, _ in latest):
        from rlm.views.evidence import evidence_of

        checks = (item for item in evidence_of(events, run) if item.kind == "check")
        holding = {check.text for check in checks if check.status == "passed"}
        latest = {
            (to, name): account
            for (to, name), account in latest.items()
            if to != "check" or name.strip() in holding
        }
    began = events.last(e.RunResumed, run) or events.last(e.RunStarted, run)
    if answer and ("final", "") not in latest and began and began.settings.get("row_checks"):
        unseen = RowOperation(step=answer.step, operation=_UNWATCHED, checked=False)
        latest["final", ""] = ValueReport(to="final", operations=(unseen,))
    return sorted(latest.values(), key=lambda account: account.to != "final")


def row_flow_of(accounts: list[ValueReport]) -> list[RowFlow]:
    """List the operations in order. Those that only a check rests on are listed only if they are in doubt."""
    listed = (
        done for account in accounts for done in account.operations if account.to != "check" or done.concern
    )
    ordered = sorted(listed, key=lambda done: (done.step, done.number))
    doubts: dict[tuple[int, int], dict[str, None]] = {}
    for done in ordered:
        doubts.setdefault((done.step, done.number), {}).update({done.concern: None} if done.concern else {})
    flows = (
        RowFlow(
            done.step,
            done.operation,
            done.rows_in,
            done.rows_out,
            "; and ".join(doubts[done.step, done.number]) or None,
            done.checked,
        )
        for done in ordered
    )
    return list(dict.fromkeys(flows))


def concerns_of(accounts: list[ValueReport]) -> list[str]:
    """The concerns as sentences. One that does not bear on the answer names what it does bear on."""
    told: dict[str, str] = {}
    for account in accounts:
        places = {"final": "", "save": f"In {account.name}: ", "check": f"In the check {account.name!r}: "}
        where = places[account.to]
        for text in filter(None, (done.concern for done in account.operations)):
            told.setdefault(text, f"{where}{text}." if where else sentence(text))
    return list(told.values())


def kinds_of_concern(accounts: list[ValueReport]) -> tuple[tuple[str, str], ...]:
    """The operation and the kind of each concern, which are the same when the steps meet it on other data."""
    doubted = (done for account in accounts for done in account.operations if done.concern)
    return tuple(sorted({done.concern: (done.operation, done.kind) for done in doubted}.values()))


def stands_by(events: Events, answer: e.Answered) -> bool:
    """Whether the answer has concerns, and calls them intended after the model was shown each of them."""
    accounts = accounts_of(events, answer.run, answer)
    if not (answer.intended and (concerns := _digests(accounts))):
        return False
    if events.of(e.Replayed, answer.run):
        return Counter(kinds_of_concern(accounts)) <= Counter(events.of(e.RerunPlanned)[-1].intended)
    answers = {given.step: given for given in events.of(e.Answered)}
    earlier = (
        step for step in events.of(e.StepFinished) if step.step < answer.step and step.step not in answers
    )
    shown = {finding.digest for step in earlier for finding in step.report.findings}
    for refused in events.of(e.AnswerRefused):
        if refused.cause == ROWS and refused.seq < answer.seq:
            shown |= _digests(accounts_of(events, refused.run, answers[refused.step], before=refused.seq))
    return concerns <= shown


def _digests(accounts: list[ValueReport]) -> set[str]:
    return {done.finding.digest for account in accounts for done in account.operations if done.finding}


def sentence(concern: str) -> str:
    """A concern with a full stop, and with a capital unless it begins with code, such as `int()`."""
    is_word = concern.partition(" ")[0].isalpha()
    return f"{concern[:1].upper()}{concern[1:]}." if is_word else f"{concern}."
