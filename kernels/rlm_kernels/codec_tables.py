"""The codec's half for numpy, pandas and Arrow values, imported only when one turns up.

A frame crosses column by column, because Arrow alone alters Decimal scale, large ints and nested
cells, and refuses mixed objects and repeated column names.
"""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from contextfields.decimals import DecimalArray, DecimalDtype
from rlm_kernels.codec import decode_part, encode_part, tagged, unsendable
from rlm_kernels.errors import CodecError


def encode(value: Any) -> Any:
    if value is pd.NA or value is pd.NaT:
        return tagged("missing", "NA" if value is pd.NA else "NaT")
    match value:
        case pd.DataFrame():
            columns = [_encode_column(value.iloc[:, at].array) for at in range(value.shape[1])]
            axes = _encode_index(value.index), _encode_index(value.columns)
            return tagged("frame", [columns, *axes, encode_part(value.attrs)])
        case pd.Series():
            parts = [_encode_column(value.array), _encode_index(value.index), encode_part(value.name)]
            return tagged("series", parts)
        case pd.Index() | pd.api.extensions.ExtensionArray():
            return encode_part(list(value))
        case np.ma.MaskedArray():
            return encode_part(value.tolist())
        case np.ndarray():
            return tagged("array", _encode_numpy(value)) if value.ndim else encode_part(value[()])
        case pa.Table():
            return tagged("arrow", _to_ipc(value))
    return _encode_scalar(value)


def _encode_scalar(value: Any) -> Any:
    match value:
        case pd.Timestamp():
            return tagged("timestamp", [value.isoformat(), getattr(value.tz, "key", None), value.unit])
        case pd.Timedelta():
            return tagged("duration", [int(value.asm8.astype("int64")), value.unit])
        case pd.Period():
            return tagged("period", [value.ordinal, value.freqstr])
        case pd.Interval():
            return tagged("interval", [encode_part(value.left), encode_part(value.right), value.closed])
        case np.datetime64():
            return encode(pd.Timestamp(value))
        case np.timedelta64():
            return encode(pd.Timedelta(value))
        case np.generic() if not isinstance(value.item(), np.generic):
            return encode_part(value.item())
        case pa.Scalar():
            return encode_part(value.as_py())
    raise unsendable(value)


def _encode_numpy(array: Any) -> list[Any]:
    if array.dtype.kind == "V":
        raise CodecError("A structured array cannot cross between kernel and host. Make it a DataFrame.")
    if array.dtype.kind in "OT":
        return ["O", list(array.shape), [encode_part(item) for item in array.flat]]
    return [array.dtype.str, list(array.shape), base64.b64encode(array.tobytes()).decode()]


def _decode_numpy(payload: list[Any]) -> Any:
    dtype, shape, data = payload
    if dtype == "O":
        return np.fromiter(map(decode_part, data), dtype=object, count=len(data)).reshape(shape)
    return np.frombuffer(base64.b64decode(data), dtype=dtype).reshape(shape).copy()


def _encode_column(array: Any) -> list[Any]:
    dtype = array.dtype
    if type(array) is pd.arrays.NumpyExtensionArray or isinstance(dtype, np.dtype):
        return ["numpy", _encode_numpy(np.asarray(array))]
    if isinstance(dtype, pd.CategoricalDtype):
        return ["category", _encode_numpy(array.codes), _encode_index(dtype.categories), dtype.ordered]
    try:
        name = None if isinstance(dtype, pd.ArrowDtype | DecimalDtype) else str(dtype)
        if isinstance(dtype, pd.StringDtype):
            name = f"{dtype}/{dtype.storage}"
        if name is not None and _dtype(name) != dtype:
            raise TypeError("its name does not identify it")
        return ["arrow", _to_ipc(pa.table({"v": pa.array(array)})), name]
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise CodecError(f"A column of dtype {dtype} cannot cross without loss: {error}") from error


def _decode_column(payload: list[Any]) -> Any:
    kind, data, *rest = payload
    if kind == "numpy":
        return _decode_numpy(data)
    if kind == "category":
        return pd.Categorical.from_codes(_decode_numpy(data), _decode_index(rest[0]), ordered=rest[1])
    column = _from_ipc(data).column(0)
    if pa.types.is_decimal128(column.type):
        return DecimalArray(column)
    return (
        pd.arrays.ArrowExtensionArray(column) if rest[0] is None else _dtype(rest[0]).__from_arrow__(column)
    )


def _dtype(name: str) -> Any:
    kind, _, storage = name.partition("/")
    if kind in ("str", "string"):
        options: dict[str, Any] = {"storage": storage, "na_value": np.nan if kind == "str" else pd.NA}
        return pd.StringDtype(**options)
    return pd.api.types.pandas_dtype(name)


def _encode_index(index: Any) -> list[Any]:
    names = encode_part(list(index.names))
    if isinstance(index, pd.RangeIndex):
        return ["range", names, [index.start, index.stop, index.step]]
    levels = [_encode_column(index.get_level_values(at).array) for at in range(index.nlevels)]
    if isinstance(index, pd.MultiIndex):
        return ["multi", names, levels]
    return ["flat", names, [levels[0], getattr(index, "freqstr", None)]]


def _decode_index(payload: list[Any]) -> Any:
    kind, names, data = payload[0], decode_part(payload[1]), payload[2]
    if kind == "range":
        return pd.RangeIndex(data[0], data[1], data[2], name=names[0])
    if kind == "multi":
        return pd.MultiIndex.from_arrays([_as_index(level) for level in data], names=names)
    index = _as_index(data[0], names[0])
    dated = isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex)
    return type(index)(index, freq=data[1]) if dated and data[1] else index


def _as_index(column: list[Any], name: Any = None) -> Any:
    values = _decode_column(column)
    return pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False)


def _as_series(column: list[Any]) -> Any:
    values = _decode_column(column)
    return pd.Series(values, dtype=values.dtype, copy=False)


def _decode_frame(payload: list[Any]) -> pd.DataFrame:
    columns, index, labels, attrs = payload
    rows = _decode_index(index)
    frame = pd.DataFrame(dict(enumerate(map(_as_series, columns))), index=pd.RangeIndex(len(rows)))
    frame.index, frame.columns, frame.attrs = rows, _decode_index(labels), decode_part(attrs)
    return frame


def _decode_series(payload: list[Any]) -> Any:
    series = _as_series(payload[0])
    series.index, series.name = _decode_index(payload[1]), decode_part(payload[2])
    return series


def _decode_timestamp(payload: list[Any]) -> Any:
    moment = pd.Timestamp(payload[0]).as_unit(payload[2])
    return moment.tz_convert(payload[1]) if payload[1] else moment


def _to_ipc(table: Any) -> str:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return base64.b64encode(sink.getvalue()).decode()


def _from_ipc(text: str) -> Any:
    table = pa.ipc.open_stream(base64.b64decode(text)).read_all()
    table.validate(full=True)  # Arrow trusts offsets unless asked to check them.
    return table


DECODERS: dict[str, Callable[[Any], Any]] = {
    "missing": lambda name: pd.NA if name == "NA" else pd.NaT,
    "frame": _decode_frame,
    "series": _decode_series,
    "array": _decode_numpy,
    "arrow": _from_ipc,
    "timestamp": _decode_timestamp,
    "duration": lambda parts: pd.Timedelta(np.timedelta64(parts[0], parts[1])),
    "period": lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
    "interval": lambda parts: pd.Interval(decode_part(parts[0]), decode_part(parts[1]), parts[2]),
}
