"""Events of the context policy."""

from rlm.events.base import Event, Record


class BudgetChecked(Event):
    """The size of a prompt that is about to be sent."""

    chars: int
    tokens: int
    max_chars: int | None
    max_tokens: int | None


class BudgetTightened(Event):
    """The provider refused a prompt as too long."""

    max_tokens: int


class Tombstoned(Event):
    """A failed step that later work got past is now one line."""

    step: int
    line: str


class Checkpoint(Record):
    goal: str = ""
    constraints: tuple[str, ...] = ()
    progress: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    artifacts: tuple[str, ...] = ()


class CheckpointWritten(Event):
    checkpoint: Checkpoint
    fallback: str | None = None
    """Why the runtime wrote it instead of a model."""


class Compacted(Event):
    """Everything before `keep_from` is replaced by `recap`."""

    keep_from: int
    recap: str
    folded_steps: int = 0
    chars_before: int = 0


class EvidenceHandedOver(Event):
    """The distiller is done."""

    step: int
    shape: str
    note: str = ""
