"""Carries a trace over to a result of another shape."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rlm.rowchecks.checks.series import has_column
from rlm.rowchecks.findings import named
from rlm.rowchecks.lineage import doubts, row_links, tables
from rlm.rowchecks.traces import NO_FACTS, Facts, RowLink, Rows, Trace, TracedValue, deciding

Parts = Mapping[Hashable, Facts]


def is_vector(value: object) -> bool:
    return isinstance(value, pd.Series | pd.DataFrame)


def rows_of(traced: TracedValue) -> Rows:
    assert traced.trace.rows
    return traced.trace.rows


def table_name(traced: TracedValue, otherwise: str) -> str:
    """What to call a table: its variable, or else the one table that it was made from."""
    if traced.name:
        return named(traced.name)
    roots = [rows for rows in row_links.ancestry([rows_of(traced)]) if rows.table]
    table = tables.table_of(roots[0]) if len(roots) == 1 and not rows_of(traced).grouped else None
    return named(table and table.name, otherwise)


def column(table: TracedValue, key: Hashable) -> TracedValue:
    """One column of a frame, with its trace. A Series is its own only column."""
    if not isinstance(table.value, pd.DataFrame):
        return table
    return TracedValue(
        table.value[key], Trace(table.trace.facts, {None: table.trace.part(key)}, table.trace.rows)
    )


def columns_of(table: TracedValue) -> dict[Hashable, TracedValue]:
    if not isinstance(table.value, pd.DataFrame):
        return {None: table}
    return {key: column(table, key) for key in table.value.columns.drop_duplicates(keep=False)}


def listed_keys(keys: Any) -> list[Any]:
    return [] if keys is None else list(keys) if isinstance(keys, list | pd.Index) else [keys]


def on_all(result: object, facts: Facts) -> Parts:
    return dict.fromkeys(result.columns if isinstance(result, pd.DataFrame) else [None], facts)


def carried(source: TracedValue, result: object, added: Facts = NO_FACTS) -> Parts:
    """The facts of each column of a result.

    A column that keeps its name keeps its facts. Any other may come from them all.
    """
    trace, table = source.trace, source.value
    everything = trace.values | added
    if not everything:
        return {}
    if isinstance(result, pd.DataFrame):
        return {
            key: trace.part(key) | added if has_column(table, key) else everything for key in result.columns
        }
    name = getattr(result, "name", None)
    return {None: trace.part(name) | added if name is not None and has_column(table, name) else everything}


def united(several: Iterable[Parts]) -> dict[Hashable, Facts]:
    parts: dict[Hashable, Facts] = {}
    for key, facts in (item for more in several for item in more.items()):
        parts[key] = parts.get(key, NO_FACTS) | facts
    return parts


def renamed(parts: Parts, before: Iterable[Hashable], after: Iterable[Hashable]) -> Parts:
    return {new: parts.get(old, NO_FACTS) for old, new in zip(before, after, strict=True)}


def chosen_by(table: TracedValue, keys: Iterable[Any]) -> Facts:
    """What bears on a choice or an order of rows that these columns make."""
    trace = table.trace
    if not isinstance(table.value, pd.DataFrame):
        return deciding(doubts.settled(trace.values, trace.rows))
    parts = (trace.part(key) for key in keys if has_column(table.value, key))
    return deciding(doubts.settled(NO_FACTS.union(*parts), trace.rows))


def aligned(result: Any, operands: Iterable[TracedValue]) -> Rows:
    """The rows of a result for which pandas lined up its operands by label."""
    links: dict[Rows, RowLink] = {}
    for operand in operands:
        rows, index = rows_of(operand), operand.value.index
        if len(index) == len(result) and (isinstance(result, np.ndarray) or index.equals(result.index)):
            links.setdefault(rows, RowLink(rows))
        elif index.is_unique and index.nlevels == result.index.nlevels:
            links.setdefault(
                rows, RowLink(rows, None, row_links.compact(index.get_indexer(result.index)), "unmatched")
            )
        else:
            return row_links.untraced(len(result), *links, rows)
    if len(links) == 1 and (only := next(iter(links.values()))).theirs is None:
        return only.parent
    return Rows(len(result), tuple(links.values()))
