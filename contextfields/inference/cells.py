"""What one cell looks like, and one block of a column with its parses kept for reuse."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from contextfields.inference.dates import Dated, is_date, iso_timestamps
from contextfields.inference.grid import Grid, Mask, as_numpy
from contextfields.inference.numbers import Shaped, form_of, shape_of
from contextfields.notes import quoted

Look = Literal["blank", "missing", "number", "date", "text"]

# These mean "no value" only among numbers, dates or booleans. Among text, NA is Namibia.
_MISSING = (
    r"(?i)^(n/?a|n\.a\.?|nan|nat|null|none|nil|\\N|\?|\.{1,3}|[£$€]? *[-–—]{1,3} *€?|0000-00-00( 00:00:00)?"
    r"|#(n/a|div/0!|value!|ref!|name\?|num!|null!|spill!|calc!|error!?|#+))$"
)
_IS_MISSING = re.compile(_MISSING).match
_PROBES = 200


def look_of(cell: str) -> Look:
    if not cell:
        return "blank"
    if form_of(shape_of(cell)):
        return "number"
    if _IS_MISSING(cell):
        return "missing"
    return "date" if is_date(cell) else "text"


@dataclass(frozen=True, eq=False)
class Cells:
    grid: Grid
    position: int

    @property
    def text(self) -> pa.Array:
        return self.grid.columns[self.position]

    @property
    def filled(self) -> Mask:
        return self.grid.filled[self.position]

    @property
    def nullable(self) -> pa.Array:
        return self.text if self.filled.all() else pc.if_else(self.filled, self.text, None)

    @cached_property
    def probe(self) -> list[str]:
        """A sample of values from all over the block. It can rule a type out, but never prove one."""
        if len(self.text) <= _PROBES:
            return [cell for cell in self.text.to_pylist() if cell]
        rows = np.flatnonzero(self.filled)
        spread = np.linspace(0, len(rows) - 1, min(len(rows), _PROBES)).astype(np.int64)
        return list(self.text.take(rows[spread]).to_pylist())

    @cached_property
    def looks(self) -> Counter[Look]:
        return Counter(map(look_of, self.probe))

    @property
    def mostly(self) -> Look:
        total = self.looks.total() - self.looks["missing"]
        typed: tuple[Look, ...] = ("number", "date")
        return next((look for look in typed if self.looks[look] * 2 > total), "text")

    @cached_property
    def shaped(self) -> Shaped:
        return Shaped.of(self.text, self.grid.native[self.position] if self.grid.native else None)

    @cached_property
    def iso(self) -> pa.Array | None:
        return iso_timestamps(self.nullable)

    @cached_property
    def dated(self) -> Dated:
        return Dated.of(self.text, digits_allowed=True)

    @cached_property
    def booleans(self) -> pa.Array:
        return pc.index_in(pc.ascii_lower(self.text), pa.array(["false", "true"])).cast(pa.bool_())

    def leftovers(self, parsed: Mask) -> tuple[Mask, Mask]:
        """The filled cells that did not parse: those that mean "no value", and the others."""
        left = self.filled & ~parsed
        missing = np.zeros(len(left), bool)
        if left.any():
            missing[left] = as_numpy(pc.match_substring_regex(self.text.filter(left), _MISSING))
        return missing, left & ~missing

    def cite(self, row: int, *, with_file: bool = False) -> str:
        place = f"{Path(self.grid.file).name} " if with_file else ""
        return f"{quoted(self.text[row].as_py())} at {place}line {self.grid.lines[row]}"
