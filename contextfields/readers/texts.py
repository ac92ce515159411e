"""Text and JSON files, which are tables only if they look like one or the user says so."""

from collections.abc import Sequence
from pathlib import Path

from contextfields.loaded import Loaded
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.decoding import read_text
from contextfields.readers.formats import JSON_LINES
from contextfields.readers.records import Records, read_json
from contextfields.readers.sizes import LAZY_BYTES


def read_text_file(content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded:
    if as_table:
        return read_as_table(content, options, notes)
    if content.likely_size > LAZY_BYTES:
        notes.add("Too large to hold as one string, so it is a corpus of one file.")
        real = content.path.resolve()
        return corpus(real.parent, [Path(real.name)], reads=real)
    return Loaded(read_text(content, options.encoding, notes))


def read_json_file(content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded:
    if content.suffix in JSON_LINES.suffixes and (options.lazy or content.likely_size > LAZY_BYTES):
        return read_as_table(content, options, notes)
    value = read_json(content, options.encoding, notes)
    if not (as_table or (isinstance(value, Records) and value.are_flat)):
        return Loaded(value.values if isinstance(value, Records) else value)
    from contextfields.readers.parts import records_part
    from contextfields.readers.tables import checked, from_parts

    part = records_part(content, value, options, notes)
    return checked(from_parts([part], options, notes, lazy=bool(options.lazy)), options, notes)


def read_as_table(content: Content, options: Table, notes: Notes) -> Loaded:
    from contextfields.readers.tables import read_table_file  # Plain text does without pandas.

    return read_table_file(content, options, notes)


def corpus(root: Path, files: Sequence[Path], reads: Path | None = None) -> Loaded:
    from contextfields.corpus import Corpus

    return Loaded(Corpus(str(root), [str(file) for file in files]), reads=(str(reads or root),))
