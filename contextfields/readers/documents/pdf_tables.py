"""Tables in a PDF: those drawn with lines, and those that are only words set in columns."""

from __future__ import annotations

import io
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import pdfplumber
from pdfplumber.utils.clustering import cluster_objects
from pdfplumber.utils.text import extract_words

from contextfields.inference.cells import look_of
from contextfields.readers.documents.common import RawTable

_GAP = 0.6
"""Words farther apart than this share of their height are in different columns."""
_LINE_POINTS = 2
_ITEM_NUMBER = re.compile(r"\(?\d{1,2}(\.\d{1,2})*[.)]?")
_MOST_WRAPS = 3
_UNRULED = "It has no ruled columns, so they were told by the alignment of its text."


@dataclass(frozen=True)
class _Phrase:
    left: float
    right: float
    top: float
    height: float
    text: str

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


Line = list[_Phrase]
Span = tuple[float, float]


@dataclass
class _Piece:
    """A table so far. A ruled one has `rows`; the other kind has `lines`, whose columns are found last."""

    top: float
    pages: list[int]
    rows: list[list[str]] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)

    def cells(self) -> list[list[str]]:
        return self.rows or _in_columns(self.lines, _columns(self.lines))

    def take(self, rest: _Piece) -> bool:
        """Add the next page's first table, if it has these columns and no names of its own."""
        if bool(self.rows) != bool(rest.rows) or rest.pages[0] != self.pages[-1] + 1:
            return False
        if self.rows:
            head, start = self.rows[:20], rest.rows
        else:
            columns = _columns([*self.lines[:200], *rest.lines])
            if len(columns) < max(len(_columns(self.lines[:200])), len(_columns(rest.lines))):
                return False
            head, start = _in_columns(self.lines[:20], columns), _in_columns(rest.lines, columns)
        names = [row for row in head if not _has_figure(row)] or head[:1]
        again = next((at for at, row in enumerate(start) if row not in names), len(start))
        has_own_names = not again and not _has_figure(start[0]) and any(map(_has_figure, head))
        if len(head[0]) != len(start[0]) or (has_own_names and sum(map(bool, start[0])) > 1):
            return False
        if head[0] == start[0] and _has_figure(head[0]):
            again = 0  # A row that could be data is for the inference to judge.
        self.rows += rest.rows[again:]
        self.lines += rest.lines[again:]
        self.pages += rest.pages[again:]
        return True

    def finished(self) -> RawTable:
        rows, pages = self.cells(), self.pages
        if self.lines:
            rows, pages = _unwrapped(rows, pages)
        used = [column for column in zip(*rows, strict=True) if any(column)]
        notes = [f"It runs from page {pages[0]} to page {pages[-1]}."] * (pages[0] != pages[-1])
        note = " ".join(notes + [_UNRULED] * bool(self.lines))
        return RawTable([list(row) for row in zip(*used, strict=True)], pages, note)


def find_tables(data: bytes) -> list[RawTable]:
    tables: list[_Piece] = []
    with pdfplumber.open(io.BytesIO(data)) as pdf:
        for page in pdf.pages:
            pieces = _pieces(page)
            page.close()
            if tables and pieces and tables[-1].take(pieces[0]):
                del pieces[0]
            tables += pieces
    return [table.finished() for table in tables]


def _pieces(page: Any) -> list[_Piece]:
    # Text that is printed twice looks bold, and would double every digit.
    chars = list({(c["text"], round(c["x0"]), round(c["top"])): c for c in page.chars}.values())
    pieces = []
    for table in page.find_tables():
        inside = _within(chars, table.bbox)
        rows = list(_ruled_rows(table, inside))
        if sum(map(any, zip(*rows, strict=True))) > 1:
            pieces.append(_Piece(table.bbox[1], [page.page_number] * len(rows), rows=rows))
            taken = set(map(id, inside))
            chars = [char for char in chars if id(char) not in taken]
    for run in _runs(_lines(chars)):
        pieces.append(_Piece(run[0][0].top, [page.page_number] * len(run), lines=run))
    return sorted(pieces, key=lambda piece: piece.top)


def _within(chars: Iterable[Any], box: Sequence[float]) -> list[Any]:
    left, top, right, bottom = (2 * edge for edge in box)
    return [c for c in chars if top <= c["top"] + c["bottom"] < bottom and left <= c["x0"] + c["x1"] < right]


def _lines(chars: list[Any]) -> list[Line]:
    lines = []
    for words in cluster_objects(extract_words(chars, y_tolerance=_LINE_POINTS), "bottom", _LINE_POINTS):
        line: Line = []
        for word in sorted(words, key=lambda word: word["x0"]):
            left, text, height = word["x0"], word["text"], word["bottom"] - word["top"]
            if line and left - line[-1].right <= height * _GAP:
                left, text = line[-1].left, f"{line.pop().text} {text}"
            line.append(_Phrase(left, word["x1"], word["top"], height, text))
        lines.append(line)
    return lines


