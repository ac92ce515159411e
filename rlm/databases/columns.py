"""A driver's rows as typed columns, with no digit and no instant changed."""

from __future__ import annotations

import contextlib
import datetime as dt
import decimal
import re
from collections.abc import Iterator, Sequence
from operator import length_hint
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from contextfields.decimals.scaled import MOST_DIGITS
from contextfields.frames import to_frame

_BY_OID = {
    16: pa.bool_(), 20: pa.int64(), 21: pa.int64(), 23: pa.int64(), 700: pa.float64(), 701: pa.float64(),
    25: pa.large_string(), 1042: pa.large_string(), 1043: pa.large_string(), 1082: pa.date32(),
    1114: pa.timestamp("us"), 1184: pa.timestamp("us", "UTC"),
}  # fmt: skip
"""PostgreSQL's types, so that an empty or a null column has one too."""
_NUMERIC, _MONEY, _INTERVAL = 1700, 790, 1186
_AS_TEXT = (114, 3802, 2950, 1266)
"""The types that arrive as text.

JSON, a UUID and a time of day with a zone have no Arrow type that holds them whole.
"""
_PARSED = (_NUMERIC, _MONEY, 1082, 1114, 1184)
_ITEMS = {1231: _NUMERIC, 791: _MONEY, 1182: 1082, 1115: 1114, 1185: 1184, 1187: _INTERVAL}
"""The types of arrays whose items arrive as text, and the types of those items."""
_INTERVAL_TEXT = re.compile(
    r"(?:([-+]?\d+) years? ?)?(?:([-+]?\d+) mons? ?)?(?:([-+]?\d+) days? ?)?(?:([-+]?)(\d+):(\d+):([\d.]+))?"
)
_DAY = 86_400 * 10**6
_CELL_BYTES = 48
"""About what Python takes for a value, besides its characters."""


class Gathered:
    """The rows of a result so far. `description` is the driver's, and SQLite's gives no types."""

    def __init__(self, description: Sequence[Any]) -> None:
        self._description = description
        self._chunks: list[list[Any]] = [[] for _ in description]
        flat = (None, *_BY_OID, *_PARSED, *_AS_TEXT)
        self._nested = [at for at, column in enumerate(description) if column[1] not in flat]
        self.size = 0

    def next_batch(self, rows: Iterator[Sequence[Any]], most_bytes: float) -> list[Sequence[Any]]:
        """The next rows, up to the one that takes their memory past `most_bytes`."""
        batch, weight = [], 0
        for row in rows:
            batch.append(row)
            weight += _CELL_BYTES * len(row) + sum(map(length_hint, row))
            for at in self._nested:
                weight += len(str(row[at]))
            if weight > most_bytes:
                break
        return batch

    def add(self, rows: Sequence[Sequence[Any]]) -> None:
        for chunks, values, column in zip(
            self._chunks, zip(*rows, strict=True), self._description, strict=True
        ):
            chunks.append(chunk := _array(values, column[1], column[4], column[5]))
            self.size += chunk.nbytes if isinstance(chunk, pa.Array) else len(str(values)) + 8 * len(values)

    def frame(self) -> pd.DataFrame:
        found = [
            _intervals([text for chunk in chunks for text in _as_list(chunk)])
            if column[1] == _INTERVAL
            else _series(chunks or [_array((), column[1], column[4], column[5])])
            for chunks, column in zip(self._chunks, self._description, strict=True)
        ]
        names = [column[0] for column in self._description]
        return pd.DataFrame(dict(enumerate(found))).set_axis(names, axis="columns")


def _array(
    values: Sequence[Any], oid: int | None, precision: int | None = None, scale: int | None = None
) -> Any:
    """A column as an Arrow array, or the values themselves where Arrow cannot hold them as they are."""
    if oid in _ITEMS:
        return [None if items is None else _typed_items(items, _ITEMS[oid]) for items in values]
    if oid == _INTERVAL:  # Their type is chosen once all of them are known.
        return pa.array(values, pa.large_string())
    if oid is None and len(set(map(type, values)) - {type(None)}) > 1:  # SQLite's columns may mix types.
        return values
    kind = _BY_OID.get(oid or 0)
    if oid == _NUMERIC and precision and 0 <= (scale or 0) <= precision <= MOST_DIGITS:
        kind = pa.decimal128(MOST_DIGITS, scale or 0)
    if oid in _PARSED:
        return _parsed(values, kind, is_numeric=oid in (_NUMERIC, _MONEY))
    if oid not in _AS_TEXT:
        with contextlib.suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
            return pa.array(values, kind)
    return pa.array([None if value is None else str(value) for value in values], pa.large_string())


