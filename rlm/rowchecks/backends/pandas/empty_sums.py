"""A sum of amounts that are all missing comes out as 0, which reads as "nothing was paid"."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api import types

from contextfields.support.shape import counted
from rlm.rowchecks.backends.pandas.columns import has_column
from rlm.rowchecks.checks.amounts import named
from rlm.rowchecks.lineage import doubts, row_links, tables
from rlm.rowchecks.tracing.traces import NO_FACTS, Facts, Operation, Rows

if TYPE_CHECKING:
    from rlm.rowchecks.tracing.traces import Mask, Positions


def concerns(values: pd.Series[Any], rows: Rows, groups: Positions | None) -> Facts:
    """Only for gaps in the data as it was loaded. Those that a join leaves do mean that there is none."""
    if not values.hasnans or not (empty := _in_empty_sums(values.isna().to_numpy(), groups)).any():
        return NO_FACTS
    for root in row_links.ancestry([rows]):
        table = tables.table_of(root)
        if not table or not has_column(table.frame, values.name):
            continue
        if (places := row_links.origins(rows, root)) is None:
            continue
        is_gap = table.frame[values.name].isna().to_numpy()
        is_optional = groups is not None and is_gap.mean() > 0.5  # Such as a discount.
        doubted = empty & (places >= 0) & is_gap[places]
        if doubted.any() and not is_optional and not _has_counterpart(table.frame, is_gap, places[doubted]):
            sums = 1 if groups is None else len(np.unique(groups[doubted]))
            operation = Operation("sum", len(values), 1 if groups is None else int(groups.max()) + 1)
            text = (
                f"gave 0{'' if groups is None else ' for ' + counted(sums, 'group')}, because "
                f"{named(values.name)} has no value in any of the {counted(int(doubted.sum()), 'row')}"
            )
            concern = doubts.about(operation, "no values", text, rows, doubted)
            return doubts.settled([concern], rows) if groups is None else frozenset({concern})
    return NO_FACTS


def _in_empty_sums(is_missing: Mask, groups: Positions | None) -> Mask:
    if groups is None:
        return is_missing & is_missing.all()
    filled = np.bincount(groups[~is_missing & (groups >= 0)], minlength=int(groups.max()) + 2)
    in_empty: Mask = (groups >= 0) & (filled[groups] == 0)
    return in_empty


def _has_counterpart(frame: pd.DataFrame, is_gap: Mask, places: Positions) -> bool:
    """Whether these rows have their amount in another column, as a credit's row has no debit."""
    amounts = (column for _, column in frame.items() if types.is_numeric_dtype(column))
    filled = (column.fillna(0).ne(0).to_numpy(bool) for column in amounts)
    return not is_gap.all() and any(other[places].all() and not other[~is_gap].any() for other in filled)
