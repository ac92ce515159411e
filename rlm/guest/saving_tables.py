"""Tables as CSV, xlsx and Parquet. No text becomes a formula, and no figure is rounded in silence."""

from __future__ import annotations

import csv
import datetime as dt
import io
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from rlm_kernels.codec import record_fields

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠].", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"\s*[+-]\d*[\d.,]*\d([eE][+-]?\d+)?%?\s*")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARS, _SHEET_DIGITS = 1_048_576, 16_384, 32_767, 15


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
    """With flat column names, and with any index that means something among the columns."""
    frame = _framed(in_memory(value))
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    if frame.shape[1] == 0:
        raise ValueError("The table has no columns. For no findings, save an empty frame that has them.")
    labels = (label if isinstance(label, tuple) else (label,) for label in frame.columns)
    names = [" ".join(str(part) for part in label if part != "") for label in labels]
    return frame.set_axis(names, axis="columns").reset_index(drop=True)


def is_missing(cell: object) -> bool:
    return pd.api.types.is_scalar(cell) and bool(pd.isna(cell))


def as_csv(value: Any) -> Written:
    frame, escaped = as_frame(value), 0

    def as_text(cell: object) -> object:
        nonlocal escaped
        if is_missing(cell) or not _FORMULA.match(text := str(cell)) or _SIGNED_NUMBER.fullmatch(text):
            return cell
        escaped += 1
        return f"'{text}"

    for at, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufmM":
            cells = pd.Series([as_text(cell) for cell in frame.iloc[:, at].tolist()], dtype=object)
            frame.isetitem(at, cells)  # type: ignore[arg-type]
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


def as_xlsx(value: Any) -> Written:
    """A mapping from names to tables gives a sheet for each."""
    import xlsxwriter

    named = isinstance(value, Mapping) and value and all(is_table(in_memory(one)) for one in value.values())
    frames = {str(name): as_frame(one) for name, one in (value if named else {"Sheet1": value}).items()}
    sink = io.BytesIO()
    with xlsxwriter.Workbook(sink, {"in_memory": True}) as book:
        book.set_properties({"created": dt.datetime(2000, 1, 1)})  # So that one value has one hash.
        writer = _SheetWriter(book)
        for name, frame in frames.items():
            writer.add(name, frame)
    note = f"{writer.as_text:,} value(s) that a spreadsheet cannot hold exactly are written as text."
    return Written(sink.getvalue(), sum(map(len, frames.values())), (note,) if writer.as_text else ())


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
            rows = [record_fields(row) or row for row in value]
            return pd.DataFrame(rows, dtype=object)  # Or one missing cell would turn ids into floats.
    raise TypeError(f"This format takes a DataFrame, a Series or a list of rows, not {value!r:.60}.")


def _parsed(text: str) -> pd.DataFrame:
    header, *rows = filter(None, csv.reader(io.StringIO(text, newline=""), strict=True))
    if any(len(row) != len(header) for row in rows):
        raise ValueError("The text is not a table: its lines have different numbers of fields.")
    return pd.DataFrame(rows, columns=header, dtype=object)


class _SheetWriter:
    """Names the type of every cell, because left alone the library makes formulas and links of text."""

    def __init__(self, book: Any) -> None:
        self._book, self.as_text = book, 0
        self._bold = book.add_format({"bold": True})
        self._day = book.add_format({"num_format": "yyyy-mm-dd"})
        self._moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

    def add(self, name: str, frame: pd.DataFrame) -> None:
        if len(frame) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
            raise ValueError(
                f"A sheet holds {_SHEET_ROWS - 1:,} rows and {_SHEET_COLUMNS:,} columns, and the table has "
                f"{len(frame):,} and {frame.shape[1]:,}. Save it as CSV or Parquet."
            )
        sheet = self._book.add_worksheet(name)
        sheet.freeze_panes(1, 0)
        for column, title in enumerate(frame.columns):
            sheet.set_column(column, column, min(max(len(title) + 2, 20), 50))
            _write_text(sheet, 0, column, title, self._bold)
            for row, cell in _cells(frame.iloc[:, column]):
                self._write(sheet, row, column, cell)

    def _write(self, sheet: Any, row: int, column: int, cell: Any) -> None:
        match cell:
            case bool():
                sheet.write_boolean(row, column, cell)
            case int() | float() | Decimal() if _fits_a_sheet(cell):
                sheet.write_number(row, column, float(cell))
            case dt.date() if cell.year > 1900 and getattr(cell, "tzinfo", None) is None:
                has_time = isinstance(cell, dt.datetime) and cell.time() != dt.time()
                sheet.write_datetime(row, column, cell, self._moment if has_time else self._day)
            case _:
                self.as_text += isinstance(cell, int | float | Decimal | dt.date)
                _write_text(sheet, row, column, str(cell))


def _cells(column: pd.Series[Any]) -> Iterator[tuple[int, Any]]:
    for row, cell in enumerate(column.tolist(), start=1):
        if not is_missing(cell):
            yield row, cell.item() if isinstance(cell, np.number | np.bool_) else cell


def _fits_a_sheet(number: int | float | Decimal) -> bool:
    if isinstance(number, float):
        return math.isfinite(number)
    return Decimal(number).is_finite() and Decimal(f"{Decimal(number):.{_SHEET_DIGITS}g}") == number


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    if len(text) > _CELL_CHARS:
        raise ValueError(
            f"Row {row} has a text of {len(text):,} characters, and a cell holds {_CELL_CHARS:,}. "
            "Save the table as CSV or Parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # The library would take this for its own XML.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text, style)
