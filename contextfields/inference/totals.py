"""Rows that add up other rows. Left in, they double a sum; but Total is also an oil company.

So a label alone decides nothing: the row must also lack what data rows have, or equal their sum.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from contextfields.column_names import promises_balances, promises_ids
from contextfields.inference.cells import Cells, Look, look_of
from contextfields.inference.dates import is_date
from contextfields.inference.grid import TEXT, Grid, Mask, as_numpy
from contextfields.inference.numbers import Shaped
from contextfields.notes import Doubt, Notes, at_lines, listed, quoted
from contextfields.options import Table

_WORD = (
    r"(?:sub[- ]?|sous[- ]|grand |net |overall )?(?:total[et]?s?|totaux|totaal|sum|summ?a|somme)"
    r"|(?:gesamt|zwischen|end)?summe|gesamt(?:betrag|ergebnis)?|insgesamt|razem|celkem|yhteensä|итого|всего"
    r"|toplam|amount (?:due|payable)|balance due|合計|合计|小計|小计|总计|総計|합계"
)
_EXACT = re.compile(rf"(?i)\W*(?:{_WORD})(?: (?:amount|général|general|due|paid))?\W*")
_LOOSE = rf"(?i)^[\s*#=_(>-]*(?:{_WORD})(?:[\s:(*].*)?$|\s(?:(?:sub-?)?totals?|summe|gesamt):?$"
_BALANCE = (
    r"(?i)^(?:(?:opening|closing|ending|beginning|starting|previous) balance"
    r"|balance (?:[bc]/?[fd]\b|forward)"
    r"|(?:(?:balance|total) )?(?:brought|carried) (?:forward|down)|übertrag$|(?:alter |neuer )?kontostand"
    r"|(?:anfangs|end|schluss|alter |neuer |begin|eind|ingående |utgående )saldo|(?:ancien|nouveau) solde"
    r"|solde (?:initial|final|précédent|au )|saldo (?:ini[cz]ial|final|anterior|do dia))"
)
# Worked out from other totals, so the running sums cannot confirm them.
_DERIVED = r"(?i)^(?:net|gross|operating) (?:operating |other )?(?:profit|loss|income|earnings|assets)\b"
_STARS = r"^\*+$"  # How SAP marks each level of subtotal.
_EVERY_ROW_BELOW = 50_000
_SHORT_COLUMN = 5000
_LEVELS = 500


@dataclass(frozen=True)
class _Suspect:
    """A row that may be a total.

    Attributes:
        figures: The columns in which it has an amount.
        exact: Its label is a word such as "Total", and nothing more.
        sparse: It leaves blank a column that most rows fill.
        thin: It has next to nothing but its label and figures.
        balance: Its label names a balance, which is set aside only where it repeats the rows' sum.
    """

    row: int
    label: str
    figures: list[int]
    exact: bool
    sparse: bool
    thin: bool
    dated: bool
    balance: bool

    @property
    def could_be_data(self) -> bool:
        """Whether only its figure tells this row from a payment to Total Gas & Power."""
        return bool(self.label) and not (self.exact or self.sparse or self.balance)

    @property
    def could_be_total(self) -> bool:
        return self.thin or (not self.dated and (self.exact or (self.sparse and bool(self.label))))

    def is_total(self, *, agrees: bool, rows_above: int, at_end: bool) -> bool:
        if self.balance:
            return self.could_be_total and agrees and rows_above > 1
        # Equalling a single row is no evidence: that is also what a duplicate payment does.
        if self.could_be_total and agrees and (rows_above > 1 or (self.sparse and self.label)):
            return True
        if self.exact:
            return self.thin and (self.sparse or at_end)
        return self.thin and self.sparse and at_end and bool(self.label)

    def is_doubtful(self, *, agrees: bool, rows_above: int, at_end: bool) -> bool:
        if self.balance or (self.dated and rows_above == 1 and not self.exact):
            return False
        if not self.label:
            return (self.thin and at_end) or (agrees and not self.dated)
        return agrees or (self.thin and self.sparse) or (self.exact and not self.dated)


@dataclass
class Totals:
    """Sifts the blocks of one file in order, keeping the running sums that totals are checked against."""

    options: Table
    held: bool
    reconciled: list[int] = field(default_factory=list)
    of_zeros: list[int] = field(default_factory=list)
    """Totals of rows that are all 0, which confirm nothing."""
    unreconciled: dict[int, str] = field(default_factory=dict)
    unlabelled: list[int] = field(default_factory=list)
    named_like_data: dict[int, str] = field(default_factory=dict)
    rounded: dict[int, str] = field(default_factory=dict)
    kept: list[int] = field(default_factory=list)
    balances: list[int] = field(default_factory=list)
    charges: list[list[str]] = field(default_factory=list)
    """Rows such as tax, which a last total may add to the others."""
    _sums: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    # For each column, the running sum at each earlier total: where a group may have begun.
    _starts: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    _not_all_zero: set[int] = field(default_factory=set)
    _openings: list[float] = field(default_factory=list)
    _rows: int = 0
    _place: tuple[str, str | None] = ("", None)
    _looks: list[Look] = field(default_factory=list)
    # Blocks that stay in memory anyway are summed only if a total turns up.
    _unsummed: list[Cells] = field(default_factory=list)

    def open_with(self, titles: Iterable[list[str]]) -> None:
        """Take opening balances from the titles above the header. They count toward a closing balance."""
        for cells in titles:
            if any(map(is_balance, cells)):
                shaped = Shaped.of(pa.array(cells, TEXT))
                self._openings += [
                    figure for mark in ".," for figure in _finite(shaped.canonical(mark)) if figure
                ]

    def sift(self, grid: Grid, *, is_last: bool) -> Grid:
        self._place = grid.file, grid.sheet
        columns = [Cells(grid, position) for position in range(len(grid.columns))]
        if not self._looks or any(self._looks[c.position] == "blank" and c.filled.any() for c in columns):
            self._looks = [cells.mostly if cells.filled.any() else "blank" for cells in columns]
        numeric = [cells for cells in columns if self._looks[cells.position] == "number"]
        suspects = self._suspects(grid, columns, numeric, is_last)
        if not suspects and (is_last or self.held):
            self._unsummed += numeric
            self._rows += len(grid)
            return grid
        while self._unsummed:
            earlier = self._unsummed.pop()
            self._advance({earlier.position: self._amounts(earlier)}, 0, len(earlier.text))
        used = {position for suspect in suspects for position in suspect.figures}
        amounts = {c.position: self._amounts(c) for c in numeric if not is_last or c.position in used}
        aside = self._judge(grid, suspects, amounts, is_last)
        if aside and len(grid) < _EVERY_ROW_BELOW:
            derived = _matches(columns, np.ones(len(grid), bool), _DERIVED)
            self.kept += grid.lines[sorted(derived.keys() - aside)].tolist()
        self.balances = sorted(set(self.balances) - set(grid.lines[aside].tolist()))
        self._rows += len(grid) - len(aside)
        return grid.without(aside)

    def report(self, notes: Notes) -> None:
        if self.reconciled:
            notes.add(f"Set aside the total at {at_lines(self.reconciled)}; it equals the sum of the rows.")
        if self.of_zeros:
            notes.add(
                f"Set aside the total at {at_lines(self.of_zeros)}. It is 0, as are the figures above it."
            )
        if self.rounded:
            differences = listed(list(self.rounded.values()), 3)
            notes.add(f"Set aside a total that matches the rows but for rounding: {differences}.")
        if len(self.reconciled) == 1 and self.named_like_data:  # Two matches are no coincidence.
            [(line, label)] = self.named_like_data.items()
            notes.warn(
                f"Set aside {quoted(label)} at line {line} as a total, only because it equals the sum of "
                "the rows. If it is a name, set keep_totals=True.",
                self._as_data([line]),
            )
        if self.unlabelled:
            notes.warn(
                f"Set aside {at_lines(self.unlabelled)} as subtotals: they have no label, but equal the "
                "sum of the rows above. keep_totals=True keeps them.",
                self._as_data(self.unlabelled),
            )
        if self.unreconciled:
            differences = listed(list(self.unreconciled.values()), 3)
            notes.warn(
                f"Set aside a total that does NOT match the rows: {differences}. keep_totals=True keeps it.",
                self._as_data(self.unreconciled),
            )
        if self.kept:
            notes.warn(
                f"Kept as data, but may be a total or subtotal: {at_lines(sorted(set(self.kept)))}. "
                "If so, a plain sum counts those amounts twice.",
                Doubt.of_totals(self.kept, self._place),
            )
        if self.balances:
            notes.warn(
                f"Kept as data, but looks like a balance, not a transaction: {at_lines(self.balances)}.",
                Doubt.of_totals(self.balances, self._place),
            )

    def _as_data(self, lines: Iterable[int]) -> Doubt:
        return Doubt(
            f"{at_lines(lines)} kept as data", (("keep_totals", True),), "", tuple(lines), self._place
        )

    def _suspects(
        self, grid: Grid, columns: list[Cells], numeric: list[Cells], is_last: bool
    ) -> list[_Suspect]:
        if not numeric:
            return []
        usual = [cells for cells in columns if np.count_nonzero(cells.filled) * 2 >= len(grid)]
        words = [cells for cells in usual if self._looks[cells.position] != "number"]
        sparse = ~np.all([cells.filled for cells in usual], axis=0) if usual else np.ones(len(grid), bool)
        searched = sparse | (self._rows + len(grid) < _EVERY_ROW_BELOW) | (len(words) < 2)
        searched[-3:] |= is_last
        searched[:3] |= not self._rows
        if (
            np.count_nonzero(searched) >= _EVERY_ROW_BELOW
        ):  # At this size, a label among numbers shows as unparsed.
            columns = [cells for cells in columns if self._looks[cells.position] == "text"] or columns
        labels = _matches(columns, searched, _LOOSE)
        balances = _matches(columns, searched, _BALANCE)
        self.balances += grid.lines[sorted(balances)].tolist()
        if dates := [cells.filled for cells in usual if self._looks[cells.position] == "date"]:
            labels = _matches(columns, ~np.any(dates, axis=0), _STARS) | labels
        labels |= balances
        bare = np.flatnonzero(~np.any([cells.filled for cells in words], axis=0)).tolist() if words else []
        if len(bare) > 20 and len(bare) * 3 > len(grid):
            bare = []
        if is_last and sparse[-1]:
            bare.append(len(grid) - 1)
        found = (
            _suspect(grid, row, labels.get(row), numeric, len(words), bool(sparse[row]))
            for row in sorted({*labels, *bare})
        )
        return [suspect for suspect in found if suspect.figures]

    def _amounts(self, cells: Cells) -> NDArray[np.float64]:
        if len(cells.text) > _EVERY_ROW_BELOW and self.options.decimal != ",":
            with suppress(pa.ArrowInvalid):
                cells.text[:1000].cast(pa.float64())
                return _finite(cells.text)
        proven = {next(iter(f.places)) for f in cells.shaped.forms if f and f.marks and len(f.places) == 1}
        digits = cells.shaped.canonical(self.options.decimal or ("," if proven == {","} else "."))
        return _finite(digits)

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
            rounded = [p for p in off if self._rounds_to(p, stated[p], above)]
            off = [p for p in off if p not in rounded]
            agrees = any(value and value != above for p, value in stated.items() if p not in off)
            at_end = is_last and suspect.row > last_data
            if suspect.is_total(agrees=agrees, rows_above=above, at_end=at_end):
                off = [p for p in off if not (agrees and promises_balances(grid.names[p]))]
                differing = {p: stated[p] for p in off or rounded}
                self._record(
                    grid, suspect, differing, at_end, is_off=bool(off), is_zero=not any(stated.values())
                )
                aside.append(suspect.row)
                summed += 1
            elif suspect.is_doubtful(agrees=agrees, rows_above=above, at_end=at_end):
                self.kept.append(int(grid.lines[suspect.row]))
        self._advance(amounts, summed, len(grid))
        return aside

    def _advance(self, amounts: dict[int, NDArray[np.float64]], start: int, stop: int) -> None:
        for position, values in amounts.items():
            self._sums[position] += float(values[start:stop].sum())
            if position not in self._not_all_zero and values[start:stop].any():
                self._not_all_zero.add(position)

    def _adds_up(self, position: int, stated: float, whole: float, rows: int) -> bool:
        running = self._sums[position]
        sums = [running, whole, *(running - start for start in self._starts[position][-_LEVELS:])]
        sums += (running + opening for opening in self._openings)
        if self.charges:
            cells = Shaped.of(pa.array([row[position] for row in self.charges], TEXT))
            sums += (running + _finite(cells.canonical(mark)).sum() for mark in ".,")
        return stated == rows or any(abs(total - stated) < 0.005 + abs(running) * 1e-15 for total in sums)

    def _rounds_to(self, position: int, stated: float, rows: int) -> bool:
        """Whether a figure is the sum to fewer places, or the sum of figures that were printed rounded."""
        running = self._sums[position]
        if rows < 3 or abs(running - stated) > abs(stated) * 1e-4:
            return False
        if running.is_integer() and stated.is_integer():
            return bool(abs(running - stated) <= rows**0.5)
        return stated in (round(running, 1), round(running))

    def _record(
        self,
        grid: Grid,
        suspect: _Suspect,
        off: dict[int, float],
        at_end: bool,
        *,
        is_off: bool,
        is_zero: bool,
    ) -> None:
        line = int(grid.lines[suspect.row])
        if off:
            position, stated = next(iter(off.items()))
            is_part = (
                not re.fullmatch(r"(?i)\W*(grand )?totals?\W*", suspect.label) and self._starts[position]
            )
            found = self._sums[position]
            found = (found - self._starts[position][-1] if is_part else 0) or found
            (self.unreconciled if is_off else self.rounded)[line] = (
                f"line {line} gives {quoted(f'{stated:,.2f}')} for {grid.names[position]!r}, "
                f"and the rows sum to {quoted(f'{found:,.2f}')}"
            )
        elif is_zero and self._not_all_zero.isdisjoint(suspect.figures):
            self.of_zeros.append(line)
        else:
            (self.reconciled if suspect.label or at_end else self.unlabelled).append(line)
            if suspect.could_be_data:
                self.named_like_data[line] = suspect.label
        for position, running in self._sums.items():
            self._starts[position].append(running)


def is_total_label(cell: str) -> bool:
    return bool(re.search(_LOOSE, cell))


def is_balance(cell: str) -> bool:
    return bool(re.match(_BALANCE, cell))


def _finite(digits: pa.Array) -> NDArray[np.float64]:
    values = as_numpy(digits.cast(pa.float64()))
    return np.where(np.isfinite(values), values, 0.0)


def _matches(columns: list[Cells], searched: Mask, pattern: str) -> dict[int, int]:
    """For each searched row with a matching cell, the position of the first."""
    rows = np.flatnonzero(searched)
    if not len(rows) or not columns:
        return {}
    # Short columns are searched as one, since compiling the pattern costs more than searching them.
    texts = [cells.text if len(rows) == len(searched) else cells.text.take(rows) for cells in columns]
    parts = [pa.concat_arrays(texts)] if len(rows) < _SHORT_COLUMN else texts
    hits = np.concatenate([as_numpy(pc.match_substring_regex(part, pattern)) for part in parts])
    by_column = hits.reshape(len(columns), len(rows))
    matching = np.flatnonzero(by_column.any(axis=0))
    firsts = by_column[:, matching].argmax(axis=0)
    return {int(rows[at]): columns[first].position for at, first in zip(matching, firsts, strict=True)}


def _is_compact_date(cell: str, column: Cells) -> bool:
    """Whether a cell is a date like 20250313, in a column of such dates."""
    return all(len(value) == 8 and is_date(value, True) for value in (cell, *column.probe[:20]))


def _suspect(
    grid: Grid, row: int, label_at: int | None, numeric: list[Cells], words: int, sparse: bool
) -> _Suspect:
    cells = grid.row(row)
    looks = [look_of(cell) for position, cell in enumerate(cells) if position != label_at]
    label = "" if label_at is None else cells[label_at]
    figures = [c.position for c in numeric if look_of(cells[c.position]) == "number"]
    amounts = [p for p in figures if not (promises_ids(grid.names[p]) and cells[p].isdecimal())]
    dated = "date" in looks or any(_is_compact_date(cells[c.position], c) for c in numeric)
    return _Suspect(
        row,
        label,
        amounts or figures,
        exact=bool(_EXACT.fullmatch(label)),
        sparse=sparse,
        thin=not dated and looks.count("text") <= max(words - 1, 0) // 2 and amounts in (figures, []),
        dated=dated,
        balance=is_balance(label),
    )
