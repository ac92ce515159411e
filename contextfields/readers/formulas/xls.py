"""Finds the formulas of an xls workbook whose saved results cannot be trusted. None can be computed.

The records are those of [MS-XLS]: Formula, CalcMode, CalcSaveRecalc, Uncalced and RecalcId.
"""

import re

from contextfields.readers.biff import records
from contextfields.readers.formulas.findings import Place

_FORMULA, _CALC_MODE, _UNCALCED, _SAVE_RECALC = 0x06, 0x0D, 0x5E, 0x5F
_CALCULATED = re.compile(rb"\xc1\x01\x08\x00\xc1\x01\x00\x00(?!\x00{4})")
"""A RecalcId that names the build of the spreadsheet that last calculated the workbook."""
_MAY_BE_BEHIND = (b"\x0d\x00\x02\x00\x00\x00", b"\x5e\x00\x02\x00\x00\x00")
_STAND_INS = (bytes(8), b"\x03\x00\x00\x00\x00\x00\xff\xff")
"""Zero and empty text, which libraries write in place of a result."""


def untrusted_formulas(stream: bytes, start: int) -> list[Place]:
    """Those of the sheet whose records begin at `start`."""
    was_calculated = bool(_CALCULATED.search(stream))
    if was_calculated and all(stream.find(record, start) < 0 for record in _MAY_BE_BEHIND):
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
    return list(results) if is_manual or _UNCALCED in settings or has_none else []
