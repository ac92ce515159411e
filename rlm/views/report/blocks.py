"""An answer laid out for people: as text, a table, a list or named fields."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from rlm.support.plain import as_json, as_text
from rlm_kernels.reports import Display

_NUMBER = re.compile(r"-?\d+(,\d{3})*(\.\d+)?(e[+-]?\d+)?")
_MIDNIGHT = re.compile(r"\d{4}-\d\d-\d\d[T ]00:00:00")
_DEPTH = 3
_FIGURE_CHARS = 30
_PADDED_PLACES = 4


@dataclass(frozen=True)
class Text:
    kind: ClassVar[str] = "text"
    text: str

    @property
    def is_figure(self) -> bool:
        """Short enough to be set large."""
        return len(self.text) <= _FIGURE_CHARS and "\n" not in self.text


@dataclass(frozen=True)
class Grid:
    kind: ClassVar[str] = "grid"
    headers: Sequence[str]
    """Empty for a plain list."""
    rows: Sequence[Sequence[str]]
    total: int

    @cached_property
    def numeric(self) -> list[bool]:
        columns = zip(*self.rows, strict=False) if self.rows else ((),) * len(self.headers)
        return [all(not cell or _NUMBER.fullmatch(cell) for cell in column) for column in columns]

    @property
    def footer(self) -> str:
        if self.total > len(self.rows):
            return f"The first {len(self.rows):,} of {self.total:,} rows."
        return "" if self.total else "No rows."


@dataclass(frozen=True)
class Fields:
    kind: ClassVar[str] = "fields"
    fields: Sequence[tuple[str, Block]]


Block = Text | Grid | Fields


def block_of(value: Any, most_rows: int, depth: int = _DEPTH) -> Block:
    match type(value).__name__:
        case "DataFrame":
            return _of_frame(value, most_rows)
        case "Series":
            return _of_frame(value.to_frame(name=value.name or "value"), most_rows, labelled=True)
    if isinstance(value, list | tuple) and value:
        return _of_list(as_json(list(value[:most_rows])), len(value))
    if not (isinstance(value, dict) and value and depth):
        plain = as_json(value)
        if isinstance(plain, dict | list) and plain and depth and type(plain) is not type(value):
            return block_of(plain, most_rows, depth)  # A record, a set or an array.
        return Text(as_text(value) if isinstance(plain, dict | list | None) else _cell(plain))
    if len(value) > most_rows:
        return _of_list(as_json(list(value.items())[:most_rows]), len(value))
    return Fields(
        [(_cell(as_json(key)), block_of(item, most_rows, depth - 1)) for key, item in value.items()]
    )


def lines_of(block: Block) -> Iterator[str]:
    """As plain text."""
    match block:
        case Text():
            yield from block.text.split("\n")
        case Grid():
            rows = [block.headers, *block.rows] if block.headers else block.rows
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            for row in rows:
                cells = zip(row, widths, block.numeric, strict=True)
                padded = (cell.rjust(width) if right else cell.ljust(width) for cell, width, right in cells)
                yield "  ".join(padded).rstrip()
            yield from filter(None, [block.footer])
        case Fields():
            for name, item in block.fields:
                lines = list(lines_of(item))
                if isinstance(item, Text) and len(lines) == 1:
                    yield f"{name}: {lines[0]}"
                else:
                    yield from (f"{name}:", *(f"  {line}" for line in lines))


def grid_of(display: Display) -> Grid:
    """A step's table preview."""
    headers, *rows = display.rows
    width = len(headers)
    return _grid(headers, [(*row, *[""] * width)[:width] for row in rows], display.total_rows)


def _of_frame(frame: Any, most_rows: int, *, labelled: bool = False) -> Grid:
    head = frame.head(most_rows)
    labelled = labelled or any(head.index.names) or head.index.dtype.kind not in "iu"
    labels = [" / ".join(str(name) for name in head.index.names if name is not None)] * labelled
    rows = as_json(list(head.itertuples(index=labelled, name=None)))
    return _grid([*labels, *(_cell(as_json(name)) for name in head.columns)], rows, len(frame))


def _of_list(items: list[Any], total: int) -> Grid:
    if all(isinstance(item, dict) and item for item in items):
        headers = list(dict.fromkeys(key for item in items for key in item))
        return _grid(headers, [[item.get(key) for key in headers] for item in items], total)
    if all(isinstance(item, list) and item and len(item) == len(items[0]) for item in items):
        return _grid([], items, total)
    return _grid([], [[item] for item in items], total)


def _grid(headers: Sequence[str], rows: Sequence[Sequence[Any]], total: int) -> Grid:
    columns = (_tidy(column) for column in zip(*rows, strict=True))
    return Grid(headers, list(zip(*columns, strict=True)), total)


def _tidy(column: Sequence[Any]) -> list[str]:
    """Dates lose a time that none of them has, and floats line up. Neither changes a value."""
    cells = [_cell(value) for value in column]
    if all(_MIDNIGHT.fullmatch(cell) for cell in cells if cell):
        return [cell[:10] for cell in cells]
    if all(type(value) is float or value is None for value in column) and "e" not in "".join(cells):
        places = max(len(cell.partition(".")[2]) for cell in cells)
        if places <= _PADDED_PLACES:
            return [_padded(cell, places) for cell in cells]
    return cells


def _padded(number: str, places: int) -> str:
    whole, _, fraction = number.partition(".")
    return f"{whole}.{fraction:0<{places}}" if number and places else number


def _cell(plain: Any) -> str:
    match plain:
        case None:
            return ""
        case float():
            return f"{plain:.15g}" if abs(plain) < 1e12 else repr(plain)  # 15 digits must reach the cents.
        case dict() | list():
            return json.dumps(plain, ensure_ascii=False)
    return str(plain)
