"""Decides whether an xlsx workbook's saved results can be trusted, and puts right those that cannot.

The results go back into the sheet's XML, so that they are then read like any others, dates included.
"""

import html
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree import ElementTree

from contextfields.readers.formats.formulas.arithmetic import NOISE
from contextfields.readers.formats.formulas.engine import Cell, Request, Result, agree, compute
from contextfields.readers.formats.formulas.findings import Findings
from contextfields.readers.formats.workbook.sparse_sheets import column_number

HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row\b(?=[^>]*\bhidden="(?:1|true)")[^>]*?\br="(\d+)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
_AFTER_FORMULA = rb"<(?:/(?:\w+:)?f|(?:\w+:)?f\b[^>]*/)>\s*"
_NO_RESULT = re.compile(_AFTER_FORMULA + rb"(?:</|(?P<empty><(?:\w+:)?v\s*(?:/>|></)))")
_ZERO = re.compile(_AFTER_FORMULA + rb"<(?:\w+:)?v>0(?:\.0+)?<")
_OTHER_RESULT = re.compile(_AFTER_FORMULA + rb"<(?:\w+:)?v>(?!0(?:\.0+)?<|<)")
_CELL = (
    rb"<(?P<prefix>(?:\w+:)?)c(?P<attributes>(?:\s[^>]*)?)(?<!/)>\s*"
    rb"(?P<formula><(?P=prefix)f\b[^>]*?(?:/>|>[^<]*</(?P=prefix)f>))%s\s*"
    rb"(?P<result><(?P=prefix)v\b[^>]*?(?:/>|>(?P<value>[^<]*)</(?P=prefix)v>))?\s*</(?P=prefix)c>"
)
_FORMULA_CELL, _ANY_CELL = re.compile(_CELL % b""), re.compile(_CELL % b"?")
_ARRAY = re.compile(
    rb'<(?:\w+:)?f\b(?=[^>]*\bt="(?:array|dataTable)")[^>]*\bref="([A-Z]+)(\d+):([A-Z]+)(\d+)"'
)
_PLACE = re.compile(rb'\br="(([A-Z]+)(\d+))"')
_TYPE = re.compile(rb'\st="(\w+)"')
_LINK = re.compile(rb"\[(?:\d+|[^\]]*\.xl\w+)\]")
_TRUE = ("1", "true")


@dataclass(frozen=True)
class _Settings:
    """What the workbook says of its own calculation.

    Attributes:
        is_manual: It is calculated only on request.
        is_behind: It was saved without being calculated first.
        is_unfinished: Its writer left the calculation to whoever opens it.
        is_as_shown: It calculates with rounded figures, as the library does not.
        date_system: The year from which it counts days.
    """

    is_manual: bool
    is_behind: bool
    is_unfinished: bool
    is_as_shown: bool
    date_system: str

    @classmethod
    def of(cls, workbook: bytes) -> "_Settings":
        root = ElementTree.fromstring(workbook)
        element = root.find("{*}calcPr")
        is_1904 = any(found.get("date1904") in _TRUE for found in root.iterfind("{*}workbookPr"))
        stated = {} if element is None else element.attrib
        off = {name for name, value in stated.items() if value in ("0", "false")}
        is_manual = stated.get("calcMode") == "manual"
        return cls(
            is_manual,
            is_behind=(is_manual and "calcOnSave" in off) or "calcCompleted" in off,
            is_unfinished=element is None or stated.get("fullCalcOnLoad") in _TRUE,
            is_as_shown="fullPrecision" in off,
            date_system="1904" if is_1904 else "1900",
        )


class _Formula(NamedTuple):
    """A cell that a formula fills. `cell` is None where the file does not give its place."""

    xml: re.Match[bytes]
    name: str
    cell: Cell | None
    saved: Result
    is_in_array: bool

    @property
    def is_zero(self) -> bool:
        return type(self.saved) is not bool and self.saved in (0, "0")


def recalculated(
    data: bytes, archive: zipfile.ZipFile, members: Mapping[str, str], sheets: Mapping[str, bytes]
) -> dict[str, tuple[bytes, Findings]]:
    """New XML for those of `sheets` whose saved results were in doubt. `members` has every sheet's path."""
    sheets = {name: xml for name, xml in sheets.items() if _FORMULA.search(xml)}
    if not sheets:
        return {}
    settings = _Settings.of(archive.read("xl/workbook.xml"))
    is_flagged = settings.is_manual or settings.is_behind or settings.is_unfinished
    if not (is_flagged or any(map(_lacks_results, sheets.values()))):
        return {}
    formulas, hides_rows = {}, False
    for name, member in members.items():
        xml = sheets.get(name) or (archive.read(member) if member else b"")
        formulas[name] = list(_formulas(name, xml))
        hides_rows |= b"hidden=" in xml and bool(HIDDEN_ROW.search(xml))
    everywhere = [formula for found in formulas.values() for formula in found]
    results = _results(data, everywhere, settings, hides_rows=hides_rows)
    changed = [
        formula
        for formula in everywhere
        if (result := results.get(formula.cell)) is not None and not agree(formula.saved, result)
    ]
    if not is_flagged and not any(formula.saved is None or formula.is_zero for formula in changed):
        results, changed = {}, []  # A spreadsheet calculated it, and knows better than the library.
    replaced = [formula for formula in changed if formula.saved is not None]
    trust = _Trust(
        zeros_stand_in=not settings.is_manual and (settings.is_unfinished or bool(replaced)),
        is_outdated=settings.is_behind or any(settings.is_manual or not old.is_zero for old in replaced),
        is_flagged=is_flagged,
    )
    return {name: _corrected(xml, formulas[name], results, trust) for name, xml in sheets.items()}


