"""A first trace for a value that no watched operation made."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pandas as pd

from rlm.rowchecks.backends.pandas.columns import carried, is_vector, rows_of
from rlm.rowchecks.checks.subjects import InputTable
from rlm.rowchecks.checks.table import concerns_about
from rlm.rowchecks.lineage import row_links, tables
from rlm.rowchecks.traces import Facts, Operation, Rows, Trace, TracedValue


def of_unknown(value: Any, name: str, facts: Facts) -> Trace:
    """The trace of an input, of a table that the code wrote out, or of one that was made out of sight."""
    if isinstance(value, pd.DataFrame) and (rows := tables.root_of(value, name)):
        given = InputTable("input", Operation("input", len(value), len(value)), rows, value, name)
        return Trace(facts | concerns_about(given), rows=rows)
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
