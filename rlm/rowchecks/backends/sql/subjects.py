"""What a check on a query is shown."""

from dataclasses import dataclass

from rlm.rowchecks.backends.sql.joins import Joins
from rlm.rowchecks.backends.sql.probing import Probe


@dataclass(frozen=True)
class Select:
    """One SELECT of a query that has run."""

    probe: Probe
    """Has its syntax tree, as `probe.select`, and asks questions about the rows that it reads."""
    joins: Joins
    rows_out: int | None
    """Known only where this SELECT is the whole query."""