def _ruled_rows(table: Any, chars: list[Any]) -> Iterator[list[str]]:
    lefts = sorted({cell[0] for cell in table.cells})
    for row in table.rows:
        near = _within(chars, row.bbox)
        placed = [one for box in row.cells if box for one in _placed(_lines(_within(near, box)), box, lefts)]
        lines = []
        for level in cluster_objects(placed, lambda one: one[1].top, _LINE_POINTS):
            lines.append(_merged([[""] * len(lefts), *([""] * at + [phrase.text] for at, phrase in level)]))
        figures = Counter(at for line in lines for at, cell in enumerate(line) if look_of(cell) == "number")
        is_band = sum(count > 1 for count in figures.values()) * 2 > len(
            figures
        )  # Many rows between two rules.
        if is_band:
            yield from _unwrapped(lines, [0] * len(lines))[0]
        elif lines:
            yield _merged(lines)


def _placed(lines: list[Line], box: Sequence[float], lefts: list[float]) -> Iterator[tuple[int, _Phrase]]:
    """A cell's phrases with their columns. One cell may hold several columns' names, under a heading."""
    own = [at for at, left in enumerate(lefts) if box[0] <= left < box[2]]
    is_split = len(own) > 1 and any(len(line) > max(len(own) // 2, 1) for line in lines[-1:])
    for line in lines:
        for phrase in line:
            if not is_split:
                yield own[0], phrase
            elif len(line) == 1:
                yield from ((at, phrase) for at in own)
            else:
                yield bisect_right(lefts, phrase.middle) - 1, phrase


def _runs(lines: list[Line]) -> Iterator[list[Line]]:
    """Stretches of evenly spaced lines that have several phrases, with figures among them."""
    run: list[Line] = []
    for line in [*lines, None]:
        is_far = line is None or (run and line[0].top - run[-1][0].top > 3.5 * line[0].height)
        is_prose = len(run) > _MOST_WRAPS and all(len(one) == 1 for one in run[-_MOST_WRAPS - 1 :])
        if is_far or is_prose or (line and _starts_anew(run, line)):
            while run and len(run[-1]) == 1 and not _is_wrapped(run):
                run.pop()
            if sum(map(_is_record, run)) > 1 and len(_columns(run)) > 1:
                yield run
            run = []
        if line and (run or len(line) > 1):
            run.append(line)


def _is_wrapped(run: list[Line]) -> bool:
    """Whether its last line starts just under a later phrase of the line above."""
    (last,), above = run[-1], run[-2]
    is_near = last.top - above[0].top < 1.8 * last.height
    return is_near and any(abs(one.left - last.left) < 1 < last.left - run[0][0].left for one in above)


def _starts_anew(run: list[Line], line: Line) -> bool:
    """Names, with more columns than the details above them."""
    return bool(run) and not _is_record(line) and len(line) > max(map(len, run))


def _is_record(line: Line) -> bool:
    """The number of a list's item is no figure."""
    cells = line[1:] if len(line) == 2 and _ITEM_NUMBER.fullmatch(line[0].text) else line
    return len(line) > 1 and _has_figure(phrase.text for phrase in cells)


def _has_figure(cells: Iterable[str]) -> bool:
    return any(look_of(cell) in ("number", "date") for cell in cells)


def _columns(lines: list[Line]) -> list[Span]:
    """Where the text stands. Full rows speak first, and no later phrase may join two of their columns."""
    columns: list[Span] = []
    for line in sorted((one for one in lines if len(one) > 1), key=len, reverse=True):
        for phrase in line:
            met = [span for span in columns if phrase.left < span[1] and span[0] < phrase.right]
            if len(met) < 2:
                left, right = met[0] if met else (phrase.left, phrase.right)
                wider = min(left, phrase.left), max(right, phrase.right)
                columns = sorted([*(span for span in columns if span not in met), wider])
    # A name need not overlap its own figures, as when only they are set to the right.
    width = max(map(len, lines))
    while len(columns) > width and (at := _parted(lines, columns)) is not None:
        columns[at : at + 2] = [(columns[at][0], columns[at + 1][1])]
    return columns


def _parted(lines: list[Line], columns: list[Span]) -> int | None:
    """A column that has only a name, beside one that has none."""
    names, *rows = _in_columns(lines, columns)
    is_named, is_filled = list(map(bool, names)), [any(column) for column in zip(*rows, strict=True)]
    for at in range(len(columns) - 1):
        if is_named[at] != is_named[at + 1] and is_filled[at] != is_filled[at + 1] == is_named[at]:
            return at
    return None


def _in_columns(lines: list[Line], columns: list[Span]) -> list[list[str]]:
    def column_of(phrase: _Phrase) -> int:
        overlaps = [min(right, phrase.right) - max(left, phrase.left) for left, right in columns]
        return overlaps.index(max(overlaps))

    blank = [""] * len(columns)
    return [_merged([blank, *([""] * column_of(one) + [one.text] for one in line)]) for line in lines]


def _unwrapped(lines: list[list[str]], pages: list[int]) -> tuple[list[list[str]], list[int]]:
    """Words alone, under words and clear of the first column, are the rest of the row above."""
    rows: list[list[str]] = []
    row_pages = []
    for line, page in zip(lines, pages, strict=True):
        above = [cell for cell, own in zip(rows[-1], line, strict=True) if own] if rows else [""]
        if not line[0] and not _has_figure(line) and all(look_of(cell) == "text" for cell in above):
            rows[-1] = _merged([rows[-1], line])
        else:
            rows.append(line)
            row_pages.append(page)
    return rows, row_pages


def _merged(lines: Iterable[list[str]]) -> list[str]:
    return [" ".join(filter(None, cells)) for cells in zip_longest(*lines, fillvalue="")]
