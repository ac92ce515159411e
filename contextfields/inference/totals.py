"""Rows that add up other rows. Left in, they double a sum; but Total is also an oil company.

So a label alone decides nothing: the row must also lack what data rows have, or equal their sum.
"""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from contextfields.inference.cells import Cells, look_of, names_an_identifier
from contextfields.inference.grid import Grid, Mask, as_numpy
from contextfields.notes import Notes, at_lines, listed, quoted
from contextfields.options import Table

_WORD = (
    r"(?:sub[- ]?|sous[- ]|grand |net |overall )?(?:totals?|totale?s?|totaux|totaal|totalt|sum|summa|suma|somme)"
    r"|(?:gesamt|zwischen|end)?summe|gesamt(?:betrag|ergebnis)?|insgesamt|razem|celkem|yhteensä|итого|всего"
    r"|合計|合计|小計|小计|总计|総計|합계"
)
_EXACT = re.compile(rf"(?i)\W*(?:{_WORD})(?: (?:amount|général|general|due|paid))?\W*")
_LOOSE = rf"(?i)^[^\pL\pN]*(?:{_WORD})(?:[\s:(*].*)?$|\s(?:{_WORD}):?$"
_BALANCE = r"(?i)^(?:(?:opening|closing|ending|beginning) balance|(?:balance )?(?:brought|carried) forward|balance [bc]/[fd])"
_EVERY_ROW_BELOW = 200_000
_LEVELS = 500


@dataclass(frozen=True)
class _Suspect:
    row: int
    label: str
    figures: list[int]
    exact: bool
    sparse: bool
    thin: bool
    dated: bool

    @property
    def could_be_total(self) -> bool:
        return self.thin or (self.sparse and not self.dated and bool(self.label))


