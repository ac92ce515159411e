"""Operations that choose or reorder rows."""

from __future__ import annotations

import datetime
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from contextfields.column_names import is_label
from rlm.rowchecks.backends.pandas import dropping
from rlm.rowchecks.backends.pandas.columns import (
    as_mask,
    carried,
    chosen_by,
    has_column,
    is_vector,
    listed_keys,
    rows_of,
    united,
)
from rlm.rowchecks.checks import filters, order
from rlm.rowchecks.checks.amounts import named
from rlm.rowchecks.lineage import doubts, row_links
from rlm.rowchecks.tracing.calls import Call
from rlm.rowchecks.tracing.traces import (
    NO_FACTS,
    Concern,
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
    """`x[key]`, with or without `loc` and its like."""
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
    facts = recast(facts, "sorted", kind="order") if by_place else facts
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
    """A lookup by label is a filter too. A slice that ends in a date written as text has its whole day."""
    labels, operation = pd.Series(index.to_flat_index()), Operation("selection", len(index), rows.count)
    found: filters.Found = iter(())
    if isinstance(wanted, str) and index.nlevels == 1:
        found = filters.literals(labels, [wanted])
    elif isinstance(wanted, slice) and isinstance(wanted.stop, datetime.date):
        found = filters.bound(labels, "le", wanted.stop)
    return frozenset(Concern(operation, kind, f"{operation} {text}") for kind, text, _ in found)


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
    facts = _among_groups(source.trace.facts) | {operation, *(_moved_to(operation, one) for one in tested)}
    return Trace(facts if len(table) else facts | {Mark("no rows")}, carried(source, result), rows)


def selected(call: Call, source: TracedValue) -> Trace:
    """One of METHODS, on `source` or on its groups."""
    table, result, name = source.value, call.result, call.name
    facts = source.trace.facts | deciding(facts_of(call.given) | call.results)
    if (positions := _positions(call, table)) is None:
        rows = row_links.untraced(len(result), source.trace.rows)
    else:
        rows = row_links.chosen(
            rows_of(source), positions, "unmatched" if name == "reindex" else "filtered out"
        )
    operation, parts = Operation(name, len(table), len(result)), dict(carried(source, result))
    gone = (
        None if positions is None or len(result) == len(table) else ~row_links.mask_of(positions, len(table))
    )
    if name in ("sort_values", "nlargest", "nsmallest"):
        keys = listed_keys(call.option(0, "by") if name == "sort_values" else call.option(1, "columns"))
        facts |= chosen_by(source, keys) | _sorted_as_text(call, table, keys) | {Mark("sorted")}
    elif name == "dropna":
        facts |= chosen_by(source, listed_keys(call.option(None, "subset", getattr(table, "columns", None))))
        facts |= NO_FACTS if gone is None else dropping.incomplete(call, operation, table, gone)
    elif name == "drop_duplicates":
        keys = listed_keys(call.option(0, "subset")) if table.ndim == 2 else []
        facts = without(facts, "twice") | chosen_by(source, keys)
        facts |= NO_FACTS if gone is None else dropping.equal_amounts(operation, table, keys, gone)
        if gone is not None and not has_mark(facts, "sorted") and "keep" not in call.kwargs:
            parts = united([parts, dropping.other_amounts(operation, table, keys, gone)])
    if name in (*BY_PLACE, "drop_duplicates"):
        facts = recast(facts, "sorted", kind="order")
    if name in (*BY_PLACE, "reindex", "xs"):
        facts = doubts.about_groups(facts)
    is_told = len(result) != len(table) or name in ("dropna", "drop_duplicates")
    return Trace(facts | {operation} if is_told else facts, parts, rows)


def _among_groups(facts: Facts) -> Facts:
    """A choice among groups misses no row without a key, unless it is by another key and is then added up."""
    partly = (replace(one, latent=True) for one in concerns_in(facts, "null key") if one.lasting)
    return without(facts, "null key").union(partly)


def _first_part(key: TracedValue) -> Trace:
    """Of a tuple that is written out, whose items' own rows are not kept."""
    facts = key.trace.facts | key.trace.part(0)
    return Trace(facts, rows=next((one.rows for one in concerns_in(facts) if one.rows), None))


def _is_label(index: pd.Index[Any], key: tuple[Any, ...]) -> bool:
    return index.nlevels > 1 and all(map(types.is_scalar, key)) and key in index


def _moved_to(operation: Operation, fact: Any) -> Any:
    """A comparison is known to be a filter only once it is used as one."""
    if isinstance(fact, Concern) and fact.operation.name == "comparison":
        return replace(
            fact, operation=operation, text=fact.text.replace(str(fact.operation), str(operation), 1)
        )
    return fact


def _positions(call: Call, table: Any) -> Any:
    has_labels = not call.option(None, "ignore_index") and table.index.nlevels == call.result.index.nlevels
    if has_labels and table.index.is_unique:
        found = table.index.get_indexer(call.result.index)
        return found if call.name == "reindex" or (found >= 0).all() else None
    is_plain = call.receiver.value is table and not any(callable(one.value) for one in call.given)
    if call.name not in _REPEATABLE or not is_plain or len(table) > _MOST_REPEATED:
        return None
    keys = listed_keys(call.option(0, "by")) if call.name == "sort_values" else []
    if not all(has_column(table, key) for key in keys):
        return None
    options = {key: one.value for key, one in call.kwargs.items() if key not in ("ignore_index", "inplace")}
    return getattr(table.reset_index(drop=True), call.name)(
        *(one.value for one in call.args), **options
    ).index


def _sorted_as_text(call: Call, table: Any, keys: list[Any]) -> Facts:
    if call.name != "sort_values" or "key" in call.kwargs:
        return NO_FACTS
    for values in [table[key] for key in keys if has_column(table, key)] if table.ndim == 2 else [table]:
        kind = order.sorts_wrongly(values)
        if kind == "dates" or (kind and not is_label(values.name)):
            operation = Operation("sort", len(table), len(table))
            text = f"{operation} put {named(values.name)} in the order of text, though it holds {kind}"
            return frozenset({Concern(operation, "sorted", text)})
    return NO_FACTS
