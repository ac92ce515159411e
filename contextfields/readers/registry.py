"""Every file format: how it is recognised, and its reader. A reader is imported only when it is needed."""

import pkgutil
import re
import zipfile
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Format:
    """Readers are `module:function` in this package. A format with neither is refused by its name."""

    name: str
    suffixes: tuple[str, ...] = ()
    _: KW_ONLY
    signature: bytes | None = None
    """A pattern for its first bytes. Where it has one, a suffix alone does not make a file of this format."""
    is_zip: Callable[[zipfile.ZipFile], bool] | None = None
    """Whether an archive is really such a file."""
    parts: str | None = None
    """For tables of untyped cells: `(content, options, notes, *, stream) -> list[Part]`.

    Inference, folders, control totals and large files then work as they do for a CSV.
    """
    read: str | None = None
    """For any other value: `(content, options, notes, *, as_table) -> Loaded`. It goes before `parts`."""
    kind: Literal["table", "text", "document"] = "table"
    """Tables' suffixes make a folder a dataset. A document has pages, and tables only on request."""
    is_typed: bool = False
    """Whether Arrow reads it, with its columns' types."""
    advice: str = "Extract the text or tables first."
    """For a format with no reader."""


def reader(name: str) -> Callable[..., Any]:
    found: Callable[..., Any] = pkgutil.resolve_name(f"{__package__}.{name}")
    return found


def _is_workbook(archive: zipfile.ZipFile) -> bool:
    names = set(archive.namelist())
    is_open_document = "mimetype" in names and b"opendocument.spreadsheet" in archive.read("mimetype")
    return is_open_document or bool(names & {"xl/workbook.xml", "xl/workbook.bin"})


_OCR = "If it is a scan, run OCR on it first."
_COLUMNAR, _DATABASE = "tables.building:read_columnar_file", "formats.databases:read_database"

TEXT = Format("text", read="formats.texts:read_text_file", kind="text")
DELIMITED = Format("delimited", (".csv", ".tsv", ".tab", ".psv"), parts="tables.parts:delimited_parts")
JSON = Format(
    "JSON",
    (".json", ".geojson"),
    parts="tables.parts:json_parts",
    read="formats.texts:read_json_file",
    kind="text",
)
JSON_LINES = Format(
    "JSON Lines", (".jsonl", ".ndjson"), parts="tables.parts:line_parts", read="formats.texts:read_json_file"
)
HTML = Format(
    "HTML",
    (".html", ".htm", ".xhtml"),
    parts="formats.documents.html:html_parts",
    read="formats.documents.html:read_html",
    kind="document",
)
HTML_SHEET = Format("HTML", parts=HTML.parts)
"""A web page under a workbook's name, as many systems export one."""
PARQUET = Format("Parquet", (".parquet", ".pq"), signature=rb"PAR1\x15", read=_COLUMNAR, is_typed=True)

FORMATS = (
    DELIMITED,
    JSON,
    JSON_LINES,
    PARQUET,
    Format(
        "Arrow",
        (".arrow", ".feather", ".ipc"),
        signature=rb"ARROW1\0\0|\xff{4}",
        read=_COLUMNAR,
        is_typed=True,
    ),
    Format(
        "workbook",
        (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
        signature=rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        is_zip=_is_workbook,
        parts="formats.workbook.sheets:sheet_parts",
    ),
    Format("duckdb", signature=rb".{8}DUCK.{0,7}\0", read=_DATABASE),
    Format("sqlite", signature=rb"SQLite format 3\0", read=_DATABASE),
    HTML,
    Format(
        "PDF",
        (".pdf",),
        signature=rb"(\xef\xbb\xbf)?\s*%PDF-",
        parts="formats.documents.pdf:pdf_parts",
        read="formats.documents.pdf:read_pdf",
        kind="document",
    ),
    Format(
        "Word",
        (".docx",),
        is_zip=lambda archive: "word/document.xml" in archive.namelist(),
        parts="formats.documents.word:word_parts",
        read="formats.documents.word:read_word",
        kind="document",
    ),
    Format(
        "Excel 2 to 4", signature=rb"\x09[\0\x02\x04][\x04\x06]\0", advice="Open it, and save it as xlsx."
    ),
    Format("TIFF", signature=rb"II\*\0|MM\0\*", advice=_OCR),
    Format("PNG", signature=rb"\x89PNG", advice=_OCR),
    Format("JPEG", signature=rb"\xff\xd8\xff", advice=_OCR),
    Format("tar", signature=rb".{257}ustar"),
)


def by_signature(head: bytes) -> Format:
    return next((one for one in FORMATS if one.signature and re.match(one.signature, head, re.DOTALL)), TEXT)


def by_suffix(suffix: str) -> Format:
    return next((one for one in FORMATS if suffix in one.suffixes), TEXT)