@dataclass
class Totals:
    """Sifts the blocks of one file in order, keeping the running sums that totals are checked against."""

    options: Table
    reconciled: list[int] = field(default_factory=list)
    unreconciled: dict[int, str] = field(default_factory=dict)
    kept: list[int] = field(default_factory=list)
    balances: list[int] = field(default_factory=list)
    _sums: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    # For each column, the running sum at each earlier total: where a group may have begun.
    _starts: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    _rows: int = 0

    def sift(self, grid: Grid, *, is_last: bool) -> Grid:
        columns = [Cells(grid, position) for position in range(len(grid.columns))]
        numeric = [cells for cells in columns if cells.mostly == "number"]
        suspects = self._suspects(grid, columns, numeric)
        if is_last and not suspects:
            return grid
        used = {position for suspect in suspects for position in suspect.figures}
        amounts = {c.position: self._amounts(c) for c in numeric if not is_last or c.position in used}
        aside = self._judge(grid, suspects, amounts, is_last)
        self._rows += len(grid) - len(aside)
        return grid.without(aside)

    def report(self, notes: Notes) -> None:
        if self.reconciled:
            notes.add(f"Set aside the total at {at_lines(self.reconciled)}; it equals the sum of the rows.")
        if self.unreconciled:
            differences = listed(list(self.unreconciled.values()), 3)
            notes.warn(
                f"Set aside a total that does NOT match the rows: {differences}. keep_totals=True keeps it."
            )
        if self.kept:
            notes.warn(
                f"Kept as data, but may be a total or subtotal: {at_lines(self.kept)}. "
                "If so, a plain sum counts those amounts twice."
            )
        if self.balances:
            notes.warn(
                f"Kept as data, but looks like a balance, not a transaction: {at_lines(self.balances)}."
            )

    def _suspects(self, grid: Grid, columns: list[Cells], numeric: list[Cells]) -> list[_Suspect]:
        if not numeric:
            return []
        usual = [cells for cells in columns if cells.filled.mean() >= 0.5]
        words = [cells for cells in usual if cells not in numeric]
        sparse = ~np.all([cells.filled for cells in usual], axis=0) if usual else np.ones(len(grid), bool)
        searched = sparse | (len(grid) < _EVERY_ROW_BELOW) | (len(words) < 2)
        searched[-3:] = True
        if searched.sum() >= _EVERY_ROW_BELOW:  # At this size, a label among numbers shows as unparsed.
            columns = [cells for cells in columns if cells.mostly == "text"] or columns
        labels = _matches(columns, searched, _LOOSE)
        self.balances += grid.lines[sorted(_matches(columns, searched, _BALANCE))].tolist()
        bare = np.flatnonzero(~np.any([cells.filled for cells in words], axis=0)).tolist() if words else []
        if len(bare) > 2 and len(bare) * 3 > len(grid):
            bare = bare[-1:]
        found = (
            _suspect(grid, row, labels.get(row), numeric, len(words), bool(sparse[row]))
            for row in sorted({*labels, *bare})
        )
        return [suspect for suspect in found if suspect.figures]

    def _amounts(self, cells: Cells) -> NDArray[np.float64]:
        if len(cells.text) > _EVERY_ROW_BELOW // 4 and self.options.decimal != ",":
            with suppress(pa.ArrowInvalid):
                cells.text[:1000].cast(pa.float64())
                return np.nan_to_num(as_numpy(cells.text.cast(pa.float64())))
        proven = {next(iter(f.places)) for f in cells.shaped.forms if f and f.marks and len(f.places) == 1}
        digits = cells.shaped.canonical(self.options.decimal or ("," if proven == {","} else "."))
        return np.nan_to_num(as_numpy(digits.cast(pa.float64())), posinf=0, neginf=0)

    def _judge(
        self, grid: Grid, suspects: list[_Suspect], amounts: dict[int, NDArray[np.float64]], is_last: bool
    ) -> list[int]:
        """The rows to set aside."""
        aside: list[int] = []
        summed = 0
        rest = np.ones(len(grid), bool)
        rest[[s.row for s in suspects if s.could_be_total]] = False
        whole = {position: float(values[rest].sum()) for position, values in amounts.items()}
        last_data = np.flatnonzero(rest)[-1] if rest.any() else len(grid)
        for suspect in suspects:
            self._advance(amounts, summed, suspect.row)
            summed = suspect.row
            above = self._rows + suspect.row - len(aside)
            stated = {position: float(amounts[position][suspect.row]) for position in suspect.figures}
            off = [p for p, value in stated.items() if not self._adds_up(p, value, whole[p], above)]
            agrees = any(value and value != above for p, value in stated.items() if p not in off)
            if self._is_total(suspect, agrees, above, at_end=is_last and suspect.row > last_data, grid=grid):
                self._record(grid, suspect, {position: stated[position] for position in off})
                aside.append(suspect.row)
                summed += 1
        self._advance(amounts, summed, len(grid))
        return aside

    def _is_total(self, suspect: _Suspect, agrees: bool, above: int, *, at_end: bool, grid: Grid) -> bool:
        if (
            suspect.could_be_total
            and agrees
            and (above > 1 or suspect.sparse)
            and (suspect.label or above > 1)
        ):
            return True
        if suspect.thin and suspect.exact and (suspect.sparse or at_end):
            return True
        if suspect.thin and suspect.label and suspect.sparse and at_end:
            return True
        if (
            (suspect.exact and not suspect.dated)
            or (suspect.label and (agrees or (suspect.thin and suspect.sparse)))
            or (at_end and not suspect.label)
        ):
            self.kept.append(int(grid.lines[suspect.row]))
        return False

    def _advance(self, amounts: dict[int, NDArray[np.float64]], start: int, stop: int) -> None:
        for position, values in amounts.items():
            self._sums[position] += float(values[start:stop].sum())

    def _adds_up(self, position: int, stated: float, whole: float, rows: int) -> bool:
        running = self._sums[position]
        sums = [running, whole, *(running - start for start in self._starts[position][-_LEVELS:])]
        return stated == rows or any(abs(total - stated) < 0.005 + abs(running) * 1e-15 for total in sums)

    def _record(self, grid: Grid, suspect: _Suspect, off: dict[int, float]) -> None:
        line = int(grid.lines[suspect.row])
        if off:
            position, stated = next(iter(off.items()))
            is_part = (
                not re.fullmatch(r"(?i)\W*(grand )?totals?\W*", suspect.label) and self._starts[position]
            )
            found = self._sums[position] - (self._starts[position][-1] if is_part else 0)
            self.unreconciled[line] = (
                f"line {line} gives {quoted(f'{stated:,.2f}')} for {grid.names[position]!r}, "
                f"and the rows sum to {quoted(f'{found:,.2f}')}"
            )
        else:
            self.reconciled.append(line)
        for position, running in self._sums.items():
            self._starts[position].append(running)


def _matches(columns: list[Cells], searched: Mask, pattern: str) -> dict[int, int]:
    """For each searched row with a matching cell, the position of the first."""
    rows = np.flatnonzero(searched)
    found: dict[int, int] = {}
    for cells in reversed(columns):
        text = cells.text if len(rows) == len(searched) else cells.text.take(rows)
        hits = rows[as_numpy(pc.match_substring_regex(text, pattern))]
        found.update(dict.fromkeys(hits.tolist(), cells.position))
    return found


def _suspect(
    grid: Grid, row: int, label_at: int | None, numeric: list[Cells], words: int, sparse: bool
) -> _Suspect:
    cells = grid.row(row)
    looks = [look_of(cell) for position, cell in enumerate(cells) if position != label_at]
    label = "" if label_at is None else cells[label_at]
    figures = [c.position for c in numeric if look_of(cells[c.position]) == "number"]
    amounts = [p for p in figures if not (names_an_identifier(grid.names[p]) and cells[p].isdecimal())]
    dated = "date" in looks
    return _Suspect(
        row,
        label,
        amounts or figures,
        exact=bool(_EXACT.fullmatch(label)),
        sparse=sparse,
        thin=not dated and looks.count("text") <= max(words - 1, 0) // 2 and amounts in (figures, []),
        dated=dated,
    )
