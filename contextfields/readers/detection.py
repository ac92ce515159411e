"""Which format a file has: by its first bytes, then by its name, then by the look of its text."""

import json
import re
from itertools import takewhile

from contextfields.errors import InputError
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.decoding import encoding_of, is_binary
from contextfields.readers.registry import DELIMITED, HTML_SHEET, JSON, TEXT, Format, by_suffix

_MAYBE_JSON = ("", ".txt", ".dat", ".data", ".out", ".export")
_PROSE_AND_CODE = re.compile(
    r"\.(md|markdown|rst|org|tex|log|eml|xml|ya?ml|toml|ini|cfg|conf|sql|py|r|[jt]s|sh)"
)
_MOST_TITLES = 10
# These have the container of an old workbook.
_NO_WORKBOOKS = {
    ".docx": "a Word file locked with a password. Save an unlocked copy.",
    ".doc": "a Word file in the old format. Open it, and save it as docx.",
    ".msg": "an Outlook message. Save its text and its attachments.",
    ".ppt": "a PowerPoint file. Save it as PDF.",
}
_MARKUP = re.compile(r"(?i)\s*<(!doctype|html|\?xml|table|head|body|meta|style|div)")


def format_of(content: Content, options: Table) -> Format:
    if content.format.name == "workbook" and (cause := _NO_WORKBOOKS.get(content.suffix)):
        raise InputError(f"{content.path}: {cause}")
    if content.format is not TEXT:
        return content.format
    head = content.head.decode(options.encoding or encoding_of(content.head), "replace")
    head = head.removeprefix("\ufeff")
    if not head.strip():
        raise InputError(f"{content.path}, line 1: the file is empty.")
    if (named := by_suffix(content.suffix)) is TEXT:
        if _PROSE_AND_CODE.fullmatch(content.suffix) or is_binary(content.head):
            return TEXT
        if content.suffix in _MAYBE_JSON and _is_json(head):
            return JSON
        return DELIMITED if _is_tabular(head) else TEXT
    if named.name == "workbook" and _MARKUP.match(head) and re.search(r"(?i)<tr\b", head):
        return HTML_SHEET
    if (named is DELIMITED or named.signature) and _MARKUP.match(head):
        raise InputError(
            f"{content.path}, line 1: a web page or XML, not a table. The download may have failed; "
            "if a spreadsheet opens it, save it from there as xlsx or CSV."
        )
    if named.signature and (is_binary(content.head) or not _is_tabular(head)):
        raise InputError(f"{content.path}: truncated, damaged or not really a {content.suffix} file.")
    return DELIMITED if named.signature else named


def _is_json(head: str) -> bool:
    try:
        value, end = json.JSONDecoder().raw_decode(head.strip())
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict | list) and head.strip()[end:].lstrip()[:1] in ("", "{")


def _is_tabular(head: str) -> bool:
    """Short names above rows of the same length, some of whose cells are numbers or dates."""
    lines = [line for line in head.splitlines()[:200] if line.strip("-=*_+| \t")]
    titles = sum(1 for _ in takewhile(lambda line: not {"\t", "|"} & set(line), lines))
    if titles <= _MOST_TITLES and titles * 2 < len(lines):  # As above a report saved as text.
        lines = lines[titles:]
    if len(lines) < 2 or not any(all(mark in line for line in lines[:-1]) for mark in ",;\t|"):
        return False
    from contextfields.inference.cells import look_of
    from contextfields.readers.formats.dialects import Reading, sniff

    reading = Reading.of(lines, sniff("\n".join(lines)))
    if reading.regularity < 0.99:
        return False
    names, *rows = reading.rows
    has_names = all(len(name) < 60 and look_of(name.strip()) in ("text", "blank") for name in names)
    return has_names and any(look_of(cell.strip()) in ("number", "date") for row in rows[:3] for cell in row)


def is_table(content: Content) -> bool:
    """Whether it would be taken for tables rather than text, judging by its name and first bytes."""
    found = format_of(content, Table(content.path))
    return content.starts_with_records if found is JSON else found.kind == "table"
