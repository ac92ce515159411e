"""Text and JSON files, which are tables only if they look like one or the user says so."""

import re

from contextfields.loaded import Loaded
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.decoding import read_text
from contextfields.readers.formats.records import Records, read_json
from contextfields.readers.registry import JSON_LINES
from contextfields.readers.tables.sizes import LAZY_BYTES

_STATEMENTS = {
    "OFX": r"\A\s*(OFXHEADER:|<OFX>)|<\?OFX ",
    "CAMT XML": r"xmlns(:\w+)?=.urn:iso:std:iso:20022:tech:xsd:camt\.05[234]",
    "MT940": r"(?ms)^:20:.*^:25:.*^:60[FM]:",
    "QIF": r"\A\s*!Type:",
}


def read_text_file(content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded:
    if as_table:
        return read_as_table(content, options, notes)
    if content.likely_size > LAZY_BYTES:
        notes.add("Too large to hold as one string, so it is a corpus of one file.")
        from contextfields.values.corpus import Corpus

        real = content.path.resolve()
        return Loaded(Corpus(str(real.parent), [real.name]), reads=(str(real),))
    text = read_text(content, options.encoding, notes)
    for name, pattern in _STATEMENTS.items():
        if re.search(pattern, text[:4000]):
            notes.warn(
                f"This is a bank statement in {name} format. It is plain text here, and its transactions "
                "were not read as a table. If the bank can export CSV, use that."
            )
    return Loaded(text)


def read_json_file(content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded:
    if content.suffix in JSON_LINES.suffixes and (options.lazy or content.likely_size > LAZY_BYTES):
        return read_as_table(content, options, notes)
    value = read_json(content, options.encoding, notes)
    if not (as_table or (isinstance(value, Records) and value.are_flat)):
        return Loaded(value.values if isinstance(value, Records) else value)
    from contextfields.readers.tables.building import checked, from_parts
    from contextfields.readers.tables.parts import records_part

    part = records_part(content, value, options, notes)
    return checked(from_parts([part], options, notes, lazy=bool(options.lazy)), options, notes)


def read_as_table(content: Content, options: Table, notes: Notes) -> Loaded:
    from contextfields.readers.tables.building import read_table_file  # Plain text does without pandas.

    return read_table_file(content, options, notes)
