"""Tables in a PDF: those drawn with lines and those that are only aligned text, joined over its pages."""

from __future__ import annotations

import io
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pdfplumber
from pdfplumber.utils.clustering import cluster_objects

from contextfields.inference.cells import look_of
from contextfields.locations import Location
from contextfields.readers.formats.documents.common import DocumentTable
from contextfields.readers.formats.documents.pdf_columns import (
    LINE_POINTS,
    Line,
    Phrase,
    box_of,
    columns_of,
    has_figure,
    in_columns,
    is_record,
    lines_of,
    merged,
    runs,
    unwrapped,
)

_UNRULED = "It has no ruled columns, so they were told by the alignment of its text."
_YEAR = re.compile(r"(19|20)\d\d")
_CONTINUED = re.compile(r"(?i)\bcont(inued|'?d|\.)|forward|fortsetzung|\bsuite\b|\bpage\b")
_LOW_ON_THE_PAGE = 0.7


@dataclass
class _Piece:
    """A table so far. A ruled one has `rows`; the other kind has `lines`, whose columns are found last.

    `top` and `bottom` are shares of the page's height. `locations` has one for each row or line.
    """

    top: float
    bottom: float
    locations: list[Location]
    rows: list[list[str]] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)

    @property
    def texts(self) -> list[list[str]]:
        return self.rows or [[phrase.text for phrase in line] for line in self.lines]

    def take(self, rest: _Piece) -> bool:
        """Add what follows, if it has these columns and no names of its own."""
        if bool(self.rows) != bool(rest.rows):
            return False
        head, start, lines = self.rows[:20], rest.rows, rest.lines
        if self.lines:
            if [phrase.text for phrase in lines[0]] == [phrase.text for phrase in self.lines[0]]:
                lines = _shifted(lines, self.lines[0][0].left - lines[0][0].left)  # Facing pages' margins.
            columns = columns_of([*self.lines[:200], *lines])
            if len(columns) < max(len(columns_of(self.lines[:200])), len(columns_of(lines))):
                return False
            head, start = in_columns(self.lines[:20], columns), in_columns(lines, columns)
        names = [row for row in head if _is_names(row)]
        again = next((at for at, row in enumerate(start) if row not in names), len(start))
        has_own_names = not again and _is_names(start[0]) and not all(map(_is_names, head))
        if len(head[0]) != len(start[0]) or (has_own_names and sum(map(bool, start[0])) > 1):
            return False
        self.rows += rest.rows[again:]
        self.lines += lines[again:]
        self.locations += rest.locations[again:]
        self.bottom = rest.bottom
        return True

    def finished(self) -> DocumentTable:
        rows, locations = self.rows, self.locations
        if self.lines:
            is_table = sum(map(is_record, self.lines)) > 1 or len(self.lines[0]) > 2
            rows, locations = unwrapped(in_columns(self.lines, columns_of(self.lines)), locations)
            rows = rows if is_table else []
        used = [column for column in zip(*rows, strict=True) if any(column)]
        first, last = locations[0].page, locations[-1].page
        notes = [f"It runs from page {first} to page {last}."] if first != last else []
        if self.lines:
            notes.append(_UNRULED)
        return DocumentTable([list(row) for row in zip(*used, strict=True)], locations, " ".join(notes))


@dataclass(frozen=True)
class _Page:
    """One page's pieces of tables, and each of its other lines of text with its height on the page."""

    number: int
    pieces: list[_Piece]
    prose: list[tuple[float, str]]


def find_tables(data: bytes, file: str) -> list[DocumentTable]:
    pages: list[_Page] = []
    with pdfplumber.open(io.BytesIO(data)) as pdf:
        for sheet in pdf.pages:
            after_ruled = bool(pages) and any(piece.rows for piece in pages[-1].pieces)
            pages.append(_read(sheet, file, after_ruled=after_ruled))
            sheet.close()
    places = Counter(_place(piece) for page in pages for piece in page.pieces)
    tables: list[_Piece] = []
    met, last = set(), None
    for at, page in enumerate(pages):
        for piece in page.pieces:
            if places[place := _place(piece)] > 1 and _is_furniture(piece):  # A block that heads every page.
                if place not in met:
                    tables.append(piece)
                met.add(place)
            elif not (last and _may_follow(last, piece, page, pages[at - 1]) and last.take(piece)):
                tables.append(last := piece)
    return [table.finished() for table in tables]


