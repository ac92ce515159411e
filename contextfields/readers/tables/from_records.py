"""Turns the `Records` that a reader gives into cells of text, ready to be typed."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa

from contextfields.errors import InputError
from contextfields.inference.grid import TEXT, Grid
from contextfields.inference.layout import tidied
from contextfields.locations import Locations
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.records import Records
from contextfields.readers.tables.parts import Part


def records_part(records: Records, path: Path, options: Table, notes: Notes) -> Part:
    """All the records of a file as one part."""
    grid = records_grid(records, path, options, notes)
    notes.add(f"Read {len(grid):,} records, all loaded.")
    return Part(grid, lambda _: [grid], tuple(records.controls))


def records_grid(records: Records, path: Path, options: Table, notes: Notes) -> Grid:
    """One block of records as a grid."""
    columns, native = [], []
    for name, cells in records.columns.items():
        if len(cells) != len(records.lines):
            raise ValueError(
                f"{name!r} has {len(cells):,} cells, but there are {len(records.lines):,} lines."
            )
        native.append(np.array([not isinstance(cell, str) for cell in cells], bool))
        try:
            columns.append(pa.array([cell if isinstance(cell, str) else _text(cell) for cell in cells], TEXT))
        except UnicodeEncodeError as error:
            raise InputError(f"{path}: {name!r} holds half of a surrogate pair, which is no text.") from error
    locations = Locations(str(path), None, np.array(records.lines, np.int64))
    grid = Grid(locations, tuple(columns), native=tuple(native), names=tuple(records.columns))
    return tidied(grid, options, notes)


def _text(cell: object) -> str:
    if isinstance(cell, list | dict | bool):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)
