"""Word files. python-docx opens them; its own `text` is not used, since that drops tracked insertions."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from contextfields.errors import InputError
from contextfields.loaded import Loaded
from contextfields.locations import Location
from contextfields.markup.marks import marked, one_cell
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.format import Format
from contextfields.readers.formats.documents.common import (
    Cell,
    DocumentTable,
    paged,
    parts_of,
    refuse_expansion,
    spread,
)

if TYPE_CHECKING:
    from contextfields.readers.tables.parts import Part

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNSEEN = ("del", "moveFrom", "Fallback", "pPr")
_ASIDES = ("header", "footer", "footnotes", "endnotes", "comments")


class Word(Format):
    name = "Word"
    suffixes = (".docx",)
    kind = "document"

    def recognises(self, content: Content) -> bool:
        if not content.is_zip:
            return False
        with content.zip() as archive:
            return "word/document.xml" in archive.namelist()

    def tables(self, content: Content, options: Table, notes: Notes) -> list[Part]:
        body, walk = _open(content).element.body, _Walk(str(content.path))
        walk.add(body)
        _note_changes(body, notes)
        return parts_of(walk.tables, content.path, options, notes)

    def read(self, content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded | list[Part]:
        if as_table:
            return self.tables(content, options, notes)
        return paged(content.path, _pages(content, notes), options)


def _pages(content: Content, notes: Notes) -> list[str]:
    document = _open(content)
    body, walk = document.element.body, _Walk(str(content.path))
    walk.add(body)
    pages = walk.texts()
    if asides := list(dict.fromkeys(_asides(document))):
        pages[-1] = "\n".join([pages[-1], *asides])
        notes.add("Headers, footers, footnotes and comments follow the last page's text.")
    if not _has(body, "lastRenderedPageBreak"):
        notes.add("The file records no layout, so pages are counted by its explicit breaks.")
    if _has(body, "numPr"):
        notes.add("Automatic numbers of clauses and lists are not in the text.")
    if not "".join(pages).strip() and _has(body, "drawing"):
        notes.warn("It holds only pictures, such as scans, which were not read. Run OCR on them.")
    _note_changes(body, notes)
    return pages


def _open(content: Content) -> Any:
    import docx

    data = io.BytesIO(content.read())
    try:
        with zipfile.ZipFile(data) as archive:
            markup = sum(
                entry.file_size for entry in archive.infolist() if entry.filename.endswith((".xml", ".rels"))
            )
        refuse_expansion(content.path, content.size, markup)
        return docx.Document(data)
    except InputError:
        raise
    except Exception as error:  # The archive, the XML and the package each have errors of their own.
        raise InputError(f"{content.path}: a damaged Word file, or not really one ({error}).") from error


def _has(body: Any, tag: str) -> bool:
    return next(body.iter(_W + tag), None) is not None


def _note_changes(body: Any, notes: Notes) -> None:
    if _has(body, "ins") or _has(body, "del"):
        notes.warn("Its tracked changes were read as accepted. If they are not agreed, reject them in Word.")


def _asides(document: Any) -> Iterator[str]:
    from docx.oxml import parse_xml

    for relation in document.part.rels.values():
        if (kind := relation.reltype.rpartition("/")[2]) in _ASIDES and not relation.is_external:
            walk = _Walk("")
            walk.add(parse_xml(relation.target_part.blob))
            if text := "\n".join(walk.texts()).strip():
                yield f"[{kind}] {text}"


@dataclass
class _Walk:
    """Gathers a document's text and tables.

    Pages break where Word last broke them, and at explicit breaks.
    """

    file: str
    pages: list[list[str]] = field(default_factory=lambda: [[]])
    tables: list[DocumentTable] = field(default_factory=list)

    @property
    def _location(self) -> Location:
        return Location(self.file, page=len(self.pages))

    def texts(self) -> list[str]:
        return ["".join(page).strip("\n") for page in self.pages]

    def add(self, element: Any) -> None:
        tag = str(element.tag).rpartition("}")[2]
        if tag == "t":
            self.pages[-1].append(_styled(element))
        elif tag == "br" and element.get(f"{_W}type") == "page":
            self.pages.append([])
        elif tag == "lastRenderedPageBreak":
            self._turn()
        elif tag in _CHARACTERS:
            self.pages[-1].append(_CHARACTERS[tag])
        elif tag == "tbl":
            self._add_table(element)
        elif tag == "p":
            self._add_paragraph(element)
        elif tag not in _UNSEEN:
            for child in element:
                self.add(child)

    def _turn(self) -> None:
        """Start a new page, unless this one is empty: Word also marks a page that a break has just begun."""
        if any(piece.strip() for piece in self.pages[-1]):
            self.pages.append([])

    def _add_paragraph(self, paragraph: Any) -> None:
        before = paragraph.find(f"{_W}pPr/{_W}pageBreakBefore")
        if _is_on(before):
            self._turn()
        for child in paragraph:
            self.add(child)
        self.pages[-1].append("\n")

    def _add_table(self, table: Any) -> None:
        rows: list[list[Cell]] = []
        locations, position, above = [], len(self.tables), dict[int, tuple[int, int]]()
        for row in _own(table, "tr", "tbl"):
            if row.find(f"{_W}trPr/{_W}del") is not None:
                continue
            column = _number(row, "trPr", "gridBefore", 0)
            rows.append([Cell("")] * min(column, 100))
            if _has(row, "lastRenderedPageBreak"):
                self._turn()
            for cell in _own(row, "tc", "tr"):
                merge, across = cell.find(f"{_W}tcPr/{_W}vMerge"), _number(cell, "tcPr", "gridSpan", 1)
                if merge is not None and merge.get(f"{_W}val") != "restart" and column in above:
                    line, at = above[column]
                    rows[line][at] = Cell(rows[line][at].text, across, len(rows) - line)
                else:
                    above[column] = len(rows) - 1, len(rows[-1])
                    rows[-1].append(Cell(self._text_of(cell), across))
                column += across
            locations.append(self._location)
            self.pages[-1].append("\t".join(cell.text for cell in rows[-1]) + "\n")
        self.tables.insert(position, DocumentTable(spread(rows, self.file), locations))

    def _text_of(self, cell: Any) -> str:
        inner = _Walk(self.file)
        inner.add(cell)
        self.tables += (
            DocumentTable(table.rows, [self._location] * len(table.rows)) for table in inner.tables
        )
        return one_cell(" ".join(inner.texts()).splitlines())


def _styled(text: Any) -> str:
    style = {
        str(setting.tag).rpartition("}")[2]: setting for setting in text.getparent().iterfind(f"{_W}rPr/*")
    }
    is_raised = "vertAlign" in style and style["vertAlign"].get(f"{_W}val") == "superscript"
    return marked(
        text.text or "", raised=is_raised, struck=_is_on(style.get("strike")) or _is_on(style.get("dstrike"))
    )


def _is_on(switch: Any) -> bool:
    return switch is not None and switch.get(f"{_W}val") not in ("0", "false")


def _own(parent: Any, tag: str, parent_tag: str) -> list[Any]:
    """An element's children with this tag, including those within content controls."""
    return [child for child in parent.iter(_W + tag) if next(child.iterancestors(_W + parent_tag)) is parent]


def _number(element: Any, properties: str, name: str, default: int) -> int:
    found = element.find(f"{_W}{properties}/{_W}{name}")
    text = "" if found is None else found.get(f"{_W}val", "")
    return int(text[:9]) if text.isdecimal() else default