@dataclass(frozen=True)
class _Trust:
    """How far the saved results can be relied on, once those that can be computed have been compared."""

    zeros_stand_in: bool
    is_outdated: bool
    is_flagged: bool

    def lacks_result(self, formula: _Formula) -> bool:
        return formula.saved is None or (formula.is_zero and self.zeros_stand_in)


def _lacks_results(xml: bytes) -> bool:
    """Whether some formula has no saved result, or all of them have 0."""
    for gap in _NO_RESULT.finditer(xml):
        tag = xml.rfind(b"<", 0, xml.rfind(b' r="', 0, gap.start()))
        if not gap["empty"] or b't="str"' not in xml[tag : xml.find(b">", tag)]:  # Empty text is a result.
            return True
    return not _OTHER_RESULT.search(xml) and bool(_ZERO.search(xml))


def _formulas(sheet: str, xml: bytes) -> Iterator[_Formula]:
    arrays = [
        (range(int(top), int(bottom) + 1), range(column_number(left) + 1, column_number(right) + 2))
        for left, top, right, bottom in _ARRAY.findall(xml)
    ]
    for found in (_ANY_CELL if arrays else _FORMULA_CELL).finditer(xml):
        name, cell, is_in_array = "a cell", None, False
        if place := _PLACE.search(found["attributes"]):
            name, row, column = place[1].decode(), int(place[3]), column_number(place[2]) + 1
            cell = sheet, row, column
            is_in_array = any(row in rows and column in columns for rows, columns in arrays)
        kind = typed[1] if (typed := _TYPE.search(found["attributes"])) else b"n"
        # Shared text and ISO dates are written only by what has calculated them.
        if (found["formula"] or is_in_array) and kind not in (b"s", b"d"):
            yield _Formula(found, name, cell, _saved(found, kind), is_in_array)


def _saved(cell: re.Match[bytes], kind: bytes) -> Result:
    text = (cell["value"] or b"").decode(errors="replace")
    if kind == b"str":
        return html.unescape(text) if cell["result"] else None
    if not text:
        return None
    if kind == b"e":
        return {"error": text}
    try:
        return bool(float(text)) if kind == b"b" else float(text)
    except ValueError:
        return None


def _results(
    data: bytes, formulas: list[_Formula], settings: _Settings, *, hides_rows: bool
) -> dict[Cell | None, Result]:
    placed = {formula.cell: formula for formula in formulas if formula.cell}
    if settings.is_as_shown or len(placed) < len(formulas):
        return {}
    has_results = any(formula.saved is not None and not formula.is_zero for formula in formulas)
    zeros_count = has_results and (settings.is_manual or not settings.is_unfinished)
    request = Request(
        list(placed),
        [cell for cell, formula in placed.items() if formula.is_in_array],
        [cell for cell, formula in placed.items() if _LINK.search(formula.xml["formula"] or b"")],
        [formula.saved if zeros_count or not formula.is_zero else None for formula in placed.values()],
        hides_rows,
        settings.date_system,
    )
    return dict(zip(placed, compute(data, request), strict=True))


def _corrected(
    xml: bytes, formulas: list[_Formula], results: Mapping[Cell | None, Result], trust: _Trust
) -> tuple[bytes, Findings]:
    findings, pieces, done = Findings(), [], 0
    for formula in formulas:
        result = results.get(formula.cell)
        if result is not None and agree(formula.saved, result):
            continue
        if result is not None and trust.lacks_result(formula):
            findings.computed.append(formula.name)
        elif result is not None:
            findings.outdated[formula.name] = _shown(formula.saved), _shown(result)
        elif trust.lacks_result(formula):
            findings.emptied[formula.name] = None
        elif trust.is_outdated:
            findings.emptied[formula.name] = _shown(formula.saved)
        else:
            findings.unchecked += [formula.name] if trust.is_flagged else []
            continue
        pieces += [xml[done : formula.xml.start()], _cell_with(formula.xml, result)]
        done = formula.xml.end()
    return b"".join([*pieces, xml[done:]]) if pieces else xml, findings


def _cell_with(cell: re.Match[bytes], result: Result) -> bytes:
    prefix, attributes = cell["prefix"].decode(), _TYPE.sub(b"", cell["attributes"]).decode()
    if result is None:
        return f"<{prefix}c{attributes}/>".encode()
    if isinstance(result, dict):
        kind, value = "e", result["error"]
    elif isinstance(result, bool):
        kind, value = "b", str(int(result))
    elif isinstance(result, str):
        kind, value = "str", html.escape(result)
    else:
        kind, value = "n", repr(result if abs(result) > NOISE else 0)
    return f'<{prefix}c{attributes} t="{kind}"><{prefix}v>{value}</{prefix}v></{prefix}c>'.encode()


def _shown(result: Result) -> str:
    if isinstance(result, dict):
        return result["error"]
    return f"{result:,.15g}" if type(result) is float else str(result)
