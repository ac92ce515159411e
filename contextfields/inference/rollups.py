"""Totals that no label gives away, found by arithmetic on the typed columns.

A sum can match by chance, so these rows are only flagged, never set aside.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from contextfields.column_names import promises_ids
from contextfields.inference.grid import TEXT, Grid, Integers, Mask, as_numpy
from contextfields.inference.totals import is_total_label
from contextfields.notes import Doubt, Notes, at_lines

_HALF_A_CENT = 0.005
# Smaller whole numbers add up to one another all the time.
_TELLING = 100
_OUTLINE_ROWS = 20_000
_GROUP_ROWS = 500

Amounts = NDArray[np.float64]


@np.errstate(invalid="ignore", over="ignore")
def note_rollups(table: pa.Table, grids: Sequence[Grid], notes: Notes, *, with_file: bool) -> None:
    """Check one file's or sheet's rows: `table` holds those of `grids`, typed."""
    grids = [grid for grid in grids if len(grid)]
    if len(table) < 3:
        return
    ends = {0: grids[0].row(0), len(table) - 1: grids[-1].row(len(grids[-1]) - 1)}
    amounts = {
        name: [as_numpy(chunk) for chunk in _summable(column).chunks]
        for name, column in zip(table.column_names, table.columns, strict=True)
        if _holds_amounts(name, column.type)
    }
    undated, levels = _undated(table), _levels(table[:_OUTLINE_ROWS])
    found: dict[str, set[int]] = {}
    for name, chunks in amounts.items():
        total = sum(float(chunk.sum()) for chunk in chunks)
        stated = {row: float(table[name][row].as_py() or 0) for row in ends}
        found[name] = {
            row for row, cells in ends.items() if _sums_the_rest(stated[row], total, chunks, cells)
        }
    for row in ends:
        # A dated row that is filled like the others, and sums one column but not the rest, closes a holding.
        if _is_whole_record(table, row) and not all(row in rows for rows in found.values()):
            found = {name: rows - {row} for name, rows in found.items()}
    for name, rows in found.items():
        if undated is not None:
            rows.update(_group_sums(np.concatenate(amounts[name], dtype=np.float64), undated).tolist())
        head = as_numpy(_summable(table[name][:_OUTLINE_ROWS])).astype(np.float64)
        rows.update(_outline(head, levels))
        if rows:
            lines = np.concatenate([grid.lines for grid in grids])[sorted(rows)]
            place = f"{Path(grids[0].file).name} " if with_file else ""
            notes.about(repr(name)).warn(
                f"equals the sum of other rows at {place}{at_lines(lines.tolist())}. Kept as data; "
                "if that is a total or subtotal, a plain sum counts those amounts twice.",
                Doubt.of_totals(lines.tolist(), (grids[0].file, grids[0].sheet)),
            )


def _is_whole_record(table: pa.Table, row: int) -> bool:
    cells = [column[row] for column in table.columns if column.null_count * 2 < len(column)]
    is_labelled = any(is_total_label(cell.as_py() or "") for cell in cells if cell.type == TEXT)
    is_dated = any(pa.types.is_timestamp(cell.type) for cell in cells)
    return is_dated and all(cell.is_valid for cell in cells) and not is_labelled


def _levels(table: pa.Table) -> list[Mask]:
    """Rows that could head groups: the few that fill a column of labels, or the few that leave it empty."""
    gaps = (
        as_numpy(column.is_null()) for column in table.columns if column.type == TEXT and column.null_count
    )
    return [empty if empty.sum() * 2 <= len(empty) else ~empty for empty in gaps]


def _outline(values: Amounts, levels: Sequence[Mask]) -> list[int]:
    """The subtotals of an outline, which its empty cells mark or which divide the whole column."""
    from_below = [len(values) - 1 - row for row in _tiling(values[::-1])]
    for rows in (_tiling(values), from_below, *(_group_sums(values, level).tolist() for level in levels)):
        stated = values[rows]
        is_telling = (np.abs(stated) >= _TELLING) | (stated != stated.round())
        if len(set(stated[is_telling])) > 1 and len(set(values[:200])) * 2 > len(values[:200]):
            return list(rows)
    return []


def _tiling(values: Amounts) -> list[int]:
    """The rows that each equal the run below them, if those groups follow one another to the very end."""
    heads, at = [], 0
    while at < len(values):
        sums = values[at + 1 : at + 1 + _GROUP_ROWS].cumsum()
        if not len(ends := np.flatnonzero(np.abs(sums - values[at]) < _HALF_A_CENT)):
            return []
        heads.append(at)
        at += int(ends[0]) + 2
    return heads if len(heads) * 2.5 <= len(values) else []  # Mere pairs are the two sides of an entry.


def _holds_amounts(name: str, kind: pa.DataType) -> bool:
    is_number = pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    return is_number and not promises_ids(name)


def _summable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.null_count or pa.types.is_decimal(column.type):
        return column.cast(pa.float64(), safe=False).fill_null(0.0)
    return column


def _undated(table: pa.Table) -> Mask | None:
    """The rows that lack the table's best-filled date, if some do and most do not."""
    dates = [column for column in table.columns if pa.types.is_timestamp(column.type)]
    fullest = min(dates, key=lambda column: column.null_count, default=None)
    if fullest is None or not 0 < fullest.null_count * 2 <= len(table):
        return None
    return as_numpy(fullest.is_null())


def _sums_the_rest(stated: float, total: float, chunks: Sequence[Amounts], cells: Sequence[str]) -> bool:
    if not stated or not abs(total - 2 * stated) < _HALF_A_CENT + abs(stated) * 1e-14:
        return False
    others = sum(int(np.count_nonzero(chunk)) for chunk in chunks) - 1
    if any(map(is_total_label, cells)):
        return others > 1
    return others > 2 and (abs(stated) >= _TELLING or not stated.is_integer())


def _group_sums(values: Amounts, marked: Mask) -> Integers:
    """The marked rows that equal the run of unmarked rows above them, or else the run below."""
    rows = np.flatnonzero(marked)
    edges = np.concatenate([[0], rows, [len(values)]])
    parts = np.where(marked | ~np.isfinite(values), 0.0, values)
    sums = np.diff(np.concatenate([[0.0], parts.cumsum()])[edges])
    sizes = np.diff(np.concatenate([[0], (parts != 0).cumsum()])[edges])
    stated = values[rows]
    above, below = (
        (np.abs(sums[side] - stated) < _HALF_A_CENT) & (sizes[side] > 1) & (stated != 0)
        for side in (slice(None, -1), slice(1, None))
    )
    found: Integers = rows[above if above.sum() >= below.sum() else below]
    # Among many undated rows, a few match by chance.
    return found if len(found) * 5 >= len(rows) else found[:0]
