"""Finds the formulas of an xls workbook whose saved results cannot be trusted. None can be computed.

The records are those of [MS-XLS]: Formula, CalcMode, CalcSaveRecalc, Uncalced and RecalcId.
"""

import io
import re
import struct
from collections.abc import Iterator

import olefile

from contextfields.readers.formulas.findings import Place

_FORMULA, _CALC_MODE, _UNCALCED, _SAVE_RECALC, _SHEET, _END = 0x06, 0x0D, 0x5E, 0x5F, 0x85, 0x0A
_BEGIN = 0x809
_CALCULATED = re.compile(rb"\xc1\x01\x08\x00\xc1\x01\x00\x00(?!\x00{4})")
"""A RecalcId that names the build of the spreadsheet that last calculated the workbook."""
_MAY_BE_BEHIND = (b"\x0d\x00\x02\x00\x00\x00", b"\x5e\x00\x02\x00\x00\x00")
_STAND_INS = (bytes(8), b"\x03\x00\x00\x00\x00\x00\xff\xff")
"""Zero and empty text, which libraries write in place of a result."""


def untrusted_formulas(data: bytes) -> dict[int, list[Place]]:
    """By each sheet's position in the workbook."""
    with olefile.OleFileIO(io.BytesIO(data)) as container:
        if not container.exists("Workbook"):
            return {}
        stream = container.openstream("Workbook").read()
    was_calculated = bool(_CALCULATED.search(stream))
    if was_calculated and not any(record in stream for record in _MAY_BE_BEHIND):
        return {}
    starts = [int.from_bytes(body[:4], "little") for _, body in _records(stream, 0, {_SHEET})]
    return {at: _in_sheet(stream, start, was_calculated) for at, start in enumerate(starts)}


def _in_sheet(stream: bytes, start: int, was_calculated: bool) -> list[Place]:
    results: dict[Place, bytes] = {}
    settings: dict[int, bool] = {}
    for kind, body in _records(stream, start, {_FORMULA, _CALC_MODE, _UNCALCED, _SAVE_RECALC}):
        if kind == _FORMULA:
            results[int.from_bytes(body[:2], "little"), int.from_bytes(body[2:4], "little")] = body[6:14]
        else:
            settings[kind] = any(body)
    is_manual = not settings.get(_CALC_MODE, True) and not settings.get(_SAVE_RECALC, True)
    has_none = not was_calculated and all(result in _STAND_INS for result in results.values())
    return list(results) if is_manual or _UNCALCED in settings or has_none else []


def _records(stream: bytes, at: int, wanted: set[int]) -> Iterator[tuple[int, bytes]]:
    """Those of one part of the stream, in which a chart is a part of its own."""
    depth = 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        at += 4 + size
        if kind in wanted:
            yield kind, stream[at - size : at]
        elif kind == _BEGIN:
            depth += 1
        elif kind == _END and not (depth := depth - 1):
            return
