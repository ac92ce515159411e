"""Which format a file has: by its first bytes, then by its name, then by the look of its text."""

import json
import re
from itertools import takewhile

from contextfields.errors import InputError
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.decoding import is_binary, marked_encoding
from contextfields.readers.formats import DELIMITED, JSON, TEXT, Format, by_suffix

_MAYBE_DATA = ("", ".txt", ".dat", ".data", ".out", ".export")
_MOST_TITLES = 10
_MARKUP = re.compile(r"(?i)\s*<(!doctype|html|\?xml|table|head|body)")


def format_of(content: Content, options: Table) -> Format:
    if content.format is not TEXT:
        return content.format
    head = content.head.decode(options.encoding or marked_encoding(content.head) or "utf-8", "replace")
    if not head.strip():
        raise InputError(f"{content.path}, line 1: the file is empty.")
    if (named := by_suffix(content.suffix)) is TEXT:
        if content.suffix in _MAYBE_DATA and not is_binary(content.head):
            return JSON if _is_json(head) else DELIMITED if _is_tabular(head) else TEXT
        return TEXT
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
    from contextfields.readers.delimited import regularity, sniff

    dialect = sniff("\n".join(lines))
    if regularity(lines, dialect) < 0.99:
        return False
    names, *rows = dialect.reader(lines, strict=False)
    has_names = all(len(name) < 60 and look_of(name.strip()) in ("text", "blank") for name in names)
    return has_names and any(look_of(cell.strip()) in ("number", "date") for row in rows[:3] for cell in row)
