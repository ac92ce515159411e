"""Rows that are in a table twice."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from contextfields.column_names import is_label
from rlm.rowchecks import wording
from rlm.rowchecks.checks import spelling
from rlm.rowchecks.checks.subjects import InputTable
from rlm.rowchecks.findings import named
from rlm.rowchecks.lineage import doubts
from rlm.rowchecks.traces import Concern, Operation, Rows

_MOST_COMPARED = 200_000
_MOST_KEYS = 3


def in_input(given: InputTable) -> Iterator[Concern]:
    """Find rows that were exported twice.

    Equal rows may be two real payments, but not if they alone keep an id from being unique.
    """
    table = given.table
    if not 10 <= len(table) <= _MOST_COMPARED or table.shape[1] < 3 or not table.columns.is_unique:
        return
    for key in [key for key in table.columns if is_label(key)][:_MOST_KEYS]:
        try:
            again = table[key].duplicated().to_numpy()
            is_copied = (
                0 < again.mean() < 0.2
                and table[table[key].isin(table[key][again])].duplicated().sum() == again.sum()
            )
        except TypeError:  # Cells that are lists.
            return
        if is_copied:
            name, values = named(given.name, "a table"), spelling.some(table[key][again])
            found = wording.input_has_copies(name, again.sum(), key, values)
            yield Concern(given.operation, found, given.rows, doubts.positions_of(again), latent=True)
            return


def across_parts(operation: Operation, rows: Rows, table: Any, ends: Any) -> Iterator[Concern]:
    """Find the rows of a stacked table that an earlier part has too. `ends` says where each part ends."""
    if table.ndim != 2 or table.shape[1] < 3 or len(table) > _MOST_COMPARED:
        return
    try:
        codes = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    except TypeError:  # Cells that are lists.
        return
    part = np.searchsorted(ends, np.arange(len(table)), "right")
    if (again := pd.Series(part).groupby(codes).transform("min").to_numpy() != part).any():
        yield doubts.about(operation, wording.parts_overlap(again.sum()), rows, again)
