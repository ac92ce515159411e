"""A Word memo, from Markdown or from what a saved page can be made of."""

from __future__ import annotations

import base64
import io
from typing import Any

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.shared import Cm, Pt
from markdown_it.tree import SyntaxTreeNode

from rlm.guest.saving_pages import Part, parts_of, source_text
from rlm.guest.saving_tables import Written, columns_of, is_table
from rlm.support import markdown
from rlm.support.office import repeatable
from rlm.support.plain import printable

_TEXT_WIDTH, _DEEPEST_LIST = Cm(16.5), 3
_MARKS = {"strong": "bold", "em": "italic"}


def as_docx(value: Any) -> Written:
    memo = _Memo()
    if isinstance(value, str):
        memo.add_blocks(SyntaxTreeNode(markdown.tokens_of(source_text(value))))
    else:
        for part in parts_of(value, level=1):
            memo.add_part(part)
    return Written(memo.close(), len(value) if is_table(value) else None)


class _Memo:
    def __init__(self) -> None:
        self._document: Any = docx.Document()
        page = self._document.sections[0]
        page.page_width, page.page_height = Cm(21), Cm(29.7)
        page.left_margin = page.right_margin = Cm(2.25)
        self._document.styles["Normal"].font.name = "Calibri"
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
            rows = [[one.name for one in columns], *zip(*(one.texts for one in columns), strict=True)]
            for at, (row, cells) in enumerate(
                zip(rows, self._add_table(len(rows), len(columns)), strict=True)
            ):
                for text, column, paragraph in zip(row, columns, cells, strict=True):
                    paragraph.add_run(printable(text)).bold = not at
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if column.is_numeric else None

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
        """Numbers are written out, since Word's own would run on from one list to the next."""
        level = f" {depth}" if depth > 1 else ""
        for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
            first = len(self._document.paragraphs)
            self.add_blocks(item, f"List{' Bullet' * (node.type == 'bullet_list')}{level}", depth)
            if node.type == "ordered_list" and (added := self._document.paragraphs[first:]) and added[0].runs:
                added[0].runs[0]._r.addprevious(added[0].add_run(f"{number}.\t")._r)

    def _add_markdown_table(self, node: SyntaxTreeNode) -> None:
        rows = [row.children for section in node.children for row in section.children]
        texts = [[cell.children[0].content if cell.children else "" for cell in row] for row in rows[1:]]
        for row, paragraphs in zip(rows, self._add_table(len(rows), len(rows[0])), strict=True):
            for at, (cell, paragraph) in enumerate(zip(row, paragraphs, strict=True)):
                self._add_inline(paragraph, cell, bold=cell.type == "th")
                is_figures = texts and not any(any(map(str.isalpha, one[at])) for one in texts)
                if is_figures or "right" in str(cell.attrs.get("style")):
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT

    def _add_table(self, rows: int, columns: int) -> list[list[Any]]:
        """The paragraph of each cell. Its header comes again on each page."""
        table = self._document.add_table(rows, columns, "Table Grid")
        table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
        self._document.add_paragraph().paragraph_format.space_after = Pt(0)
        return [[cell.paragraphs[0] for cell in row.cells] for row in table.rows]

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
