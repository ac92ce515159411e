"""The locations behind a figure, in the bounded form that a kernel sends and a journal stores."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from contextfields.locations import Box, Location


@dataclass(frozen=True, slots=True)
class Citation:
    """The rows of one file or sheet that lie behind a figure.

    Attributes:
        count: How many rows there are.
        locations: One for each run of rows, in the file's order. Only the first runs are listed.
    """

    count: int
    locations: tuple[Location, ...]

    def __post_init__(self) -> None:
        if not self.locations:
            raise ValueError("a citation needs a location")

    @property
    def unlisted(self) -> int:
        """How many of the rows are in none of `locations`."""
        return self.count - sum(len(location.lines) for location in self.locations)


class CitedRow(NamedTuple):
    """The citations of one row of a result, and how many more files lie behind it than they name."""

    citations: list[Citation]
    more_files: int


@dataclass(frozen=True)
class RowCitations:
    """The citations of every row of a table. Iterate over it to get a `CitedRow` for each.

    A table may have 200,000 rows, so they are stored as columns. The columns from `rows` to `boxes` have
    one entry for each location, in the order of the table's rows.

    Attributes:
        files: Each file with its sheet, once.
        rows: The position of the table's row that the location lies behind.
        file_numbers: The position of its file in `files`.
        counts: The `count` of the citation that it belongs to.
        pages: Empty if no location has a page, and likewise `boxes`.
        more_files: Each row that has more files behind it than are listed, with their number.
    """

    files: tuple[tuple[str, str | None], ...]
    rows: tuple[int, ...]
    file_numbers: tuple[int, ...]
    counts: tuple[int, ...]
    lines: tuple[int, ...]
    last_lines: tuple[int, ...]
    pages: tuple[int | None, ...] = ()
    boxes: tuple[Box | None, ...] = ()
    more_files: tuple[tuple[int, int], ...] = ()

    def __post_init__(self) -> None:
        columns = [self.rows, self.file_numbers, self.counts, self.lines, self.last_lines]
        if len({len(column) for column in (*columns, *filter(None, (self.pages, self.boxes)))}) > 1:
            raise ValueError("the columns of the citations differ in length")
        if not set(self.file_numbers) <= set(range(len(self.files))):
            raise ValueError("a citation names a file that is not listed")

    def __len__(self) -> int:
        return len(set(self.rows))

    def __iter__(self) -> Iterator[CitedRow]:
        more_files = dict(self.more_files)
        for row, of_row in groupby(range(len(self.rows)), self.rows.__getitem__):
            of_files = (list(entries) for _, entries in groupby(of_row, self.file_numbers.__getitem__))
            citations = [
                Citation(self.counts[entries[0]], tuple(map(self._location, entries))) for entries in of_files
            ]
            yield CitedRow(citations, more_files.get(row, 0))

    def _location(self, entry: int) -> Location:
        file, sheet = self.files[self.file_numbers[entry]]
        first, last = self.lines[entry], self.last_lines[entry]
        page, box = self.pages[entry] if self.pages else None, self.boxes[entry] if self.boxes else None
        return Location(file, sheet, first, last if last > first else None, page, box)
