"""Tables that fit in memory, as DataFrames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from contextfields.frames import to_frame
from contextfields.identity.row_hashes import row_hashes
from contextfields.inference.columns import Columns, convert, could_lose_a_cent
from contextfields.inference.grid import Grid
from contextfields.inference.plans import MONEY_PLACES
from contextfields.inference.rollups import note_rollups
from contextfields.loaded import Loaded, SourceRows
from contextfields.locations import Locations
from contextfields.notes import Notes, listed
from contextfields.options import Table
from contextfields.readers.tables.parts import Part
from contextfields.support.parallel import mapped
from contextfields.support.shape import counted


def frame_from_parts(parts: Sequence[Part], options: Table, notes: Notes) -> Loaded:
    blocks = [list(part.read(notes)) for part in parts]
    table = typed(list(chain.from_iterable(blocks)), Columns(options, many_files=len(parts) > 1), notes)
    start = 0
    for grids in () if options.keep_totals else blocks:
        rows = sum(map(len, grids))
        note_rollups(table.slice(start, rows), grids, notes, with_file=len(parts) > 1)
        start += rows
    frame, origins = to_frame(table), tuple(map(_source_rows, blocks))
    note_overlap(frame, origins, notes)
    return Loaded(frame, origins={None: origins})


def typed(grids: Sequence[Grid], columns: Columns, notes: Notes) -> pa.Table:
    blocks = columns.observe_all(grids)
    plans = columns.plan(notes)
    table = pa.concat_tables(mapped(lambda block: convert(block, plans), blocks))
    risky = {
        name: replace(plan, kind="decimal")
        for name, plan in plans.items()
        if plan.kind == "number" and not columns.options._dtype_of(name)
        if plan.places and plan.places <= MONEY_PLACES and could_lose_a_cent(table[name])
    }
    for name in risky:
        notes.about(repr(name)).add(
            "read as exact decimals, since a float64 sum this large could lose a cent."
        )
    return pa.concat_tables(convert(block, plans | risky) for block in blocks) if risky else table


def note_overlap(frame: pd.DataFrame, origins: Sequence[Locations], notes: Notes) -> None:
    """Warn of rows that are in several of a table's files, as in exports of neighbouring periods."""
    if len(origins) < 2:
        return
    if (hashes := row_hashes(frame)) is None:
        notes.add("The files were not checked for rows in common.")
        return
    part = np.repeat(np.arange(len(origins)), [len(origin) for origin in origins])
    codes, _ = pd.factorize(hashes)
    first_part = np.empty(len(codes), np.int64)
    first_part[codes[::-1]] = part[::-1]
    again = np.flatnonzero(first_part[codes] != part)
    if len(again):
        pairs = np.unique(np.stack([first_part[codes[again]], part[again]], axis=1), axis=0)
        names = [f"{_label(origins[earlier])} and {_label(origins[later])}" for earlier, later in pairs]
        notes.add(
            f"The files overlap: {counted(len(again), 'row')} also found in an earlier file "
            f"({listed(names, 3)}). All were kept, so a sum counts them twice.",
            warning=len(frame.columns) > 2 or any(kind != "str" for kind in frame.dtypes),
        )


def _label(origin: Locations) -> str:
    return Path(origin.file).name + (f" {origin.sheet!r}" if origin.sheet else "")


def _source_rows(grids: Sequence[Grid]) -> SourceRows:
    """The locations of the rows in all the blocks of one file or sheet."""
    first = SourceRows(**vars(grids[0].locations), set_aside=dict(grids[-1].set_aside))
    if first.pages is not None:  # A document's table is a single block.
        return first
    numbers = [grid.lines for grid in grids if len(grid)]
    # A JSON array may have many records on a line; anywhere else the numbers only rise.
    rises = all((lines[1:] > lines[:-1]).all() for lines in numbers)
    if numbers and rises and numbers[-1][-1] - numbers[0][0] + 1 == sum(map(len, numbers)):
        return replace(first, lines=range(int(numbers[0][0]), int(numbers[-1][-1]) + 1))
    return replace(first, lines=np.concatenate([grid.lines for grid in grids]))
