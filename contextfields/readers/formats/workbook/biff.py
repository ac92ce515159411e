"""The records of an xls workbook, as [MS-XLS] defines them, for what calamine does not tell."""

import io
import re
import struct
from collections.abc import Container, Iterator

import olefile

_BEGIN, _END, _SHEET, _ROW = 0x809, 0x0A, 0x85, 0x208
_HIDDEN = 0x20
_MAY_BE_HIDDEN = re.compile(rb"(?s)\x08\x02\x10\x00.{12}[\x20-\x3f\x60-\x7f\xa0-\xbf\xe0-\xff]")


def workbook_stream(data: bytes) -> bytes:
    """The records of an xls workbook. They are empty for Excel 95 or earlier, and for any other format."""
    if not data.startswith(olefile.MAGIC):
        return b""
    with olefile.OleFileIO(io.BytesIO(data)) as container:
        return bytes(container.openstream("Workbook").read()) if container.exists("Workbook") else b""


def sheet_starts(stream: bytes) -> list[int]:
    """Where each sheet's records begin, in the workbook's order."""
    return [int.from_bytes(body[:4], "little") for _, body in records(stream, 0, {_SHEET})]


def hidden_rows(stream: bytes, start: int) -> list[int]:
    """The numbers of a sheet's hidden rows, counting from 1."""
    if not _MAY_BE_HIDDEN.search(stream, start):
        return []
    rows = (body for _, body in records(stream, start, {_ROW}) if len(body) > 12)
    return [int.from_bytes(row[:2], "little") + 1 for row in rows if row[12] & _HIDDEN]


def records(stream: bytes, at: int, wanted: Container[int]) -> Iterator[tuple[int, bytes]]:
    """The type and body of the wanted records in the sheet, or the opening part, that begins there."""
    depth = 0  # A chart is a part within its sheet.
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        at += 4 + size
        if kind in wanted:
            yield kind, stream[at - size : at]
        elif kind == _BEGIN:
            depth += 1
        elif kind == _END and not (depth := depth - 1):
            return
