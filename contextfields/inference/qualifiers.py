"""Columns that give each row's currency or side, and so change what a sum of its amounts means."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from contextfields.column_names import promises_amounts, promises_balances, promises_currencies, promises_ids
from contextfields.inference.cells import Cells
from contextfields.inference.grid import as_numpy
from contextfields.inference.numbers import currency_of
from contextfields.notes import Notes, listed, quoted

_SIDES = [
    set(pair.split())
    for pair in (
        *("DR CR", "DB CR", "D C", "DEBIT CREDIT", "DBIT CRDT", "DÉBIT CRÉDIT", "DÉBITO CRÉDITO", "+ -"),
        *("S H", "SOLL HABEN", "AF BIJ", "DEBET CREDIT", "DEBET KREDIT", "D K", "DEBE HABER", "DARE AVERE"),
        *("IN OUT", "DEPOSIT WITHDRAWAL", "INCOME EXPENSE", "RECEIPT PAYMENT"),
    )
]
_ANY_SIDE = set().union(*_SIDES)
_LONGEST_CURRENCY = 20
_TELLING_ROWS = 5
_MOST_SIDES = 8
"""How many columns of sides are tried. Each is compared with every column of numbers."""


@dataclass
class Qualifiers:
    """Gathers the evidence of a table's blocks."""

    currencies: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    _sides: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # By the side's column and the amounts' column, and then by side: its negative and positive amounts.
    _signs: dict[tuple[str, str], Counter[tuple[str, bool]]] = field(
        default_factory=lambda: defaultdict(Counter)
    )

    def add(self, block: Mapping[str, Cells]) -> None:
        for name, cells in block.items():
            if not cells.filled.any():
                continue
            if name in self.currencies or _may_hold_currencies(name, cells):
                for entry in cells.text.filter(cells.filled).value_counts()[:200].to_pylist():
                    value = entry["values"]
                    self.currencies[name][currency_of(value) or value.upper()] += entry["counts"]
            elif name in self._sides or (len(self._sides) < _MOST_SIDES and _may_hold_sides(name, cells)):
                self._add_sides(name, cells, block)

    @property
    def are_dollars(self) -> bool:
        return {code for found in self.currencies.values() for code in found} == {"USD"}

    def report(self, amounts: Collection[str], notes: Notes) -> None:
        """Note the currencies and sides that bear on `amounts`, the columns that were read as numbers."""
        amounts = {name for name in amounts if not promises_ids(name)}
        mixed = {
            name: found for name, found in self.currencies.items() if len(found) > 1 and name not in amounts
        }
        is_lookup = all(len(found) > 2 and max(found.values()) == 1 for found in mixed.values())
        if mixed and amounts and (not is_lookup or any(map(promises_amounts, amounts))):
            codes = listed([quoted(code) for code in sorted(set().union(*mixed.values()))])
            notes.about(listed([*map(repr, mixed)], 8)).warn(
                f"rows differ in currency ({codes}). Sum an amount that is in those currencies by currency."
            )
        for name, sides in self._sides.items():
            if sides in _SIDES and amounts and not any(self._is_signed(name, amount) for amount in amounts):
                marks = listed([*map(quoted, sorted(sides))])
                notes.about(repr(name)).warn(
                    f"marks each row's side ({marks}), and the amounts do not show it. "
                    "A plain sum adds credits to debits, so sum by side."
                )

    def _add_sides(self, name: str, cells: Cells, block: Mapping[str, Cells]) -> None:
        upper = pc.utf8_upper(cells.text)
        self._sides[name].update(filter(None, upper.unique()[:10].to_pylist()))
        if len(self._sides[name]) > 2:
            return
        for other, amounts in block.items():
            if amounts.mostly == "number" and not promises_balances(other):
                values = as_numpy(amounts.shaped.canonical(".").cast("float64"))
                for side in self._sides[name]:
                    own = values[as_numpy(pc.equal(upper, side))]
                    self._signs[name, other][side, False] += int(np.count_nonzero(own < 0))
                    self._signs[name, other][side, True] += int(np.count_nonzero(own > 0))

    def _is_signed(self, name: str, amounts: str) -> bool:
        """Whether the sides already differ in that column: in sign, or in that only one of them fills it."""
        signs = self._signs[name, amounts]
        leanings = {np.sign(signs[side, True] - signs[side, False]) for side in self._sides[name]}
        if leanings == {-1, 1} or len(own := self._filling(name, amounts)) != 1:
            return leanings == {-1, 1}
        others = (self._filling(name, other) for side_column, other in self._signs if side_column == name)
        return any(len(sides) == 1 and sides != own for sides in others)

    def _filling(self, name: str, amounts: str) -> set[str]:
        """The sides whose rows have a figure in that column."""
        return {side for side, _ in +self._signs[name, amounts]}


def _may_hold_sides(name: str, cells: Cells) -> bool:
    if "card" in name.lower() or not all(value.upper() in _ANY_SIDE for value in cells.probe):
        return False
    # In a few rows, two letters could as well be grades, unless the name has them too or there is none.
    initials = {word[0] for word in re.findall(r"[^\W\d_]+", name.upper())}
    is_named = name in cells.grid.unnamed or initials >= {value.upper() for value in cells.probe}
    return len(cells.probe[0]) > 1 or len(cells.probe) >= _TELLING_ROWS or is_named


def _may_hold_currencies(name: str, cells: Cells) -> bool:
    """Whether most of a column's values are currency codes or signs.

    Its name counts only for currencies that no list has, such as tokens.
    """
    if len(cells.probe[0]) > _LONGEST_CURRENCY:
        return False
    counts = Counter(cells.probe)
    known = sum(count for value, count in counts.items() if currency_of(value))
    return known * 2 > len(cells.probe) or (promises_currencies(name) and cells.mostly == "text")
