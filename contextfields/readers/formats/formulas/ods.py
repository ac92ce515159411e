"""Finds the formulas of an ods workbook whose saved results cannot be trusted. None is computed."""

import re
import zipfile

from contextfields.readers.formats.formulas.findings import Place
from contextfields.readers.formats.workbook.sparse_ods import runs_in, sheets_in

_SPREADSHEET = re.compile(rb"<meta:generator>[^<]*(?:Office|Gnumeric|Calligra)")
_EXCEL = re.compile(rb"<meta:generator>MicrosoftOffice")
_MANUAL = re.compile(rb'config:name="AutoCalculate"[^>]*>false')
_FORMULA = re.compile(rb"""table:formula=("[^"]*"|'[^']*')""")
_CONSTANT = re.compile(rb"""table:formula=["'](?:\w+:)?=-?[0.]*[1-9][\d.]*["']""")
_VOLATILE = re.compile(rb"\b(?:TODAY|NOW|RAND|RANDBETWEEN|INDIRECT|OFFSET|CELL|INFO)\(")
_RESULT = re.compile(rb"""office:(?:\w+-)?value=["']([^"']*)""")
_STAND_INS = (None, b"", b"0", b"0.0")


def untrusted_formulas(archive: zipfile.ZipFile, content: bytes) -> dict[str, list[Place]]:
    """The cells whose formulas have no result to rely on, by the name of each sheet."""
    if b"table:formula=" not in content:
        return {}
    about = b"".join(
        archive.read(name) for name in ("meta.xml", "settings.xml") if name in archive.namelist()
    )
    is_manual = bool(_MANUAL.search(about))
    if is_manual or not _SPREADSHEET.search(about):
        return {name: _in_sheet(xml, is_manual) for name, xml in sheets_in(content)}
    if _EXCEL.search(about) or not _keeps_stand_ins(content):
        return {}
    return {
        name: [place for place, result in _results(xml).items() if result in _STAND_INS]
        for name, xml in sheets_in(content)
    }


def _keeps_stand_ins(content: bytes) -> bool:
    """Whether it was converted without being calculated, as LibreOffice does but for volatile formulas."""

    def has_result(formula: re.Match[bytes]) -> bool:
        tag = content[content.rfind(b"<", 0, formula.start()) : content.find(b">", formula.end())]
        found = _RESULT.search(tag)
        return not found or found[1] not in _STAND_INS

    steady = (formula for formula in _FORMULA.finditer(content) if not _VOLATILE.search(formula[1]))
    return not any(map(has_result, steady)) or not all(map(has_result, _CONSTANT.finditer(content)))


def _in_sheet(xml: bytes, is_manual: bool) -> list[Place]:
    results = _results(xml)
    if is_manual or all(result in _STAND_INS for result in results.values()):
        return list(results)
    return [place for place, result in results.items() if result is None]


def _results(xml: bytes) -> dict[Place, bytes | None]:
    results: dict[Place, bytes | None] = {}
    for row, cell in runs_in(xml):
        if cell and b"table:formula=" in cell.tag[0]:
            has_text = xml.startswith(b"<text:p", cell.tag.end())
            found = _RESULT.search(cell.tag[0])
            result = found[1] if found else b"text" if has_text else None
            # A run with no result may be of any length, and one cell of it is enough to name.
            rows, columns = (run.places if found else run.places[:1] for run in (row, cell))
            results |= {(line, column): result for line in rows for column in columns}
    return results
