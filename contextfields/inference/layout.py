"""Separate a file's data rows from everything around and among them, and account for every row."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from contextfields.errors import InputError
from contextfields.inference.cells import Cells, look_of
from contextfields.inference.grid import TEXT, Grid, Integers, Mask, as_numpy, offsets, raw_bytes
from contextfields.inference.header import Header, find_header
from contextfields.inference.non_data_rows import later_headers, without_repeats, without_rules
from contextfields.inference.totals import Totals, is_total_label
from contextfields.notes import Notes, at_lines, listed, quoted
from contextfields.options import Table
from contextfields.shape import counted

_FOOTER_ROWS = 30
_REMARK = re.compile(r"[\s:]|^[#*`=_/-]")
_STATISTIC = re.compile(r"(?i)((row |record )?count|average|mean|rows|records|anzahl)\W*$|(number|no\.?) of ")
_COMBINING_ACCENT = 0xCC  # The first UTF-8 byte of U+0300 to U+033F.


def data_rows(grids: Iterable[Grid], options: Table, notes: Notes, *, held: bool = False) -> Iterator[Grid]:
    """The named data rows in each block of one file or sheet. Notes are complete once it is exhausted.

    `held` says that the caller keeps every block in memory.
    """
    layout = _Layout(options, notes, Totals(options, held))
    blocks = iter(grids)
    grid = next(blocks, None)
    while grid is not None:
        following = next(blocks, None)
        yield layout.sift(grid, is_last=following is None)
        grid = following
    layout.report()


def tidied(grid: Grid, options: Table, notes: Notes) -> Grid:
    """Cells without padding, and with one spelling for each accent, unless asked for as text."""
    columns = list(grid.columns)
    for position, name in enumerate(grid.names):
        if options._dtype_of(name) == "text":
            continue
        text = _trimmed(columns[position])
        data = raw_bytes(text)
        if len(data) and len(data) != len(raw_bytes(columns[position])):
            notes.about(repr(name) if not notes.subject else "").add("spaces around values were removed.")
        if data.max(initial=0) >= _COMBINING_ACCENT and (data == _COMBINING_ACCENT).any():
            text = pa.array([unicodedata.normalize("NFC", cell) for cell in text.to_pylist()], TEXT)
            notes.add("Accents stored as separate characters were joined to their letters.")
        if data[:2].tobytes() == b'="':
            text = pc.replace_substring_regex(text, r'^="([^"]*)"$', r"\1")
            notes.add('Values wrapped as ="..." for a spreadsheet were unwrapped.')
        columns[position] = text
    return replace(grid, columns=tuple(columns))


def _trimmed(text: pa.Array) -> pa.Array:
    """Looking at each value's first and last byte is far quicker than copying it."""
    data = raw_bytes(text).view(np.int8)  # Signed, so that non-ASCII bytes are small like spaces.
    if data.min(initial=127) > ord(" "):
        return text
    bounds = offsets(text) - offsets(text)[0]
    edges = min(data.take(bounds, mode="clip").min(), data.take(bounds - 1, mode="clip").min())
    return text if edges > ord(" ") else pc.utf8_trim_whitespace(text)


