"""Matches each payment to the invoices that it settles. Amounts are compared and summed as whole numbers."""

import bisect
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import pandas as pd

from rlm.skills import (
    amounts_in_units,
    column_of,
    day_numbers,
    from_units,
    reference_words,
    text_of,
    to_units,
)

Columns = str | tuple[str, str]
_CENT = to_units("0.01")
_DAY = re.compile(r"[12]?\d|3[01]")
"""A number that may be part of a date."""
_STATUSES = ("matched", "ambiguous", "doubtful", "cut off", "amount differs", "no match", "not tested")


class _Row(NamedTuple):
    units: int
    at: int
    day: float
    party: str
    reference: tuple[str, ...]


_Set = tuple[_Row, ...]


class _Rules(NamedTuple):
    before: float
    after: float
    tolerance: int
    most_invoices: int
    most_steps: int


class _Search(NamedTuple):
    sets: list[_Set]
    """The sets of invoices that would serve. Two at most are kept, which is enough to show a doubt."""
    limit: str = ""
    finished: bool = True
    by_chance: bool = False


class _Outcome(NamedTuple):
    status: str
    why: str
    sets: tuple[_Set, ...] = ()
    limit: str = ""


class _OutOfSteps(Exception):
    pass


def match(
    payments: pd.DataFrame,
    invoices: pd.DataFrame,
    *,
    amount: Columns,
    counterparty: Columns | None = None,
    date: Columns | None = None,
    reference: Columns | None = None,
    currency: Columns | None = None,
    days: int | None = None,
    days_early: int = 0,
    tolerance: float = 0,
    most_invoices: int = 5,
    most_steps: int = 200_000,
) -> dict[str, Any]:
    """Finds the invoices that each payment settles.

    The result has `summary`, `outcomes`, `matched`, `unmatched_payments` and `unmatched_invoices`.
    """
    rules = _rules(date is not None, days, days_early, tolerance, most_invoices, most_steps)
    tables = (payments, invoices)
    if currency:
        codes = {_key(code) for side in (0, 1) for code in _column(tables[side], currency, side).unique()}
        if len(codes) > 1:
            raise ValueError(f"Totals cannot mix the currencies {sorted(codes)}. Match one at a time.")
    paid, billed = (_rows(tables[side], side, amount, counterparty, date, reference) for side in (0, 1))
    if sum(row.units for row in paid) * sum(row.units for row in billed) < 0:
        print(
            "The totals have opposite signs. Payments and invoices must both be positive, credits negative."
        )
    parties: defaultdict[str, tuple[list[_Row], list[_Row]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((paid, billed)):
        for row in rows:
            parties[row.party][side].append(row)
    outcomes = {row.at: _Outcome("not tested", "no counterparty") for row in parties.pop("", ([], []))[0]}
    for own_payments, own_invoices in parties.values():
        outcomes |= _match_party(own_payments, own_invoices, rules)
    in_order = [outcomes.get(at, _Outcome("not tested", "no amount")) for at in range(len(payments))]
    report = _report(payments, invoices, paid, billed, in_order)
    told = report["outcomes"]
    if reference:
        numbers = _column(invoices, reference, 1).tolist()
        told["numbers"] = [
            [[numbers[row.at] for row in rows] for rows in outcome.sets] for outcome in in_order
        ]
    telling = (
        _column(payments, columns, 0) for columns in (counterparty, date, reference, amount) if columns
    )
    for at, column in enumerate({column.name: column for column in telling}.values()):
        told.insert(at, f"payment {column.name}" if column.name in told else column.name, column.array)
    return report


def _rules(
    dated: bool, days: int | None, days_early: int, tolerance: float, most_invoices: int, most_steps: int
) -> _Rules:
    if not dated and (days is not None or days_early):
        raise ValueError("days and days_early need date=, the columns that hold the dates.")
    for name, value, least in (
        ("days", days or 0, 0),
        ("days_early", days_early, 0),
        ("most_invoices", most_invoices, 1),
        ("most_steps", most_steps, 1),
    ):
        if not _is_whole(value) or value < least:
            raise ValueError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    if not 0 <= tolerance < math.inf:
        raise ValueError(f"tolerance must be an amount of 0 or more, not {tolerance!r}.")
    before = math.inf if days is None else days
    return _Rules(before, days_early, to_units(tolerance), most_invoices, most_steps)


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral)


def _column(table: pd.DataFrame, columns: Columns, side: int) -> pd.Series:
    name = columns if isinstance(columns, str) else columns[side]
    return column_of(table, name, ("payments", "invoices")[side])


def _rows(
    table: pd.DataFrame,
    side: int,
    amount: Columns,
    counterparty: Columns | None,
    date: Columns | None,
    reference: Columns | None,
) -> list[_Row]:
    """The rows of a table that have an amount."""
    if not table.index.is_unique:
        which = ("payments", "invoices")[side]
        raise ValueError(f"Index labels of the {which} repeat, so they cannot name a row. Reset the index.")
    count = len(table)
    amounts = amounts_in_units(_column(table, amount, side))
    days = day_numbers(_column(table, date, side)).tolist() if date else [0.0] * count
    parties = list(map(_key, _column(table, counterparty, side))) if counterparty else ["all"] * count
    references = list(map(reference_words, _column(table, reference, side))) if reference else [()] * count
    return [_Row(units, at, days[at], parties[at], references[at]) for at, units in amounts.items()]


def _key(value: Any) -> str:
    return " ".join(text_of(value).casefold().split())


def _match_party(payments: list[_Row], invoices: list[_Row], rules: _Rules) -> dict[int, _Outcome]:
    """Matches one counterparty's payments, by references first.

    An invoice that one payment names is open to no other.
    """
    named = _named(payments, invoices)
    for payment, rows in named.items():
        if abs(payment.units - _total(rows)) > rules.tolerance:
            named[payment] = tuple(row for row in rows if not _DAY.fullmatch(" ".join(row.reference)))
    claims = Counter(row for rows in named.values() for row in rows)
    outcomes, waiting = {}, {}
    for payment, rows in named.items():
        fits = rows and abs(payment.units - _total(rows)) <= rules.tolerance
        if any(claims[row] > 1 for row in rows):
            outcomes[payment.at] = _Outcome("ambiguous", "another payment names the same invoice", (rows,))
        elif fits:
            outcomes[payment.at] = _Outcome("matched", "reference", (rows,))
        elif not rows and (math.isnan(payment.day) or not payment.units):
            outcomes[payment.at] = _Outcome(
                "not tested", "no date" if payment.units else "the amount is zero"
            )
        else:
            waiting[payment] = rows
    free = [row for row in invoices if row.units and row not in claims and not math.isnan(row.day)]
    return outcomes | _match_amounts(waiting, sorted(free, key=lambda row: row.day), rules)


def _named(payments: list[_Row], invoices: list[_Row]) -> dict[_Row, _Set]:
    """The invoices whose numbers are in each payment's text. The longest number that fits is taken."""
    by_number = defaultdict(list)
    for invoice in invoices:
        by_number[invoice.reference].append(invoice)
    longest, named = max(map(len, by_number), default=0), {}
    for payment in payments:
        text = payment.reference
        found: set[_Row] = set()
        while text:
            length = next((n for n in range(min(longest, len(text)), 0, -1) if text[:n] in by_number), 1)
            found.update(by_number.get(text[:length], ()))
            text = text[length:]
        named[payment] = tuple(sorted(found))
    return named


def _match_amounts(waiting: dict[_Row, _Set], free: list[_Row], rules: _Rules) -> dict[int, _Outcome]:
    """Matches payments by amount, in rounds, so that the order of the rows decides nothing.

    Each match may settle another's doubt.
    """
    searches = {payment: _search(payment, named, free, set(), rules) for payment, named in waiting.items()}
    outcomes, doubted = {}, {payment for payment, search in searches.items() if len(search.sets) > 1}
    used: set[_Row] = set()
    while sure := _uncontested(searches):
        taken = used | {row for payment in sure for row in searches[payment].sets[0]}
        again = {
            payment: _search(payment, waiting[payment], free, taken, rules)
            for payment, search in searches.items()
            if payment not in sure and not taken.isdisjoint(itertools.chain(*search.sets))
        }
        # A match must not take the last set that would serve another payment.
        needed = {
            row
            for payment in again
            if not again[payment].sets
            for rows in searches[payment].sets
            for row in rows
        }
        sure = [payment for payment in sure if needed.isdisjoint(searches[payment].sets[0])]
        if not sure:
            break
        for payment in sure:
            search = searches.pop(payment)
            why = "reference and amount" if waiting[payment] else "amount"
            why += ", by elimination" if payment in doubted else ""
            outcomes[payment.at] = _Outcome("matched", why, (search.sets[0],), search.limit)
            used.update(search.sets[0])
        searches |= {
            payment: search if used == taken else _search(payment, waiting[payment], free, used, rules)
            for payment, search in again.items()
        }
    return outcomes | {
        payment.at: _unmatched(search, waiting[payment]) for payment, search in searches.items()
    }


def _uncontested(searches: dict[_Row, _Search]) -> list[_Row]:
    single = {payment: search for payment, search in searches.items() if len(search.sets) == 1}
    wanted = Counter(row for search in single.values() for row in search.sets[0])
    return [
        payment
        for payment, search in single.items()
        if search.finished and not search.by_chance and all(wanted[row] == 1 for row in search.sets[0])
    ]


def _unmatched(search: _Search, named: _Set) -> _Outcome:
    sets = tuple(search.sets)
    if len(sets) > 1:
        return _Outcome("ambiguous", "several sets of invoices would serve", sets)
    if search.by_chance:
        return _Outcome("doubtful", "one set would serve, but may add up by chance", sets, search.limit)
    if sets and search.finished:
        return _Outcome("ambiguous", "another payment needs the same invoice", sets, search.limit)
    if sets:
        return _Outcome("cut off", "one set would serve, and there may be others", sets, search.limit)
    if named:
        return _Outcome("amount differs", "the invoices that it names do not add up", (named,), search.limit)
    if search.limit:
        return _Outcome("cut off", "no set was found within the limit", (), search.limit)
    return _Outcome("no match", "no set of the open invoices adds up")


def _search(payment: _Row, named: _Set, free: list[_Row], used: set[_Row], rules: _Rules) -> _Search:
    """Sets of open invoices that, with those named, add up to the payment. `free` is in date order."""
    if math.isnan(payment.day):
        return _Search([])
    first = bisect.bisect_left(free, payment.day - rules.before, key=lambda row: row.day)
    last = bisect.bisect_right(free, payment.day + rules.after, key=lambda row: row.day)
    rows = sorted(row for row in free[first:last] if row not in used)
    due = payment.units - _total(named)
    amounts, sets, by_chance = [row.units for row in rows], [], False
    adder = _Adder(amounts, due, rules.tolerance, rules.most_steps)
    try:
        for chosen in adder.sets(rules.most_invoices):
            sets.append(named + tuple(rows[at] for at in chosen))
            if len(sets) == 2:
                return _Search(sets)
        if sets:
            by_chance = _is_crowded(amounts, due, len(sets[0]) - len(named), rules)
    except _OutOfSteps:
        return _Search(sets, f"most_steps: stopped after {rules.most_steps:,}", finished=False)
    larger = any(map(adder.could_reach, range(rules.most_invoices + 1, len(rows) + 1)))
    limit = f"most_invoices: sets of over {rules.most_invoices} were not tried" if larger else ""
    return _Search(sets, limit, by_chance=by_chance)


def _is_crowded(amounts: list[int], due: int, size: int, rules: _Rules) -> bool:
    """Whether a set of invoices could add up by chance.

    If over 5 other sets fall in a range 100 times as wide, luck gives a fit more than once in 20.
    """
    nearby = _Adder(amounts, due, 100 * rules.tolerance + 50 * _CENT, rules.most_steps).sets(size)
    others = sum(1 for _ in itertools.islice(nearby, 7)) - 1
    return others > 5


class _Adder:
    """Finds the positions, in a rising list of amounts, whose sum is within `tolerance` of `due`."""

    def __init__(self, amounts: list[int], due: int, tolerance: int, steps: int) -> None:
        self.amounts, self.low, self.high, self.steps = amounts, due - tolerance, due + tolerance, steps
        self.sums = [0, *itertools.accumulate(amounts)]

    def could_reach(self, size: int) -> bool:
        return self.sums[size] <= self.high and self._largest(size) >= self.low

    def sets(self, most: int) -> Iterator[tuple[int, ...]]:
        """Yields each set that adds up, the smallest first.

        None holds an invoice with the credit note that cancels it, a pair that any set could take.
        """
        for size in range(1, min(most, len(self.amounts)) + 1):
            for chosen in self._of_size(size):
                values = {self.amounts[at] for at in chosen}
                if not any(-value in values for value in values):
                    yield chosen

    def _of_size(self, size: int, start: int = 0, total: int = 0) -> Iterator[tuple[int, ...]]:
        first = bisect.bisect_left(self.amounts, self.low - total - self._largest(size - 1), start)
        for at in range(first, len(self.amounts) - size + 1):
            if total + self.sums[at + size] - self.sums[at] > self.high:
                return
            self.steps -= 1
            if self.steps < 0:
                raise _OutOfSteps
            if size == 1:
                yield (at,)
            else:
                for rest in self._of_size(size - 1, at + 1, total + self.amounts[at]):
                    yield (at, *rest)

    def _largest(self, size: int) -> int:
        return self.sums[-1] - self.sums[-1 - size]


def _total(rows: _Set | list[_Row]) -> int:
    return sum(row.units for row in rows)


def _report(
    payments: pd.DataFrame,
    invoices: pd.DataFrame,
    paid: list[_Row],
    billed: list[_Row],
    outcomes: list[_Outcome],
) -> dict[str, Any]:
    settled = {at: outcome.sets[0] for at, outcome in enumerate(outcomes) if outcome.status == "matched"}
    used = {row.at for rows in settled.values() for row in rows}
    differences = {
        row.at: row.units - _total(outcomes[row.at].sets[0])
        for row in paid
        if outcomes[row.at].status in ("matched", "amount differs")
    }
    counts = Counter(outcome.status for outcome in outcomes)
    unplaced = sum(not row.party or math.isnan(row.day) for row in billed if row.at not in used)
    unplaced += len(invoices) - len(billed)
    summary = {
        "payments_total": from_units(_total(paid)),
        "invoices_total": from_units(_total(billed)),
        "difference": from_units(_total(paid) - _total(billed)),
        "matched_payments": from_units(_total([row for row in paid if row.at in settled])),
        "matched_invoices": from_units(sum(map(_total, settled.values()))),
        "unmatched_payments": from_units(_total([row for row in paid if row.at not in settled])),
        "unmatched_invoices": from_units(_total([row for row in billed if row.at not in used])),
        "tolerated": from_units(sum(differences[at] for at in settled)),
        "payments_by_status": {status: counts[status] for status in _STATUSES},
        "payments_with_limit": sum(bool(outcome.limit) for outcome in outcomes),
        "invoices_not_tested": unplaced,
    }
    if unplaced:
        print(f"{unplaced:,} invoices have no amount, date or counterparty, and were not searched.")
    if limited := summary["payments_with_limit"]:
        print(f"A limit cut off the search for {limited:,} payments. See the column limit of outcomes.")
    payment_labels, invoice_labels = payments.index.tolist(), invoices.index.tolist()

    def described(at: int, outcome: _Outcome) -> tuple[object, ...]:
        sets = [[invoice_labels[place] for place in sorted(row.at for row in rows)] for rows in outcome.sets]
        chosen, possible = (sets[0], []) if at in settled else ([], sets)
        difference = float(from_units(differences[at])) if at in differences else math.nan
        return outcome.status, outcome.why, chosen, possible, difference, outcome.limit

    pairs = [
        (payment_labels[at], invoice_labels[row.at], float(from_units(row.units)), outcomes[at].why)
        for at, rows in settled.items()
        for row in sorted(rows, key=lambda row: row.at)
    ]
    columns = ["status", "why", "invoices", "possible", "difference", "limit"]
    return {
        "summary": summary,
        "outcomes": pd.DataFrame(
            list(itertools.starmap(described, enumerate(outcomes))), payments.index, columns
        ),
        "matched": pd.DataFrame(pairs, columns=["payment", "invoice", "invoice_amount", "why"]),
        "unmatched_payments": payments.iloc[[at for at in range(len(payments)) if at not in settled]],
        "unmatched_invoices": invoices.iloc[[at for at in range(len(invoices)) if at not in used]],
    }
