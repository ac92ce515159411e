"""A driver's rows as typed columns, with no digit and no instant changed."""

from __future__ import annotations

import contextlib
import datetime as dt
import decimal
import json
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from contextfields.readers.eager import to_frame

_BY_OID = {
    16: pa.bool_(), 20: pa.int64(), 21: pa.int64(), 23: pa.int64(), 700: pa.float64(), 701: pa.float64(),
    25: pa.large_string(), 1042: pa.large_string(), 1043: pa.large_string(), 1082: pa.date32(),
    1114: pa.timestamp("us"), 1184: pa.timestamp("us", "UTC"),
}  # fmt: skip
"""PostgreSQL's types, so that an empty or a null column has one too."""
_NUMERIC, _AS_TEXT = 1700, (114, 3802, 2950, 1266)
"""JSON, a UUID and a time of day with a zone have no Arrow type that holds them whole."""
_PARSED = (_NUMERIC, 1082, 1114, 1184)
_MOST_DIGITS, _WORKING_DIGITS = 38, 18


class Gathered:
    def __init__(self, names: list[str], description: Any) -> None:
        self._names, self._description = names, description or [(None,) * 6] * len(names)
        self._chunks: list[list[Any]] = [[] for _ in names]
        self.rows = self.size = 0

    def add(self, rows: Sequence[Sequence[Any]]) -> None:
        self.rows += len(rows)
        for chunks, values, column in zip(
            self._chunks, zip(*rows, strict=True), self._description, strict=True
        ):
            chunks.append(chunk := _array(values, column))
            self.size += (
                chunk.nbytes if isinstance(chunk, pa.Array) else sum(len(str(one)) + 8 for one in chunk)
            )

    def frame(self) -> pd.DataFrame:
        found = [
            _series(chunks or [_array((), column)])
            for chunks, column in zip(self._chunks, self._description, strict=True)
        ]
        return pd.DataFrame(dict(enumerate(found))).set_axis(self._names, axis="columns")


def _array(values: Sequence[Any], column: Any) -> Any:
    """The values themselves where Arrow cannot hold them as they are."""
    oid, precision, scale = column[1], column[4], column[5]
    kind = _BY_OID.get(oid)
    if oid == _NUMERIC and precision and 0 <= (scale or 0) <= precision <= _MOST_DIGITS:
        kind = pa.decimal128(_MOST_DIGITS, scale or 0)
    if oid is None and len(set(map(type, values)) - {type(None)}) > 1:  # SQLite's columns may mix types.
        return values
    if oid in _PARSED and isinstance(next(filter(None, values), None), str):
        return _parsed(values, kind, is_numeric=oid == _NUMERIC)
    if oid not in _AS_TEXT:
        with contextlib.suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
            return pa.array(values, kind)
        if oid == _NUMERIC:
            return values
    return pa.array([_text(one, is_json=oid in (114, 3802)) for one in values], pa.large_string())


def _parsed(texts: Sequence[Any], kind: Any, *, is_numeric: bool) -> Any:
    """A date that Arrow lacks, such as `infinity`, stays text among the others."""
    text = pa.array(texts, pa.string())
    if kind is None:
        places = pc.max(pc.utf8_length(pc.replace_substring_regex(text, r"^[^.]*\.?", ""))).as_py()
        kind = pa.decimal128(_MOST_DIGITS, min(places, _MOST_DIGITS))
    digits = pc.max(pc.find_substring_regex(text, r"\.|$")).as_py()
    if not is_numeric or digits + kind.scale <= _MOST_DIGITS:
        with contextlib.suppress(pa.ArrowInvalid):
            return text.cast(kind)
    if is_numeric:
        return [one and decimal.Decimal(one) for one in texts]
    with contextlib.suppress(ValueError):  # Arrow reads no offset with seconds, as of a city's old time.
        if len(texts) == 1 and getattr(kind, "tz", None):
            return pa.array([dt.datetime.fromisoformat(texts[0])], kind)
    return [one if len(texts) == 1 else _as_list(_parsed([one], kind, is_numeric=False))[0] for one in texts]


def _as_list(chunk: Any) -> list[Any]:
    return list(chunk.to_pylist() if isinstance(chunk, pa.Array) else chunk)


def _text(value: object, *, is_json: bool) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False) if is_json else str(value)


def _narrowed(decimals: Any) -> Any:
    """Arrow gives a result more digits than its operands have, so its widest type allows no arithmetic."""
    total = pc.sum(pc.abs(decimals).cast(pa.float64())).as_py() or 0
    if decimals.type.scale <= _WORKING_DIGITS and total < 10 ** (_WORKING_DIGITS - decimals.type.scale - 1):
        return decimals.cast(pa.decimal128(_WORKING_DIGITS, decimals.type.scale))
    return decimals


def _series(chunks: list[Any]) -> pd.Series[Any]:
    if all(isinstance(chunk, pa.Array) for chunk in chunks):
        kinds = {chunk.type for chunk in chunks} - {pa.null()}
        is_decimal = bool(kinds) and all(map(pa.types.is_decimal, kinds))
        scale = max((kind.scale for kind in kinds), default=0) if is_decimal else 0
        kinds = {pa.decimal128(_MOST_DIGITS, scale)} if is_decimal else kinds
        with contextlib.suppress(ValueError):  # There are several types, or too many digits for one.
            [kind] = kinds
            whole = pa.chunked_array([one.cast(kind) for one in chunks])
            return to_frame(pa.table([_narrowed(whole) if is_decimal else whole], [""]), exact=True)[""]
    values = [one for chunk in chunks for one in _as_list(chunk)]
    is_numeric = all(
        isinstance(one, float | None) or (type(one) is int and abs(one) < 2**53) for one in values
    )
    return pd.Series(values, dtype=float if is_numeric and any(values) else object)
