"""What the row checks found behind a run's answer, its files and its checks."""

from dataclasses import dataclass

from rlm import events as e
from rlm.store.journal import Events
from rlm.views.positions import undone_steps
from rlm_kernels.reports import Account, RowOperation

_UNWATCHED = "not checked: a value that was handed over out of sight"


@dataclass(frozen=True)
class RowFlow:
    """One operation behind an answer.

    Attributes:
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


def accounts_of(events: Events, run: int, answer: e.Answered | None) -> list[Account]:
    """The answer's first. Of a file or a claim only the latest counts, and of claims only those that hold."""
    undone, latest = undone_steps(events), dict[tuple[str, str], Account]()
    for step in (one for one in events.of(e.StepFinished, run) if one.step not in undone):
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
        latest["final", ""] = Account(to="final", operations=(unseen,))
    return sorted(latest.values(), key=lambda one: one.to != "final")


def row_flow_of(accounts: list[Account]) -> list[RowFlow]:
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


def concerns_of(accounts: list[Account]) -> list[str]:
    """As sentences. One that does not bear on the answer names what it does bear on."""
    told: dict[str, str] = {}
    for account in accounts:
        where = {"final": "", "save": f"In {account.name}: ", "check": f"In the check {account.name!r}: "}[
            account.to
        ]
        for text in filter(None, (one.concern for one in account.operations)):
            told.setdefault(text, f"{where}{text}." if where else sentence(text))
    return list(told.values())


def sentence(concern: str) -> str:
    return f"{concern[:1].upper()}{concern[1:]}." if concern.startswith(("the ", "a ")) else f"{concern}."
