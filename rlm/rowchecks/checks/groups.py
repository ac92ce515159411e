"""Groupings that leave rows out, or that split one key in two."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from contextfields.support.kinds import holds_numbers
from rlm.rowchecks import wording
from rlm.rowchecks.checks import spelling
from rlm.rowchecks.checks.series import amount_held, has_column
from rlm.rowchecks.checks.subjects import Grouping, Plan
from rlm.rowchecks.lineage import citing
from rlm.rowchecks.traces import Concern

_MOST_NULL = 0.5
"""A key that most rows lack, such as a coupon, is counted only where it is there."""


def null_keys_left_out(grouping: Grouping) -> Iterator[Concern]:
    table, plan = grouping.table, grouping.plan
    only_counts = bool(plan) and all(how in ("count", "size", "nunique") for _, how in plan.values())
    for key in grouping.keys:
        if (null := key.codes < 0).any() and not (only_counts and null.mean() > _MOST_NULL):
            kind = key.values.dtype
            is_binned = isinstance(kind, pd.CategoricalDtype) and kind.categories.dtype.name == "interval"
            found = wording.null_keys_left_out(null.sum(), key.name, is_binned)
            found = found.plus(amount_held(table, null)).plus(citing.whereabouts(grouping.rows, null))
            lasting = len(grouping.keys) > 1 or _outweighs(table, key.codes, plan)
            yield grouping.concern(found, column=str(key.name), lasting=lasting)


def spellings_grouped_apart(grouping: Grouping) -> Iterator[Concern]:
    for key in grouping.keys:
        if spelling.is_text(key.values) and (alike := spelling.split_spellings(key.values.dropna())):
            split = np.append(key.values.isin(alike), False)[key.codes]
            yield grouping.concern(wording.spellings_grouped_apart(key.name, alike), split)


def _outweighs(table: Any, codes: Any, plan: Plan) -> bool:
    """Whether the rows without a key have a larger sum than any group."""
    names = (name for name, how in plan.values() if how == "sum")
    columns = (
        table if table.ndim == 1 else table[name]
        for name in names
        if table.ndim == 1 or has_column(table, name)
    )
    return any(
        holds_numbers(values.dtype) and values.groupby(codes).sum().idxmax() == -1 for values in columns
    )
