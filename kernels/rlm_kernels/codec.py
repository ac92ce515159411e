"""Tagged JSON for values that cross between kernel and host.

Decoding runs no code, so the host may decode what an untrusted kernel wrote. Encoding fails rather
than lose anything. Records (pydantic models, dataclasses) cross as dicts, to be validated again
against the type that the receiver declares. Journals store this form: a tag's meaning never changes.
"""

import base64
import dataclasses
import datetime as dt
import enum
import functools
import math
import sys
from collections import deque
from collections.abc import Callable, ItemsView, KeysView, Mapping, ValuesView
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from rlm_kernels.codec_tags import TAG, tagged, unsendable
from rlm_kernels.errors import CodecError


def encode(value: object) -> Any:
    try:
        return encode_part(value)
    except RecursionError:
        raise CodecError("The value contains itself, or is nested too deeply to leave the kernel.") from None


def decode(data: Any) -> Any:
    try:
        return decode_part(data)
    except CodecError:
        raise
    except Exception as error:
        raise CodecError(f"A malformed value arrived: {type(error).__name__}: {error}") from error


def encode_part(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    if _is_scientific(value):
        return _table_encoder()(value)
    match value:
        case enum.Enum():
            return encode_part(value.value)
        case float():
            return float(value) if math.isfinite(value) else tagged("float", repr(float(value)))
        case str():
            return str.__str__(value)
        case int():
            return int(value)
        case Mapping():
            if all(type(key) is str for key in value) and TAG not in value:
                return {key: encode_part(item) for key, item in value.items()}
            return tagged("dict", [[encode_part(key), encode_part(item)] for key, item in value.items()])
        case list() | range() | deque() | KeysView() | ValuesView() | ItemsView():
            return [encode_part(item) for item in value]
        case tuple():
            return tagged("tuple", [encode_part(item) for item in value])
        case set() | frozenset():
            # Sorted, so that equal sets have one encoding in every process.
            items = sorted((encode_part(item) for item in value), key=repr)
            return tagged("set" if isinstance(value, set) else "frozenset", items)
    return _encode_leaf(value)


def _encode_leaf(value: Any) -> Any:
    match value:
        case bytes() | bytearray():
            return tagged("bytes", base64.b64encode(value).decode())
        case dt.datetime():
            return tagged("datetime", [value.isoformat(), getattr(value.tzinfo, "key", None)])
        case dt.date():
            return tagged("date", value.isoformat())
        case dt.time():
            return tagged("time", value.isoformat())
        case dt.timedelta():
            return tagged("timedelta", [value.days, value.seconds, value.microseconds])
        case Fraction():
            return tagged("fraction", [value.numerator, value.denominator])
    for kind, tag in ((Decimal, "decimal"), (complex, "complex"), (UUID, "uuid"), (PurePath, "path")):
        if isinstance(value, kind):
            return tagged(tag, str(value))
    if (fields := record_fields(value)) is not None:
        return encode_part(fields)
    raise unsendable(value)


def record_fields(value: Any) -> Any:
    """The fields of a dataclass or a pydantic model, or None for any other value."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    pydantic = sys.modules.get("pydantic.main")
    if pydantic and isinstance(value, pydantic.BaseModel):
        return value.root if value.__pydantic_root_model__ else dict(value)
    return None


def _is_scientific(value: object) -> bool:
    roots = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return any(root in ("numpy", "pandas", "pyarrow") for root in roots)


def decode_part(data: Any) -> Any:
    if isinstance(data, list):
        return [decode_part(item) for item in data]
    if not isinstance(data, dict):
        return data
    if TAG not in data:
        return {key: decode_part(item) for key, item in data.items()}
    if decoder := _DECODERS.get(data[TAG]):
        return decoder(data["v"])
    return _table_decoders()[data[TAG]](data["v"])


@functools.cache
def _table_encoder() -> Callable[[Any], Any]:
    from rlm_kernels.codec_tables import TableEncoder

    return TableEncoder(encode_part).encode


@functools.cache
def _table_decoders() -> Mapping[str, Callable[[Any], Any]]:
    from rlm_kernels.codec_tables import TableDecoder

    return TableDecoder(decode_part).by_tag


def _datetime(payload: list[Any]) -> dt.datetime:
    moment = dt.datetime.fromisoformat(payload[0])
    return moment.astimezone(ZoneInfo(payload[1])) if payload[1] else moment


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "dict": lambda pairs: {decode_part(key): decode_part(item) for key, item in pairs},
    "tuple": lambda items: tuple(map(decode_part, items)),
    "set": lambda items: set(map(decode_part, items)),
    "frozenset": lambda items: frozenset(map(decode_part, items)),
    "bytes": base64.b64decode,
    "datetime": _datetime,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "timedelta": lambda parts: dt.timedelta(*parts),
    "fraction": lambda parts: Fraction(int(parts[0]), int(parts[1])),
    "decimal": Decimal,
    "complex": complex,
    "uuid": UUID,
    "path": Path,
}
