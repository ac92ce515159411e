"""The format of CSV and its relatives. `delimited_parser.py` reads them."""

from __future__ import annotations

from itertools import takewhile
from typing import TYPE_CHECKING

from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.format import Format

if TYPE_CHECKING:
    from contextfields.readers.format import Tables

PROSE_AND_CODE = (
    *(".md", ".markdown", ".rst", ".org", ".tex", ".log", ".eml", ".xml"),
    *(".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".sql", ".py", ".r", ".js", ".ts", ".sh"),
)
"""The suffixes of text that is not taken for a table, however much it looks like one."""
_MOST_TITLES = 10


class Delimited(Format):
    name = "delimited"
    suffixes = (".csv", ".tsv", ".tab", ".psv")

    def resembles(self, content: Content) -> bool:
        return content.suffix not in PROSE_AND_CODE and not content.is_binary and _is_tabular(content.start)

    def tables(self, content: Content, options: Table, notes: Notes) -> Tables:
        from contextfields.readers.formats.delimited_parser import delimited_part

        return [delimited_part(content, options, notes)]


def _is_tabular(head: str) -> bool:
    """Whether short names stand above rows of the same length, some of whose cells are numbers or dates."""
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
