"""The format of Excel and OpenDocument workbooks. `sheets.py` reads them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.format import Format

if TYPE_CHECKING:
    from contextfields.readers.format import Tables


class Workbook(Format):
    name = "workbook"
    suffixes = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    signature = rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"  # The container of an xls file. The others are zips.
    why_no_tables = "every sheet is empty."

    def recognises(self, content: Content) -> bool:
        if not content.is_zip:
            return super().recognises(content)
        with content.zip() as archive:
            names = set(archive.namelist())
            is_open_document = "mimetype" in names and b"opendocument.spreadsheet" in archive.read("mimetype")
        return is_open_document or bool(names & {"xl/workbook.xml", "xl/workbook.bin"})

    def tables(self, content: Content, options: Table, notes: Notes) -> Tables:
        from contextfields.readers.formats.workbook.sheets import sheet_parts

        return sheet_parts(content, options, notes)
