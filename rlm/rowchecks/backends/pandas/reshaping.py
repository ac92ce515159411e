"""Operations that move values between rows and columns."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from rlm.rowchecks.backends.pandas.columns import listed_keys, on_all, rows_of
from rlm.rowchecks.calls import Call
from rlm.rowchecks.lineage import doubts, row_links
from rlm.rowchecks.traces import RowLink, Rows, Trace, facts_of, without_plain_repeats

METHODS = (
    "melt", "stack", "unstack", "pivot", "transpose", "T", "corr", "cov", "mode", "compare",
    "repeat", "asfreq", "wide_to_long", "agg", "aggregate", "quantile", "argsort", "memory_usage",
)  # fmt: skip
"""The methods whose result may have the same labels, and yet other rows."""


def reshaped(call: Call) -> Trace:
    """The rule for METHODS, and the last resort. Each value may come from any column."""
    source, result = call.receiver, call.result
    trace, parent = source.trace, rows_of(source)
    rows = _rows(call, parent) or replace(row_links.untraced(len(result), parent), grouped=parent.grouped)
    facts, values = (doubts.settled(held, parent) for held in (trace.facts, trace.values))
    values = without_plain_repeats(values)
    return Trace(facts, on_all(result, values | facts_of(call.given) | call.results), rows)


def _rows(call: Call, parent: Rows) -> Rows | None:
    table, result = call.receiver.value, call.result
    labels: Any = None
    if call.name == "melt" and len(table):
        return row_links.chosen(parent, np.arange(len(result)) % len(table))
    if call.name == "unstack" and result.ndim == 2 and table.index.nlevels > 1:
        labels = table.index.droplevel(call.option(0, "level", -1))
    elif call.name == "pivot" and (keys := listed_keys(call.option(None, "index"))):
        labels = table.set_index(keys).index
    if labels is None or not result.index.is_unique:
        return None
    return Rows(
        len(result), (RowLink(parent, row_links.compact(result.index.get_indexer(labels))),), grouped=True
    )