def _place(piece: _Piece) -> tuple[float, str]:
    return round(piece.top, 2), repr(piece.texts[:10])


def _is_furniture(piece: _Piece) -> bool:
    return len(piece.texts) <= 10 and not any(
        re.search(r"\d[.,]\d\d$", c) for row in piece.texts for c in row
    )


def _may_follow(last: _Piece, piece: _Piece, page: _Page, before: _Page) -> bool:
    last_page = last.locations[-1].page
    if last_page == page.number:  # More rows after a gap.
        return bool(piece.lines) and len(piece.lines[0]) > 2 and not _is_names(piece.texts[0])
    known = {text for _, text in before.prose}
    is_headed = any(
        top < piece.top and text not in known and not _CONTINUED.search(text) for top, text in page.prose
    )
    return last_page == page.number - 1 and (last.bottom > _LOW_ON_THE_PAGE or not is_headed)


def _is_names(row: list[str]) -> bool:
    years = [cell for cell in row if _YEAR.fullmatch(cell)]
    return not has_figure(cell for cell in row if len(years) < 2 or cell not in years)


def _shifted(lines: list[Line], by: float) -> list[Line]:
    return [
        [replace(phrase, left=phrase.left + by, right=phrase.right + by) for phrase in line] for line in lines
    ]


def _read(page: Any, file: str, *, after_ruled: bool) -> _Page:
    # Text that is printed twice looks bold, and would double every digit. Slanting text is a watermark.
    level = (
        char
        for char in page.chars
        if min(map(abs, char["matrix"][:2])) < 0.1 * max(map(abs, char["matrix"][:2]))
    )
    chars = list({(char["text"], round(char["x0"]), round(char["top"])): char for char in level}.values())
    pieces, on_page, height = [], Location(file, page=page.page_number), page.height
    for table in (found := page.find_tables()):
        inside = _within(chars, table.bbox)
        rows, locations = _ruled_rows(table, inside, on_page)
        # A single row of boxes is shading in an unruled table, unless a ruled one runs on into it.
        is_ruled = len(rows) > 1 or (after_ruled and table is found[0])
        if is_ruled and sum(map(any, zip(*rows, strict=True))) > 1:
            pieces.append(_Piece(table.bbox[1] / height, table.bbox[3] / height, locations, rows=rows))
            taken = set(map(id, inside))
            chars = [char for char in chars if id(char) not in taken]
    lines = lines_of(chars)
    for run in runs(lines):
        locations = [replace(on_page, box=box_of(line)) for line in run]
        pieces.append(_Piece(run[0][0].top / height, run[-1][0].top / height, locations, lines=run))
    prose = [(line[0].top / height, line[0].text) for line in lines if len(line) == 1]
    return _Page(page.page_number, sorted(pieces, key=lambda piece: piece.top), prose)


def _within(chars: Iterable[Any], box: Sequence[float]) -> list[Any]:
    left, top, right, bottom = (2 * edge for edge in box)
    return [c for c in chars if top <= c["top"] + c["bottom"] < bottom and left <= c["x0"] + c["x1"] < right]


def _ruled_rows(table: Any, chars: list[Any], on_page: Location) -> tuple[list[list[str]], list[Location]]:
    lefts = sorted({cell[0] for cell in table.cells})
    rows: list[list[str]] = []
    locations: list[Location] = []
    for row in table.rows:
        near = _within(chars, row.bbox)
        placed = [
            pair for box in row.cells if box for pair in _placed(lines_of(_within(near, box)), box, lefts)
        ]
        lines, line_locations = [], []
        for level in cluster_objects(placed, lambda pair: pair[1].top, LINE_POINTS):
            lines.append(merged([[""] * len(lefts), *([""] * at + [phrase.text] for at, phrase in level)]))
            line_locations.append(replace(on_page, box=box_of(phrase for _, phrase in level)))
        figures = Counter(at for line in lines for at, cell in enumerate(line) if look_of(cell) == "number")
        if sum(count > 1 for count in figures.values()) * 2 > len(figures):  # Many rows between two rules.
            band, band_locations = unwrapped(lines, line_locations)
            rows += band
            locations += band_locations
        elif lines:
            rows.append(merged(lines))
            locations.append(replace(on_page, box=box_of(phrase for _, phrase in placed)))
    return rows, locations


def _placed(lines: list[Line], box: Sequence[float], lefts: list[float]) -> Iterator[tuple[int, Phrase]]:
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
