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
    """It was not asked for again, and the work went on without it."""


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
    """From 1 in each run."""
    claim: str
    condition: str
    passed: bool
    reads: tuple[str, ...] = ()
    constant: bool = False
    repeatable: bool = False
    """`condition` is an expression over the kernel's variables alone."""


class ChecksSettled(LongTaskEvent):
    """For each check of `step`, by number: what it read that the rest of that step changed."""

    changed: dict[int, tuple[str, ...]]


class ChecksRerun(LongTaskEvent):
    """By number: what each condition gave in a clean kernel, or why it gave nothing."""

    outcomes: dict[int, bool | str]


class Reviewed(LongTaskEvent):
    """A review of the answer given in `step`."""

    verdict: Opinion | None
    """None if the reviewer gave none. `findings` then says why."""
    findings: str = ""
    reviewer: str | None = None
    """Its session."""
    repair: bool = False
    """The answer was sent back."""


class AcceptJudged(LongTaskEvent):
    """What the caller's `accept=` said of the answer given in `step`."""

    missing: tuple[str, ...] = ()
    """Empty if it was accepted."""
