"""Duplicate and split payments. Amounts are compared as whole numbers of their smallest unit."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rlm.skills import UNITS_IN_ONE, day_numbers, reference_words, text_of, to_units

_LEGAL_FORM = re.compile(
    r"(?: (?:ltd|limited|inc|incorporated|llc|llp|plc|corp|corporation|co|gmbh|bv|sa))+$"
)


def duplicates(
    ledger: pd.DataFrame,
    *,
    vendor: str,
    amount: str,
    date: str,
    reference: str | None = None,
    currency: str | None = None,
    days: int = 7,
) -> pd.DataFrame:
    """Payments that seem to repeat one another, with `group`, `reason` and `excess`."""
    rows = _prepared(ledger, vendor, amount, date, currency, reference)
    if unplaced := int((rows["day"].isna() & (rows["reference"] == "")).sum()):
        print(f"{unplaced:,} rows have neither a date nor a reference, and were not tested.")
    rows = _unreversed(rows[rows.duplicated(["payee", "size"], keep=False)])
    rows = rows[rows.duplicated(["payee", "size"], keep=False)]
    groups = [group for same in _by(rows, "payee", "size") for group in _repeats(same, days)]
    found = _listed(ledger, groups)
    later = [at > 0 for group in groups for at in range(len(group))]
    reasons = [_reason(group) for group in groups for _ in group]
    return _with(found, reason=reasons, excess=found[amount].where(np.array(later, dtype=bool), 0))


def splits(
    ledger: pd.DataFrame,
    *,
    vendor: str,
    amount: str,
    date: str,
    limit: float,
    currency: str | None = None,
    days: int = 3,
    inclusive: bool = False,
) -> pd.DataFrame:
    """Payments that each escape `limit` and together pass it, with `group` and `group_total`."""
    most = to_units(limit) - 1 if inclusive else to_units(limit)
    rows = _unreversed(_prepared(ledger, vendor, amount, date, currency, None))
    if undated := int(rows["day"].isna().sum()):
        print(f"{undated:,} payments have no date, and were not tested.")
    rows = rows[(rows["size"] <= most) & rows["day"].notna()]
    groups = [group for paid in _by(rows, "payee") for group in _windows(paid, most, days)]
    totals = [sum(row.size for row in group) / UNITS_IN_ONE for group in groups for _ in group]
    return _with(_listed(ledger, groups), group_total=np.array(totals, dtype=float))


def _prepared(
    ledger: pd.DataFrame, vendor: str, amount: str, date: str, currency: str | None, reference: str | None
) -> pd.DataFrame:
    """The payments and credits that can be tested, in date order and indexed by position."""
    source = ledger.reset_index(drop=True)
    units = (pd.to_numeric(source[amount]).astype(float) * UNITS_IN_ONE).round()
    rows = pd.DataFrame(
        {"payee": _mapped(source[vendor], _vendor_key), "size": units.abs(), "paid": units > 0}
    )
    rows["day"] = day_numbers(source[date])
    rows["reference"] = _mapped(source[reference], _reference_key) if reference else ""
    usable = rows["size"].notna() & (rows["payee"] != "")
    if not usable.all():
        print(f"{int((~usable).sum()):,} rows have no vendor or no amount, and were not tested.")
    if (units < 0).sum() > (units > 0).sum():
        raise ValueError(
            f"Most of {amount!r} is negative. Pass payments as positive amounts, credits as negative."
        )
    if currency:
        rows["payee"] += "|" + _mapped(source[currency], _words)
    return rows[usable & (rows["size"] > 0)].astype({"size": "int64"}).sort_values("day", kind="stable")


def _mapped(column: pd.Series, key: Any) -> pd.Series:
    codes, values = pd.factorize(column)
    return pd.Series(np.array([*map(key, values), ""], dtype=object)[codes], dtype=object)


def _words(value: object) -> str:
    text = text_of(value)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", unicodedata.normalize("NFKC", text).casefold()))


def _vendor_key(value: object) -> str:
    return _LEGAL_FORM.sub("", _words(str(value).replace(".", "").replace("'", "")))


def _reference_key(value: object) -> str:
    return " ".join(reference_words(_words(value)))


def _by(rows: pd.DataFrame, *keys: str) -> Iterator[list[Any]]:
    groups = defaultdict(list)
    for row in rows.itertuples():
        groups[tuple(getattr(row, key) for key in keys)].append(row)
    yield from groups.values()


def _unreversed(rows: pd.DataFrame) -> pd.DataFrame:
    """The payments, less one for each credit of the same vendor and size."""
    credited = (~rows["paid"]).groupby([rows["payee"], rows["size"]]).transform("any")
    reversed_ = []
    for same in _by(rows[credited], "payee", "size"):
        open_ = [row for row in same if row.paid]
        for credit in (row for row in same if not row.paid):
            earlier = [row for row in open_ if not row.day > credit.day]
            if candidates := [row for row in earlier if row.reference == credit.reference] or earlier:
                open_.remove(candidates[-1])
                reversed_.append(candidates[-1].Index)
    if reversed_:
        print(f"{len(reversed_):,} payments were reversed by a credit, and are left out.")
    return rows[rows["paid"]].drop(reversed_)


def _repeats(same: list[Any], days: int) -> list[list[Any]]:
    """Groups the repeats among payments of one vendor and size.

    Windows count from a group's first payment, so that a run of regular payments is not one chain.
    """
    groups: list[list[Any]] = []
    by_reference: dict[str, list[Any]] = {}
    for row in same:
        near = groups[-1] if groups and row.day - groups[-1][0].day <= days else None
        if row.reference in by_reference:
            group = by_reference[row.reference]
        elif near and not (row.reference and any(other.reference for other in near)):
            group = near
        else:
            groups.append(group := [])
        group.append(row)
        if row.reference:
            by_reference[row.reference] = group
    return [group for group in groups if len(group) > 1]


def _reason(group: list[Any]) -> str:
    return "same reference" if all(row.reference for row in group) else "close dates"


def _windows(paid: list[Any], most: int, days: int) -> Iterator[list[Any]]:
    """The payments of each window that passes the limit.

    Those that overlap are one group, so no payment counts twice.
    """
    spans: list[list[int]] = []
    start = total = 0
    for end, row in enumerate(paid):
        total += row.size
        while row.day - paid[start].day > days:
            total -= paid[start].size
            start += 1
        if total > most and spans and start <= spans[-1][1]:
            spans[-1][1] = end
        elif total > most:
            spans.append([start, end])
    yield from (paid[first : last + 1] for first, last in spans)


def _listed(ledger: pd.DataFrame, groups: list[list[Any]]) -> pd.DataFrame:
    numbers = np.array([number for number, group in enumerate(groups, 1) for _ in group], dtype=int)
    return _with(ledger.iloc[[row.Index for group in groups for row in group]], group=numbers)


def _with(frame: pd.DataFrame, **columns: Any) -> pd.DataFrame:
    if taken := [name for name in columns if name in frame.columns]:
        raise ValueError(f"The result needs the column name {taken[0]!r}. Rename that column of the ledger.")
    return frame.assign(**columns)
