"""Separate a file's data rows from everything around and among them, and account for every row."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from contextfields.errors import InputError
from contextfields.inference.grid import TEXT, Grid, as_numpy, offsets, raw_bytes
from contextfields.inference.header import Header, find_header
from contextfields.inference.non_data_rows import (
    later_headers,
    repeated_headers,
    table_beside,
    titles_above,
    without_rules,
)
from contextfields.inference.ragged import refuse_long_rows, short_rows, spilled
from contextfields.inference.remarks import Remarks
from contextfields.inference.totals import Totals
from contextfields.notes import Notes, at_lines, listed
from contextfields.options import Table
from contextfields.support.shape import counted

_COMBINING_ACCENT = 0xCC  # The first UTF-8 byte of U+0300 to U+033F.
_SAYS_THE_UNIT = re.compile(r"(?i)\b(amounts|figures|values)( are)?( shown| stated| expressed)? in\b")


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
    """Strip the padding from cells. A look at each one's first and last byte is far quicker than a copy."""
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
        self._remarks = Remarks(charges=totals.charges)
        self._titles: list[str] = []
        self._beside = ""
        self._spilled: list[int] = []
        self._later_headers: list[int] = []
        self._padded: list[int] = []

    def sift(self, grid: Grid, *, is_last: bool) -> Grid:
        self._read += len(grid) + sum(count for _, count in grid.set_aside)
        self._counts.update(dict(grid.set_aside))
        if self._header is None:
            self._header = self._find_header(grid)
            grid = grid.keep(slice(self._header.start, None))
        header = self._header
        grid = replace(grid.widened(len(header.names)), names=header.names, unnamed=header.unnamed)
        grid = tidied(grid, self._options, self._notes)
        grid = self._count("blank", grid, grid.keep(np.any(grid.filled, axis=0)))
        grid = self._count("ruled line", grid, without_rules(grid))
        repeats = repeated_headers(grid, header)
        titles = titles_above(grid, repeats)
        self._counts.update({"repeated header": len(repeats), "title": len(titles)})
        if titles:
            self._notes.add(
                f"Set aside {at_lines(grid.lines[titles])} as titles, where the header comes again."
            )
        grid = grid.without([*repeats, *titles])
        grid = self._count("remark", grid, self._remarks.sift(grid, is_last=is_last))
        grid = refuse_long_rows(grid)
        self._later_headers += later_headers(grid)
        self._beside = self._beside or table_beside(grid)
        if len(grid) and not self._options.keep_totals:
            grid = self._count("total", grid, self._totals.sift(grid, is_last=is_last))
        self._padded += short_rows(grid, pad=self._options.pad_short_rows, is_last=is_last)
        self._spilled += spilled(grid)
        self._counts["loaded"] += len(grid)
        others = ((kind, count) for kind, count in self._counts.items() if count and kind != "loaded")
        captions = (*self._titles, *filter(_SAYS_THE_UNIT.search, self._remarks.texts.values()))
        return replace(grid, set_aside=tuple(others), captions=captions, unit_row=header.units)

    def report(self) -> None:
        notes = self._notes
        self._totals.report(notes)
        self._remarks.report(notes)
        if self._beside:
            notes.warn(
                f"Two tables seem to stand side by side, the second from column {self._beside!r}. They were "
                "loaded as one, so take each one's columns alone: its rows are unrelated to the other's."
            )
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
            notes.add(
                f"{counted(len(self._padded), 'short row')} padded with nulls: {at_lines(self._padded)}."
            )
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
        self._totals.open_with(header.titles)
        above = sum(row < header.start for row in filled)
        self._titles = [" ".join(grid.row(row)).strip() for row in filled[: above - header.rows]]
        self._counts.update(header=header.rows, title=above - header.rows, blank=header.start - above)
        return header

    def _count(self, kind: str, before: Grid, after: Grid) -> Grid:
        self._counts[kind] += len(before) - len(after)
        return after
