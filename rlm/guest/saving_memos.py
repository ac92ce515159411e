"""A Word memo, from Markdown or from what a saved page can be made of."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.shared import Cm, Pt
from markdown_it.tree import SyntaxTreeNode

from rlm.guest.saving_pages import Part, parts_of, source_text
from rlm.guest.saving_tables import Written, columns_of, is_table
from rlm.presentation import markdown
from rlm.presentation.jsonable import printable
from rlm.presentation.office import repeatable

_TEXT_WIDTH, _DEEPEST_LIST = Cm(16.5), 3
_LETTER, _PADDING, _LONGEST_WORD = Cm(0.185), Cm(0.45), 26
"""A letter of a cell is allowed the width that it has in the wide fonts that stand in for Calibri."""
_MARKS = {"strong": "bold", "em": "italic"}


def as_docx(value: Any) -> Written:
    memo = _Memo()
    if isinstance(value, str):
        memo.add_blocks(SyntaxTreeNode(markdown.tokens_of(source_text(value))))
    else:
        for part in parts_of(value, level=1):
            memo.add_part(part)
    return Written(memo.close(), len(value) if is_table(value) else None)


def _bands(columns: list[tuple[str, ...]], room: int) -> list[dict[int, int]]:
    """Widths by column, at which no figure breaks. What does not fit goes on in another band."""

    def width(texts: Iterable[str]) -> int:
        return int(_PADDING + _LETTER * min(max(map(len, texts), default=1), _LONGEST_WORD))

    bands: list[dict[int, int]] = []
    for place, column in enumerate(columns):
        least = width(word for text in column for word in text.split())
        if not bands or sum(bands[-1].values()) + least > room:
            bands.append({0: bands[0][0]} if bands else {})
        bands[-1][place] = least
    for band in bands:
        wanted = {place: width(columns[place]) - least for place, least in band.items()}
        share = min((room - sum(band.values())) / max(sum(wanted.values()), 1), 1)
        band.update({place: band[place] + int(more * share) for place, more in wanted.items()})
    return bands


class _Memo:
    def __init__(self) -> None:
        self._document: Any = docx.Document()
        page = self._document.sections[0]
        page.page_width, page.page_height = Cm(21), Cm(29.7)
        page.left_margin = page.right_margin = Cm(2.25)
        self._document.styles["Normal"].font.name = "Calibri"
        cell = self._document.styles.add_style("Table Text", WD_STYLE_TYPE.PARAGRAPH)
        cell.base_style, cell.font.size = self._document.styles["Normal"], Pt(8)
        cell.paragraph_format.space_after, self._cell_style = Pt(0), cell.style_id
        self._document.core_properties.author = self._document.core_properties.comments = ""

    def close(self) -> bytes:
        self._document.save(sink := io.BytesIO())
        return repeatable(sink.getvalue())

    def add_part(self, part: Part) -> None:
        if isinstance(part, tuple):
            self._document.add_heading(printable(part[1]), part[0])
        elif isinstance(part, bytes):
            self._add_picture(self._document.add_paragraph(), part)
        elif isinstance(part, str):
            self._document.add_paragraph(printable(part))
        else:
            columns = columns_of(part)
            rows = [
                [column.name for column in columns],
                *zip(*(column.texts for column in columns), strict=True),
            ]
            for at, place, paragraph in self._add_table(rows):
                paragraph.add_run(printable(rows[at][place])).bold = not at
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if columns[place].is_numeric else None

    def add_blocks(self, parent: SyntaxTreeNode, style: str | None = None, depth: int = 0) -> None:
        for node in parent.children:
            match node.type:
                case "heading":
                    self._add_inline(self._document.add_heading(level=int(node.tag[1])), node)
                case "paragraph":
                    self._add_inline(self._document.add_paragraph(style=style), node)
                case "bullet_list" | "ordered_list":
                    self._add_list(node, min(depth + 1, _DEEPEST_LIST))
                case "blockquote":
                    self.add_blocks(node, "Quote", depth)
                case "table":
                    self._add_markdown_table(node)
                case _:  # Code, or a rule, which has no text.
                    self._document.add_paragraph(printable(node.content.rstrip("\n")), "macro")

    def _add_list(self, node: SyntaxTreeNode, depth: int) -> None:
        """Adds a list. Numbers are written out, since Word's own would run on from one list to the next."""
        level = f" {depth}" if depth > 1 else ""
        for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
            first = len(self._document.paragraphs)
            kind = "List Bullet" if node.type == "bullet_list" else "List"
            self.add_blocks(item, f"{kind}{level}", depth)
            if node.type == "ordered_list" and (added := self._document.paragraphs[first:]) and added[0].runs:
                added[0].runs[0]._r.addprevious(added[0].add_run(f"{number}.\t")._r)

    def _add_markdown_table(self, node: SyntaxTreeNode) -> None:
        rows = [row.children for section in node.children for row in section.children]
        texts = [[cell.children[0].content if cell.children else "" for cell in row] for row in rows]
        is_figures = [not any(map(str.isalpha, "".join(column[1:]))) for column in zip(*texts, strict=True)]
        for at, place, paragraph in self._add_table(texts):
            self._add_inline(paragraph, cell := rows[at][place], bold=not at)
            if is_figures[place] or "right" in str(cell.attrs.get("style")):
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT

    def _add_table(self, texts: Sequence[Sequence[str]]) -> Iterator[tuple[int, int, Any]]:
        """Adds a table, and yields each cell's row, column and paragraph.

        The header comes again on each page.
        """
        columns, page = list(zip(*texts, strict=True)), self._document.sections[0]
        if len(_bands(columns, _TEXT_WIDTH)) > 1:
            page.orientation, page.page_width, page.page_height = WD_ORIENT.LANDSCAPE, Cm(29.7), Cm(21)
        for band in _bands(columns, page.page_width - page.left_margin - page.right_margin):
            table = self._document.add_table(len(texts), len(band), "Table Grid")
            table.autofit = False
            table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
            self._document.add_paragraph().paragraph_format.space_after = Pt(0)
            for column, width in zip(table.columns, band.values(), strict=True):
                column.width = width
            for at, row in enumerate(table.rows):
                row._tr.get_or_add_trPr().insert(0, OxmlElement("w:cantSplit"))
                for (place, width), cell in zip(band.items(), row.cells, strict=True):
                    cell.width, cell.paragraphs[0]._p.style = width, self._cell_style
                    yield at, place, cell.paragraphs[0]

    def _add_inline(self, paragraph: Any, parent: SyntaxTreeNode, **marks: bool) -> None:
        for node in parent.children:
            if node.type == "image":
                data = str(node.attrs["src"]).removeprefix(markdown.EMBEDDED)
                self._add_picture(paragraph, base64.b64decode(data))
            elif node.children or node.type == "inline":
                more = {_MARKS[node.type]: True} if node.type in _MARKS else {}
                self._add_inline(paragraph, node, **marks | more)
                if node.type == "link" and node.markup != "autolink":
                    paragraph.add_run(f" ({node.attrs['href']})")
            elif node.token:
                run = paragraph.add_run("\n" if node.type.endswith("break") else printable(node.content))
                run.bold, run.italic = marks.get("bold") or None, marks.get("italic")
                run.font.name = "Consolas" if node.type == "code_inline" else None

    def _add_picture(self, paragraph: Any, png: bytes) -> None:
        picture = paragraph.add_run().add_picture(io.BytesIO(png))
        if picture.width > _TEXT_WIDTH:
            picture.height, picture.width = picture.height * _TEXT_WIDTH // picture.width, _TEXT_WIDTH
