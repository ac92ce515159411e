"""The simplest thing that a reader can return: one table's values under their names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from contextfields.inference.control_total import ControlTotal


@dataclass(frozen=True)
class Records:
    """A table whose file names each field, as JSON and XML do, so that no header has to be found.

    Attributes:
        columns: The cells of each column. Text is typed as a CSV's is, and None is an empty cell. Give a
            `Decimal` where the format fixes the decimal mark, so that 1.250 is never in doubt.
        lines: The line of the file at which each row starts. `source` cites it.
        controls: The totals that the file states for this table. One that is not met is a warning.
    """

    columns: Mapping[str, Sequence[object]]
    lines: Sequence[int]
    controls: Sequence[ControlTotal] = ()