def _typed_items(items: list[Any], oid: int) -> Any:
    """Gives the items of a PostgreSQL array their type, in any number of dimensions."""
    texts = np.array(items, object)
    flat = texts.ravel().tolist()
    typed = _as_list(pa.array(_intervals(flat)) if oid == _INTERVAL else _array(flat, oid))
    return np.fromiter(typed, object, texts.size).reshape(texts.shape)


def _parsed(texts: Sequence[Any], kind: Any, *, is_numeric: bool) -> Any:
    """Parses a column of text. A date that Arrow lacks, such as `infinity`, stays text among the others."""
    text = pa.array(texts, pa.string())
    if kind is None:
        places = pc.max(pc.utf8_length(pc.replace_substring_regex(text, r"^[^.]*\.?", ""))).as_py() or 0
        kind = pa.decimal128(MOST_DIGITS, min(places, MOST_DIGITS))
    digits = pc.max(pc.find_substring_regex(text, r"\.|$")).as_py() or 0
    if not is_numeric or digits + kind.scale <= MOST_DIGITS:
        with contextlib.suppress(pa.ArrowInvalid):
            return text.cast(kind)
    if is_numeric:
        return [text and decimal.Decimal(text) for text in texts]
    with contextlib.suppress(ValueError):  # Arrow reads no offset with seconds, as of a city's old time.
        if len(texts) == 1 and getattr(kind, "tz", None):
            return pa.array([dt.datetime.fromisoformat(texts[0])], kind)
    return [
        text if len(texts) == 1 else _as_list(_parsed([text], kind, is_numeric=False))[0] for text in texts
    ]


def _as_list(chunk: Any) -> list[Any]:
    return list(chunk.to_pylist() if isinstance(chunk, pa.Array) else chunk)


def _intervals(texts: Sequence[str | None]) -> pd.Series[Any]:
    """Durations, unless one has months, which have no fixed length.

    They then stay text, as categories in the server's order: those sort rightly, and refuse to be added.
    """
    parts = {text: _months_days_microseconds(text) for text in dict.fromkeys(texts) if text is not None}
    lengths = {text: (months * 30 + days) * _DAY + time for text, (months, days, time) in parts.items()}
    if any(months or abs(lengths[text]) >= 2**63 for text, (months, _, _) in parts.items()):
        return pd.Series(
            pd.Categorical(np.array(texts, object), sorted(lengths, key=lengths.__getitem__), ordered=True)
        )
    return _series([pa.array([text and lengths[text] for text in texts], pa.duration("us"))])


def _months_days_microseconds(text: str) -> tuple[int, int, int]:
    if not (match := _INTERVAL_TEXT.fullmatch(text)):  # It is `infinity` or `-infinity`.
        return -(2**63) if text.startswith("-") else 2**63, 0, 0
    years, months, days, sign, hours, minutes, seconds = match.groups("0")
    time = int((int(hours) * 3600 + int(minutes) * 60 + decimal.Decimal(seconds)) * 10**6)
    return int(years) * 12 + int(months), int(days), -time if sign == "-" else time


def _series(chunks: list[Any]) -> pd.Series[Any]:
    if all(isinstance(chunk, pa.Array) for chunk in chunks):
        kinds = {chunk.type for chunk in chunks} - {pa.null()}
        if kinds and all(map(pa.types.is_decimal, kinds)):
            kinds = {pa.decimal128(MOST_DIGITS, max(kind.scale for kind in kinds))}
        with contextlib.suppress(ValueError):  # There are several types, or too many digits for one.
            [kind] = kinds
            return to_frame(pa.table([pa.chunked_array([chunk.cast(kind) for chunk in chunks])], [""]))[""]
    values = [value for chunk in chunks for value in _as_list(chunk)]
    is_numeric = all(
        isinstance(value, float | None) or (type(value) is int and abs(value) < 2**53) for value in values
    )
    return pd.Series(values, dtype=float if is_numeric and any(values) else object)
