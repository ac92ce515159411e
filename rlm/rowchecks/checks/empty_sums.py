"""A sum of amounts that are all missing comes out as 0, which reads as "nothing was paid"."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pandas.api import types

from rlm.rowchecks import wording
from rlm.rowchecks.checks.series import has_column
from rlm.rowchecks.checks.subjects import Total
from rlm.rowchecks.lineage import doubts, row_links, tables
from rlm.rowchecks.traces import Concern, Operation, vacuous

if TYPE_CHECKING:
    from rlm.rowchecks.traces import Mask, Positions


def sum_of_nothing(total: Total) -> Iterator[Concern]:
    """Find a sum over gaps in the data as it was loaded. Those that a join leaves do mean "nothing"."""
    values, rows, groups = total.values, total.rows, total.groups
    if total.is_of_flags or not values.hasnans:
        return
    if not (empty := _in_empty_sums(values.isna().to_numpy(), groups)).any():
        return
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
            if groups is None:
                found = wording.sum_of_nothing(values.name, doubted.sum())
            else:
                found = wording.group_sums_of_nothing(
                    len(np.unique(groups[doubted])), values.name, doubted.sum()
                )
            yield doubts.about(Operation("sum", len(values), total.rows_out), found, rows, doubted)
            return


def tested_no_rows(total: Total) -> Iterator[Concern]:
    is_test = total.method not in ("any", "sum") or total.is_of_flags
    if is_test and total.groups is None and not len(total.values):
        yield vacuous()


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
