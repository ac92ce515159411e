"""The list of file formats, and the order in which they are asked whether a file is theirs."""

import pkgutil
from pathlib import Path

from contextfields.errors import InputError
from contextfields.readers.content import Content, inner_suffix
from contextfields.readers.format import Format
from contextfields.readers.formats.delimited import Delimited
from contextfields.readers.formats.text import Text

_CLASSES = (
    # Each is `module:class` in formats/. The first to recognise a file gets it, so general ones come last.
    "unreadable:OtherOfficeFile",
    "workbook.workbooks:Workbook",
    "documents.word:Word",
    "compressed:Zip",
    "compressed:Compressed",
    "columnar:Parquet",
    "columnar:Arrow",
    "databases:DuckDB",
    "databases:SQLite",
    "documents.pdf:Pdf",
    "unreadable:OldExcel",
    "unreadable:Tiff",
    "unreadable:Png",
    "unreadable:Jpeg",
    "unreadable:Tar",
    "documents.html:Html",
    "documents.html:HtmlSheet",
    "json_files:Json",
    "json_files:JsonLines",
    "delimited:Delimited",
    "bank_statements:BankStatement",
    "text:Text",
)
FORMATS: tuple[Format, ...] = tuple(
    pkgutil.resolve_name(f"{__package__}.formats.{name}")() for name in _CLASSES
)


def open_file(path: Path, encoding: str | None = None) -> Content:
    """The content to read: the file's own, or that of its one member if it is a container."""
    content = Content.of(path, encoding)
    container = by_content(content)
    members = container.members(content) if container else None
    if container is None or members is None:
        return content
    if len(members) != 1:
        raise InputError(
            f"{path}: a {container.name} of {len(members)} files, and no workbook or Word file. Unpack an "
            "archive and pass the folder; save another document as PDF."
        )
    return members[0]


def format_of(content: Content) -> Format:
    """A file's format: by its content, or else by its name, or else by the look of its text."""
    if recognised := by_content(content):
        return recognised
    if not content.start.strip():
        raise InputError(f"{content.path}, line 1: the file is empty.")
    named = by_name(content.path)
    if isinstance(named, Text):
        return _by_look(content) or named
    if named.signature and (guess := _by_look(content)) and guess.kind == "table":
        return guess  # Many systems export a CSV or a web page under the name of a workbook.
    if (named.signature or isinstance(named, Delimited)) and content.is_markup:
        raise InputError(
            f"{content.path}, line 1: a web page or XML, not a table. The download may have failed; "
            "if a spreadsheet opens it, save it from there as xlsx or CSV."
        )
    if named.signature:
        raise InputError(f"{content.path}: truncated, damaged or not really a {content.suffix} file.")
    return named


def by_content(content: Content) -> Format | None:
    """The first format that is sure of a file."""
    return next((found for found in FORMATS if found.recognises(content)), None)


def by_name(path: Path) -> Format:
    """The most general format that has a file's suffix. Any other file is text."""
    suffix = inner_suffix(path)
    return next((found for found in reversed(FORMATS) if suffix in found.suffixes), FORMATS[-1])


def _by_look(content: Content) -> Format | None:
    return next((found for found in FORMATS if found.resembles(content)), None)


def is_table(path: Path) -> bool:
    """Whether a file would load as a table, judging by its name and first bytes. A damaged one would not."""
    try:
        content = open_file(path)
        return format_of(content).holds_table(content)
    except InputError:
        return False


def may_be_table(path: Path) -> bool:
    """Whether a file is a table, or a web page, in which many systems export one."""
    return by_name(path).name == "HTML" or is_table(path)


def is_named_as_table(path: Path) -> bool:
    """Whether a folder counts a file among its tables. It is opened only if its suffix leaves that open."""
    if by_name(path).kind == "table":
        return True
    suffix = inner_suffix(path)
    candidates = [found for found in FORMATS if found.kind == "table" and suffix in found.suffixes]
    try:
        return bool(candidates) and by_content(open_file(path)) in candidates
    except InputError:
        return False
