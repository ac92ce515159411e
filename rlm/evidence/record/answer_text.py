"""The answer as the top of an exported notebook or script states it.

`verify` compares these words with the file's, so they are part of the export's format and never change.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from rlm.presentation.jsonable import as_json, as_text
from rlm.presentation.row_labels import has_labels
from rlm.support.text import clip

_NUMBER = re.compile(r"-?\d+(,\d{3})*(\.\d+)?(e[+-]?\d+)?")
_MIDNIGHT = re.compile(r"\d{4}-\d\d-\d\d[T ]00:00:00")
_ROWS, _CHARS, _DEPTH, _PADDED_PLACES = 20, 4000, 3, 4


def stated(answer: object) -> str:
    """The answer as text, cut to the length that the top of an export allows."""
    lines: str | list[str]
    if type(answer).__name__ == "DataFrame" and has_labels(answer):
        lines = _of_frame(answer, labelled=True)
    else:
        lines = _lines(answer, _DEPTH)
    return clip("\n".join([lines] if isinstance(lines, str) else lines), _CHARS, "run this to see it all")


def _lines(value: Any, depth: int) -> str | list[str]:
    """The lines that state a value. A single value gives one text and no list."""
    match type(value).__name__:
        case "DataFrame":
            return _of_frame(value, labelled=any(value.index.names) or value.index.dtype.kind not in "iu")
        case "Series":
            return _of_frame(value.to_frame(name=value.name or "value"), labelled=True)
    if isinstance(value, list | tuple) and value:
        return _of_list(as_json(list(value[:_ROWS])), len(value))
    if not (isinstance(value, dict) and value and depth):
        plain = as_json(value)
        if isinstance(plain, dict | list) and plain and depth and type(plain) is not type(value):
            return _lines(plain, depth)  # A record, a set or an array.
        return as_text(value) if isinstance(plain, dict | list | None) else _cell(plain)
    if len(value) > _ROWS:
        return _of_list(as_json(list(value.items())[:_ROWS]), len(value))
    return [line for key, item in value.items() for line in _field(_cell(as_json(key)), item, depth - 1)]


def _field(name: str, value: Any, depth: int) -> Iterator[str]:
    lines = _lines(value, depth)
    if isinstance(lines, str) and "\n" not in lines:
        yield f"{name}: {lines}"
    else:
        yield f"{name}:"
        yield from (f"  {line}" for line in (lines.split("\n") if isinstance(lines, str) else lines))


def _of_frame(frame: Any, *, labelled: bool) -> list[str]:
    labels = [" / ".join(str(name) for name in frame.index.names if name is not None)] if labelled else []
    rows = as_json(list(frame.head(_ROWS).itertuples(index=labelled, name=None)))
    return _table([*labels, *(_cell(as_json(name)) for name in frame.columns)], rows, len(frame))


def _of_list(items: list[Any], total: int) -> list[str]:
    if all(isinstance(item, dict) and item for item in items):
        headers = list(dict.fromkeys(key for item in items for key in item))
        return _table(headers, [[item.get(key) for key in headers] for item in items], total)
    if all(isinstance(item, list) and item and len(item) == len(items[0]) for item in items):
        return _table([], items, total)
    return _table([], [[item] for item in items], total)


def _table(headers: Sequence[str], rows: Sequence[Sequence[Any]], total: int) -> list[str]:
    columns = []
    for at in range(len(headers) or len(rows[0]) if headers or rows else 0):
        cells = _tidy([row[at] for row in rows])
        pad = str.rjust if all(not cell or _NUMBER.fullmatch(cell) for cell in cells) else str.ljust
        cells = [*headers[at : at + 1], *cells]
        columns.append([pad(cell, max(map(len, cells))) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if total > len(rows):
        return [*lines, f"The first {len(rows):,} of {total:,} rows."]
    return lines if total else [*lines, "No rows."]


def _tidy(column: Sequence[Any]) -> list[str]:
    """A column's cells as text, with floats lined up, and with no times if all are midnight."""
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
