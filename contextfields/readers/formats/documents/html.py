"""Web pages, and the spreadsheets that are web pages underneath."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contextfields.loaded import Loaded
from contextfields.locations import Location
from contextfields.markup.html import hidden_in, lines_in, parse, visible_text
from contextfields.markup.marks import one_cell
from contextfields.notes import Notes
from contextfields.options import Table, given_options
from contextfields.readers.content import Content
from contextfields.readers.decoding import read_text
from contextfields.readers.format import Format
from contextfields.readers.formats.bank_statements import warn_if_statement
from contextfields.readers.formats.documents.common import (
    Cell,
    DocumentTable,
    parts_of,
    refuse_expansion,
    spread,
)
from contextfields.readers.formats.text import text_value
from contextfields.readers.formats.workbook.workbooks import Workbook
from contextfields.values.document import Document

if TYPE_CHECKING:
    from contextfields.readers.tables.parts import Part


class Html(Format):
    """A web page. Its string is the text that a reader sees, and `html` is its source."""

    name = "HTML"
    suffixes = (".html", ".htm", ".xhtml")
    kind = "document"

    def tables(self, content: Content, options: Table, notes: Notes) -> list[Part]:
        source = read_text(content, notes)
        refuse_expansion(content.path, content.size, len(source))
        return parts_in(source, content.path, options, notes)

    def read(self, content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded | list[Part]:
        if as_table:
            return self.tables(content, options, notes)
        warn_if_statement(content, notes)
        loaded, path = text_value(content, notes), str(content.path)
        if not isinstance(source := loaded.value, str):
            return loaded
        refuse_expansion(content.path, content.size, len(source))
        return Loaded(Document._of([visible_text(source, path)], path, given_options(options), source))


class HtmlSheet(Format):
    """A web page under a workbook's name, as many systems export one."""

    name = "HTML"

    def resembles(self, content: Content) -> bool:
        is_named = content.suffix in Workbook.suffixes
        return is_named and content.is_markup and bool(re.search(r"(?i)<tr\b", content.start))

    def tables(self, content: Content, options: Table, notes: Notes) -> list[Part]:
        return Html().tables(content, options, notes)


def parts_in(source: str, path: Path, options: Table, notes: Notes) -> list[Part]:
    root = parse(source, str(path))
    hidden = hidden_in(root, "//table")
    if any(element.tag == "tr" for element in hidden):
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
    """A table's cell. One that holds a table of its own only lays the page out, and counts as empty."""
    is_layout = len(element.findall(".//tr")) > 1
    text = "" if is_layout else one_cell(lines_in(element))
    across, down = (element.get(name, "").strip() for name in ("colspan", "rowspan"))
    return Cell(text, *(max(int(span[:9]), 1) if span.isdecimal() else 1 for span in (across, down)))
