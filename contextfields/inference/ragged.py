"""Rows with more or fewer fields than the table has columns."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from contextfields.errors import InputError
from contextfields.inference.cells import Cells
from contextfields.inference.grid import Grid, Mask, as_numpy
from contextfields.notes import at_lines
from contextfields.support.shape import counted


def refuse_long_rows(grid: Grid) -> Grid:
    width = len(grid.names)
    if len(grid.columns) == width:
        return grid
    extra = [as_numpy(pc.utf8_trim_whitespace(column)) != "" for column in grid.columns[width:]]
    long = np.any(extra, axis=0)
    if grid.fields is not None and np.count_nonzero(grid.fields == width) * 2 > len(grid):
        # A row shifted by a stray separator ends in an empty field too, if its last value was empty.
        last = grid.filled[width - 1]
        if not last.all():
            long |= (grid.fields > width) & last
        elif (grid.fields > width).any():
            long |= (grid.fields > width) & _has_split_number(grid)
    if long.any():
        cause = "A value may hold the separator without quotes; or set header= or separator=."
        raise _ragged(grid, np.flatnonzero(long).tolist(), cause)
    return replace(grid, columns=grid.columns[:width])


def short_rows(grid: Grid, *, pad: bool, is_last: bool) -> list[int]:
    """The lines of the rows that are padded. Without `pad`, they may lack nothing but trailing text."""
    if grid.fields is None:
        return []
    named = (p for p, name in enumerate(grid.names, 1) if name not in grid.unnamed)
    is_short = grid.fields < max(named, default=len(grid.names))
    short = np.flatnonzero(is_short).tolist()
    is_cut = is_last and short == [len(grid) - 1]
    if short and not pad and (is_cut or not _lack_only_text(grid, is_short)):
        cause = "The file may be truncated." if is_cut else "A value may be missing or split over lines."
        raise _ragged(
            grid, short, f"{cause} If only empty last fields are left off, set pad_short_rows=True."
        )
    return list(grid.lines[short].tolist())


def _lack_only_text(grid: Grid, is_short: Mask) -> bool:
    """Whether short rows reach every column of numbers or dates with values that fit, so none has slipped."""
    short, whole = grid.keep(is_short), grid if is_short.all() else grid.keep(~is_short)
    looks = {position: Cells(whole, position).mostly for position in range(len(grid.columns))}
    typed = {position: look for position, look in looks.items() if look != "text"}
    if not typed or short.fields is None or short.fields.min() <= max(typed):
        return False
    if _has_split_number(replace(whole, columns=whole.columns[max(typed) :])).any():
        return False  # The last amount of a full row may have spilled into the field that others lack.
    return all(Cells(short, p).looks.keys() - {"missing"} <= {look} for p, look in typed.items())


def _has_split_number(grid: Grid) -> Mask:
    """Rows in which neighbouring cells could be one number, cut at its thousands mark."""
    found = np.zeros(len(grid), bool)
    for left, right in pairwise(grid.columns):
        head = pc.match_substring_regex(left, r"^\D{0,4}\d{1,3}$")
        found |= as_numpy(pc.and_(head, pc.match_substring_regex(right, r"^\d{3}(\.\d+)?\)?$")))
    return found


def spilled(grid: Grid) -> list[int]:
    """The lines of the few rows that fill a nameless column at the end of a delimited file's header."""
    named = [position for position, name in enumerate(grid.names) if name not in grid.unnamed]
    if grid.fields is None or not named or named[-1] + 1 == len(grid.names):
        return []
    rows = np.flatnonzero(grid.filled[named[-1] + 1])
    return grid.lines[rows].tolist() if len(rows) * 2 < len(grid) else []


def _ragged(grid: Grid, rows: list[int], cause: str) -> InputError:
    fields = len(grid.columns) if grid.fields is None else int(grid.fields[rows[0]])
    others = f" Also ragged: {at_lines(grid.lines[rows[1:]])}." if rows[1:] else ""
    return InputError(
        f"{grid.title}, line {grid.lines[rows[0]]}: the row has {counted(fields, 'field')}, but "
        f"the table has {counted(len(grid.names), 'column')}. {cause}{others}"
    )
