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
from rlm_kernels.codec_tags import tagged, unsendable
from rlm_kernels.errors import CodecError


class TableEncoder:
    """Encodes one such value. `encode_part` encodes the ordinary values inside it."""

    def __init__(self, encode_part: Callable[[Any], Any]) -> None:
        self._encode_part = encode_part

    def encode(self, value: Any) -> Any:
        if value is pd.NA or value is pd.NaT:
            return tagged("missing", "NA" if value is pd.NA else "NaT")
        match value:
            case pd.DataFrame():
                columns = [self._encode_column(value.iloc[:, at].array) for at in range(value.shape[1])]
                axes = self._encode_index(value.index), self._encode_index(value.columns)
                return tagged("frame", [columns, *axes, self._encode_part(value.attrs)])
            case pd.Series():
                parts = [
                    self._encode_column(value.array),
                    self._encode_index(value.index),
                    self._encode_part(value.name),
                ]
                return tagged("series", parts)
            case pd.Index() | pd.api.extensions.ExtensionArray():
                return self._encode_part(list(value))
            case np.ma.MaskedArray():
                return self._encode_part(value.tolist())
            case np.ndarray():
                return (
                    tagged("array", self._encode_numpy(value)) if value.ndim else self._encode_part(value[()])
                )
            case pa.Table():
                return tagged("arrow", _to_ipc(value))
        return self._encode_scalar(value)

    def _encode_scalar(self, value: Any) -> Any:
        match value:
            case pd.Timestamp():
                return tagged("timestamp", [value.isoformat(), getattr(value.tz, "key", None), value.unit])
            case pd.Timedelta():
                return tagged("duration", [int(value.asm8.astype("int64")), value.unit])
            case pd.Period():
                return tagged("period", [value.ordinal, value.freqstr])
            case pd.Interval():
                return tagged(
                    "interval", [self._encode_part(value.left), self._encode_part(value.right), value.closed]
                )
            case np.datetime64():
                return self.encode(pd.Timestamp(value))
            case np.timedelta64():
                return self.encode(pd.Timedelta(value))
            case np.generic() if not isinstance(value.item(), np.generic):
                return self._encode_part(value.item())
            case pa.Scalar():
                return self._encode_part(value.as_py())
        raise unsendable(value)

    def _encode_numpy(self, array: Any) -> list[Any]:
        if array.dtype.kind == "V":
            raise CodecError("A structured array cannot cross between kernel and host. Make it a DataFrame.")
        if array.dtype.kind in "OT":
            return ["O", list(array.shape), [self._encode_part(item) for item in array.flat]]
        return [array.dtype.str, list(array.shape), base64.b64encode(array.tobytes()).decode()]

    def _encode_column(self, array: Any) -> list[Any]:
        dtype = array.dtype
        if type(array) is pd.arrays.NumpyExtensionArray or isinstance(dtype, np.dtype):
            return ["numpy", self._encode_numpy(np.asarray(array))]
        if isinstance(dtype, pd.CategoricalDtype):
            return [
                "category",
                self._encode_numpy(array.codes),
                self._encode_index(dtype.categories),
                dtype.ordered,
            ]
        try:
            name = None if isinstance(dtype, pd.ArrowDtype | DecimalDtype) else str(dtype)
            if isinstance(dtype, pd.StringDtype):
                name = f"{dtype}/{dtype.storage}"
            if name is not None and _dtype(name) != dtype:
                raise TypeError("its name does not identify it")
            return ["arrow", _to_ipc(pa.table({"v": pa.array(array)})), name]
        except (TypeError, ValueError, pa.ArrowException) as error:
            raise CodecError(f"A column of dtype {dtype} cannot cross without loss: {error}") from error

    def _encode_index(self, index: Any) -> list[Any]:
        names = self._encode_part(list(index.names))
        if isinstance(index, pd.RangeIndex):
            return ["range", names, [index.start, index.stop, index.step]]
        levels = [self._encode_column(index.get_level_values(at).array) for at in range(index.nlevels)]
        if isinstance(index, pd.MultiIndex):
            return ["multi", names, levels]
        return ["flat", names, [levels[0], getattr(index, "freqstr", None)]]


class TableDecoder:
    """Has a decoder for each tag that `TableEncoder` writes. `decode_part` decodes the values inside."""

    def __init__(self, decode_part: Callable[[Any], Any]) -> None:
        self._decode_part = decode_part
        self.by_tag: dict[str, Callable[[Any], Any]] = {
            "missing": lambda name: pd.NA if name == "NA" else pd.NaT,
            "frame": self._decode_frame,
            "series": self._decode_series,
            "array": self._decode_numpy,
            "arrow": _from_ipc,
            "timestamp": _decode_timestamp,
            "duration": lambda parts: pd.Timedelta(np.timedelta64(parts[0], parts[1])),
            "period": lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
            "interval": lambda parts: pd.Interval(
                self._decode_part(parts[0]), self._decode_part(parts[1]), parts[2]
            ),
        }

    def _decode_frame(self, payload: list[Any]) -> pd.DataFrame:
        columns, index, labels, attrs = payload
        rows = self._decode_index(index)
        frame = pd.DataFrame(dict(enumerate(map(self._as_series, columns))), index=pd.RangeIndex(len(rows)))
        frame.index, frame.columns, frame.attrs = rows, self._decode_index(labels), self._decode_part(attrs)
        return frame

    def _decode_series(self, payload: list[Any]) -> Any:
        series = self._as_series(payload[0])
        series.index, series.name = self._decode_index(payload[1]), self._decode_part(payload[2])
        return series

    def _decode_numpy(self, payload: list[Any]) -> Any:
        dtype, shape, data = payload
        if dtype == "O":
            return np.fromiter(map(self._decode_part, data), dtype=object, count=len(data)).reshape(shape)
        return np.frombuffer(base64.b64decode(data), dtype=dtype).reshape(shape).copy()

    def _decode_column(self, payload: list[Any]) -> Any:
        kind, data, *rest = payload
        if kind == "numpy":
            return self._decode_numpy(data)
        if kind == "category":
            return pd.Categorical.from_codes(
                self._decode_numpy(data), self._decode_index(rest[0]), ordered=rest[1]
            )
        column = _from_ipc(data).column(0)
        if pa.types.is_decimal128(column.type):
            return DecimalArray(column)
        return (
            pd.arrays.ArrowExtensionArray(column)
            if rest[0] is None
            else _dtype(rest[0]).__from_arrow__(column)
        )

    def _decode_index(self, payload: list[Any]) -> Any:
        kind, names, data = payload[0], self._decode_part(payload[1]), payload[2]
        if kind == "range":
            return pd.RangeIndex(data[0], data[1], data[2], name=names[0])
        if kind == "multi":
            return pd.MultiIndex.from_arrays([self._as_index(level) for level in data], names=names)
        index = self._as_index(data[0], names[0])
        dated = isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex)
        return type(index)(index, freq=data[1]) if dated and data[1] else index

    def _as_index(self, column: list[Any], name: Any = None) -> Any:
        values = self._decode_column(column)
        return pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False)

    def _as_series(self, column: list[Any]) -> Any:
        values = self._decode_column(column)
        return pd.Series(values, dtype=values.dtype, copy=False)


def _dtype(name: str) -> Any:
    kind, _, storage = name.partition("/")
    if kind in ("str", "string"):
        options: dict[str, Any] = {"storage": storage, "na_value": np.nan if kind == "str" else pd.NA}
        return pd.StringDtype(**options)
    return pd.api.types.pandas_dtype(name)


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
