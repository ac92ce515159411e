"""Closes the gaps in the sheets of an ods file, which writes a gap as one empty row or cell, repeated."""

import bisect
import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from contextfields.readers.formats.workbook.sparse_sheets import WIDEST_GAP, Kept, is_sparse, refuse_span

_REST_OF_TAG = rb"""(?:[^>"']++|"[^"]*"|'[^']*')*+"""
_SHEET = re.compile(
    rb"""(?s)<table:table\s[^>]*?table:name=("[^"]*"|'[^']*')%s(?<!/)>.*?</table:table>""" % _REST_OF_TAG
)
_ROW_OR_CELL = re.compile(rb"<table:(?:table-(row)|(?:covered-)?table-cell)(?=[\s/>])%s>" % _REST_OF_TAG)
_REPEATS = re.compile(rb"""(table:number-(?:rows|columns)-repeated=["'])(\d{1,18})""")
_LONG_RUN = re.compile(rb"""-repeated=["']\d\d""")
_VALUE = re.compile(rb"office:(?:\w+-)?value\b")


@dataclass(frozen=True)
class Run:
    """A row or a cell, and the places that it takes."""

    tag: re.Match[bytes]
    places: range


def closed_sheets(path: Path, content: bytes) -> tuple[bytes, dict[str, Kept]]:
    """The new `content.xml`, and what is left of each sheet that changed."""
    kept: dict[str, Kept] = {}

    def closed(sheet: re.Match[bytes]) -> bytes:
        if not _may_have_gaps(sheet[0]) or not (places := _places_to_keep(path, sheet[0])):
            return sheet[0]
        kept[_name_of(sheet)] = places
        return _with_only(sheet[0], places)

    return _SHEET.sub(closed, content), kept


def sheets_in(content: bytes) -> Iterator[tuple[str, bytes]]:
    """Each sheet's name and XML."""
    return ((_name_of(sheet), sheet[0]) for sheet in _SHEET.finditer(content))


def _name_of(sheet: re.Match[bytes]) -> str:
    return html.unescape(sheet[1][1:-1].decode(errors="replace"))


def _may_have_gaps(xml: bytes) -> bool:
    """Whether a long run of blanks comes before a value. One that ends its row or its sheet is harmless."""
    first, last = xml.find(b"<table:table-row"), xml.rfind(b"office:value")
    for run in _LONG_RUN.finditer(xml, first, xml.find(b"<", last)):
        rest_of_row = xml.rfind(b"<", 0, run.start()), xml.find(b"</table:table-row>", run.end())
        if xml.endswith(b"rows", 0, run.start()) or _VALUE.search(xml, *rest_of_row):
            return True
    return False


def runs_in(xml: bytes) -> Iterator[tuple[Run, Run | None]]:
    """Each row of a sheet, first alone and then with each of its cells."""
    row, column = None, 0
    for tag in _ROW_OR_CELL.finditer(xml):
        count = int(repeats[2]) if (repeats := _REPEATS.search(tag[0])) else 1
        if tag[1]:
            start, column = row.places.stop if row else 0, 0
            yield (row := Run(tag, range(start, start + count))), None
        elif row:
            yield row, Run(tag, range(column, column := column + count))


def _places_to_keep(path: Path, xml: bytes) -> Kept | None:
    """The rows and columns that hold or adjoin a value. None for a sheet that is small, or full enough."""
    filled_rows, filled_columns, filled = set[range](), set[range](), 0
    rows, columns = set[int](), set[int]()
    for row, cell in runs_in(xml):
        # Every run keeps its first place, so that none has to be taken out.
        (columns if cell else rows).update((cell or row).places[:1])
        if cell and _VALUE.search(cell.tag[0]):
            filled_rows.add(row.places)
            filled_columns.add(cell.places)
            filled += len(row.places) * len(cell.places)
    refuse_span(path, filled)
    height, width = (max((run.stop for run in runs), default=0) for runs in (filled_rows, filled_columns))
    if not is_sparse(height * width, filled):
        refuse_span(path, height * width)
        return None
    for kept, runs in ((rows, filled_rows), (columns, filled_columns)):
        for run in runs:
            kept.update(range(max(run.start - WIDEST_GAP, 0), run.stop))
    refuse_span(path, sum(at < height for at in rows) * sum(at < width for at in columns))
    return Kept(sorted(rows), sorted(columns))


def _with_only(xml: bytes, left: Kept) -> bytes:
    parts, done = [], 0
    for row, cell in runs_in(xml):
        run, kept = (cell, left.columns) if cell else (row, left.rows)
        count = bisect.bisect_left(kept, run.places.stop) - bisect.bisect_left(kept, run.places.start)
        if count != len(run.places):
            parts += [xml[done : run.tag.start()], _REPEATS.sub(rb"\g<1>%d" % count, run.tag[0])]
            done = run.tag.end()
    return b"".join([*parts, xml[done:]])
