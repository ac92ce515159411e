"""Closes the gaps in a sheet that has a few far-off cells.

calamine holds a sheet as a full rectangle, and refuses one of over 100 million cells. One stray cell in the
far corner would so make a small table unreadable.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contextfields.errors import InputError

MAX_CELLS = 100_000_000

_FILLED_CELL = re.compile(rb'(<(?:\w+:)?c\b[^>]*?\br=")([A-Z]+)(\d+)(?="[^>]*(?<!/)>)')
_UNPLACED_CELL = re.compile(rb"<(?:\w+:)?c\b(?![^>]*\br=)")
_FAR_CELL = re.compile(rb' r="([A-Z]{2,3})\d+"[^>/]*>')
_LAST_ROW = re.compile(rb'(?s:.*) r="[A-Z]+(\d+)"')
_SMALL_SPAN, _SPARSE, WIDEST_GAP = 200_000, 20, 3


@dataclass(frozen=True)
class Kept:
    """The sheet's own numbers, from 0, of the rows and columns that are left."""

    rows: Sequence[int]
    columns: Sequence[int]


@dataclass(frozen=True)
class Closed(Kept):
    xml: bytes


def is_sparse(span: int, filled: int) -> bool:
    return span > max(_SMALL_SPAN, _SPARSE * filled)


def refuse_span(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"{path}: a sheet spans {cells:,} cells. Delete the stray cells far from the table.")


def span_of(xml: bytes) -> int:
    """About how many cells an xlsx sheet has, out to its farthest one."""
    far, last = _FAR_CELL.findall(xml), _LAST_ROW.match(xml)
    width = column_number(max(far, key=lambda name: (len(name), name))) + 1 if far else 26
    return width * int(last[1]) if last else 0


def closed_up(xml: bytes, span: int) -> Closed | None:
    """An xlsx sheet with its gaps closed. None for one that is small, or full enough."""
    if not is_sparse(span, xml.count(b' r="')) or _UNPLACED_CELL.search(xml):
        return None
    cells = _FILLED_CELL.findall(xml)
    rows = _renumbered(int(row) - 1 for *_, row in cells)
    columns = _renumbered(column_number(column) for _, column, _ in cells)

    def moved(cell: re.Match[bytes]) -> bytes:
        return b"%s%s%d" % (
            cell[1],
            column_letters(columns[column_number(cell[2])]),
            rows[int(cell[3]) - 1] + 1,
        )

    return Closed(list(rows), list(columns), _FILLED_CELL.sub(moved, xml))


def closed_values(values: list[list[Any]], lines: list[int]) -> tuple[list[list[Any]], list[int]]:
    """A sheet's values and lines with the gaps closed, which xls and xlsb allow only after reading."""
    filled = [len(row) - row.count("") for row in values]
    if not is_sparse(sum(map(len, values)), sum(filled)):
        return values, lines
    rows = _renumbered(at for at, count in enumerate(filled) if count)
    columns = list(zip(*(values[at] for at in rows), strict=True))
    used = _renumbered(at for at, cells in enumerate(columns) if cells.count("") < len(cells))
    return list(map(list, zip(*(columns[at] for at in used), strict=True))), [lines[at] for at in rows]


def _renumbered(used: Iterable[int]) -> dict[int, int]:
    """The new number of each row or column to keep. A gap stays a short gap, since it may part two tables."""
    kept = sorted({near for filled in set(used) for near in range(max(filled - WIDEST_GAP, 0), filled + 1)})
    return {own: new for new, own in enumerate(kept)}


def column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def column_letters(number: int) -> bytes:
    return (column_letters(number // 26 - 1) if number >= 26 else b"") + bytes([65 + number % 26])
