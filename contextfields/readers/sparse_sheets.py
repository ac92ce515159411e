"""A sheet with a few far-off cells. calamine holds the whole rectangle, so the gaps are closed for it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_FILLED_CELL = re.compile(rb'(<(?:\w+:)?c\b[^>]*?\br=")([A-Z]+)(\d+)(?="[^>]*(?<!/)>)')
_UNPLACED_CELL = re.compile(rb"<(?:\w+:)?c\b(?![^>]*\br=)")
_FAR_CELL = re.compile(rb' r="([A-Z]{2,3})\d+"[^>/]*>')
_LAST_ROW = re.compile(rb'(?s:.*) r="[A-Z]+(\d+)"')
_SMALL_SPAN, _SPARSE, _WIDEST_GAP = 200_000, 20, 3


@dataclass(frozen=True)
class Closed:
    xml: bytes
    rows: dict[int, int]
    """From the sheet's own number of each row that is kept to its new one. Both count from 0."""
    columns: dict[int, int]


def span_of(xml: bytes) -> int:
    """About the cells of its rectangle."""
    far, last = _FAR_CELL.findall(xml), _LAST_ROW.match(xml)
    width = column_number(max(far, key=lambda name: (len(name), name))) + 1 if far else 26
    return width * int(last[1]) if last else 0


def closed_up(xml: bytes, span: int) -> Closed | None:
    """None for a sheet that is small, or full enough."""
    if span <= max(_SMALL_SPAN, _SPARSE * xml.count(b' r="')) or _UNPLACED_CELL.search(xml):
        return None
    cells = _FILLED_CELL.findall(xml)
    rows = _renumbered(int(row) - 1 for *_, row in cells)
    columns = _renumbered(column_number(column) for _, column, _ in cells)

    def moved(cell: re.Match[bytes]) -> bytes:
        return b"%s%s%d" % (cell[1], _letters(columns[column_number(cell[2])]), rows[int(cell[3]) - 1] + 1)

    return Closed(_FILLED_CELL.sub(moved, xml), rows, columns)


def _renumbered(used: Iterable[int]) -> dict[int, int]:
    """A gap stays a gap, since it may part two tables."""
    kept = sorted({near for one in set(used) for near in range(max(one - _WIDEST_GAP, 0), one + 1)})
    return {own: new for new, own in enumerate(kept)}


def column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def _letters(number: int) -> bytes:
    return (_letters(number // 26 - 1) if number >= 26 else b"") + bytes([65 + number % 26])
