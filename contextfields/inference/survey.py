"""Evidence on a column's type, gathered from every value, one block at a time."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from contextfields.column_names import promises_amounts, promises_dates
from contextfields.inference.cells import Cells
from contextfields.inference.dates import Day, is_date
from contextfields.inference.grid import Mask, as_numpy
from contextfields.inference.numbers import Form

_EXAMPLES = 3


@dataclass
class Tally:
    """A count of cells, with the first few cited."""

    count: int = 0
    examples: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return ", ".join(self.examples) + (", ..." if self.count > len(self.examples) else "")


@dataclass
class TypeFit:
    """How a column fares as one type. Once `possible` is off, no more work is spent on it."""

    possible: bool = True
    parsed: int = 0
    missing: Tally = field(default_factory=Tally)
    errors: int = 0
    unparsed: Tally = field(default_factory=Tally)
    has_codes: bool = False
    """Some value that does not parse has a digit, as A12 has and "pending" has not."""

    @property
    def share(self) -> float:
        """The part of the values that parse."""
        return self.parsed / (self.parsed + self.unparsed.count) if self.possible and self.parsed else 0.0


@dataclass
class Survey:
    name: str
    wanted: str | None
    many_files: bool = False
    number: TypeFit = field(default_factory=TypeFit)
    date: TypeFit = field(default_factory=TypeFit)
    boolean: TypeFit = field(default_factory=TypeFit)
    # Each with an example. Forms that the file stores as numbers say nothing on how its text is written.
    written: dict[str, tuple[Form, str]] = field(default_factory=dict)
    stored: dict[str, tuple[Form, str]] = field(default_factory=dict)
    # By file, until it proves its own decimal mark: the marks that would be a surprise there, and a value.
    unproven: dict[str, tuple[set[str], str] | None] = field(default_factory=dict)
    days: dict[Day, str] = field(default_factory=dict)
    zoned: set[bool] = field(default_factory=set)
    cut_clock: bool = False
    has_digits: bool = False

    @property
    def forms(self) -> list[Form]:
        return [form for form, _ in (*self.written.values(), *self.stored.values())]

    def add(self, cells: Cells) -> None:
        if self.wanted == "text" or not cells.filled.any():
            return
        self._rule_out(cells)
        if promises_amounts(self.name) and not self.has_digits:
            self.has_digits = any(character.isdigit() for value in cells.probe for character in value)
        if self.number.possible:
            self._add_numbers(cells)
        if self.date.possible:
            self._add_dates(cells)
        if self.boolean.possible:
            self._count(self.boolean, cells, as_numpy(cells.booleans.is_valid()))

    def _rule_out(self, cells: Cells) -> None:
        if self.wanted:
            self.date.possible, self.boolean.possible = self.wanted == "date", self.wanted == "boolean"
            self.number.possible = self.wanted in ("integer", "number", "decimal")
            return
        size = np.count_nonzero(cells.filled)
        if not any(e.possible and e.parsed * 4 < size for e in (self.number, self.date, self.boolean)):
            return
        values = len(cells.probe) - cells.looks["missing"]
        dates = (
            sum(is_date(v, True) for v in cells.probe) if promises_dates(self.name) else cells.looks["date"]
        )
        booleans = sum(value.lower() in ("true", "false") for value in cells.probe)
        for evidence, hits in (
            (self.number, cells.looks["number"]),
            (self.date, dates),
            (self.boolean, booleans),
        ):
            # A small odd block must not undo what larger ones have shown.
            if hits * 3 < values and evidence.parsed * 4 < size:
                evidence.possible = False

    def _add_numbers(self, cells: Cells) -> None:
        shaped = cells.shaped
        known = np.array([form is not None for form in shaped.forms])
        self._count(self.number, cells, cells.filled if known.all() else known[shaped.codes])
        first_native = len(shaped.shapes) // 2 if cells.grid.native else len(shaped.shapes)
        for code in np.unique(shaped.codes) if cells.grid.native else range(len(shaped.shapes)):
            seen = self.stored if code >= first_native else self.written
            if (form := shaped.forms[code]) and shaped.shapes[code] not in seen:
                seen[shaped.shapes[code]] = form, self._cite(cells, int(np.argmax(shaped.codes == code)))

        if self.many_files and not cells.grid.native:
            self._add_proof(cells)

    def _add_proof(self, cells: Cells) -> None:
        grid, shaped = cells.grid, cells.shaped
        marked = {code: form for code, form in enumerate(shaped.forms) if form and form.marks}
        if not all(form.ambiguous for form in marked.values()):
            self.unproven[grid.file] = None
        elif marked and grid.file not in self.unproven:
            code, form = next(iter(marked.items()))
            surprises = {form.marks, "." if grid.likely_mark == "," else ","}
            self.unproven[grid.file] = surprises, self._cite(cells, int(np.argmax(shaped.codes == code)))

    def _add_dates(self, cells: Cells) -> None:
        if cells.iso is not None:
            self.date.parsed += len(cells.iso) - cells.iso.null_count
            self.zoned.add(cells.iso.type.tz is not None)
            return
        dated = cells.dated
        parsed = as_numpy(dated.timestamps(True).is_valid())
        self._count(self.date, cells, parsed)
        rows = np.flatnonzero(parsed)
        for code, first in zip(*np.unique(dated.day_codes[rows], return_index=True), strict=True):
            if (day := dated.days[code]) and day not in self.days:
                self.days[day] = self._cite(cells, int(rows[first]))
        for code in np.flatnonzero(np.bincount(dated.clock_codes[rows])):
            if clock := dated.clocks[code]:
                self.zoned.add(clock.zoned)
                self.cut_clock |= clock.cut

    def _count(self, evidence: TypeFit, cells: Cells, parsed: Mask) -> None:
        evidence.parsed += int(np.count_nonzero(parsed))
        missing, unparsed = cells.leftovers(parsed)
        if missing.any():
            evidence.errors += pc.sum(pc.starts_with(cells.text.filter(missing), "#")).as_py()
        if unparsed.any() and not evidence.has_codes:
            evidence.has_codes = pc.any(pc.match_substring_regex(cells.text.filter(unparsed), r"\d")).as_py()
        for tally, mask in ((evidence.missing, missing), (evidence.unparsed, unparsed)):
            rows = np.flatnonzero(mask)
            tally.count += len(rows)
            tally.examples += [self._cite(cells, row) for row in rows[: _EXAMPLES - len(tally.examples)]]

    def _cite(self, cells: Cells, row: int) -> str:
        return cells.cite(row, with_file=self.many_files)
