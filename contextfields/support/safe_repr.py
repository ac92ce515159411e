"""Plain values as text, without running any code of theirs: a user's `repr` may hang, lie or be huge."""

import dataclasses
from collections import deque
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from typing import Any
from uuid import UUID

from contextfields.support.kinds import is_a
from contextfields.support.migrations import summary_rules
from contextfields.support.shape import shape

SCALARS = frozenset(
    {str, bytes, bytearray, int, float, complex, bool, type(None), range}
    | {Decimal, Fraction, UUID, date, datetime, time, timedelta}
)
SEQUENCES = (list, tuple, set, frozenset, deque)
_DEEPEST = 30


def fields_of(value: Any) -> dict[str, Any] | None:
    """The fields of a dataclass, a pydantic model or a named tuple."""
    cls = type(value)
    if cls in SCALARS or cls in (list, dict):
        return None
    if dataclasses.is_dataclass(cls):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(cls)}
    if is_a(value, "pydantic.main", "BaseModel"):
        return {**vars(value), **(value.__pydantic_extra__ or {})}
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return dict(zip(cls._fields, value, strict=False))
    return None


def literal(value: object, most: int) -> str:
    """A value as `repr` would show it, cut to `most` characters with "..." at the end."""
    text, is_whole = rendered(value, most)
    return text if is_whole or len(text) <= most else text[: max(most - 3, 0)] + "..."


def rendered(value: object, most: int) -> tuple[str, bool]:
    """The start of the value's literal, and whether that is all of the value, within `most` characters."""
    pieces, length, is_plain = [], 0, True
    for piece in _pieces(value, most, ()):
        is_plain &= not isinstance(piece, _Opaque)
        pieces.append(piece)
        length += len(piece)
        if length > most:
            break
    return "".join(pieces), is_plain and length <= most


class _Opaque(str):
    """Stands for a value whose content is not shown."""


def _pieces(value: Any, most: int, within: tuple[int, ...]) -> Iterator[str]:
    cls = type(value)
    if (text := _scalar(value, most)) is not None:
        yield text
        return
    if id(value) in within or len(within) > _DEEPEST:
        yield _Opaque("...")
        return
    within = (*within, id(value))
    if (fields := fields_of(value)) is not None:
        opening, closing, items = f"{cls.__name__}(", ")", iter(fields.items())
    elif issubclass(cls, dict):
        opening, closing, items = "{", "}", iter(dict.items(value))
    elif base := next((kind for kind in SEQUENCES if issubclass(cls, kind)), None):
        opening, closing = "()" if base is tuple else "{}" if base in (set, frozenset) and value else "[]"
        items = (("", item) for item in base.__iter__(value))
    else:
        yield _Opaque(f"<{shape(value)}>")
        return
    yield opening
    for number, (key, item) in enumerate(items):
        yield ", " if number else ""
        if fields is not None:
            yield f"{key}="
        elif issubclass(cls, dict):
            yield from _pieces(key, most, within)
            yield ": "
        yield from _pieces(item, most, within)
    if closing == ")" and fields is None and tuple.__len__(value) == 1 and summary_rules.get().tuple_comma:
        yield ","
    yield closing


def _scalar(value: Any, most: int) -> str | None:
    cls = type(value)
    if issubclass(cls, Enum):
        return f"{cls.__name__}.{value._name_}"
    for base in (str, bytes, bytearray):
        if issubclass(cls, base):
            return repr(base.__getitem__(value, slice(most + 1)))
    if cls is int and value.bit_length() > 4000:
        return _Opaque(f"<int of {value.bit_length():,} bits>")
    if cls in SCALARS or issubclass(cls, PurePath) or is_a(value, "pandas", "Timestamp", "Timedelta"):
        return repr(value)
    if issubclass(cls, Decimal):
        return Decimal.__repr__(value)
    return str(value) if is_a(value, "numpy", "generic") else None
