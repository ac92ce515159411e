"""Values as ordinary JSON and as text, for readers outside Python."""

import base64
import datetime as dt
import enum
import json
import math
import re
import sys
from collections.abc import Mapping
from typing import Any

from rlm_kernels.codec import record_fields

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")  # XML forbids the last two.


def printable(text: str) -> str:
    """Escape control characters, so that data cannot move the cursor, retitle a window or break a file."""
    text = encodable(text.replace("\r\n", "\n"))
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1].replace("\\r", "\\x0d"), text)


def encodable(text: str) -> str:
    """Escape each half of a surrogate pair, which no file can hold."""
    return text.encode(errors="backslashreplace").decode()


def as_json(value: Any) -> Any:
    """A value as JSON data. Decimals become strings, so that no digit is lost, and missing values null."""
    pandas, numpy = sys.modules.get("pandas"), sys.modules.get("numpy")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if pandas and isinstance(value, pandas.DataFrame | pandas.Series):
        return _table_as_json(value)
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        return as_json(value.astype(str).tolist() if value.dtype.kind in "mM" else value.tolist())
    match value:
        case enum.Enum():
            return as_json(value.value)
        case float() if not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        case None | bool() | int() | float() | str():
            return value
        case Mapping():
            keyed = {_key(key): as_json(item) for key, item in value.items()}
            return keyed if len(keyed) == len(value) else as_json(list(value.items()))
        case list() | tuple():
            return [as_json(item) for item in value]
        case set() | frozenset():
            return sorted((as_json(item) for item in value), key=repr)
        case dt.date() | dt.time():
            return value.isoformat()
        case bytes():
            return base64.b64encode(value).decode()
    fields = value.to_pylist() if hasattr(value, "to_pylist") else record_fields(value)
    return str(value) if fields is None else as_json(fields)


def as_text(value: Any) -> str:
    """All of a value as text: a string as it is, a table aligned, and anything else as JSON."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.DataFrame | pandas.Series):
        return str(value.to_string(float_format="{:.15g}".format))
    data = as_json(value)
    if isinstance(data, str):
        return data
    compact = json.dumps(data, ensure_ascii=False)
    return compact if len(compact) <= 100 else json.dumps(data, ensure_ascii=False, indent=2)


def _key(key: Any) -> str:
    data = as_json(key)
    return data if isinstance(data, str) else json.dumps(data)


def _table_as_json(table: Any) -> Any:
    if table.ndim == 1:
        pairs = list(table.items())
        return as_json(dict(pairs) if table.index.is_unique else pairs)
    if any(table.index.names) or table.index.dtype.kind not in "iu":
        table = table.reset_index(allow_duplicates=True)
    rows = table.itertuples(index=False, name=None)
    if not table.columns.is_unique:
        return as_json([list(table.columns), *rows])
    return [as_json(dict(zip(table.columns, row, strict=True))) for row in rows]
