"""Makes DataFrames of Arrow tables, for the readers of files and of queries alike."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from contextfields.decimals import DecimalArray
from contextfields.support.parallel import mapped

_THREADED_BYTES = 8 << 20


def to_frame(table: pa.Table) -> pd.DataFrame:
    """An Arrow table as a frame in which decimals stay exact, and a null never turns integers into floats."""
    each = mapped if table.nbytes > _THREADED_BYTES else map
    columns = dict(enumerate(each(_to_series, table.columns)))
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(table)), copy=False)
    return frame.set_axis(table.column_names, axis="columns")


def _to_series(column: pa.ChunkedArray) -> pd.Series[Any]:
    dtype: object = None
    if pa.types.is_decimal(column.type):
        with suppress(pa.ArrowInvalid):  # Past 38 digits, they are Python's own Decimals.
            return pd.Series(DecimalArray(column), copy=False)
    elif pa.types.is_large_string(column.type) or pa.types.is_string(column.type):
        dtype = pd.StringDtype(na_value=np.nan)
    elif column.null_count and pa.types.is_integer(column.type):
        dtype = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
    elif column.null_count and pa.types.is_boolean(column.type):
        dtype = pd.BooleanDtype()
    values: pd.Series[Any] = column.to_pandas(
        types_mapper={column.type: dtype}.get, date_as_object=False, integer_object_nulls=True
    )
    # Arrow lends a single chunk read-only, and the frame must be as writable as any other.
    return values.copy() if column.num_chunks == 1 else values
