"""Which character separates a text's fields: each is tried, and the reading most like a table wins."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from contextfields.inference.cells import look_of

if TYPE_CHECKING:
    from _csv import Reader

NO_SEPARATOR = "\x1f"
_SEPARATORS = "\t;|,"  # In a tie the comma loses, since it is also a decimal mark.
_TYPED_ROWS = 20


@dataclass(frozen=True)
class Dialect:
    separator: str
    spaced: bool = False
    escape: str | None = None

    def reader(self, lines: list[str], *, strict: bool = True) -> Reader:
        return csv.reader(
            lines,
            delimiter=self.separator,
            skipinitialspace=self.spaced,
            escapechar=self.escape,
            strict=strict,
        )


@dataclass(frozen=True)
class Reading:
    """Some lines under one dialect.

    Attributes:
        rows: The records that are well quoted and have the commonest number of fields, over one.
        regularity: Their share of all the records.
    """

    dialect: Dialect
    rows: list[list[str]]
    regularity: float

    @classmethod
    def of(cls, lines: list[str], dialect: Dialect) -> Reading:
        if dialect.separator != "\t":
            padding = re.compile(rf'(?<=")[ \t]+(?={re.escape(dialect.separator)}|\r?$)')
            lines = [padding.sub("", line) for line in lines]
        records: list[list[str]] = []
        reader = dialect.reader(lines)
        while reader.line_num < len(lines):
            try:
                records.append(next(reader))
            except csv.Error:
                records.append([])
        widths = Counter(len(record) for record in records if len(record) > 1)
        width = max(widths, key=widths.__getitem__, default=None)
        rows = [record for record in records if len(record) == width]
        return cls(dialect, rows, len(rows) / (len(records) or 1))

    @property
    def typed(self) -> float:
        """The share of the text that falls into whole numbers and dates. A wrong separator cuts them up."""
        cells = [cell.strip() for row in self.rows[-_TYPED_ROWS:] for cell in row]
        typed = (cell for cell in cells if look_of(cell) in ("number", "date"))
        return sum(map(len, typed)) / (sum(map(len, cells)) or 1)


def sniff(text: str, separator: str | None = None) -> Dialect:
    """The dialect under which a text is most like a table. The user may have given the `separator`."""
    lines = [line for line in lines_of(text[:100_000])[:300] if line.strip()]
    dialects = [
        Dialect(
            mark,
            spaced=f'{mark} "' in text and f'{mark}"' not in text.replace(f'{mark}"{mark}', ""),
            escape=escape,
        )
        for mark in separator or [mark for mark in _SEPARATORS if mark in text or mark == ","]
        for escape in ((None, "\\") if '\\"' in text else (None,))
    ]
    readings = [Reading.of(lines, dialect) for dialect in dialects]
    best = (
        max(readings, key=lambda reading: reading.regularity * (1 + reading.typed))
        if readings[1:]
        else readings[0]
    )
    if separator:
        return best.dialect
    if _is_one_column(lines, best):
        return replace(best.dialect, separator=NO_SEPARATOR)
    return best.dialect if best.regularity > 0.25 else replace(best.dialect, separator=",")


def lines_of(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _is_one_column(lines: list[str], best: Reading) -> bool:
    """Whether the lines are one name above values such as "12,5", or above words with a separator in some."""
    if len(lines) < 2 or not best.rows or any(mark in lines[0] for mark in _SEPARATORS):
        return False
    if all(look_of(line.strip()) != "text" for line in lines[1:]):
        return True
    return len(best.rows) < 0.8 * (len(lines) - 1) and not best.typed and best.dialect.separator != "\t"
