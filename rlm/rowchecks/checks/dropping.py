"""What `dropna` and `drop_duplicates` take with them. It matters only if what is left is added up."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from contextfields.column_names import is_amount
from contextfields.support.kinds import holds_numbers
from rlm.rowchecks import wording
from rlm.rowchecks.checks.subjects import Selection
from rlm.rowchecks.traces import Concern

_MOST_COMPARED = 1_000_000
_FEW_COLUMNS = 3
"""So narrow a table was picked for the figure, and each of its columns is needed."""


def equal_amounts(drop: Selection) -> Iterator[Concern]:
    """Find rows that were taken for copies only because their amounts are equal."""
    table = drop.table
    names = drop.keys or ([table.name] if table.ndim == 1 else list(table.columns))
    if drop.dropped is not None and all(map(is_amount, names)):
        yield drop.concern(wording.equal_amounts_dropped(drop.dropped.sum(), names[0]), latent=True)


def other_amounts(drop: Selection) -> Iterator[Concern]:
    """Find rows that were taken for copies though their amounts differ, unless the code chose among them."""
    table, keys, dropped = drop.table, drop.keys, drop.dropped
    if (
        dropped is None
        or drop.was_sorted
        or "keep" in drop.call.kwargs
        or not keys
        or len(table) > _MOST_COMPARED
    ):
        return
    for name, values in table.items():
        if name not in keys and is_amount(name) and holds_numbers(values.dtype):
            rows = pd.MultiIndex.from_frame(table[[*keys, name]])
            if (unlike := dropped & ~rows.isin(rows[~dropped])).any():
                yield drop.concern(
                    wording.other_amounts_dropped(unlike.sum(), name), latent=True, column=str(name)
                )


def incomplete_rows(drop: Selection) -> Iterator[Concern]:
    """Find rows that a bare `dropna()` dropped for a null in any column."""
    table, is_bare = drop.table, not (drop.call.args or drop.call.kwargs.keys() - {"inplace"})
    if drop.dropped is not None and is_bare and table.ndim == 2 and table.shape[1] > _FEW_COLUMNS:
        column = table[drop.dropped].isna().sum().idxmax()
        yield drop.concern(wording.incomplete_rows_dropped(drop.dropped.sum(), column), latent=True)
