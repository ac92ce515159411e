"""Keys that fail to match, and keys that match too often."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api import types

from rlm.rowchecks import wording
from rlm.rowchecks.checks.series import amount_held
from rlm.rowchecks.checks.spelling import folded
from rlm.rowchecks.checks.subjects import Join, JoinSide
from rlm.rowchecks.findings import Finding
from rlm.rowchecks.lineage import citing, doubts
from rlm.rowchecks.traces import Concern

if TYPE_CHECKING:
    from rlm.rowchecks.traces import Mask

Keys = Sequence["pd.Series[Any]"]
"""A column for each part of a key."""


MOST_COUNTED = 50_000


@dataclass(frozen=True)
class NearMisses:
    """Keys that would have matched, had they been written in the same way."""

    found: Mask
    """Which of the keys that did not match."""
    pair: tuple[str, ...]
    """One of them, and the key that it nearly matches."""
    types: tuple[str, ...]

    def finding(self, rows: int, table: str = "") -> Finding:
        return wording.keys_nearly_match(rows, table, self.pair, self.types)


def null_keys_paired(join: Join) -> Iterator[Concern]:
    left, right = join.left, join.right
    if len(left.keys) != 1 or any(
        types.is_integer_dtype(side.keys[0]) and not side.keys[0].hasnans for side in (left, right)
    ):
        return
    if (theirs := right.keys[0].isna().sum()) and (ours := left.keys[0].isna().sum()):
        yield join.concern(wording.null_keys_paired(ours, left.name, theirs, right.name))


def keys_nearly_match(join: Join) -> Iterator[Concern]:
    if not may_miss(join.left.keys, join.right.keys):
        return
    for side, other in ((join.left, join.right), (join.right, join.left)):
        lost = ~side.matched(other)
        if not lost.any() or _is_lookup_table(side, other):
            continue
        if misses := near_misses([key[lost] for key in side.keys], other.keys):
            lost[lost] = misses.found
            found = misses.finding(lost.sum(), side.name).plus(amount_held(side.table, lost))
            concern = join.concern(found.plus(citing.whereabouts(side.rows, lost)))
            if side.is_kept:
                in_result = doubts.positions_of(np.append(lost, False)[side.positions])
                concern = replace(concern, rows=join.rows, positions=in_result)
            yield concern
            return


def _is_lookup_table(side: JoinSide, other: JoinSide) -> bool:
    """Whether the other side looks its keys up in this one. A row that is never looked up is no loss."""
    return (
        len(other.table) > len(side.table)
        and are_unique(side.keys)
        and not are_unique([key.iloc[:MOST_COUNTED] for key in other.keys])
    )


def may_miss(these: Keys, those: Keys) -> bool:
    return not all(types.is_numeric_dtype(column) for column in (*these, *those))


def near_misses(lost: Keys, others: Keys) -> NearMisses | None:
    """The lost keys that would match one of the others but for case, spaces, zeros, type or time of day."""
    if not len(lost[0]) or not len(others[0]):
        return None
    parts = [_folded_pair(*pair) for pair in zip(lost, others, strict=True)]
    mine, theirs = (_joined([part[side] for part in parts]) for side in (0, 1))
    found = (mine.isin(theirs.dropna()) & mine.notna()).to_numpy()
    if not found.any():
        return None
    first = int(found.argmax())
    twin = int((theirs == mine.iloc[first]).to_numpy().argmax())
    pair, kinds = zip(_example(lost, first), _example(others, twin), strict=True)
    return NearMisses(found, pair, kinds)


def are_unique(keys: Keys) -> bool:
    return not _table(keys).duplicated().any()


def repeated(keys: Keys, table: str) -> Finding | None:
    """Say why a join with these keys repeats the other side's rows."""
    counts = _table(keys).value_counts(dropna=False)
    if (counts := counts[counts > 1]).empty:
        return None
    shown = [", ".join(map(str, key)) for key in counts.index[:2]]
    return wording.keys_repeated(len(counts), counts.max() == 2, table, shown)


def _example(keys: Keys, position: int) -> tuple[str, str]:
    """One key as text, and words for its type if that is not text."""
    kind = "the number " if len(keys) == 1 and types.is_numeric_dtype(keys[0]) else ""
    if len(keys) == 1 and isinstance(keys[0].iloc[position], Decimal):  # No float equals 19.99 exactly.
        kind = "the exact decimal "
    return ", ".join(str(column.iloc[position]) for column in keys), kind


def are_shares(totals: Any) -> bool:
    """Whether these totals by key are all 1 or all 100, so that the column holds shares."""
    return any(np.allclose(totals.astype(float), whole, rtol=0.002) for whole in (1, 100))


def _table(keys: Keys) -> pd.DataFrame:
    return pd.DataFrame({at: column.array for at, column in enumerate(keys)}, copy=False)


def _folded_pair(*pair: pd.Series[Any]) -> list[pd.Series[str]]:
    if all(map(types.is_datetime64_any_dtype, pair)) and any(map(_has_no_times, pair)):
        pair = tuple(column.dt.normalize() for column in pair)
    coded = [pd.factorize(column) for column in pair]
    among = max(len(values) for _, values in coded)
    keys = (
        folded(pd.Series(values), among=among).array.take(codes, allow_fill=True) for codes, values in coded
    )
    return [pd.Series(key) for key in keys]


def _has_no_times(dates: pd.Series[Any]) -> bool:
    return bool(dates.dt.normalize().equals(dates))


def _joined(columns: list[Any]) -> Any:
    return columns[0] if len(columns) == 1 else columns[0].str.cat(columns[1:], sep="\x1f")
