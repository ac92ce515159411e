"""What a waiting run needs from a person, read from the journal."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rlm import events as e
from rlm.store.journal import Events
from rlm_kernels import codec

_NEEDS: dict[e.RequestKind, str] = {
    "plan": "The plan needs confirming.",
    "step": "Step {step} needs approval.",
    "tool": "A call to {tool}() needs approval.",
    "question": "A question needs an answer.",
    "action": "It is not known whether a call to {tool}() took effect.",
}


@dataclass(frozen=True, kw_only=True)
class Pending:
    """A request to a person, as `Result.pending` holds it and `on_request` receives it.

    Attributes:
        id: Given in place of the session's id, it ties a decision to this request and no later one.
        kind: plan, step, tool, question, or action for one whose outcome was lost.
        text: The plan, the cell's code, the question, or the call on one line.
        choices: The only answers that it takes, if there are any.
        arguments: Of the call to `tool`, by name.
        repeats: The number of an earlier action with the same tool and arguments.
    """

    id: str
    kind: e.RequestKind
    text: str
    choices: tuple[str, ...] = ()
    step: int | None = None
    tool: str | None = None
    arguments: Mapping[str, Any] | None = None
    repeats: int | None = None

    @property
    def takes_answer(self) -> bool:
        """Whether it is a question that takes an answer. Otherwise it is approved or rejected."""
        return self.kind in ("question", "action")

    @property
    def reason(self) -> str:
        """What is needed, in one line."""
        if self.kind == "step" and self.step is None:
            return "A helper from the context map needs approval."
        repeat = f" It repeats action {self.repeats}." if self.repeats else ""
        return _NEEDS[self.kind].format(step=self.step, tool=self.tool) + repeat


def as_pending(request: e.Requested) -> Pending:
    return Pending(
        id=request.id,
        kind=request.kind,
        text=request.text,
        choices=request.choices,
        step=request.step,
        tool=request.tool[-1] if request.tool else None,
        arguments=codec.decode(request.arguments),
        repeats=request.action if request.kind == "tool" else None,
    )


def decide_later(pending: Pending) -> None:
    """An `on_request` that leaves every request waiting."""


def next_commands(pending: Pending) -> str:
    """The commands that decide a request.

    They name the request, and not its session, so that they cannot decide a later one by mistake.
    """
    if pending.takes_answer:
        return f"rlm answer {pending.id} {'CHOICE' if pending.choices else 'TEXT'}"
    return f"rlm approve {pending.id}, or rlm reject {pending.id} [REASON]"


def decision_on(journal: Events, request: e.Requested) -> e.RequestDecided | None:
    return next(
        (
            decision
            for decision in journal.of(e.RequestDecided, request.run)
            if decision.request == request.id
        ),
        None,
    )


def open_request(journal: Events) -> e.Requested | None:
    """The latest run's open request. A request lapses when its session goes on to another task."""
    decided = {decision.request for decision in journal.of(e.RequestDecided, journal.run)}
    requests = journal.of(e.Requested, journal.run)
    return next((request for request in requests if request.can_wait and request.id not in decided), None)


def is_cancelled(journal: Events) -> bool:
    cancelled, resumed = journal.last(e.Cancelled, journal.run), journal.last(e.RunResumed, journal.run)
    return cancelled is not None and not (resumed and resumed.seq > cancelled.seq)


def pending_of(journal: Events) -> Pending | None:
    """What the latest run waits for.

    A run waits from the moment it asks, so a host that is killed while asking leaves it waiting.
    """
    request = open_request(journal)
    return as_pending(request) if request and not is_cancelled(journal) else None
