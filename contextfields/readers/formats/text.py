"""Plain text, which is the format of any file that no other format takes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from contextfields import large_tables
from contextfields.loaded import Loaded
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.decoding import read_text
from contextfields.readers.format import Format
from contextfields.readers.formats.delimited import PROSE_AND_CODE, Delimited
from contextfields.values.corpus import Corpus

if TYPE_CHECKING:
    from contextfields.readers.format import Tables


class Text(Format):
    """A string. If the user asks for a table, it is read as delimited text."""

    name = "text"
    suffixes: tuple[str, ...] = ("", ".txt", ".dat", ".data", ".out", ".export", *PROSE_AND_CODE)
    kind = "text"

    def tables(self, content: Content, options: Table, notes: Notes) -> Tables:
        return Delimited().tables(content, options, notes)

    def read(self, content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded | Tables:
        return self.tables(content, options, notes) if as_table else text_value(content, notes)


def text_value(content: Content, notes: Notes) -> Loaded:
    """A file's text as a string, or as a corpus if it is too large to hold."""
    if content.likely_size <= large_tables.LAZY_BYTES:
        return Loaded(read_text(content, notes))
    notes.add("Too large to hold as one string, so it is a corpus of one file.")
    real = content.path.resolve()
    return Loaded(Corpus(str(real.parent), [real.name]), reads=(str(real),))
