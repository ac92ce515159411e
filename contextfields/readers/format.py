"""What a file format is: a class that recognises its own files and reads them.

To add one, subclass `Format` in a new file in `formats/`, and name the class in `registry.py`.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Literal

from contextfields.errors import InputError
from contextfields.inference.control_total import ControlTotal
from contextfields.readers.records import Records

if TYPE_CHECKING:
    from contextfields.loaded import Loaded
    from contextfields.notes import Notes
    from contextfields.options import Table
    from contextfields.readers.content import Content
    from contextfields.readers.tables.parts import Part

    Tables = Records | list[Part]
    """One table with named fields, or a part for each sheet or table of the file."""

__all__ = ["ControlTotal", "Format", "Kind", "Records"]

Kind = Literal["table", "text", "document", "other"]


class Format:
    """A kind of file. Most formats need only `name`, `suffixes`, `signature` and `tables`.

    Every format's module is imported to recognise any file, so import a heavy library in the method that
    uses it. Raise `InputError`, starting with the file's path, for a file that cannot be read.

    Attributes:
        name: What messages call it.
        suffixes: The usual endings of its files' names, by which a folder finds its tables. If a more
            general format has the same one, as text has ".xml", this format gets only the files that it
            recognises.
        signature: A regular expression that matches at the start of every such file.
        kind: What a plain path to such a file gives. A document has pages, and tables only on request.
        why_no_tables: The error for a file in which `tables` finds none.
    """

    name: str
    suffixes: tuple[str, ...] = ()
    signature: bytes | None = None
    kind: Kind = "table"
    why_no_tables = "no table was found in it. A plain Path gives its text."

    def recognises(self, content: Content) -> bool:
        """Whether the file is surely of this format, whatever its name. By default the signature decides."""
        return bool(self.signature and re.match(self.signature, content.head, re.DOTALL))

    def resembles(self, content: Content) -> bool:
        """Whether the text looks like this format. It is asked only if nothing surer has settled the file."""
        return False

    def tables(self, content: Content, options: Table, notes: Notes) -> Tables:
        """The file's cells. They are then typed, checked, and joined with others in a folder.

        A reader of large files can give its rows in blocks, where `is_lazy` says that they stay on disk.
        """
        raise InputError(f"{content.path}: a {self.name} file, which cannot be read with tables of text.")

    def read(self, content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded | Tables:
        """The value of a file that is loaded alone. Override this for a value that is not its `tables`.

        `as_table` says that the user asked for a table, by passing a `Table`.
        """
        return self.tables(content, options, notes)

    def holds_table(self, content: Content) -> bool:
        """Whether a plain path to this file would give a table, judging by its first bytes."""
        return self.kind == "table"

    def members(self, content: Content) -> list[Content] | None:
        """The files inside a container, each to be recognised and read in turn. None for any other file."""
        return None
