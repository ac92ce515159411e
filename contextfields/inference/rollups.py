"""Totals that no label gives away, found by arithmetic on the typed columns.

A sum can match by chance, so these rows are only flagged, never set aside.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from contextfields.inference.cells import names_an_identifier
from contextfields.inference.grid import Grid, Integers, Mask, as_numpy
from contextfields.inference.totals import is_total_label
from contextfields.notes import Notes, at_lines

_HALF_A_CENT = 0.005
# Smaller whole numbers add up to one another all the time.
_TELLING = 100

Amounts = NDArray[np.float64]


@np.errstate(invalid="ignore", over="ignore")
def note_rollups(table: pa.Table, grids: Sequence[Grid], notes: Notes, *, with_file: bool) -> None:
    """Check one file's or sheet's rows: `table` holds those of `grids`, typed."""
    grids = [grid for grid in grids if len(grid)]
    if len(table) < 3:
        return
    ends = {0: grids[0].row(0), len(table) - 1: grids[-1].row(len(grids[-1]) - 1)}
    undated = _undated(table)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not _holds_amounts(name, column.type):
            continue
        chunks = [as_numpy(chunk) for chunk in _summable(column).chunks]
        total = sum(float(chunk.sum()) for chunk in chunks)
        rows = {
            row
            for row, cells in ends.items()
            if _sums_the_rest(float(column[row].as_py() or 0), total, chunks, cells)
        }
        if undated is not None:
            rows.update(_group_sums(np.concatenate(chunks, dtype=np.float64), undated).tolist())
        if rows:
            lines = np.concatenate([grid.lines for grid in grids])[sorted(rows)]
            place = f"{Path(grids[0].file).name} " if with_file else ""
            notes.about(repr(name)).warn(
                f"equals the sum of other rows at {place}{at_lines(lines.tolist())}. Kept as data; "
                "if that is a total or subtotal, a plain sum counts those amounts twice."
            )


def _holds_amounts(name: str, kind: pa.DataType) -> bool:
    is_number = pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    return is_number and not names_an_identifier(name)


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
