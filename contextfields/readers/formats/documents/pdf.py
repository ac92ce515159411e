"""The text of PDFs, through pdfium. Their tables take some 60 times as long, and are read apart."""

from __future__ import annotations

import base64
import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from contextfields.errors import InputError
from contextfields.extras import require_extra
from contextfields.loaded import Loaded
from contextfields.notes import Notes, listed
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.format import Format
from contextfields.readers.formats.documents.common import MAX_PAGES, paged, parts_of, refuse_expansion

if TYPE_CHECKING:
    from contextfields.readers.tables.parts import Part

_STREAM = re.compile(rb"stream(?<!endstream)\r?\n")
_IMAGE = re.compile(rb"/Subtype\s*/Image")
_STAMP_CHARS = 100
"""A scanner may add a line of real text, such as a date or a page number."""
_CHUNK = 1 << 16

_lock = threading.Lock()  # pdfium is not thread-safe.


class Pdf(Format):
    name = "PDF"
    suffixes = (".pdf",)
    signature = rb"(\xef\xbb\xbf)?\s*%PDF-"
    kind = "document"

    def tables(self, content: Content, options: Table, notes: Notes) -> list[Part]:
        return _parts(content, options, notes)

    def read(self, content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded | list[Part]:
        if as_table:
            return self.tables(content, options, notes)
        return paged(content.path, _pages(content, content.read(), notes), options)


def _parts(content: Content, options: Table, notes: Notes) -> list[Part]:
    data = content.read()
    if not any(_pages(content, data, notes)):
        raise InputError(f"{content.path}: it has no text layer, like a scan. Run OCR on it first.")
    require_extra("documents", f"{content.path}: a table in a PDF", "pdfplumber")
    from contextfields.readers.formats.documents.pdf_tables import find_tables

    try:
        found = find_tables(data, str(content.path))
    except Exception as error:  # pdfminer raises whatever a malformed object leads to.
        raise InputError(f"{content.path}: a damaged PDF, whose tables cannot be read ({error}).") from error
    return parts_of(found, content.path, options, notes)


def _pages(content: Content, data: bytes, notes: Notes) -> list[str]:
    require_extra("documents", f"{content.path}: a PDF", "pypdfium2")
    import pypdfium2 as pdfium

    expanded = 0
    for size in _expansion(data):
        refuse_expansion(content.path, content.size, expanded := expanded + size)
    try:
        with _lock, closing(pdfium.PdfDocument(data)) as pdf:
            if len(pdf) > MAX_PAGES:
                raise InputError(f"{content.path}: it has {len(pdf):,} pages, over {MAX_PAGES:,}. Split it.")
            pages = [_page(pdf[at]) for at in range(len(pdf))]
            if pdf.get_formtype():
                notes.warn("It is a form, and what was typed into its fields was not read. Print it to PDF.")
    except pdfium.PdfiumError as error:
        if "password" in str(error).lower():
            raise InputError(
                f"{content.path}: a PDF locked with a password. Save an unlocked copy."
            ) from error
        raise InputError(f"{content.path}: a damaged or truncated PDF ({error})") from error
    if scans := [number for number, (_, is_scan) in enumerate(pages, 1) if is_scan]:
        noun = "pages" if len(scans) > 1 else "page"
        notes.warn(
            f"Not read, as scans with no text layer: {noun} {listed(scans, 30)} of "
            f"{len(pages):,}. What they hold is in no search or total; run OCR on the file to add it."
        )
    return [text for text, _ in pages]


def _page(page: Any) -> tuple[str, bool]:
    """A page's text, and whether the page is a scan."""
    with closing(page), closing(page.get_textpage()) as layer:
        # pdfium puts a mark in place of a hyphen that ends a line.
        text = layer.get_text_range().replace("\r\n", "\n").replace("\ufffe", "-\n").strip()
        return text, len(text) < _STAMP_CHARS and _is_picture(page, has_text=bool(text))


def _is_picture(page: Any, *, has_text: bool) -> bool:
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    if not has_text:
        return next(page.get_objects(), None) is not None
    boxes = (image.get_bounds() for image in page.get_objects([FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(area * 2 > page.get_width() * page.get_height())


def _expansion(data: bytes) -> Iterator[int]:
    """The unpacked sizes of a PDF's compressed streams, a piece at a time. Pictures are never unpacked."""
    view, last = memoryview(data), 0
    for found in _STREAM.finditer(data):
        description = data[max(data.rfind(b"obj", last, found.start()), last) : found.start()]
        last = found.end()
        if _IMAGE.search(description) or not (times := description.count(b"/Fl")):
            continue
        pieces: Iterator[Any] = (view[at : at + _CHUNK] for at in range(last, len(data), _CHUNK))
        if re.search(rb"/A(SCII)?85", description):
            text = data[last : data.find(b"~>", last)]
            # Decoding is slow, and so little cannot reach the limit.
            if times == 1 and len(text) < _CHUNK // 4:
                continue
            with suppress(ValueError):
                pieces = iter([base64.a85decode(text)])
        for _ in range(times):
            pieces = _inflated(pieces)
        yield from map(len, pieces)


def _inflated(pieces: Iterator[Any]) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    with suppress(zlib.error):  # It is encrypted, or packed in another way too.
        while not inflater.eof and (piece := inflater.unconsumed_tail or next(pieces, None)) is not None:
            yield inflater.decompress(piece, _CHUNK)
