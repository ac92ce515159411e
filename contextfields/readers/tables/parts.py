"""A part is one file's or one sheet's rows of text, before their types are known."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from contextfields.errors import InputError
from contextfields.inference.grid import TEXT, Grid, repeated
from contextfields.inference.layout import data_rows, tidied
from contextfields.inference.units import stated_units
from contextfields.locations import Locations
from contextfields.notes import Notes, listed
from contextfields.options import Table
from contextfields.readers import registry
from contextfields.readers.content import Content
from contextfields.readers.detection import format_of
from contextfields.readers.formats.delimited import read_grids
from contextfields.readers.formats.records import Records, read_json, read_json_lines
from contextfields.units import Units


@dataclass(frozen=True)
class Part:
    """`first` is its first block. `read` gives all its blocks, and may be called again."""

    first: Grid
    read: Callable[[Notes], Iterable[Grid]]

    @classmethod
    def held(cls, *grids: Grid) -> Part:
        is_noted_below = grids[0].captions != grids[-1].captions
        first = replace(grids[0], captions=grids[-1].captions) if is_noted_below else grids[0]
        return cls(first, lambda _: grids)

    @cached_property
    def units(self) -> Units:
        return stated_units(self.first)

    def with_constants(self, constants: Mapping[str, str]) -> Part:
        """Add columns of one value each, such as a folder named year=2025 implies."""
        new = {name: value for name, value in constants.items() if name not in self.first.names}
        if not new:
            return self

        def extended(grid: Grid) -> Grid:
            columns = (*grid.columns, *(repeated(value, len(grid)) for value in new.values()))
            native = grid.native and (*grid.native, *[np.zeros(len(grid), bool)] * len(new))
            return replace(grid, columns=columns, names=(*grid.names, *new), native=native)

        return Part(extended(self.first), lambda notes: map(extended, self.read(notes)))


def read_parts(content: Content, options: Table, notes: Notes, *, stream: bool) -> list[Part]:
    """Of a file that is known to be a table. Text with no format of its own is taken to be delimited."""
    found = format_of(content, options)
    if not (found.parts or found is registry.TEXT):
        raise InputError(f"{content.path}: a {found.name} file, which cannot be read with tables of text.")
    parts: list[Part] = registry.reader(found.parts or "tables.parts:delimited_parts")(
        content, options, notes, stream=stream
    )
    return parts


def choose(path: Path, names: list[str], wanted: str | int | None, noun: str) -> list[str]:
    if wanted is None:
        return names
    if wanted in names:
        return [str(wanted)]
    if str(wanted).isdecimal() and int(wanted) < len(names):
        return [names[int(wanted)]]
    raise InputError(f"{path}: there is no {noun} {wanted!r}. There are: {listed([*map(repr, names)], 20)}.")


def delimited_parts(content: Content, options: Table, notes: Notes, *, stream: bool) -> list[Part]:
    def blocks(about: Notes) -> Iterator[Grid]:
        return data_rows(read_grids(content, options, about), options, about, held=not stream)

    return [_streamed(content, blocks, notes) if stream else Part.held(*_some(content, list(blocks(notes))))]


def json_parts(content: Content, options: Table, notes: Notes, *, stream: bool) -> list[Part]:
    return [records_part(content, read_json(content, options.encoding, notes), options, notes)]


def line_parts(content: Content, options: Table, notes: Notes, *, stream: bool) -> list[Part]:
    def blocks(about: Notes) -> Iterator[Grid]:
        batches = read_json_lines(content, options.encoding, about)
        return (_records_grid(content, records, options, about) for records in batches)

    return (
        [_streamed(content, blocks, notes)] if stream else json_parts(content, options, notes, stream=False)
    )


def _streamed(content: Content, blocks: Callable[[Notes], Iterator[Grid]], notes: Notes) -> Part:
    def read(notes_now: Notes) -> Iterator[Grid]:
        return blocks(notes_now.about(notes.subject))

    return Part(_some(content, list(islice(read(Notes()), 1)))[0], read)


def _some(content: Content, blocks: list[Grid]) -> list[Grid]:
    if not blocks:
        raise InputError(f"{content.path}, line 1: the file is empty.")
    return blocks


def records_part(content: Content, records: object, options: Table, notes: Notes) -> Part:
    grid = _records_grid(content, records, options, notes)
    notes.add(f"Read {len(grid):,} records, all loaded.")
    return Part.held(grid)


def _records_grid(content: Content, records: object, options: Table, notes: Notes) -> Grid:
    if not isinstance(records, Records) or not records.are_objects:
        raise InputError(f"{content.path}: a table needs JSON objects, one for each row. Pass a plain Path.")
    rows = records.values
    if not records.are_flat:
        rows = [dict(_flattened(row, "")) for row in rows]
        notes.add("Nested objects became columns named parent.child, and lists became JSON text.")
    names = tuple(dict.fromkeys(name for row in rows for name in row))
    if len(names) > 1000 and len(names) * len(rows) > 50 * sum(map(len, rows)):
        raise InputError(
            f"{content.path}: its records have {len(names):,} different keys, so they form no table."
        )
    columns, native = [], []
    for name in names:
        cells = [row.get(name) for row in rows]
        native.append(np.array([type(cell) is not str for cell in cells]))
        try:
            columns.append(pa.array([cell if type(cell) is str else _text(cell) for cell in cells], TEXT))
        except UnicodeEncodeError as error:
            raise InputError(
                f"{content.path}: {name!r} holds half of a surrogate pair, which is no text."
            ) from error
    locations = Locations(str(content.path), None, np.array(records.lines, np.int64))
    grid = Grid(locations, tuple(columns), native=tuple(native), names=names)
    return tidied(grid, options, notes)


def _flattened(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if type(value) is dict and not any(other.startswith(f"{key}.") for other in record):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _text(cell: object) -> str:
    if isinstance(cell, list | dict | bool):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)