class _Layout:
    def __init__(self, options: Table, notes: Notes, totals: Totals) -> None:
        self._options, self._notes = options, notes
        self._header: Header | None = None
        self._totals = totals
        self._read = 0
        self._counts: Counter[str] = Counter(loaded=0)
        self._remarks: dict[int, str] = {}
        self._lone: list[int] = []
        self._spilled: list[int] = []
        self._later_headers: list[int] = []
        self._padded = 0

    def sift(self, grid: Grid, *, is_last: bool) -> Grid:
        self._read += len(grid)
        if self._header is None:
            self._header = self._find_header(grid)
            grid = grid.keep(slice(self._header.start, None))
        header = self._header
        grid = replace(grid.widened(len(header.names)), names=header.names, unnamed=header.unnamed)
        grid = tidied(grid, self._options, self._notes)
        grid = self._count("blank", grid, grid.keep(np.any(grid.filled, axis=0)))
        grid = self._count("ruled line", grid, without_rules(grid))
        grid = self._count("repeated header", grid, without_repeats(grid, header))
        grid = self._count("remark", grid, self._without_remarks(grid, is_last))
        grid = self._refuse_long_rows(grid)
        self._later_headers += later_headers(grid)
        if len(grid) and not self._options.keep_totals:
            grid = self._count("total", grid, self._totals.sift(grid, is_last=is_last))
        self._refuse_short_rows(grid, is_last)
        self._spilled += _spilled(grid)
        self._counts["loaded"] += len(grid)
        return grid

    def report(self) -> None:
        notes = self._notes
        self._totals.report(notes)
        if self._remarks:
            text = quoted(" | ".join(list(self._remarks.values())[:10]), 120)
            notes.warn(f"Set aside {at_lines(sorted(self._remarks))} as remarks, not data: {text}.")
        if self._lone:
            notes.warn(f"Kept as data, but with a single cell, like a heading: {at_lines(self._lone)}.")
        if self._later_headers:
            notes.warn(
                f"Another table seems to start at {at_lines(self._later_headers)}. Its rows were loaded with "
                "the first one's, so leave them out of any sum."
            )
        if self._spilled:
            notes.warn(
                f"Values run past the last named column at {at_lines(self._spilled)}. If a value holds the "
                "separator without quotes, the rest of its row is in the wrong columns."
            )
        if self._padded:
            notes.add(f"{counted(self._padded, 'short row')} padded with nulls.")
        if not self._counts["loaded"]:
            notes.warn("There are column names but no rows of data.")
        parts = [f"{count:,} {kind}" for kind, count in self._counts.items() if count or kind == "loaded"]
        notes.add(f"Read {counted(self._read, 'row')}: {listed(parts, 9)}.")

    def _find_header(self, grid: Grid) -> Header:
        rows = np.flatnonzero(np.any(grid.filled, axis=0))[:2000]
        words = np.any([as_numpy(pc.utf8_trim_whitespace(c.take(rows))) != "" for c in grid.columns], axis=0)
        filled = rows[words].tolist()
        if not filled:
            raise InputError(f"{grid.title}: every cell is empty.")
        header = find_header(grid, filled, self._options, self._notes)
        above = sum(row < header.start for row in filled)
        self._counts.update(header=header.rows, title=above - header.rows, blank=header.start - above)
        return header

    def _count(self, kind: str, before: Grid, after: Grid) -> Grid:
        self._counts[kind] += len(before) - len(after)
        return after

    def _without_remarks(self, grid: Grid, is_last: bool) -> Grid:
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
                    self._lone.append(int(grid.lines[row]))
        self._remarks.update({int(grid.lines[r]): " ".join(filter(None, grid.row(r))) for r in sorted(rows)})
        return grid.without(rows)

    def _refuse_long_rows(self, grid: Grid) -> Grid:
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

    def _refuse_short_rows(self, grid: Grid, is_last: bool) -> None:
        if grid.fields is None:
            return
        needed = max(
            (p for p, name in enumerate(grid.names, 1) if name not in grid.unnamed), default=len(grid.names)
        )
        short = np.flatnonzero(grid.fields < needed).tolist()
        if short and not self._options.pad_short_rows:
            cut = is_last and short == [len(grid) - 1]
            cause = "The file may be truncated." if cut else "A value may be missing or split over lines."
            raise _ragged(
                grid, short, f"{cause} If only empty last fields are left off, set pad_short_rows=True."
            )
        self._padded += len(short)


def _has_split_number(grid: Grid) -> Mask:
    """Rows in which neighbouring cells could be one number, cut at its thousands mark."""
    found = np.zeros(len(grid), bool)
    for left, right in pairwise(grid.columns):
        head = pc.match_substring_regex(left, r"^\D{0,4}\d{1,3}$")
        found |= as_numpy(pc.and_(head, pc.match_substring_regex(right, r"^\d{3}(\.\d+)?\)?$")))
    return found


def _spilled(grid: Grid) -> list[int]:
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


def _footer(grid: Grid, counts: Integers, usual: int) -> list[int]:
    """Closing remarks: the last rows, where they hold little but words, or figures about the table."""
    start = len(grid)
    while start > max(1, len(grid) - _FOOTER_ROWS) and counts[start - 1] <= max(1, min(2, usual - 1)):
        start -= 1
    columns = [Cells(grid, position) for position in range(len(grid.columns))]
    rows = []
    apart, after_total = False, any(map(is_total_label, grid.row(start - 1))) and counts[start - 1] < usual
    for row in range(start, len(grid)):
        cells = {position: cell for position, cell in enumerate(grid.row(row)) if cell}
        first = next(iter(cells.values()))
        apart |= bool(grid.lines[row] > grid.lines[row - 1] + 1)
        is_short = grid.fields is not None and grid.fields[row] < len(grid.names)
        if any(look_of(cell) == columns[p].mostly != "text" for p, cell in cells.items()):
            is_remark = (after_total or bool(_STATISTIC.match(first))) and not is_total_label(first)
        else:
            is_worded = apart or first.endswith(":") or (len(cells) == 1 and bool(_REMARK.search(first)))
            is_remark = is_worded and (apart or is_short or usual >= 3)
        if is_remark and look_of(first) == "text":
            rows.append(row)
        after_total |= is_total_label(first)
    return rows
