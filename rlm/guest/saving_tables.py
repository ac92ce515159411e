"""Values as tables, and tables as CSV and Parquet. No text becomes a formula."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rlm.presentation.amounts import Scale, without_noise
from rlm.presentation.figures import Column, cells_of
from rlm.presentation.jsonable import encodable
from rlm.presentation.row_labels import has_labels
from rlm_kernels.codec import record_fields
from rlm_kernels.guest import service

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠].", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"\s*[+-]\d*[\d.,]*\d([eE][+-]?\d+)?%?\s*")
_SUMS = (Scale(2, 200, 1e9), Scale(4, 4, 0))
"""What counts as noise: that of a loop over a million amounts in cents, and the last bits of finer ones."""


@dataclass(frozen=True)
class Written:
    data: bytes
    rows: int | None = None
    notes: tuple[str, ...] = ()
    """Where the file differs from the value."""


def is_table(value: object) -> bool:
    return isinstance(value, pd.DataFrame | pd.Series)


def in_memory(value: Any) -> Any:
    """DuckDB, Arrow and polars tables, and styled frames, as pandas."""
    library = type(value).__module__.partition(".")[0]
    if library in ("_duckdb", "duckdb", "pyarrow", "polars") and hasattr(value, "__arrow_c_stream__"):
        import pyarrow

        # Their own ways to pandas turn decimals, and whole numbers with gaps, into floats.
        return pyarrow.table(value).to_pandas(integer_object_nulls=True)
    return value.data if library == "pandas" and type(value).__name__ == "Styler" else value


def as_frame(value: Any) -> pd.DataFrame:
    """The value as a DataFrame with flat column names, and with any index that means something among the
    columns.
    """
    frame = _framed(in_memory(value))
    if keeps_labels(frame):
        frame = frame.reset_index(allow_duplicates=True)
    if frame.shape[1] == 0:
        raise ValueError("The table has no columns. For no findings, save an empty frame that has them.")
    labels = (label if isinstance(label, tuple) else (label,) for label in frame.columns)
    names = [" ".join(str(part) for part in label if part != "") for label in labels]
    frame = frame.set_axis([*map(encodable, names)], axis="columns").reset_index(drop=True)
    for at in (at for at, dtype in enumerate(frame.dtypes) if dtype == np.dtype(object)):
        cells = [encodable(cell) if type(cell) is str else cell for cell in frame.iloc[:, at]]
        frame.isetitem(at, pd.Series(cells, dtype=object))  # type: ignore[arg-type]
    return frame


def keeps_labels(frame: pd.DataFrame) -> bool:
    return has_labels(frame) and not _is_a_selection(frame)


def columns_of(frame: pd.DataFrame) -> list[Column]:
    """The columns of a frame from `as_frame`, as they are shown."""
    return [Column(str(name), cells_of(cells)) for name, cells in frame.items()]


def is_missing(cell: object) -> bool:
    return pd.api.types.is_scalar(cell) and bool(pd.isna(cell))


def as_figures(cells: Iterable[Any]) -> list[Any]:
    """One column for a program to read: sums lose their float noise, and ratios keep their digits."""
    return without_noise((float(cell) if type(cell) is np.float64 else cell for cell in cells), _SUMS)


def as_csv(value: Any) -> Written:
    frame, escaped = as_frame(value), 0

    def as_text(cell: object) -> object:
        nonlocal escaped
        if is_missing(cell) or not _FORMULA.match(text := str(cell)) or _SIGNED_NUMBER.fullmatch(text):
            return cell
        escaped += 1
        return f"'{text}"

    for at, dtype in enumerate(frame.dtypes):
        column = frame.iloc[:, at]
        if dtype.kind not in "biufmM":
            cells = [as_text(cell) for cell in as_figures(column.tolist())]
            frame.isetitem(at, pd.Series(cells, dtype=object))  # type: ignore[arg-type]
        elif dtype.kind == "f" and dtype.itemsize == 8 and (column != column.round(2)).any():
            frame.isetitem(at, pd.Series(as_figures(column.tolist()), dtype=dtype))  # type: ignore[arg-type]
    header = [str(as_text(name)) for name in frame.columns]
    text = frame.to_csv(index=False, header=header, lineterminator="\r\n")
    note = (
        f"{escaped:,} text cell(s) that a spreadsheet would run as a formula now start with an apostrophe. "
        "xlsx and Parquet keep such text unchanged."
    )
    return Written(text.encode(), len(frame), (note,) if escaped else ())


def as_parquet(value: Any) -> Written:
    frame = as_frame(value)
    return Written(frame.to_parquet(index=False), len(frame))


def _framed(value: Any) -> pd.DataFrame:
    match value:
        case pd.DataFrame():
            return value
        case pd.Series():
            return value.to_frame("value" if value.name is None else value.name)
        case str() if "\n" in value.strip():
            return _parsed(value)
        case Mapping() if not any(map(pd.api.types.is_list_like, value.values())):
            return pd.DataFrame([value])
        case Mapping() | np.ndarray():
            return pd.DataFrame(value)
        case list() | tuple():
            rows = [_with_encodable_names(record_fields(row) or row) for row in value]
            return pd.DataFrame(rows, dtype=object)  # Or one missing cell would turn ids into floats.
    raise TypeError(f"This format takes a DataFrame, a Series or a list of rows, not {value!r:.60}.")


def _with_encodable_names(row: Any) -> Any:
    if not isinstance(row, dict):
        return row
    return {encodable(name) if type(name) is str else name: cell for name, cell in row.items()}


def _parsed(text: str) -> pd.DataFrame:
    header, *rows = filter(None, csv.reader(io.StringIO(text, newline=""), strict=True))
    if any(len(row) != len(header) for row in rows):
        raise ValueError("The text is not a table: its lines have different numbers of fields.")
    return pd.DataFrame(rows, columns=header, dtype=object)


def _is_a_selection(frame: pd.DataFrame) -> bool:
    """Whether a frame's labels are only the places of these very values in one of the kernel's tables."""
    if any(frame.index.names) or frame.index.dtype.kind not in "iu" or not frame.columns.is_unique:
        return False
    variables = list(service.current().namespace.values.values()) if service.is_running() else []
    for table in (
        variable
        for variable in variables
        if isinstance(variable, pd.DataFrame) and variable.columns.is_unique
    ):
        if table.index.equals(pd.RangeIndex(len(table))) and frame.index.isin(table.index).all():
            shared = (name for name in frame.columns if name in table.columns)
            if any(table[name].iloc[frame.index].equals(frame[name]) for name in shared):
                return True
    return False
