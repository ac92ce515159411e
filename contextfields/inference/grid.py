"""Cells of text that remember their lines: what every reader of untyped tables produces."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from contextfields.locations import Locations

TEXT = pa.large_string()
PIECE = 65_536
"""How many values are worked on at once, so that they stay in the processor's cache."""
Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Grid:
    """Rows of one file or sheet. An empty cell is "", never null.

    Attributes:
        fields: How many fields each row really had, in formats where that can vary.
        native: For each column, which cells the file itself stores as numbers. Their "." is a decimal
            point, however the text cells beside them are written.
        likely_mark: The decimal mark to assume when no value proves one.
        names: The column names, once they are known.
        unnamed: The names that we made up.
        set_aside: How many rows of each kind were no data, in this block and those before it.
        closed_columns: How many empty columns of a sparse sheet are not here.
        captions: The titles above the table, and the remarks below it that say what its figures are in.
        unit_row: The cells of a row of units below the names.
    """

    locations: Locations
    columns: tuple[pa.Array, ...]
    fields: Integers | None = None
    native: tuple[Mask, ...] | None = None
    likely_mark: str = "."
    names: tuple[str, ...] = ()
    unnamed: frozenset[str] = frozenset()
    set_aside: tuple[tuple[str, int], ...] = ()
    closed_columns: int = 0
    captions: tuple[str, ...] = ()
    unit_row: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.locations)

    @property
    def file(self) -> str:
        return self.locations.file

    @property
    def sheet(self) -> str | None:
        return self.locations.sheet

    @cached_property
    def lines(self) -> Integers:
        return np.asarray(self.locations.lines, np.int64)

    @property
    def title(self) -> str:
        return self.file if self.sheet is None else f"{self.file}, sheet {self.sheet!r}"

    def row(self, index: int) -> list[str]:
        return [column[index].as_py() for column in self.columns]

    def head(self, count: int) -> list[list[str]]:
        return [list(row) for row in zip(*(c[:count].to_pylist() for c in self.columns), strict=True)]

    def keep(self, rows: Mask | slice) -> Grid:
        if not isinstance(rows, slice) and rows.all():
            return self
        return replace(
            self,
            columns=tuple(c[rows] if isinstance(rows, slice) else c.filter(rows) for c in self.columns),
            locations=self.locations.take(rows),
            fields=None if self.fields is None else self.fields[rows],
            native=None if self.native is None else tuple(mask[rows] for mask in self.native),
        )

    def without(self, rows: Sequence[int]) -> Grid:
        if not len(rows):
            return self
        mask = np.ones(len(self), bool)
        mask[list(rows)] = False
        return self.keep(mask)

    def widened(self, width: int) -> Grid:
        missing = width - len(self.columns)
        if missing <= 0:
            return self
        return replace(self, columns=(*self.columns, *[repeated("", len(self))] * missing))

    @cached_property
    def filled(self) -> list[Mask]:
        """For each column, which cells hold anything."""
        return [bounds[1:] > bounds[:-1] for bounds in map(offsets, self.columns)]

    @property
    def commonest_width(self) -> int:
        return (
            len(self.columns) if self.fields is None else int(np.bincount(self.fields, minlength=1).argmax())
        )


def from_rows(
    file: str, rows: Sequence[Sequence[str]], lines: Sequence[int], sheet: str | None = None
) -> Grid:
    columns = tuple(pa.array(cells, TEXT) for cells in zip_longest(*rows, fillvalue=""))
    fields = np.fromiter(map(len, rows), np.int64, len(rows))
    locations = Locations(file, sheet, np.array(lines, np.int64))
    return Grid(locations, columns or (repeated("", len(rows)),), fields=fields)


def joined(grids: Sequence[Grid]) -> Grid:
    """The blocks of one delimited file as a single grid."""
    if len(grids) == 1:
        return grids[0]
    width = max(len(grid.columns) for grid in grids)
    parts = zip(*(grid.widened(width).columns for grid in grids), strict=True)
    return replace(
        grids[0],
        columns=tuple(pa.concat_arrays(part) for part in parts),
        locations=replace(grids[0].locations, lines=np.concatenate([grid.lines for grid in grids])),
        fields=np.concatenate([grid.fields for grid in grids if grid.fields is not None]),
    )


def repeated(text: str, count: int) -> pa.Array:
    return pa.repeat(pa.scalar(text, TEXT), count)


def offsets(text: pa.Array) -> Integers:
    """Where each value starts in the array's bytes, and where the last ends."""
    if not len(text):
        return np.zeros(1, np.int64)
    return np.frombuffer(text.buffers()[1], np.int64, len(text) + 1, text.offset * 8)


def raw_bytes(text: pa.Array) -> NDArray[np.uint8]:
    """All the values' bytes, end to end, without a copy."""
    bounds = offsets(text)
    if bounds[0] == bounds[-1]:
        return np.zeros(0, np.uint8)
    return np.frombuffer(text.buffers()[2], np.uint8, bounds[-1] - bounds[0], bounds[0])


def as_numpy(array: pa.Array) -> NDArray[Any]:
    return np.asarray(array.to_numpy(zero_copy_only=False))
