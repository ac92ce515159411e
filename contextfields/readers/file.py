"""One file as a value, through its format's reader."""

from contextfields.errors import InputError
from contextfields.loaded import Loaded
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.detection import format_of
from contextfields.readers.registry import reader


def read_file(content: Content, options: Table, notes: Notes, *, insist: bool) -> Loaded:
    if content.compression:
        notes.add(f"Decompressed ({content.compression}).")
    found = format_of(content, options)
    if found.read:
        as_table = insist and _says_how_to_tabulate(options)
        loaded: Loaded = reader(found.read)(content, options, notes, as_table=as_table)
        return loaded
    if found.parts:
        from contextfields.readers.tables.building import read_table_file  # Plain text does without pandas.

        return read_table_file(content, options, notes)
    raise InputError(f"{content.path}: {found.name} files cannot be read. {found.advice}")


def _says_how_to_tabulate(options: Table) -> bool:
    """An encoding alone may be meant for a text file; a bare `Table(path)` or any other option is not."""
    return options.encoding is None or options != Table(options.path, encoding=options.encoding)
