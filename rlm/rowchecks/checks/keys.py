"""Keys that fail to match, and keys that match too often."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api import types

from contextfields.notes import quoted
from contextfields.support.shape import counted
from rlm.rowchecks.checks.spelling import examples, folded

if TYPE_CHECKING:
    from rlm.rowchecks.tracing.traces import Mask

Keys = Sequence["pd.Series[Any]"]
"""A column for each part of a key."""


@dataclass(frozen=True)
class NearMisses:
    found: Mask
    """For each of the keys that did not match."""
    example: str

    def told(self, count: int, table: str) -> str:
        return (
            f"found no match for {counted(count, 'row')}{table and f' of {table}'} whose key differs only "
            "in how it is "
            f"written, such as {self.example}"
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
    return NearMisses(found, f"{_shown(lost, first)} and {_shown(others, twin)}")


def are_unique(keys: Keys) -> bool:
    return not _table(keys).duplicated().any()


def repeated(keys: Keys, table: str) -> str:
    """Why a join with these keys repeats the other side's rows."""
    counts = _table(keys).value_counts(dropna=False)
    if (counts := counts[counts > 1]).empty:
        return ""
    shown = examples(", ".join(map(str, key)) for key in counts.index[:2])
    often = "twice" if counts.max() == 2 else "more than once"
    return f"{counted(len(counts), 'key')} {'is' if len(counts) == 1 else 'are'} {often} in {table} ({shown})"


def are_shares(totals: Any) -> bool:
    """A column with these totals by key divides each key's whole."""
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
    return [pd.Series(one) for one in keys]


def _has_no_times(dates: pd.Series[Any]) -> bool:
    return bool(dates.dt.normalize().equals(dates))


def _joined(columns: list[Any]) -> Any:
    return columns[0] if len(columns) == 1 else columns[0].str.cat(columns[1:], sep="\x1f")


def _shown(keys: Keys, position: int) -> str:
    kind = "the number " if len(keys) == 1 and types.is_numeric_dtype(keys[0]) else ""
    if len(keys) == 1 and isinstance(keys[0].iloc[position], Decimal):  # No float equals 19.99 exactly.
        kind = "the exact decimal "
    return kind + quoted(", ".join(str(column.iloc[position]) for column in keys))
