"""Operations that choose or reorder rows."""

from __future__ import annotations

import datetime
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from rlm.rowchecks.backends.pandas.columns import carried, chosen_by, is_vector, listed_keys, rows_of, united
from rlm.rowchecks.calls import Call
from rlm.rowchecks.checks import filters
from rlm.rowchecks.checks.series import as_mask, has_column
from rlm.rowchecks.checks.subjects import Selection
from rlm.rowchecks.checks.table import concerns_about
from rlm.rowchecks.lineage import doubts, row_links
from rlm.rowchecks.traces import (
    NO_FACTS,
    Concern,
    Fact,
    Facts,
    Mark,
    Operation,
    RowLink,
    Rows,
    Trace,
    TracedValue,
    Used,
    concerns_in,
    deciding,
    facts_of,
    has_mark,
    recast,
    without,
)

BY_PLACE = ("head", "tail", "take", "nth", "nlargest", "nsmallest")
_REPEATABLE = (*BY_PLACE, "sort_values", "dropna", "drop_duplicates", "explode")
METHODS = (*_REPEATABLE, "sort_index", "sample", "drop", "reindex", "truncate", "xs", "filter", "get_group")
_MOST_REPEATED = 1_000_000


def _places(table: Any, wanted: Any, *, by_place: bool) -> Any:
    if type(wanted) is int and (by_place or table.index.equals(pd.RangeIndex(len(table)))):
        return np.int32(wanted % len(table))  # One row must not cost as much as all of them.
    places = pd.Series(np.arange(len(table), dtype=np.int32), table.index, copy=False)
    return (places.iloc if by_place else places.loc)[wanted]


def indexed(call: Call) -> Trace:
    """The rule for `x[key]`, with or without `loc` and its like."""
    key = call.args[0]
    of_columns = key.trace.parts.get(1, NO_FACTS) if isinstance(key.value, tuple) else NO_FACTS
    return _rows_indexed(call).adding(concerns_in(of_columns, "other"))


def _rows_indexed(call: Call) -> Trace:
    source, key, result = call.receiver, call.outcome(call.args[0]), call.result
    table, by_place = source.value, source.via in ("iloc", "iat")
    wanted, name = key.value, None
    is_pair = table.ndim == 2 and source.via and isinstance(wanted, tuple) and len(wanted) == 2
    if is_pair and (by_place or not _is_label(table.index, wanted)):
        name = table.columns[wanted[1]] if by_place else wanted[1]
        key = call.outcome(TracedValue(wanted[0], _first_part(key)))
        wanted = key.value
    if is_mask(wanted):
        return filtered(source, key, result)
    is_columns = isinstance(table, pd.DataFrame) and not source.via and not isinstance(wanted, slice)
    if is_columns or (isinstance(wanted, slice) and wanted == slice(None)):
        return Trace(source.trace.facts | deciding(key.facts), carried(source, result), source.trace.rows)
    by_place |= (
        isinstance(wanted, slice) and not source.via and not isinstance(wanted.start or wanted.stop, str)
    )
    positions = _places(table, wanted, by_place=by_place)
    facts = (
        doubts.about_groups(source.trace.facts) if by_place else without(source.trace.facts, "null key")
    ) | deciding(key.facts)
    facts = recast(facts, "sorted", "order") if by_place else facts
    rows = row_links.chosen(rows_of(source), np.atleast_1d(positions))
    facts |= (
        NO_FACTS
        if by_place or rows_of(source).grouped or not key.is_literal
        else _missed_labels(table.index, wanted, rows)
    )
    if np.ndim(positions):
        return Trace(facts | {Operation("selection", len(table), rows.count)}, carried(source, result), rows)
    values = source.trace.part(name) if has_column(table, name) else source.trace.values
    if is_vector(result):  # One row, as a Series of its cells.
        cells = Rows(
            len(result),
            (RowLink(rows, None, np.zeros(len(result), np.int32), row_links.CELLS),),
            grouped=True,
        )
        return Trace(facts, {None: values}, cells)
    label = name if has_column(table, name) else getattr(table, "name", "") if table.ndim == 1 else ""
    return Trace(doubts.settled(facts | values, rows) | {Used(rows, str(label or ""))})


def _missed_labels(index: pd.Index[Any], wanted: Any, rows: Rows) -> Facts:
    """Judge a lookup by label as a filter. A slice that ends in a date as text has its whole day."""
    labels, operation = pd.Series(index.to_flat_index()), Operation("selection", len(index), rows.count)
    found: filters.Found = iter(())
    if isinstance(wanted, str) and index.nlevels == 1:
        found = filters.literals(labels, [wanted])
    elif isinstance(wanted, slice) and isinstance(wanted.stop, datetime.date):
        found = filters.bound(labels, "le", wanted.stop)
    return frozenset(Concern(operation, problem) for problem, _ in found)


def is_mask(key: object) -> bool:
    if isinstance(key, list):
        return bool(key) and isinstance(key[0], bool | np.bool_)
    if not isinstance(key, pd.Series | np.ndarray):
        return False
    return types.is_bool_dtype(key) or (key.dtype == object and types.infer_dtype(key) == "boolean")


