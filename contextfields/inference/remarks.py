"""Words among and below a table's rows that are no data: notes, sources, and figures about the table."""

import re
from dataclasses import dataclass, field

import numpy as np

from contextfields.inference.cells import Cells, look_of
from contextfields.inference.grid import Grid, Integers
from contextfields.inference.totals import is_balance, is_total_label
from contextfields.notes import Notes, at_lines, quoted

_FOOTER_ROWS = 60
_CHARGE = re.compile(r"(?i)(vat|gst|(sales )?tax|mwst|ust|tva|iva|btw|shipping|delivery|freight|discount)\b")
_REMARK = re.compile(r"[\s:]|^[#*`=_/-]")
_STATISTIC = re.compile(r"(?i)((row |record )?count|average|mean|rows|records|anzahl)\W*$|(number|no\.?) of ")


@dataclass
class Remarks:
    """Takes the remarks out of the blocks of one file."""

    texts: dict[int, str] = field(default_factory=dict)
    could_be_data: bool = False
    charges: list[list[str]] = field(default_factory=list)
    lone: list[int] = field(default_factory=list)

    def sift(self, grid: Grid, *, is_last: bool) -> Grid:
        if len(grid) < 2 or len(grid.names) < 2:
            return grid
        filled = grid.filled
        if all(mask.all() for mask in filled):
            return grid
        counts = np.asarray(np.sum(filled, axis=0), np.int64)
        # From the upper half, which a long footer under a short table cannot sway.
        upper = (len(grid) + 1) // 2
        usual = sum(int(np.count_nonzero(mask[:upper])) * 2 >= upper for mask in filled)
        rows = _footer(grid, counts, usual) if is_last else []
        lone = np.flatnonzero(counts == 1) if usual >= 3 else counts[:0]
        for position, mask in enumerate(filled):
            here = [row for row in lone[mask[lone]].tolist() if row not in rows]
            is_typed = bool(here) and Cells(grid, position).mostly != "text"
            for row in here:
                cell = grid.columns[position][row].as_py()
                is_whole = grid.fields is None or grid.fields[row] >= len(grid.names)
                if look_of(cell) == "text" and ((is_typed and is_whole) or cell.startswith(("# ", "//"))):
                    rows.append(row)
                elif look_of(cell) == "text":
                    self.lone.append(int(grid.lines[row]))
        self.texts.update({int(grid.lines[r]): " ".join(filter(None, grid.row(r))) for r in sorted(rows)})
        if rows and not self.could_be_data:
            numeric = [p for p in range(len(grid.columns)) if Cells(grid, p).mostly == "number"]
            self.could_be_data = any(_could_be_data(grid, row, numeric) for row in rows)
        self.charges += [grid.row(row) for row in rows if _is_charge(grid, row)]
        return grid.without(rows)

    def report(self, notes: Notes) -> None:
        if self.texts:
            text = quoted(" | ".join(list(self.texts.values())[:10]), 120)
            advice = " If they are data, add them to any total." * self.could_be_data
            notes.add(
                f"Set aside {at_lines(sorted(self.texts))} as remarks, not data: {text}.{advice}",
                warning=self.could_be_data,
            )
        if self.lone:
            notes.warn(
                f"Kept as data, but with a single cell, like a heading: {at_lines(self.lone)}. "
                "If so, leave them out of any count."
            )


def _could_be_data(grid: Grid, row: int, numeric: list[int]) -> bool:
    """Whether a total could miss this row: it has a figure, or the table has none and is only counted."""
    if (_is_short(grid, row) and _follows_a_gap(grid, row)) or _is_charge(grid, row):
        return False
    return not numeric or any(look_of(grid.columns[p][row].as_py()) == "number" for p in numeric)


def _is_charge(grid: Grid, row: int) -> bool:
    """Whether a row is tax or the like, between an invoice's subtotal and its total."""
    near = (cell for at in range(max(row - 3, 0), row) for cell in grid.row(at))
    return any(map(_CHARGE.match, grid.row(row))) and any(map(is_total_label, near))


def _is_footnote(cells: list[str]) -> bool:
    """Whether a short row that stands apart is a footnote. A total is left for the sums to check."""
    looks = set(map(look_of, cells))
    return "text" in looks and "date" not in looks and not any(map(is_total_label, cells))


def _is_short(grid: Grid, row: int) -> bool:
    return grid.fields is not None and bool(grid.fields[row] < len(grid.names))


def _follows_a_gap(grid: Grid, row: int) -> bool:
    """Whether a gap parts a row from the last row of full width."""
    start = row
    while start > 1 and _is_short(grid, start - 1):
        start -= 1
    return bool(start and grid.lines[row] - grid.lines[start - 1] > row - start + 1)


def _footer(grid: Grid, counts: Integers, usual: int) -> list[int]:
    """Closing remarks: the last rows, where they hold little but words, or figures about the table."""
    start = len(grid)
    while start > max(1, len(grid) - _FOOTER_ROWS) and counts[start - 1] <= max(1, min(2, usual - 1)):
        start -= 1
    columns = [Cells(grid, position) for position in range(len(grid.columns))]
    rows, is_dated = [], any(column.mostly == "date" for column in columns)
    apart, after_total = False, any(map(is_total_label, grid.row(start - 1))) and counts[start - 1] < usual
    for row in range(start, len(grid)):
        cells = {position: cell for position, cell in enumerate(grid.row(row)) if cell}
        first = next(iter(cells.values()))
        apart |= bool(grid.lines[row] > grid.lines[row - 1] + 1)
        is_short = _is_short(grid, row)
        if apart and is_short and _is_footnote(list(cells.values())):
            rows.append(row)
            continue
        if any(look_of(cell) == columns[p].mostly != "text" for p, cell in cells.items()):
            is_stray = (
                apart and is_dated and not any(look_of(c) == "date" or is_balance(c) for c in cells.values())
            )
            is_remark = (after_total or is_stray or bool(_STATISTIC.match(first))) and not is_total_label(
                first
            )
        else:
            is_worded = apart or first.endswith(":") or (len(cells) == 1 and bool(_REMARK.search(first)))
            is_remark = is_worded and (apart or is_short or usual >= 3)
        if is_remark and look_of(first) == "text":
            rows.append(row)
        after_total |= is_total_label(first)
    return rows
