"""Reads one file through its format: as a value, or as parts to join with those of other files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from contextfields.errors import InputError
from contextfields.large_tables import is_lazy
from contextfields.loaded import Loaded
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.records import Records
from contextfields.readers.registry import format_of

if TYPE_CHECKING:
    from contextfields.readers.format import Format, Tables
    from contextfields.readers.tables.parts import Part


def read_file(content: Content, options: Table, notes: Notes, *, insist: bool) -> Loaded:
    """A file's value. `insist` says that the user passed a `Table`, and not a plain path."""
    if content.packing:
        notes.add(f"Decompressed ({content.packing.name}).")
    found = format_of(content)
    result = found.read(content, options, notes, as_table=insist and _says_how_to_tabulate(options))
    if isinstance(result, Loaded):
        return result
    from contextfields.readers.tables.building import by_sheet, together  # Plain text does without pandas.

    if not (parts := as_parts(result, content.path, options, notes)):
        raise _no_tables(found, content)
    return together(
        by_sheet(parts, options, notes, lazy=is_lazy(content.likely_size, options)), options, notes
    )


def read_parts(content: Content, options: Table, notes: Notes) -> list[Part]:
    """The parts of a file that is taken for a table. There is at least one."""
    found = format_of(content)
    if not (parts := as_parts(found.tables(content, options, notes), content.path, options, notes)):
        raise _no_tables(found, content)
    return parts


def as_parts(tables: Tables, path: Path, options: Table, notes: Notes) -> list[Part]:
    """What a format's `tables` gave, as parts."""
    from contextfields.readers.tables.from_records import records_part

    return [records_part(tables, path, options, notes)] if isinstance(tables, Records) else tables


def _no_tables(found: Format, content: Content) -> InputError:
    return InputError(f"{content.path}: {found.why_no_tables}")


def _says_how_to_tabulate(options: Table) -> bool:
    """Whether a `Table` asks for a table. One with an encoding alone may be meant for a text file."""
    return options.encoding is None or options != Table(options.path, encoding=options.encoding)
