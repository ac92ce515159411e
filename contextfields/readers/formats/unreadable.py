"""Formats that are recognised only so that their error can say what to do."""

from __future__ import annotations

from typing import NoReturn

from contextfields.errors import InputError
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.format import Format
from contextfields.readers.formats.workbook.workbooks import Workbook

_OFFICE_FILES = {
    ".docx": "a Word file locked with a password. Save an unlocked copy.",
    ".doc": "a Word file in the old format. Open it, and save it as docx.",
    ".msg": "an Outlook message. Save its text and its attachments.",
    ".ppt": "a PowerPoint file. Save it as PDF.",
}


class OtherOfficeFile(Format):
    """A file that has the container of an xls workbook, and whose name shows that it is none."""

    name = "Office"
    signature = Workbook.signature
    kind = "other"

    def recognises(self, content: Content) -> bool:
        return super().recognises(content) and content.suffix in _OFFICE_FILES

    def tables(self, content: Content, options: Table, notes: Notes) -> NoReturn:
        raise InputError(f"{content.path}: {_OFFICE_FILES[content.suffix]}")


class _Unreadable(Format):
    kind = "other"
    advice = "If it is a scan, run OCR on it first."

    def read(self, content: Content, options: Table, notes: Notes, *, as_table: bool) -> NoReturn:
        raise InputError(f"{content.path}: {self.name} files cannot be read. {self.advice}")


class OldExcel(_Unreadable):
    name = "Excel 2 to 4"
    signature = rb"\x09[\0\x02\x04][\x04\x06]\0"
    advice = "Open it, and save it as xlsx."


class Tiff(_Unreadable):
    name = "TIFF"
    signature = rb"II\*\0|MM\0\*"


class Png(_Unreadable):
    name = "PNG"
    signature = rb"\x89PNG"


class Jpeg(_Unreadable):
    name = "JPEG"
    signature = rb"\xff\xd8\xff"


class Tar(_Unreadable):
    name = "tar"
    signature = rb".{257}ustar"
    advice = "Extract the text or tables first."
