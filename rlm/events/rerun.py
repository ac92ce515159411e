"""A run whose steps come from an earlier one."""

from typing import Any, Literal

from rlm.events.base import Event, Record
from rlm.events.core import StepSupplied


class PlannedCell(Record):
    """The statements of one cell that a rerun replays. Lines count from the start of `code`."""

    code: str
    step: int
    """Its number in the earlier run, or 0 for a person's cell, or -1 for one that binds an input again."""
    needed: bool = True
    """Whether the answer, a file or a check builds on one of its statements."""
    spare: tuple[int, ...] = ()
    """The first lines of the other statements. The rerun goes on if one of these fails."""
    answers: bool = False
    fails_at: int | None = None
    """The first line of the statement that failed then, after it had done some of its work."""
    fails_with: str | None = None
    """The class of that exception, if it is known."""
    stops_at: int | None = None
    """The first line of the statement that then waited for a person, or gave some other answer."""
    is_earlier: bool = False
    """Whether it belonged to an earlier question."""
    values: dict[str, Any] = {}
    """What the host had bound before it, encoded."""


class CopiedLiteral(Record):
    """Something that a step spells out, and that the model had read in an earlier step's output."""

    step: int
    text: str
    shown_by: int
    """The earlier step whose output showed it."""
    role: Literal["figure", "rank", "text", "verdict"]
    """`rank` is text that a ranking put in its place, and other `text` was picked for the figures beside it.
    A `verdict` is a yes or a no that the model drew from the output."""
    place: str
    """A digest of where it stood in the output, by which a rerun can tell that it still stands there."""


class RerunPlanned(Event):
    source: str
    """The session that it repeats."""
    cells: tuple[PlannedCell, ...]
    changes: dict[str, tuple[str, ...]] = {}
    """How each input differs from that session's."""
    structural: tuple[str, ...] = ()
    """The changes that are of tables, columns or types."""
    warnings: tuple[str, ...] = ()
    from_export: bool = False
    """Whether its cells come from a file, which anyone may have edited since that session."""
    gap: str | None = None
    """Why its answer will be uncertain."""
    copied: tuple[CopiedLiteral, ...] = ()
    """Values that were copied from an output.

    Each makes the answer uncertain, unless the step that showed it shows it again.
    """
    expected: list[Any] = []
    """The earlier answer, encoded, where nothing that it rests on has changed. Otherwise it is empty."""
    intended: tuple[tuple[str, str], ...] = ()
    """The concerns that the earlier answer stood by, each as its operation and its kind."""
    functions: tuple[str, ...] = ()
    """The kernel functions that the earlier run had."""
    replies: dict[str, str] = {}
    """The recorded replies to sub-calls, by the key of each prompt."""
    results: dict[str, Any] = {}
    """The recorded results of whole maps and child agents, by the key of each call."""


class Replayed(StepSupplied):
    """A step that a rerun took from its plan."""

    cell: int
    """Its place in the plan."""
