"""Type the columns of a table: survey every block, plan once, convert every block."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

import pyarrow as pa
import pyarrow.compute as pc

from contextfields.decimals.scaled import floats_could_lose_a_cent
from contextfields.errors import InputError
from contextfields.inference.cells import Cells
from contextfields.inference.grid import Grid, as_numpy, raw_bytes, repeated
from contextfields.inference.plans import ColumnPlan, plan_columns
from contextfields.inference.qualifiers import Qualifiers
from contextfields.inference.survey import Survey
from contextfields.notes import Notes, listed
from contextfields.options import Table
from contextfields.support.parallel import mapped

Block = dict[str, Cells]


@dataclass
class Columns:
    """The columns of one table, which may come in many blocks and from many files."""

    options: Table
    many_files: bool = False
    _likely_mark: str = "."
    _surveys: dict[str, Survey] = field(default_factory=dict)
    _qualifiers: Qualifiers = field(default_factory=Qualifiers)
    _kept: set[str] = field(default_factory=set)
    _closed: int = 0

    def observe_all(self, grids: Iterable[Grid]) -> list[Block]:
        """Gather the evidence of these blocks. The results keep their parses, for `convert`."""
        blocks = [self._admit(grid) for grid in grids]

        def survey(name: str) -> None:
            for block in blocks:
                if name in block:
                    self._surveys[name].add(block[name])

        list(mapped(survey, self._surveys))
        for block in blocks:
            self._qualifiers.add(
                {n: cells for n, cells in block.items() if self._surveys[n].wanted != "text"}
            )
        return blocks

    def _admit(self, grid: Grid) -> Block:
        self._likely_mark, self._closed = grid.likely_mark, max(self._closed, grid.closed_columns)
        block = self.block(grid)
        for name, cells in block.items():
            self._surveys.setdefault(name, Survey(name, self.options._dtype_of(name), self.many_files))
            if name not in grid.unnamed or cells.filled.any():
                self._kept.add(name)
        return block

    def block(self, grid: Grid) -> Block:
        """A grid's columns by name. Files of one dataset may spell a name in different cases."""
        here = set(grid.names)
        known = {name.casefold(): name for name in self._surveys if name not in here}
        return {
            name if name in self._surveys else known.pop(name.casefold(), name): Cells(grid, position)
            for position, name in enumerate(grid.names)
        }

    def plan(self, notes: Notes) -> dict[str, ColumnPlan]:
        if empty := len(self._surveys) - len(self._kept) + self._closed:
            notes.add(f"Empty columns without a name were left out: {empty}.")
        surveys = [survey for name, survey in self._surveys.items() if name in self._kept]
        plans = plan_columns(surveys, self.options, notes, self._likely_mark, self._qualifiers.are_dollars)
        numbers = [name for name, plan in plans.items() if plan.kind in ("integer", "number", "decimal")]
        self._qualifiers.report(numbers, notes)
        return plans


def require_columns(options: Table, option: str, present: Iterable[str]) -> None:
    """Raise if an option names a column that is absent, so that no misspelt check seems to have passed."""
    named, names = getattr(options, option), list(present)
    for name in named if isinstance(named, Mapping) else ():
        if name not in names:
            near = get_close_matches(name, names, 1)
            hint = f"Did you mean {near[0]!r}?" if near else f"There are: {listed([*map(repr, names)], 20)}."
            raise InputError(f"{options.path}: {option}= names a column {name!r} that does not exist. {hint}")


def convert(block: Block, plans: Mapping[str, ColumnPlan]) -> pa.Table:
    grid = next(iter(block.values())).grid
    columns: dict[str, pa.Array] = {}
    extras: dict[str, pa.Array] = {}
    for name, plan in plans.items():
        cells = block.get(name) or Cells(Grid(grid.locations, (repeated("", len(grid)),)), 0)
        values = columns[name] = _values(cells, plan, name)
        if plan.unparsed:
            _, unparsed = cells.leftovers(as_numpy(values.is_valid()))
            extras[f"{name}_unparsed"] = pc.if_else(unparsed, cells.text, None)
        if plan.units:
            extras[f"{name}_unit"] = cells.shaped.units()
    for name, values in extras.items():
        while name in columns:
            name += "_"
        columns[name] = values
    return pa.table(columns)


def _values(cells: Cells, plan: ColumnPlan, name: str) -> pa.Array:
    if plan.kind == "verbatim":
        return cells.text
    if plan.kind == "text":
        return cells.nullable
    if plan.kind == "boolean":
        return cells.booleans
    if plan.kind == "date":
        times = cells.dated.timestamps(plan.dayfirst) if cells.iso is None else cells.iso
        return times.cast(pa.timestamp("us", "UTC" if plan.zoned else None))
    digits = cells.shaped.canonical(plan.decimal, plan.negative_side)
    if plan.kind == "number":
        return digits.cast(pa.float64())
    if plan.kind == "decimal":
        return digits.cast(pa.decimal128(38, plan.places))
    try:
        has_point = plan.places != 0 or (raw_bytes(digits) == ord(".")).any()
        return (digits.cast(pa.decimal128(38, plan.places or 9)) if has_point else digits).cast(pa.int64())
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{cells.grid.title}: column {name!r} has a fraction or too many digits for an integer. "
            "Use 'number', 'decimal' or 'text'."
        ) from error


def could_lose_a_cent(values: pa.ChunkedArray) -> bool:
    size = sum(pc.sum(pc.abs(chunk)).as_py() or 0.0 for chunk in values.chunks)
    return floats_could_lose_a_cent(size, len(values))
