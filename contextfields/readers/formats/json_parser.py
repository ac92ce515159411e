"""Parses JSON and JSON Lines into values that know their lines."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from contextfields.errors import InputError
from contextfields.notes import Notes, listed, quoted
from contextfields.readers.content import Content
from contextfields.readers.decoding import read_text, utf8_blocks

MAX_DEPTH = 100

_SPACE = re.compile(r"[ \t\r\n]*")


@dataclass(frozen=True)
class JsonValues:
    """The items of a top-level array, or a run of values, each with the line at which it starts."""

    values: list[Any]
    lines: list[int]

    @property
    def are_objects(self) -> bool:
        return any(self.values) and all(type(value) is dict for value in self.values)

    @property
    def are_flat(self) -> bool:
        return self.are_objects and not any(
            type(cell) in (dict, list) for value in self.values for cell in value.values()
        )


class _Decoder:
    def __init__(self, content: Content, notes: Notes) -> None:
        self._content, self._notes = content, notes
        self._repeated: dict[str, None] = {}
        self._json = json.JSONDecoder(object_pairs_hook=self._object, parse_float=_fraction)

    def value_at(self, text: str, start: int, first_line: int = 1) -> tuple[Any, int]:
        """The value that starts at `start`, and where the next thing starts."""
        try:
            value, end = self._json.raw_decode(text, start)
            if text.count("[", start, end) + text.count("{", start, end) > MAX_DEPTH and _is_too_deep(value):
                raise RecursionError
        except json.JSONDecodeError as error:
            raise self.error(text, error.pos, error.msg.removesuffix(" at"), first_line) from error
        except RecursionError:
            raise self.error(text, start, f"nested over {MAX_DEPTH} levels deep", first_line) from None
        except ValueError as error:
            raise self.error(text, start, "a number has too many digits", first_line) from error
        return value, _skip_space(text, end)

    def error(self, text: str, position: int, cause: str, first_line: int = 1) -> InputError:
        line, column = first_line + text.count("\n", 0, position), position - text.rfind("\n", 0, position)
        rest = text[position : position + 20].strip()
        if not rest or cause.startswith("Unterminated"):
            cause += "; it may be truncated"
        elif rest.startswith(("//", "/*", "#", "```")):
            cause = "JSON allows no comments or code fences"
        elif rest[0] in "]}" and text[:position].rstrip().endswith(","):
            cause = "JSON allows no comma after the last item"
        return InputError(f"{self._content.path}, line {line}, column {column}: not valid JSON ({cause}).")

    def report(self) -> None:
        if self._repeated:
            keys = listed([quoted(key) for key in self._repeated])
            self._notes.warn(f"Keys repeat within an object, and only the last value was kept: {keys}.")

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        value = dict(pairs)
        if len(value) < len(pairs):
            self._repeated.update({key: None for key, item in pairs if value[key] != item})
        return value


def read_json(content: Content, notes: Notes, *, as_lines: bool) -> Any:
    """`JsonValues` for a top-level array or a run of values, and any other document as it is.

    With `as_lines`, a single value is a run too.
    """
    text = read_text(content, notes)
    decoder, start = _Decoder(content, notes), _skip_space(text, 0)
    if start == len(text):
        raise InputError(f"{content.path}, line 1: the file is empty.")
    values: list[Any] = []
    starts: list[int] = []
    position = start
    if text[start] == "[":
        values, starts, position = _array(decoder, text, start)
        if position < len(text):
            values, starts = [values], [start]
    while position < len(text):
        starts.append(position)
        value, position = decoder.value_at(text, position)
        values.append(value)
    decoder.report()
    if text[start] != "[" and len(values) == 1 and not as_lines:
        return values[0]
    lines, line, previous = [], 1, 0
    for position in starts:
        line, previous = line + text.count("\n", previous, position), position
        lines.append(line)
    return JsonValues(values, lines)


def read_json_lines(content: Content, notes: Notes) -> Iterator[JsonValues]:
    """The values of a JSON Lines file that is too large to hold, a block at a time."""
    decoder, number, rest = _Decoder(content, notes), 0, b""
    for block in utf8_blocks(content, notes):
        *lines, rest = (rest + (block or b"\n")).split(b"\n")
        records = JsonValues([], [])
        for line in lines:
            number += 1
            if text := line.decode().strip():
                value, end = decoder.value_at(text, 0, number)
                if end < len(text):
                    raise decoder.error(text, end, "more than one value on the line", number)
                records.values.append(value)
                records.lines.append(number)
        if records.values:
            yield records
    decoder.report()


def _array(decoder: _Decoder, text: str, start: int) -> tuple[list[Any], list[int], int]:
    values: list[Any] = []
    starts: list[int] = []
    position = _skip_space(text, start + 1)
    while not text.startswith("]", position):
        if values:
            if not text.startswith(",", position):
                raise decoder.error(text, position, "Expecting ',' or ']'")
            position = _skip_space(text, position + 1)
        starts.append(position)
        value, position = decoder.value_at(text, position)
        values.append(value)
    return values, starts, _skip_space(text, position + 1)


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _fraction(text: str) -> float | Decimal:
    """A float, unless that would change an amount's digits."""
    number = float(text)
    is_long_amount = len(text) > 16 and "." in text[-5:] and text[-1].isdigit()
    return Decimal(text) if is_long_amount and Decimal(repr(number)) != Decimal(text) else number


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        children = (
            item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)
        )
        level = [child for group in children for child in group if type(child) in (dict, list)]
    return bool(level)
