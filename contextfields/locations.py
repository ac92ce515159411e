"""Where a row stands in its file. A location stays in fields, from the reader to the report that words it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Box(NamedTuple):
    """A rectangle on a page, in points from the page's top left corner."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, boxes: Iterable[Sequence[float]]) -> Box:
        """The smallest box that holds all of these."""
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))


@dataclass(frozen=True, slots=True)
class Location:
    """Where one row stands in a file, or a run of rows that follow each other on one page.

    Attributes:
        sheet: A workbook's sheet, or the name that a document's table was given, such as `table_0`.
        line: The line of the file or the row of the sheet, from 1. In a document, the row of the table.
        last_line: Where a run of several lines ends.
        page: The page of a document, from 1.
        box: The part of that page that the text covers. Only a PDF has it.
    """

    file: str
    sheet: str | None = None
    line: int | None = None
    last_line: int | None = None
    page: int | None = None
    box: Box | None = None

    @property
    def lines(self) -> range:
        """Each line that it covers."""
        return range(0) if self.line is None else range(self.line, (self.last_line or self.line) + 1)


@dataclass(frozen=True, eq=False)
class Locations:
    """The location of each row of one file or sheet, kept as columns so that millions of rows cost little.

    Attributes:
        lines: A `range` takes no memory, and serves where every line is a row of a file without pages.
        boxes: Four numbers for each row, in the order of `Box`.
    """

    file: str
    sheet: str | None
    lines: range | NDArray[np.int64]
    pages: NDArray[np.int64] | None = None
    boxes: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: NDArray[np.bool_] | NDArray[np.intp] | slice) -> Self:
        """The locations of some of the rows, chosen by a mask, by positions or by a slice."""
        import numpy as np

        lines: range | NDArray[np.int64]
        if isinstance(rows, slice) or isinstance(self.lines, np.ndarray):
            lines = self.lines[rows]  # type: ignore[index, assignment]
        else:
            lines = self.lines.start + (np.flatnonzero(rows) if rows.dtype == bool else rows)
        pages = None if self.pages is None else self.pages[rows]
        return replace(self, lines=lines, pages=pages, boxes=None if self.boxes is None else self.boxes[rows])

    def of_run(self, start: int, stop: int) -> Location:
        """The one location of the rows from `start` up to `stop`, which follow each other on one page."""
        first, last = int(self.lines[start]), int(self.lines[stop - 1])
        page = None if self.pages is None else int(self.pages[start])
        box = None if self.boxes is None else Box.around(self.boxes[start:stop].tolist())
        return Location(self.file, self.sheet, first, last if last > first else None, page, box)
