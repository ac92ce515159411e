"""Writes tables as worksheets, with number formats, fitted columns, a frozen header and filters."""

from __future__ import annotations

import datetime as dt
import io
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from rlm.presentation.figures import Column, Style, is_number, text_of
from rlm.presentation.jsonable import encodable

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARS = 1_048_575, 16_384, 32_767
"""Excel's limits. The header is not counted among the rows."""
_DIGITS, _WIDEST, _MEASURED = 15, 60, 1000
_PICTURE_PIXELS, _ROW_PIXELS = 620, 20
_LINE_POINTS, _MOST_POINTS = 15, 409
_HEADER = {"bold": True, "bg_color": "#E8EEF6", "bottom": 1, "valign": "top", "text_wrap": True}
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_MONEY_PLACES = 4
_ROUNDS_TO_MIDNIGHT = dt.time(23, 59, 59, 500_000)


class Workbook:
    """An xlsx file being written. Each cell's type is named, or the library would make formulas of text."""

    def __init__(self) -> None:
        import xlsxwriter

        self._sink = io.BytesIO()
        self.book = xlsxwriter.Workbook(self._sink, {"in_memory": True})
        self.book.set_properties({"created": dt.datetime(2000, 1, 1)})  # So that one value has one hash.
        self._formats: dict[str, Any] = {}
        self.as_text = 0
        """How many values no cell could hold exactly, and so were written as text."""
        self.shortened = 0
        """How many quotients were rounded to a cell's digits, or times cut to stay within their day."""

    def close(self) -> bytes:
        self.book.close()
        return self._sink.getvalue()

    def format(self, **properties: Any) -> Any:
        if (key := repr(properties)) not in self._formats:
            self._formats[key] = self.book.add_format(properties)
        return self._formats[key]

    def add_sheet(self, name: str) -> Any:
        sheet = self.book.add_worksheet(_NOT_IN_XML.sub("\ufffd", name))
        sheet.set_paper(9)  # A4.
        sheet.fit_to_pages(1, 0)
        sheet.set_footer("&L&A&RPage &P of &N")
        return sheet

    def add_table(
        self, name: str, columns: Sequence[Column], rows: slice = slice(None), *, widest: int = _WIDEST
    ) -> Any:
        count = len(columns[0].values[rows])
        if count > SHEET_ROWS or len(columns) > SHEET_COLUMNS:
            raise too_large(count, len(columns))
        sheet, widths = self.add_sheet(name), [_width(column, widest) for column in columns]
        lines: dict[int, int] = {}
        for at, (column, width) in enumerate(zip(columns, widths, strict=True)):
            sheet.set_column(at, at, width)
            plain, wrapped = self.formats_for(column.style), self.formats_for(column.style, wrap=True)
            for row, value in enumerate(self._of_one_type(column.values[rows]), 1):
                if type(value) is str and (len(value) > width - 2 or "\n" in value):
                    lines[row] = max(lines.get(row, 1), lines_in(value, width))
                    self.write(sheet, row, at, value, wrapped)
                elif value is not None:
                    self.write(sheet, row, at, value, plain)
        for row, count_of_lines in lines.items():
            set_lines(sheet, row, count_of_lines)
        self.add_header(sheet, columns, count)
        if sum(widths) > 90:
            sheet.set_landscape()
        return sheet

    def _of_one_type(self, values: list[Any]) -> list[Any]:
        """Make all of a column's numbers text if one must be, since SUM would skip that one in silence."""
        if not any(is_number(value) and _is_too_long(value) for value in values):
            return values
        self.as_text += sum(map(is_number, values))
        return [str(value) if is_number(value) else value for value in values]

    def add_header(self, sheet: Any, columns: Sequence[Column], rows: int) -> None:
        for at, column in enumerate(columns):
            side = {"align": "right", "indent": 2} if column.is_numeric else {"align": "left", "indent": 1}
            write_text(sheet, 0, at, column.name, self.format(**_HEADER, **side))
        set_lines(sheet, 0, max(lines_in(column.name, _WIDEST) for column in columns))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, rows, len(columns) - 1)
        sheet.repeat_rows(0)

    def formats_for(self, style: Style, *, wrap: bool = False, **more: Any) -> dict[str, Any]:
        number = ("#,##0" if style.grouped else "0") + (f".{'0' * style.places}" if style.places else "")
        more = {"valign": "top", **more}
        left = {"align": "left", "indent": 1} | more  # Apart from a number in the cell before.
        return {
            "number": self.format(num_format="General" if style.places is None else number, **more),
            "date": self.format(num_format="yyyy-mm-dd hh:mm:ss" if style.timed else "yyyy-mm-dd", **left),
            "text": self.format(num_format="@", text_wrap=wrap, **left),
            "long text": self.format(text_wrap=wrap, **left),  # Excel shows a long "@" cell as ####.
        }

    def write(self, sheet: Any, row: int, column: int, value: Any, formats: dict[str, Any]) -> None:
        match value:
            case str():
                write_text(sheet, row, column, value, formats["text" if len(value) < 256 else "long text"])
            case bool():
                sheet.write_boolean(row, column, value, formats["long text"])
            case int() | float() | Decimal() if _fits(value):
                sheet.write_number(row, column, float(value), formats["number"])
            case Decimal() if _is_quotient(value):
                self.shortened += 1
                sheet.write_number(row, column, float(f"{value:.{_DIGITS}g}"), formats["number"])
            case dt.datetime() if value.tzinfo is None and value.time() >= _ROUNDS_TO_MIDNIGHT:
                self.shortened += 1  # It would show as the next day, and 9999-12-31 has none.
                self.write(sheet, row, column, value.replace(microsecond=0), formats)
            case dt.date() if value.year > 1900 and getattr(value, "tzinfo", None) is None:
                sheet.write_datetime(row, column, value, formats["date"])
            case int() | float() | Decimal() | dt.date():
                self.as_text += 1
                self.write(sheet, row, column, str(value), formats)
            case _:
                self.write(sheet, row, column, text_of(value, Style()), formats)


