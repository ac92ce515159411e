"""A run whose steps come from an earlier one."""

from typing import Any

from rlm.events.base import Event, Record


class PlannedCell(Record):
    code: str
    step: int
    """Its number in the earlier run, or 0 for a person's cell."""
    needed: bool = True
    """The rerun fails if it does."""
    answers: bool = False
    fails_at: int | None = None
    """The line at which it failed then."""
    stops_at: int | None = None
    """The line at which it then stopped to wait for a person."""
    values: dict[str, Any] = {}
    """What the host had bound before it, encoded."""


class RerunPlanned(Event):
    source: str
    """The session that it repeats."""
    cells: tuple[PlannedCell, ...]
    changes: dict[str, tuple[str, ...]] = {}
    """By input: how it differs from that session's."""
    structural: tuple[str, ...] = ()
    """Those changes that are of tables, columns or types."""
    warnings: tuple[str, ...] = ()
    from_export: bool = False
    """Its cells are a file's, which anyone may have edited since that session."""
    gap: str | None = None
    """Why its answer will be uncertain."""
    functions: tuple[str, ...] = ()
    """The kernel functions that the earlier run had."""
    replies: dict[str, str] = {}
    """Of sub-calls, by the key of each prompt."""
    results: dict[str, Any] = {}
    """Of whole maps and child agents, by the key of each call."""


class Replayed(Event):
    """Stands where a model's reply would."""

    step: int
    text: str
    cell: int
    """Its place in the plan."""
