"""A first trace for a value that no watched operation made."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pandas as pd

from contextfields.column_names import is_label
from contextfields.support.shape import counted
from rlm.rowchecks.backends.pandas.columns import carried, is_vector, rows_of
from rlm.rowchecks.checks.amounts import named
from rlm.rowchecks.checks.spelling import some
from rlm.rowchecks.lineage import doubts, row_links, tables
from rlm.rowchecks.tracing.traces import NO_FACTS, Facts, Operation, Rows, Trace, TracedValue

_MOST_COMPARED = 200_000
_MOST_KEYS = 3


def of_unknown(value: Any, name: str, facts: Facts) -> Trace:
    """An input, a table that was written out, or one made out of sight."""
    if isinstance(value, pd.DataFrame) and (rows := tables.root_of(value, name)):
        return Trace(facts | _exported_twice(value, name, rows), rows=rows)
    return Trace(facts, rows=Rows(len(value), lost=bool(facts)))


def of_part(value: Any, whole: TracedValue) -> Trace | None:
    """What pandas hands to the step's own function, or to its loop: a group, a column or a row."""
    table = whole.value
    if not (is_vector(value) and is_vector(table) and whole.trace.rows):
        return None
    if value.ndim == 1 and table.ndim == 2 and value.index.equals(table.columns):
        return Trace(rows=Rows(len(value), lost=True, grouped=True))
    rows = rows_of(whole)
    if not value.index.equals(table.index):
        rows = row_links.found_by_label(rows, table.index, value.index)
    return replace(whole.trace, parts=carried(whole, value), rows=rows)


def _exported_twice(table: pd.DataFrame, name: str, rows: Rows) -> Facts:
    """Equal rows may be two real payments, but not if they alone keep an id from being unique."""
    if not 10 <= len(table) <= _MOST_COMPARED or table.shape[1] < 3 or not table.columns.is_unique:
        return NO_FACTS
    for key in [key for key in table.columns if is_label(key)][:_MOST_KEYS]:
        try:
            again = table[key].duplicated().to_numpy()
            is_copied = (
                0 < again.mean() < 0.2
                and table[table[key].isin(table[key][again])].duplicated().sum() == again.sum()
            )
        except TypeError:  # Cells that are lists.
            return NO_FACTS
        if is_copied:
            operation = Operation("input", len(table), len(table))
            text = f"{named(name, 'a table')} has {counted(int(again.sum()), 'row')} twice"
            text += f", with the same {named(key)}"
            concern = doubts.about(operation, "twice", "", rows, again, latent=True)
            return frozenset(
                {replace(concern, text=f"{text} ({some(table[key][again])}), and a sum took in both")}
            )
    return NO_FACTS
