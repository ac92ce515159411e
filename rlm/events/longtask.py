"""Events of the long-task protocol. Fields typed `Any` hold the kernel codec's JSON."""

from typing import Any, Literal

from rlm.events.base import Event, Record

__all__ = [
    "AcceptJudged",
    "Charter",
    "CheckMade",
    "ChecksRerun",
    "ChecksSettled",
    "DraftSelected",
    "Drafted",
    "LongTaskEvent",
    "NextCallCompared",
    "PlanDecided",
    "PlanRefused",
    "Reviewed",
    "Signalled",
]

Horizon = Literal["short", "long", "unknown"]
Intent = Literal[
    "continue_exploration", "produce_candidate", "validate_candidate", "submit_current", "submit_uncertain"
]
Signal = Literal["repeats", "nothing_new", "no_progress", "no_candidate", "delivery", "finalisation"]
Opinion = Literal["ready", "repairable", "uncertain"]


class LongTaskEvent(Event):
    """Any of the events below."""

    step: int


class Signalled(LongTaskEvent):
    """After `step`, the runtime saw a reason for a reminder."""

    signal: Signal
    detail: str
    told: bool = False
    """Whether the model was reminded."""


class Charter(Record):
    objective: str = ""
    constraints: tuple[str, ...] = ()
    milestone: str = ""
    assumptions: tuple[str, ...] = ()
    done_when: str = ""


class PlanDecided(LongTaskEvent):
    """`decide` was called. The horizon, the charter and `retired` include what earlier decisions set."""

    horizon: Horizon
    confidence: float | None = None
    expected_steps: int | None = None
    expected_milestones: int | None = None
    charter: Charter = Charter()
    next: tuple[str, ...] = ()
    retired: tuple[str, ...] = ()
    plan: Literal["continue", "replan"] = "continue"
    intent: Intent
    reason: str
    next_call: str | None = None
    """The SHA-256 of the tool call that the model means to make next."""


class PlanRefused(LongTaskEvent):
    """A decision was malformed, or was due and not made."""

    problem: str
    waived: bool = False
    """Whether the work went on without it, and it was not asked for again."""


class NextCallCompared(LongTaskEvent):
    """The first tool call after a decision that declared one. Both are given by their SHA-256."""

    declared: str
    made: str


class Drafted(LongTaskEvent):
    version: int
    value: Any
    note: str = ""


class DraftSelected(LongTaskEvent):
    version: int


class CheckMade(LongTaskEvent):
    number: int
    """The check's number, from 1 in each run."""
    claim: str
    condition: str
    passed: bool
    reads: tuple[str, ...] = ()
    constant: bool = False
    repeatable: bool = False
    """Whether `condition` is an expression over the kernel's variables alone."""


class ChecksSettled(LongTaskEvent):
    """What each check of `step` read that the rest of that step then changed, by the check's number."""

    changed: dict[int, tuple[str, ...]]


class ChecksRerun(LongTaskEvent):
    """What each condition gave in a clean kernel, or why it gave nothing, by the check's number."""

    outcomes: dict[int, bool | str]


class Reviewed(LongTaskEvent):
    """A review of the answer given in `step`."""

    verdict: Opinion | None
    """The reviewer's verdict, or None if it gave none. `findings` then says why."""
    findings: str = ""
    reviewer: str | None = None
    """The id of the reviewer's session."""
    repair: bool = False
    """Whether the answer was sent back."""


class AcceptJudged(LongTaskEvent):
    """What the caller's `accept=` said of the answer given in `step`."""

    missing: tuple[str, ...] = ()
    """What the answer lacks. It is empty if the answer was accepted."""
