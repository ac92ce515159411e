"""Hash a column's buffers, in a way that chunks, slices and the bytes under a null do not affect."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from contextfields.inference.grid import PIECE, TEXT, as_numpy, offsets, raw_bytes
from contextfields.support.kinds import is_polars


def columns_of(table: Any) -> Iterator[tuple[str, Any]]:
    """Each column of a table with its name. An index counts too, unless it only numbers the rows."""
    if isinstance(table, pd.Series):
        table = table.to_frame()
    if not isinstance(table, pd.DataFrame):
        arrow = table.to_arrow() if is_polars(table) else table
        yield from zip(arrow.column_names, arrow.columns, strict=True)
        return
    if not table.index.equals(pd.RangeIndex(len(table))):
        for level in range(table.index.nlevels):
            yield f"(index {level})", table.index.get_level_values(level).to_series()
    for name, column in table.items():
        yield str(name), column


def hash_column(column: Any) -> tuple[str, str] | None:
    """The kind of a column's values and their hash, or None if they must be hashed one by one."""
    try:
        array = (
            column if isinstance(column, pa.Array | pa.ChunkedArray) else pa.array(column, from_pandas=True)
        )
        chunks = [_canonical(c) for c in (array.chunks if isinstance(array, pa.ChunkedArray) else [array])]
        kind = _canonical(array[:0]).type
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
    if kind != TEXT and not (pa.types.is_primitive(kind) or pa.types.is_null(kind)):
        return None
    values, lengths, nulls = xxhash.xxh3_128(), xxhash.xxh3_128(), xxhash.xxh3_128()
    start = 0
    for chunk in chunks:
        present = chunk.drop_null() if chunk.null_count else chunk
        if chunk.null_count:
            nulls.update((np.flatnonzero(as_numpy(chunk.is_null())) + start).data)
        if kind == TEXT:
            bounds = offsets(present)
            for at in range(0, len(present), PIECE):
                lengths.update(np.diff(bounds[at : at + PIECE + 1]).data)
            values.update(raw_bytes(present).data)
        elif len(present):
            width = kind.bit_width // 8
            values.update(memoryview(present.buffers()[1])[present.offset * width :][: len(present) * width])
        start += len(chunk)
    return str(kind), values.hexdigest() + lengths.hexdigest() + nulls.hexdigest()


def _canonical(array: Any) -> Any:
    """Undo what a round trip through Parquet may change."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _canonical(array.cast(kind.value_type))
    if pa.types.is_string(kind) or pa.types.is_string_view(kind) or pa.types.is_decimal(kind):
        return array.cast(TEXT)
    if pa.types.is_boolean(kind):
        return pc.cast(array, pa.uint8())
    if pa.types.is_timestamp(kind) and kind.unit in ("s", "ms"):
        return array.cast(pa.timestamp("us", kind.tz))
    return array
