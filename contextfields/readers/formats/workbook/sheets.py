"""xlsx, xls and ods sheets as grids, with what a reader of values alone would miss."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from contextfields.errors import InputError
from contextfields.inference.grid import Grid, from_rows
from contextfields.inference.layout import data_rows
from contextfields.notes import Notes, at_lines
from contextfields.options import Table
from contextfields.readers.content import Content, explained
from contextfields.readers.formats.formulas import ods, xls, xlsx
from contextfields.readers.formats.formulas.findings import Findings, Place, cell_name
from contextfields.readers.formats.workbook import biff
from contextfields.readers.formats.workbook.sparse_ods import closed_sheets
from contextfields.readers.formats.workbook.sparse_sheets import (
    Closed,
    Kept,
    closed_up,
    closed_values,
    refuse_span,
    span_of,
)
from contextfields.readers.tables.parts import Part, choose

_ODS_HIDDEN = re.compile(rb'<table:table-row\b[^>]*table:visibility="(?:collapse|filter)"')
_ODS_TALL_CELL = re.compile(rb'table:number-rows-spanned="(?!1")')


@dataclass(frozen=True)
class _Unseen:
    """What calamine reads as an ordinary row or cell, or as an empty one.

    Attributes:
        untrusted: The cells of an xls or ods sheet whose formulas have no result to rely on.
        formulas: What became of an xlsx sheet's formulas.
        rewritten: An xlsx sheet's XML, if it is not the file's own.
    """

    hidden_rows: list[int] = field(default_factory=list)
    untrusted: list[Place] = field(default_factory=list)
    formulas: Findings = field(default_factory=Findings)
    rewritten: bytes | None = None
    closed: Closed | None = None
    is_ods: bool = False


def sheet_parts(content: Content, options: Table, notes: Notes) -> list[Part]:
    """A part for each sheet that holds anything, or for the one that `options` names."""
    sheets = _read_sheets(content, options, notes)
    return [Part.held(rows) for grid, about in sheets for rows in data_rows([grid], options, about)]


def _read_sheets(content: Content, options: Table, notes: Notes) -> Iterator[tuple[Grid, Notes]]:
    """Each sheet that holds anything, with the notes that are about it."""
    data = content.read()
    try:
        with explained(content.path):
            data, kept = _closed_if_ods(content.path, data)  # calamine reads every sheet of one at once.
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [meta for meta in book.sheets_metadata if meta.typ == SheetTypeEnum.WorkSheet]
        chosen = choose(content.path, [meta.name for meta in sheets], options.sheet, "sheet")
        with explained(content.path):
            unseen = _scan(content.path, data, book.sheet_names, chosen, notes)
        if rewritten := {name: extra.rewritten for name, extra in unseen.items() if extra.rewritten}:
            book = CalamineWorkbook.from_filelike(io.BytesIO(_with_sheets(data, rewritten)))
        for meta in (meta for meta in sheets if meta.name in chosen):
            about = notes.about(f"sheet {meta.name!r}") if len(chosen) > 1 else notes
            extra = unseen.get(meta.name, _Unseen())
            sheet = book.get_sheet_by_name(meta.name, load_merged_cells=not extra.is_ods)
            grid = _grid(content.path, sheet, extra, extra.closed or kept.get(meta.name))
            extra.formulas.report(about)
            if not any(mask.any() for mask in grid.filled):
                about.add("Empty, so left out.")
                continue
            if meta.visible != SheetVisibleEnum.Visible:
                about.warn("The sheet is hidden in the workbook, and was loaded.")
            _note_unseen(sheet, extra, about)
            yield grid, about
    except (CalamineError, ElementTree.ParseError, KeyError, OSError) as error:
        raise InputError(
            f"{content.path}: not a readable workbook ({error}). It may be damaged or need a password."
        ) from error


def _grid(path: Path, sheet: CalamineSheet, unseen: _Unseen, kept: Kept | None) -> Grid:
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    kept = kept or Kept(range(len(values)), range(len(values[0]) if values else 0))
    for row, column in unseen.untrusted:
        is_filled = row < len(values) and column < len(values[row])
        saved = values[row][column] if is_filled else ""
        place = _own_number(kept.rows, row), _own_number(kept.columns, column)
        unseen.formulas.emptied[cell_name(place)] = _text(saved) if saved else None
        if is_filled:
            values[row][column] = ""
    width = kept.columns[len(values[0]) - 1] + 1 if values else 0
    values, lines = closed_values(values, [row + 1 for row in kept.rows[: len(values)]])
    rows = [[cell if type(cell) is str else _text(cell) for cell in row] for row in values]
    grid = from_rows(str(path), rows, lines, sheet.name)
    if lines and lines[-1] > len(lines):
        grid = replace(grid, set_aside=(("blank", lines[-1] - len(lines)),))
    native = tuple(np.array([type(cell) is float for cell in cells]) for cells in zip(*values, strict=True))
    return replace(grid, fields=None, native=native or None, closed_columns=width - len(native))


def _own_number(kept: Sequence[int], position: int) -> int:
    return kept[position] if position < len(kept) else position


def _text(cell: float | str | date | time | timedelta | CellError) -> str:
    if isinstance(cell, float):
        # A spreadsheet shows 15 digits; beyond them is the noise of its arithmetic.
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{cell:.15g}"
    if isinstance(cell, CellError):
        return cell.value
    return cell.isoformat(" ") if isinstance(cell, datetime) else str(cell)


def _note_unseen(sheet: CalamineSheet, unseen: _Unseen, notes: Notes) -> None:
    if unseen.hidden_rows:
        notes.warn(f"Rows that are hidden in the sheet were loaded: {at_lines(unseen.hidden_rows)}.")
    merged = [] if unseen.is_ods else sheet.merged_cell_ranges  # calamine reads none from ods.
    if tall := [start[0] + 1 for start, end in merged if end[0] > start[0]]:
        notes.warn(f"Cells merged over several rows fill only the first, from {at_lines(sorted(set(tall)))}.")


def _scan(path: Path, data: bytes, names: list[str], chosen: list[str], notes: Notes) -> dict[str, _Unseen]:
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "xl/workbook.xml" in archive.namelist():
                members = _sheet_members(archive)
                sheets = {name: archive.read(members[name]) for name in chosen}
                corrected = xlsx.recalculated(data, archive, members, sheets)
                return {name: _scan_sheet(path, xml, corrected.get(name)) for name, xml in sheets.items()}
            if "content.xml" in archive.namelist():
                if _ODS_HIDDEN.search(content := archive.read("content.xml")):
                    notes.warn("Some rows are hidden in the workbook, and were loaded.")
                if _ODS_TALL_CELL.search(content):
                    notes.warn("Some cells are merged over several rows, and fill only the first.")
                found = ods.untrusted_formulas(archive, content)
                return {name: _Unseen(untrusted=found.get(name, []), is_ods=True) for name in chosen}
    if not (stream := biff.workbook_stream(data)):
        notes.add("In this format, hidden rows are loaded unmarked, and formulas' results are not checked.")
    untrusted = xls.untrusted_formulas(stream)
    return {
        name: _Unseen(biff.hidden_rows(stream, start), untrusted[start])
        for name, start in zip(names, biff.sheet_starts(stream), strict=False)
        if name in chosen
    }


def _sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {relation.attrib["Id"]: relation.attrib["Target"] for relation in relations}
    members = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheets/{*}sheet"):
        target = next((targets.get(v, "") for k, v in sheet.attrib.items() if k.endswith("}id")), "")
        members[sheet.attrib["name"]] = target[1:] if target.startswith("/") else f"xl/{target}"
    return members


def _closed_if_ods(path: Path, data: bytes) -> tuple[bytes, dict[str, Kept]]:
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "content.xml" in archive.namelist():
                content, kept = closed_sheets(path, archive.read("content.xml"))
                return _with_members(archive, {"content.xml": content}) if kept else data, kept
    return data, {}


def _with_sheets(data: bytes, sheets: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = _sheet_members(archive)
        return _with_members(archive, {members[name]: xml for name, xml in sheets.items()})


def _with_members(old: zipfile.ZipFile, replaced: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as new:
        for member in old.namelist():
            new.writestr(member, replaced.get(member) or old.read(member))
    return copy.getvalue()


def _scan_sheet(path: Path, own: bytes, corrected: tuple[bytes, Findings] | None) -> _Unseen:
    xml, formulas = corrected or (own, Findings())
    closed = closed_up(xml, cells := span_of(xml))
    refuse_span(path, len(closed.rows) * len(closed.columns) if closed else cells)
    read = closed.xml if closed else xml
    return _Unseen(
        [int(row) for row in xlsx.HIDDEN_ROW.findall(xml)] if b"hidden=" in xml else [],
        formulas=formulas,
        rewritten=None if read is own else read,
        closed=closed,
    )
