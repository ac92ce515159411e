"""One-to-one matching of two tables. Amounts are compared and summed as whole numbers."""

import bisect
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from rlm.skills import amounts_in_units, day_numbers, from_units, reference_words

Columns = str | tuple[str, str]


class _Row(NamedTuple):
    day: float
    at: int
    units: int
    reference: str


class _Pair(NamedTuple):
    left: _Row
    right: _Row
    by: str
    ambiguous: bool

    def at(self, side: int) -> int:
        return (self.left, self.right)[side].at


def reconcile(
    left: pd.DataFrame,
    right: pd.DataFrame,
    *,
    amount: Columns,
    date: Columns | None = None,
    reference: Columns | None = None,
    currency: Columns | None = None,
    days: int = 3,
) -> dict[str, Any]:
    """Pairs the rows of two tables one to one, and explains the difference between their totals.

    The result has `summary`, `matched`, `mismatched`, `left_only` and `right_only`. Every row is in exactly
    one table.
    """
    tables = (left, right)
    if currency:
        found = {code for side in (0, 1) for code in tables[side][_name(currency, side)].map(_key)}
        if len(found) > 1:
            raise ValueError(f"Totals cannot mix the currencies {sorted(found)}. Reconcile one at a time.")
    sides = [_rows(tables[side], side, amount, date, reference) for side in (0, 1)]
    pairs = _pair_all(sides, days)
    paired = [{pair.at(side) for pair in pairs} for side in (0, 1)]
    alone = [[at for at in range(len(tables[side])) if at not in paired[side]] for side in (0, 1)]
    unequal = [pair for pair in pairs if pair.left.units != pair.right.units]
    totals = [sum(row.units for row in rows) for rows in sides]
    unpaired = [sum(row.units for row in sides[side] if row.at not in paired[side]) for side in (0, 1)]
    summary = {
        "left_total": _money(totals[0]),
        "right_total": _money(totals[1]),
        "difference": _money(totals[0] - totals[1]),
        "left_only": _money(unpaired[0]),
        "right_only": _money(unpaired[1]),
        "mismatched": _money(sum(pair.left.units - pair.right.units for pair in unequal)),
        "matched_pairs": len(pairs) - len(unequal),
        "mismatched_pairs": len(unequal),
        "ambiguous_pairs": sum(pair.ambiguous for pair in pairs),
        "left_only_rows": len(alone[0]),
        "right_only_rows": len(alone[1]),
        "rows_without_amount": len(left) + len(right) - sum(map(len, sides)),
    }
    if totals[0] * totals[1] < 0:
        print("The totals have opposite signs. Check that both tables use one sign convention.")
    return {
        "summary": summary,
        "matched": _joined(left, right, [pair for pair in pairs if pair.left.units == pair.right.units]),
        "mismatched": _joined(left, right, unequal),
        "left_only": left.iloc[alone[0]],
        "right_only": right.iloc[alone[1]],
    }


def _name(columns: Columns, side: int) -> str:
    return columns if isinstance(columns, str) else columns[side]


def _rows(
    table: pd.DataFrame, side: int, amount: Columns, date: Columns | None, reference: Columns | None
) -> list[_Row]:
    """The rows that have an amount, in date order. A missing date is infinite, and so near to no other."""
    column = table[_name(amount, side)]
    has_text = column.dtype.kind == "O" and any(isinstance(value, str) for value in column)
    amounts = amounts_in_units(pd.to_numeric(column) if has_text else column)
    days = day_numbers(table[_name(date, side)]).fillna(math.inf).tolist() if date else [0.0] * len(table)
    references = list(map(_key, table[_name(reference, side)])) if reference else [""] * len(table)
    return sorted(_Row(days[at], at, units, references[at]) for at, units in amounts.items())


def _money(units: int) -> float:
    """An exact total as the nearest float, since the stored steps that reruns replay compute with floats."""
    return float(from_units(units))


def _key(value: Any) -> str:
    return " ".join(reference_words(value))


def _pair_all(sides: list[list[_Row]], days: int) -> list[_Pair]:
    """Pairs the rows in several passes, with the strongest evidence first.

    A row whose key is None sits a pass out.
    """
    pairs: list[_Pair] = []

    def run(by: str, window: float, *keys: Callable[[_Row], object]) -> None:
        nonlocal sides
        groups: defaultdict[object, tuple[list[_Row], list[_Row]]] = defaultdict(lambda: ([], []))
        for side, key in enumerate((keys[0], keys[-1])):
            for row in sides[side]:
                groups[key(row)][side].append(row)
        groups.pop(None, None)
        made = [pair for group in groups.values() for pair in _pair(*group, window, by)]
        taken = [{pair.at(side) for pair in made} for side in (0, 1)]
        sides = [[row for row in sides[side] if row.at not in taken[side]] for side in (0, 1)]
        pairs.extend(made)

    def unreferenced(row: _Row) -> int | None:
        return None if row.reference else row.units

    for window in (days, math.inf):
        run("reference", window, lambda row: (row.reference, row.units) if row.reference else None)
    run("reference", math.inf, lambda row: row.reference or None)
    run("amount", days, unreferenced, lambda row: row.units)
    run("amount", days, lambda row: row.units, unreferenced)
    return sorted(pairs, key=lambda pair: pair.left.at)


def _pair(left: list[_Row], right: list[_Row], window: float, by: str) -> Iterator[_Pair]:
    """Pairs earliest with earliest, which pairs as many as can be.

    Nearest with nearest may strand two rows.
    """
    if math.isinf(window):
        several = len(left) > 1 or len(right) > 1
        yield from (_Pair(first, other, by, several) for first, other in zip(left, right, strict=False))
        return
    free = 0
    for first in (row for row in left if math.isfinite(row.day)):
        while free < len(right) and right[free].day < first.day - window:
            free += 1
        if free < len(right) and (other := right[free]).day <= first.day + window:
            yield _Pair(first, other, by, max(_near(right, first, window), _near(left, other, window)) > 1)
            free += 1


def _near(rows: list[_Row], row: _Row, window: float) -> int:
    return bisect.bisect(rows, (row.day + window, math.inf)) - bisect.bisect(rows, (row.day - window,))


def _joined(left: pd.DataFrame, right: pd.DataFrame, pairs: list[_Pair]) -> pd.DataFrame:
    halves = [
        table.iloc[[pair.at(side) for pair in pairs]].reset_index(allow_duplicates=True).add_prefix(prefix)
        for side, (prefix, table) in enumerate((("left_", left), ("right_", right)))
    ]
    return pd.concat(halves, axis=1).assign(
        matched_by=[pair.by for pair in pairs],
        ambiguous=pd.Series([pair.ambiguous for pair in pairs], dtype=bool),
        difference=[_money(pair.left.units - pair.right.units) for pair in pairs],
    )
