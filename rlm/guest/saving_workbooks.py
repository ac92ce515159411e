"""Tables as xlsx, and workbooks that a step formatted itself."""

import io
from collections.abc import Mapping
from typing import Any

from rlm.guest.saving_tables import Written, as_frame, columns_of, in_memory, is_table
from rlm.presentation import sheets
from rlm.presentation.office import repeatable


def as_xlsx(value: Any) -> Written:
    """Writes a value as a workbook.

    A mapping from names to tables gives a sheet for each. The host inspects a ready-made workbook.
    """
    if type(value).__module__.startswith("openpyxl.workbook"):
        value.save(sink := io.BytesIO())
        value = sink.getvalue()
    if isinstance(value, bytes):
        return Written(repeatable(value))
    named = (
        isinstance(value, Mapping) and value and all(is_table(in_memory(table)) for table in value.values())
    )
    frames = {str(name): as_frame(table) for name, table in (value if named else {"Sheet1": value}).items()}
    book = sheets.Workbook()
    for name, frame in frames.items():
        if len(frame) > sheets.SHEET_ROWS:
            raise sheets.too_large(*frame.shape)
        book.add_table(name, columns_of(frame))
    counts = {
        "are written as text, since no cell can hold some of their column exactly": book.as_text,
        "were shortened: quotients to 15 digits, and times to stay within their day": book.shortened,
    }
    notes = tuple(f"{count:,} value(s) {what}." for what, count in counts.items() if count)
    return Written(book.close(), sum(map(len, frames.values())), notes)
