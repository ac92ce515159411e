"""Finds the formulas of an xls workbook whose saved results cannot be trusted. None can be computed.

The records are those of [MS-XLS]: Formula, CalcMode, CalcSaveRecalc, Uncalced, RecalcId and WriteAccess.
"""

import re

from contextfields.readers.formats.formulas.findings import Place
from contextfields.readers.formats.workbook.biff import records, sheet_starts

_FORMULA, _CALC_MODE, _UNCALCED, _SAVE_RECALC = 0x06, 0x0D, 0x5E, 0x5F
_CALCULATED = re.compile(rb"\xc1\x01\x08\x00\xc1\x01\x00\x00(?!\x00{4})")
"""A RecalcId that names the build of the spreadsheet that last calculated the workbook."""
_BY_LIBREOFFICE = b"\x5c\x00\x70\x00\x04\x00\x00Calc "
"""The WriteAccess record that it always writes."""
_CONSTANT = re.compile(rb"(?s)(?:\x1e(?!\x00{2}).{2}|\x1f(?!\x00{8}).{8})\x13?")
"""The tokens of a formula that is one figure other than 0, with any minus sign."""
_ALWAYS_CALCULATED = 0x01
_MAY_BE_BEHIND = (b"\x0d\x00\x02\x00\x00\x00", b"\x5e\x00\x02\x00\x00\x00")
_STAND_INS = (bytes(8), b"\x03\x00\x00\x00\x00\x00\xff\xff")
"""Zero and empty text, which libraries write in place of a result."""


def untrusted_formulas(stream: bytes) -> dict[int, list[Place]]:
    """The cells whose formulas have no result to rely on, by the offset of each sheet's records."""
    starts = sheet_starts(stream)
    has_stand_ins = _BY_LIBREOFFICE in stream and _keeps_stand_ins(stream, starts)
    return {start: _in_sheet(stream, start, has_stand_ins=has_stand_ins) for start in starts}


def _keeps_stand_ins(stream: bytes, starts: list[int]) -> bool:
    """Whether it was converted without being calculated, as LibreOffice does but for volatile formulas."""
    formulas = (body for start in starts for _, body in records(stream, start, {_FORMULA}))
    has_none = True
    for body in (body for body in formulas if len(body) > 22 and not body[14] & _ALWAYS_CALCULATED):
        if any(body[6:14]):
            has_none = False
        elif _CONSTANT.fullmatch(body, 22):
            return True
    return has_none


def _in_sheet(stream: bytes, start: int, *, has_stand_ins: bool) -> list[Place]:
    was_calculated = bool(_CALCULATED.search(stream))
    if (
        was_calculated
        and not has_stand_ins
        and all(stream.find(record, start) < 0 for record in _MAY_BE_BEHIND)
    ):
        return []
    results: dict[Place, bytes] = {}
    settings: dict[int, bool] = {}
    for kind, body in records(stream, start, {_FORMULA, _CALC_MODE, _UNCALCED, _SAVE_RECALC}):
        if kind == _FORMULA:
            results[int.from_bytes(body[:2], "little"), int.from_bytes(body[2:4], "little")] = body[6:14]
        else:
            settings[kind] = any(body)
    is_manual = not settings.get(_CALC_MODE, True) and not settings.get(_SAVE_RECALC, True)
    has_none = not was_calculated and all(result in _STAND_INS for result in results.values())
    if is_manual or _UNCALCED in settings or has_none:
        return list(results)
    return [place for place, result in results.items() if has_stand_ins and not any(result)]