def filtered(source: TracedValue, mask: TracedValue, result: Any) -> Trace:
    table, chosen = source.value, mask.value
    if isinstance(chosen, pd.Series) and not chosen.index.equals(table.index):
        chosen = chosen.reindex(table.index)
    rows = row_links.kept(rows_of(source), as_mask(chosen))
    operation = Operation("filter", len(table), rows.count)
    tested = deciding(doubts.settled(mask.trace.everything - source.trace.facts, mask.trace.rows))
    facts = _among_groups(source.trace.facts) | {operation, *(_moved_to(operation, fact) for fact in tested)}
    return Trace(facts if len(table) else facts | {Mark("no rows")}, carried(source, result), rows)


def selected(call: Call, source: TracedValue) -> Trace:
    """The rule for one of METHODS, on `source` or on its groups."""
    table, result, name = source.value, call.result, call.name
    facts = source.trace.facts | deciding(facts_of(call.given) | call.results)
    if (positions := _positions(call, table)) is None:
        rows = row_links.untraced(len(result), source.trace.rows)
    else:
        fate = "unmatched" if name == "reindex" else "filtered out"
        rows = row_links.chosen(rows_of(source), positions, fate)
    operation, parts, keys = Operation(name, len(table), len(result)), dict(carried(source, result)), []
    if name in _KEY_OPTIONS:
        keys = listed_keys(call.option(*_KEY_OPTIONS[name])) if table.ndim == 2 else []
        is_by_all = name == "dropna" and "subset" not in call.kwargs and table.ndim == 2
        facts |= chosen_by(source, table.columns if is_by_all else keys)
    if name in ("sort_values", "nlargest", "nsmallest"):
        facts |= {Mark("sorted")}
    dropped = (
        None if positions is None or len(result) == len(table) else ~row_links.mask_of(positions, len(table))
    )
    selection = Selection(
        name, operation, rows_of(source), call, table, keys, dropped, has_mark(facts, "sorted")
    )
    facts = without(facts, "twice") if name == "drop_duplicates" else facts
    for concern in concerns_about(selection):
        if concern.column:
            parts = united(
                [parts, {key: frozenset({concern}) for key in table if str(key) == concern.column}]
            )
        else:
            facts |= {concern}
    if name in (*BY_PLACE, "drop_duplicates"):
        facts = recast(facts, "sorted", "order")
    if name in (*BY_PLACE, "reindex", "xs"):
        facts = doubts.about_groups(facts)
    is_listed = len(result) != len(table) or name in ("dropna", "drop_duplicates")
    return Trace(facts | {operation} if is_listed else facts, parts, rows)


_KEY_OPTIONS: dict[str, tuple[int | None, str]] = {
    "sort_values": (0, "by"),
    "nlargest": (1, "columns"),
    "nsmallest": (1, "columns"),
    "dropna": (None, "subset"),
    "drop_duplicates": (0, "subset"),
}
"""The place and the name of the argument that gives the columns by which a method goes."""


def _among_groups(facts: Facts) -> Facts:
    """The facts that outlast a filter on groups.

    Such a filter misses no row without a key, unless it is by another key and is then added up.
    """
    partly = (replace(concern, latent=True) for concern in concerns_in(facts, "null key") if concern.lasting)
    return without(facts, "null key").union(partly)


def _first_part(key: TracedValue) -> Trace:
    """The trace of the first item of a tuple that is written out, as in `loc[mask, name]`."""
    facts = key.trace.facts | key.trace.part(0)
    return Trace(facts, rows=next((concern.rows for concern in concerns_in(facts) if concern.rows), None))


def _is_label(index: pd.Index[Any], key: tuple[Any, ...]) -> bool:
    return index.nlevels > 1 and all(map(types.is_scalar, key)) and key in index


def _moved_to(operation: Operation, fact: Fact) -> Fact:
    """Give a comparison's concern to the filter. It is known to be one only once it is used as one."""
    if isinstance(fact, Concern) and fact.operation.name == "comparison":
        return replace(fact, operation=operation)
    return fact


def _positions(call: Call, table: Any) -> Any:
    has_labels = not call.option(None, "ignore_index") and table.index.nlevels == call.result.index.nlevels
    if has_labels and table.index.is_unique:
        found = table.index.get_indexer(call.result.index)
        return found if call.name == "reindex" or (found >= 0).all() else None
    is_plain = call.receiver.value is table and not any(callable(given.value) for given in call.given)
    if call.name not in _REPEATABLE or not is_plain or len(table) > _MOST_REPEATED:
        return None
    keys = listed_keys(call.option(0, "by")) if call.name == "sort_values" else []
    if not all(has_column(table, key) for key in keys):
        return None
    options = {
        key: given.value for key, given in call.kwargs.items() if key not in ("ignore_index", "inplace")
    }
    return getattr(table.reset_index(drop=True), call.name)(
        *(given.value for given in call.args), **options
    ).index
