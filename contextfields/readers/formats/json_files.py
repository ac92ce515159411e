"""JSON and JSON Lines. Flat records are a table, and anything else stays as it is nested."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from contextfields import large_tables
from contextfields.errors import InputError
from contextfields.loaded import Loaded
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.format import Format, Kind, Records
from contextfields.readers.formats.json_parser import JsonValues, read_json, read_json_lines

if TYPE_CHECKING:
    from contextfields.inference.grid import Grid
    from contextfields.readers.format import Tables

_MAYBE_JSON = ("", ".txt", ".dat", ".data", ".out", ".export")


class Json(Format):
    name = "JSON"
    suffixes: tuple[str, ...] = (".json", ".geojson")
    kind: Kind = "text"

    def resembles(self, content: Content) -> bool:
        if content.suffix not in _MAYBE_JSON or content.is_binary:
            return False
        text = content.start.strip()
        try:
            value, end = json.JSONDecoder().raw_decode(text)
        except (ValueError, RecursionError):
            return False
        return isinstance(value, dict | list) and text[end:].lstrip()[:1] in ("", "{")

    def holds_table(self, content: Content) -> bool:
        return starts_with_records(content)

    def tables(self, content: Content, options: Table, notes: Notes) -> Tables:
        return _records(content, self._parse(content, notes), notes)

    def read(self, content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded | Tables:
        value = self._parse(content, notes)
        if not (as_table or (isinstance(value, JsonValues) and value.are_flat)):
            return Loaded(value.values if isinstance(value, JsonValues) else value)
        from contextfields.readers.tables.building import checked, from_parts
        from contextfields.readers.tables.from_records import records_part

        # It is in memory by now, so its size is no reason to keep it on disk.
        part = records_part(_records(content, value, notes), content.path, options, notes)
        return checked(from_parts([part], options, notes, lazy=bool(options.lazy)), options, notes)

    def _parse(self, content: Content, notes: Notes) -> Any:
        return read_json(content, notes, as_lines=content.suffix in JsonLines.suffixes)


class JsonLines(Json):
    """One JSON value on each line, so that a large file can be read in blocks."""

    name = "JSON Lines"
    suffixes = (".jsonl", ".ndjson")
    kind = "table"

    def holds_table(self, content: Content) -> bool:
        return True

    def tables(self, content: Content, options: Table, notes: Notes) -> Tables:
        if not large_tables.is_lazy(content.likely_size, options):
            return super().tables(content, options, notes)
        from contextfields.readers.tables.from_records import records_grid
        from contextfields.readers.tables.parts import Part

        def blocks(about: Notes) -> Iterator[Grid]:
            for values in read_json_lines(content, about):
                yield records_grid(_records(content, values, about), content.path, options, about)

        return [Part.streamed(content.path, blocks, notes)]

    def read(self, content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded | Tables:
        if options.lazy or content.likely_size > large_tables.LAZY_BYTES:
            return self.tables(content, options, notes)
        return super().read(content, options, notes, as_table=as_table)


def starts_with_records(content: Content) -> bool:
    """Whether it starts as a JSON array of objects does."""
    return b"".join(content.head[:200].split()).startswith(b"[{")


def _records(content: Content, parsed: object, notes: Notes) -> Records:
    if not isinstance(parsed, JsonValues) or not parsed.are_objects:
        raise InputError(f"{content.path}: a table needs JSON objects, one for each row. Pass a plain Path.")
    rows = parsed.values
    if not parsed.are_flat:
        rows = [dict(_flattened(row, "")) for row in rows]
        notes.add("Nested objects became columns named parent.child, and lists became JSON text.")
    names = dict.fromkeys(name for row in rows for name in row)
    if len(names) > 1000 and len(names) * len(rows) > 50 * sum(map(len, rows)):
        raise InputError(
            f"{content.path}: its records have {len(names):,} different keys, so they form no table."
        )
    return Records({name: [row.get(name) for row in rows] for name in names}, parsed.lines)


def _flattened(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if type(value) is dict and not any(other.startswith(f"{key}.") for other in record):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
