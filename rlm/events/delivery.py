"""Events of staged delivery. Those of a child agent are in the journal of the run at the top."""

from typing import Any, Literal

from rlm.events.base import Event

RequestKind = Literal["plan", "step", "tool", "question", "action"]
ActionState = Literal["submitted", "receipted", "failed", "unknown", "not_done"]


class Requested(Event):
    """Something needs a person's word."""

    id: str
    kind: RequestKind
    text: str
    choices: tuple[str, ...] = ()
    step: int | None = None
    child: str | None = None
    tool: tuple[str, ...] = ()
    """The tool's name, after those of the agents through which it is reached."""
    arguments: Any = None
    action: int | None = None
    """The action to be settled, or the earlier one that this call would repeat."""
    can_wait: bool = True
    """Whether the run can stop and continue later, which it cannot in a person's cell."""


class RequestDecided(Event):
    request: str
    approved: bool
    """Whether it was approved or, for a question, answered."""
    answer: str = ""
    """The answer to a question, or the reason for a rejection."""
    by: Literal["terminal", "callback", "resume"] = "resume"


class RequestClosed(Event):
    """The decision has reached the cell that asked, or else the model."""

    request: str
    variable: str | None = None


class ActionSubmitted(Event):
    """An external action is about to be made. This event is on disk before the tool is called."""

    number: int
    key: str
    tool: tuple[str, ...]
    arguments: Any
    step: int | None = None
    child: str | None = None
    request: str | None = None
    """The approval that it uses up."""


class ActionSettled(Event):
    number: int
    state: ActionState
    receipt: Any = None
    error: str | None = None
    by: Literal["tool", "runtime", "reconcile", "user"] = "tool"


class Steered(Event):
    """A message from the session's inbox has been dealt with."""

    message: str
    text: str
    inputs: tuple[str, ...] = ()


class Cancelled(Event):
    """The run was stopped by `rlm cancel`. An open request cannot be decided until the run is resumed."""


class ArtifactSaved(Event):
    name: str
    path: str
    """Where it was written. The store may have moved since."""
    sha256: str
    size: int
    step: int | None = None
    child: str | None = None
    rows: int | None = None
    warnings: tuple[str, ...] = ()
    """Warnings about the file, which lapse with a later revision."""


class Noted(Event):
    """A revision of a work record."""

    topic: str
    text: str
    revision: int
    step: int | None = None
