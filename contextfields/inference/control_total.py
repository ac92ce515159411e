"""A figure that a table must add up to."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class ControlTotal:
    """The sum of one column, or the number of rows, as a user or the file itself states it.

    Attributes:
        label: What notes call the figure, such as "the batch total".
        expected: The figure. Text must be a plain number such as "1234.56".
        column: The column that adds up to it. Without one, the figure is the number of rows.
    """

    label: str
    expected: Decimal | int | str
    column: str | None = None
