"""Web pages, and the spreadsheets that are web pages underneath."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contextfields.loaded import Loaded
from contextfields.locations import Location
from contextfields.notes import Notes
from contextfields.options import Table, given_options
from contextfields.readers.content import Content
from contextfields.readers.decoding import read_text
from contextfields.readers.formats.documents.common import (
    Cell,
    DocumentTable,
    parts_of,
    refuse_expansion,
    spread,
)
from contextfields.readers.formats.documents.marks import one_cell
from contextfields.readers.formats.documents.markup import lines_in, parse
from contextfields.readers.formats.texts import read_as_table, read_text_file
from contextfields.values.document import Document

if TYPE_CHECKING:
    from contextfields.readers.tables.parts import Part

_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)


def read_html(content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded:
    if as_table:
        return read_as_table(content, options, notes)
    loaded = read_text_file(content, options, notes, as_table=False)
    if not isinstance(loaded.value, str):
        return loaded
    return Loaded(Document._of(loaded.value, str(content.path), given_options(options), None))


def html_parts(content: Content, options: Table, notes: Notes, *, stream: bool) -> list[Part]:
    source = read_text(content, options.encoding, notes)
    refuse_expansion(content.path, content.size, len(source))
    return parts_in(source, content.path, options, notes)


def parts_in(source: str, path: Path, options: Table, notes: Notes) -> list[Part]:
    root = parse(source, str(path))
    hidden = [one for one in root.xpath("//table//*[@style or @hidden]") if _is_hidden(one)]
    if any(one.tag == "tr" for one in hidden):
        notes.warn("Rows that the page hides were loaded. If a filter hid them, leave them out of any total.")
    for element in hidden:
        if element.tag not in ("tr", "td", "th", "tbody", "thead", "tfoot", "table"):
            notes.add("Hidden text within cells, such as a key for sorting, was left out.")
            element.drop_tree()
    return parts_of(_tables(root, str(path)), path, options, notes)


def _tables(root: Any, file: str) -> Iterator[DocumentTable]:
    for table in root.iter("table"):
        own = [row for row in table.iter("tr") if next(row.iterancestors("table")) is table]
        own.sort(key=lambda row: row.getparent().tag == "tfoot")
        rows = [[_cell(cell) for cell in row.iterchildren("td", "th")] for row in own]
        yield DocumentTable(spread(rows, file), [Location(file, page=1)] * len(rows))


def _cell(element: Any) -> Cell:
    """One that holds a table with rows of its own only lays the page out."""
    is_layout = len(element.findall(".//tr")) > 1
    text = "" if is_layout else one_cell(lines_in(element))
    across, down = (element.get(name, "").strip() for name in ("colspan", "rowspan"))
    return Cell(text, *(max(int(span[:9]), 1) if span.isdecimal() else 1 for span in (across, down)))


def _is_hidden(element: Any) -> bool:
    return "hidden" in element.attrib or bool(_HIDDEN.search(element.get("style", "")))
