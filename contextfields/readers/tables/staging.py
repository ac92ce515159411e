"""Text tables too large for memory: typed block by block into a Parquet copy, which DuckDB queries.

The inference is the same as for a small file, and every value has its say. Blocks are written under the
plan that the evidence so far supports; if a later value overturns it, the copy is written again.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from contextfields.errors import InputError
from contextfields.inference.columns import Columns, convert
from contextfields.inference.grid import TEXT, Grid
from contextfields.inference.plans import MONEY_PLACES, ColumnPlan
from contextfields.large_tables import copies_folder
from contextfields.loaded import Loaded
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.query.connection import FILE, LINE, SHEET, literal
from contextfields.readers.tables.lazy import lazy_table, parquet_scan
from contextfields.readers.tables.parts import Part


def relation_from_parts(parts: Sequence[Part], options: Table, notes: Notes) -> Loaded:
    folder = copies_folder()
    copy = folder.resolve() / f"{_key(parts, options)}.parquet"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            draft = Path(scratch, "table.parquet")
            plans = _stage(parts, options, notes, draft)
            draft.replace(copy)
    except OSError as error:
        raise InputError(
            f"{options.path}: could not write its Parquet copy in {folder} ({error}). "
            "Set CONTEXTFIELDS_CACHE to a folder with room."
        ) from error
    notes.add(f"Queried from a typed copy in {literal(str(folder))}.")
    amounts = {
        name: plan.places
        for name, plan in plans.items()
        if plan.kind == "number"
        and plan.places
        and plan.places <= MONEY_PLACES
        and not options._dtype_of(name)
    }
    table = lazy_table(f"SELECT * FROM {parquet_scan([copy])}", amounts, [copy], len(parts), notes)
    return replace(table, parquet={None: (copy,)})


def _key(parts: Sequence[Part], options: Table) -> str:
    """The name of the copy.

    The same files and options get the same one, so that runs do not fill the disk.
    """
    stats = [(part.first.file, Path(part.first.file).stat()) for part in parts]
    identity = [(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats]
    return xxhash.xxh3_128_hexdigest(ascii((identity, options)).encode())


def _stage(parts: Sequence[Part], options: Table, notes: Notes, path: Path) -> dict[str, ColumnPlan]:
    columns = Columns(options, many_files=len(parts) > 1)
    used: dict[str, ColumnPlan] | None = None
    holds = True
    with _Writer(path) as writer:
        for grid in _grids(parts, notes):
            [block] = columns.observe_all([grid])
            plans = _essentials(columns.plan(Notes()))
            used = used or plans
            if holds := holds and plans == used:
                writer.write(convert(block, plans), grid)
    final = columns.plan(notes)
    if not holds:
        with _Writer(path) as writer:
            for grid in _grids(parts, Notes()):
                writer.write(convert(columns.block(grid), final), grid)
    return final


def _essentials(plans: Mapping[str, ColumnPlan]) -> dict[str, ColumnPlan]:
    """The plans without a float's decimal places, which do not change how it is written."""
    return {name: replace(p, places=None) if p.kind == "number" else p for name, p in plans.items()}


def _grids(parts: Sequence[Part], notes: Notes) -> Iterator[Grid]:
    """All the parts' blocks. The next is read on another core while the caller works on one."""
    reading = Notes()
    grids = (grid for part in parts for grid in part.read(reading))
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(next, grids, None)
        while (grid := ahead.result()) is not None:
            ahead = pool.submit(next, grids, None)
            yield grid
    notes.absorb(reading)


def _categories(table: pa.Table) -> list[str]:
    """Text columns whose values repeat. DuckDB scans and groups them far faster from a dictionary."""
    head = table.slice(0, 20_000)
    return [f.name for f in head.schema if f.type == TEXT and len(head[f.name].unique()) * 2 < len(head)]


class _Writer(ExitStack):
    """Writes each block with its rows' origin, while the next is being typed."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._file: pq.ParquetWriter | None = None
        self._writing: Future[None] | None = None

    def write(self, table: pa.Table, grid: Grid) -> None:
        zeros = np.zeros(len(table), np.int8)
        for name, value in ((FILE, grid.file), (SHEET, grid.sheet or "")):
            table = table.append_column(name, pa.DictionaryArray.from_arrays(zeros, pa.array([value], TEXT)))
        table = table.append_column(LINE, pa.array(grid.lines))
        if self._file is None:
            coded = [FILE, SHEET, *_categories(table)]
            self._file = self.enter_context(
                pq.ParquetWriter(self._path, table.schema, use_dictionary=coded, write_statistics=False)
            )
            self._pool = self.enter_context(ThreadPoolExecutor(1))
            self.callback(self._wait)
        self._wait()
        self._writing = self._pool.submit(self._file.write_table, table)

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()
