"""Carries a trace over to a result of another shape."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rlm.rowchecks.checks.amounts import named
from rlm.rowchecks.lineage import doubts, row_links, tables
from rlm.rowchecks.tracing.traces import NO_FACTS, Facts, RowLink, Rows, Trace, TracedValue, deciding

Parts = Mapping[Hashable, Facts]


def is_vector(value: object) -> bool:
    return isinstance(value, pd.Series | pd.DataFrame)


def rows_of(seen: TracedValue) -> Rows:
    assert seen.trace.rows
    return seen.trace.rows


def table_name(seen: TracedValue, otherwise: str) -> str:
    """Its variable, or else the one table that it was made from."""
    if seen.name:
        return named(seen.name)
    roots = [one for one in row_links.ancestry([rows_of(seen)]) if one.table]
    table = tables.table_of(roots[0]) if len(roots) == 1 and not rows_of(seen).grouped else None
    return named(table and table.name, otherwise)


def column(table: TracedValue, key: Hashable) -> TracedValue:
    """A Series is its own only column."""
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


def has_column(table: object, key: object) -> bool:
    return isinstance(table, pd.DataFrame) and pd.api.types.is_hashable(key) and key in table.columns


def on_all(result: object, facts: Facts) -> Parts:
    return dict.fromkeys(result.columns if isinstance(result, pd.DataFrame) else [None], facts)


def carried(source: TracedValue, result: object, added: Facts = NO_FACTS) -> Parts:
    """A column that keeps its name keeps its facts. Any other may come from them all."""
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
    for key, facts in (item for one in several for item in one.items()):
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
    for one in operands:
        rows, index = rows_of(one), one.value.index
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


def as_mask(values: Any) -> Any:
    return (
        values.to_numpy(bool, na_value=False) if isinstance(values, pd.Series) else np.asarray(values, bool)
    )