def add_pictures(sheet: Any, row: int, pngs: Sequence[bytes]) -> None:
    """Insert pictures one below the other, each as wide as a page allows."""
    from xlsxwriter.image import Image

    for png in pngs:
        image = Image(io.BytesIO(png))
        width, height = (size * 96 / image.x_dpi for size in (image.width, image.height))
        scale = min(1, _PICTURE_PIXELS / width)
        sheet.insert_image(row, 1, image, {"x_scale": scale, "y_scale": scale, "description": "A chart"})
        row += math.ceil(height * scale / _ROW_PIXELS) + 1


def lines_in(text: str, width: float) -> int:
    """How many lines a text takes once it is wrapped in a column of that width."""
    return sum(math.ceil(len(line) * 1.1 / width) or 1 for line in text.split("\n"))


def set_lines(sheet: Any, row: int, lines: int) -> None:
    """Make a row tall enough for so many lines, which LibreOffice does not do by itself."""
    sheet.set_row(row, min(lines * _LINE_POINTS + 2, _MOST_POINTS))


def too_large(rows: int, columns: int) -> ValueError:
    return ValueError(
        f"A sheet holds {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns, and the table has "
        f"{rows:,} and {columns:,}. Save it as CSV or Parquet."
    )


def write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    text = encodable(text)
    if len(text) > CELL_CHARS:
        raise ValueError(
            f"Row {row} has a text of {len(text):,} characters, and a cell holds {CELL_CHARS:,}. "
            "Save the table as CSV or Parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # The library would take this for its own XML.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)


def _width(column: Column, widest: int) -> float:
    """A column's width, from a sample and its extremes. A number too wide for its cell shows as ####."""
    values = column.values[:: max(len(column.values) // _MEASURED, 1)]
    if column.is_numeric:
        numbers = [value for value in column.values if value is not None and value == value]
        values += [min(numbers, default=0), max(numbers, default=0)]
    lines = (line for value in values for line in text_of(value, column.style).split("\n"))
    return min(max(max(map(len, lines), default=0) * 1.1 + 4, len(column.name) * 1.1 + 5), widest)


def _fits(number: int | float | Decimal) -> bool:
    if isinstance(number, float):
        return math.isfinite(number)
    if isinstance(number, int) and abs(number) < 10**_DIGITS:
        return True
    return Decimal(number).is_finite() and Decimal(f"{Decimal(number):.{_DIGITS}g}") == number


def _is_quotient(number: Decimal) -> bool:
    """Whether it has more places than an amount has, and keeps its cents when rounded to a cell's digits."""
    places = len(f"{number:f}".partition(".")[2].rstrip("0"))
    return places > _MONEY_PLACES and number.adjusted() < _DIGITS - 2


def _is_too_long(number: int | float | Decimal) -> bool:
    if isinstance(number, float) or _fits(number):
        return False
    return Decimal(number).is_finite() and not _is_quotient(Decimal(number))
