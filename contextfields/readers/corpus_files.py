"""The text of each file in a corpus: a document's as it is extracted, and any other's as it is written."""

from collections.abc import Iterator
from pathlib import Path

from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.decoding import read_text, utf8_blocks
from contextfields.readers.file import read_file
from contextfields.readers.registry import by_content, by_name, open_file
from contextfields.values.document import Document


def text_of(file: Path, notes: Notes) -> str:
    content = open_file(file)
    document = _document(content, notes)
    return read_text(content, notes) if document is None else document


def lines_of(file: Path, notes: Notes) -> Iterator[tuple[int, str]]:
    """Each line with the number of its page. A text file is one page, and is never held whole."""
    content, rest = open_file(file), b""
    if (document := _document(content, notes)) is not None:
        for number, page in enumerate(document.pages, 1):
            yield from ((number, line) for line in page.split("\n"))
        return
    for block in utf8_blocks(content, notes):
        *whole, rest = (rest + block).splitlines(keepends=True) or [b""]
        yield from ((1, line.rstrip(b"\r\n").decode()) for line in whole)
    if rest:
        yield 1, rest.rstrip(b"\r\n").decode()


def _document(content: Content, notes: Notes) -> Document | None:
    """The file as a document, if its name or its content says that it is one."""
    formats = by_name(content.path), by_content(content)
    if not any(found and found.kind == "document" for found in formats):
        return None
    value = read_file(content, Table(content.path), notes, insist=False).value
    return value if isinstance(value, Document) else None
