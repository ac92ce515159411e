"""What a printed report leaves among its rows: ruled lines, the header again, another table."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from contextfields.errors import InputError
from contextfields.inference.cells import Cells, look_of
from contextfields.inference.grid import TEXT, Grid, Integers, Mask, as_numpy, offsets, raw_bytes
from contextfields.inference.header import RULE, Header

_MOST_GAPS = 20
_MOST_TITLES = 5
_RULE_CHARACTERS = "-=*_+"


def without_rules(grid: Grid) -> Grid:
    """Leave out rows drawn with dashes or stars."""
    if len(grid.columns) < 2:
        return grid
    rows = np.flatnonzero(_may_start_with(grid.columns[0], _RULE_CHARACTERS) | ~grid.filled[0])
    for text, filled in zip(grid.columns, grid.filled, strict=True):
        if len(rows) > 1000:
            rows = rows[_may_start_with(text, _RULE_CHARACTERS)[rows] | ~filled[rows]]
    drawn = _where_all(grid.columns, rows, lambda text: pc.match_substring_regex(text, RULE))
    return grid.without(drawn.tolist())


def repeated_headers(grid: Grid, header: Header) -> list[int]:
    """The rows where the header comes again. In another order, it would misalign the rows below."""
    named = {position: cell for position, cell in enumerate(header.written) if cell}
    if not named:
        return []
    names = list(named.values())
    # Files joined end to end bring their byte-order marks along.
    spellings = [*names, *(f"\ufeff{name}" for name in names)]
    columns = [grid.columns[position] for position in named]
    likely = np.flatnonzero(_may_start_with(columns[0], spellings))
    rows = _where_all(columns, likely, lambda text: pc.is_in(text, pa.array(spellings, TEXT)))
    if not len(rows) or (len(named) == 1 and Cells(grid, next(iter(named))).mostly == "text"):
        return []  # In a single column of words, the name may well be a value too.
    repeats = []
    for row in rows.tolist():
        cells = [column[row].as_py().removeprefix("\ufeff") for column in columns]
        if cells == names:
            repeats.append(row)
        elif sorted(cells) == sorted(names):
            raise InputError(
                f"{grid.title}, line {grid.lines[row]}: the column names come again in another order, so "
                "the rows below would land in the wrong columns. Split the file there, and pass the folder."
            )
    return repeats


def titles_above(grid: Grid, headers: list[int]) -> list[int]:
    """The rows of words alone between a gap and a repeated header."""
    titles: list[int] = []
    for header in headers if len(grid.names) > 1 else ():
        top = header
        while top > max(1, header - _MOST_TITLES) and _looks(grid, top - 1) == ["text"]:
            top -= 1
        starts = (row for row in range(top, header) if grid.lines[row] > grid.lines[row - 1] + 1)
        titles += range(next(starts, header), header)
    return titles


def table_beside(grid: Grid) -> str:
    """The first column of a second table: past an empty one, with its own labels, figures and length."""
    for gap, name in enumerate(grid.names[:-2]):
        if gap < 2 or name not in grid.unnamed or grid.filled[gap].any() or not grid.filled[gap + 1].any():
            continue
        looks = [Cells(grid, position).mostly for position in range(len(grid.columns))]
        if grid.names[gap + 1] in grid.unnamed or looks[gap + 1] == "number":
            continue
        if not ("number" in looks[:gap] and "number" in looks[gap:]):
            continue
        left, right = (
            np.flatnonzero(np.any(side, axis=0)) for side in (grid.filled[:gap], grid.filled[gap:])
        )
        is_twin = grid.names[gap + 1].removesuffix("_2") in grid.names[:gap]
        if is_twin or (left[-1] != right[-1] and len(right) == right[-1] + 1):
            return grid.names[gap + 1]
    return ""


def _looks(grid: Grid, row: int) -> list[str]:
    return [look_of(cell) for cell in grid.row(row) if cell]


def later_headers(grid: Grid) -> list[int]:
    """Lines just below a gap with only words, even in a column of numbers: another table's names."""
    after_gap = np.flatnonzero(np.diff(grid.lines) > 1)[-_MOST_GAPS:] + 1
    rows = {row: grid.row(row) for row in {*after_gap, *(after_gap + 1)} if row + 1 < len(grid)}
    worded = {
        row: cells
        for row, cells in rows.items()
        if sum(map(bool, cells)) > 1 and all(look_of(cell) == "text" for cell in cells if cell)
    }
    if not worded:
        return []
    numeric = [p for p in range(len(grid.columns)) if Cells(grid, p).mostly == "number"]
    return sorted(int(grid.lines[row]) for row, cells in worded.items() if any(cells[p] for p in numeric))


def _may_start_with(text: pa.Array, starts: Iterable[str]) -> Mask:
    """Which cells may start with one of these texts. The first byte alone rules out nearly all."""
    data, bounds = raw_bytes(text), offsets(text)
    if not len(data):
        return np.zeros(len(text), bool)
    wanted = np.zeros(256, bool)
    wanted[[start.encode()[0] for start in starts]] = True
    return np.asarray(wanted.take(data.take(bounds[:-1] - bounds[0], mode="clip")), bool)


def _where_all(
    columns: Iterable[pa.Array], rows: Integers, holds: Callable[[pa.Array], pa.Array]
) -> Integers:
    for text in columns:
        if len(rows):
            rows = rows[as_numpy(holds(text.take(rows)))]
    return rows
