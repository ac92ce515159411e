"""Grouping and pivoting."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from contextfields.column_names import is_additive
from contextfields.support.kinds import holds_numbers
from contextfields.support.shape import counted
from rlm.rowchecks.backends.pandas import selecting, totals
from rlm.rowchecks.backends.pandas.columns import (
    carried,
    chosen_by,
    column,
    has_column,
    is_vector,
    listed_keys,
    on_all,
    rows_of,
)
from rlm.rowchecks.checks import spelling
from rlm.rowchecks.checks.amounts import money_in, named
from rlm.rowchecks.lineage import citing, doubts, row_links
from rlm.rowchecks.tracing.calls import Call, is_groups
from rlm.rowchecks.tracing.traces import (
    NO_FACTS,
    Concern,
    Facts,
    Mark,
    Operation,
    RowLink,
    Rows,
    Side,
    Trace,
    TracedValue,
    Used,
    concerns_in,
    deciding,
    facts_of,
    recast,
    without,
)

Plan = dict[Hashable, tuple[Hashable, str]]
"""For each column of a result: the column that it sums up, and how."""
_MOST_NULL = 0.5
"""A key that most rows lack, such as a coupon, is counted only where it is there."""
_ROW_BY_ROW = (
    "transform", "cumsum", "cumcount", "cummax", "cummin", "cumprod", "rank", "shift", "diff", "ffill",
    "bfill", "pct_change", "ngroup",
)  # fmt: skip


def grouped(call: Call) -> Trace:
    source = call.receiver
    keys = listed_keys(call.option(0, "by")) if isinstance(source.value, pd.DataFrame) else []
    facts = (
        source.trace.facts | deciding(facts_of(call.given)) | (chosen_by(source, keys) if keys else NO_FACTS)
    )
    if "dropna" in call.kwargs:
        facts |= {Mark("nulls seen", str(name)) for name in call.result._grouper.names}
    table, rows = call.result.obj, rows_of(source)
    if not table.index.equals(source.value.index):  # Grouping by time sorts the rows first.
        rows = row_links.found_by_label(rows, source.value.index, table.index)
    return replace(source.trace, facts=facts, rows=rows)


def members(groups: TracedValue) -> TracedValue:
    """The table that was grouped."""
    return replace(groups, value=groups.value.obj)


def narrowed(groups: TracedValue, result: Any) -> Trace:
    return replace(groups.trace, parts=carried(members(groups), result.obj))


def of_groups(call: Call) -> Trace:
    groups, result, source = call.receiver.value, call.result, members(call.receiver)
    if is_groups(result):
        return narrowed(call.receiver, result)
    if not is_vector(result):
        return Trace(source.facts | facts_of(call.given) | call.results)
    if call.name in ("head", "tail", "nth", "filter", "sample", "get_group"):
        return selecting.selected(call, source)
    ids, facts = groups._grouper.ids, deciding(facts_of(call.given))
    if call.name in _ROW_BY_ROW:
        return Trace(source.trace.facts | facts, _row_by_row(call, source, ids), source.trace.rows)
    if call.name in ("first", "last", "nth"):
        source = replace(
            source, trace=replace(source.trace, facts=recast(source.trace.facts, "sorted", kind="order"))
        )
    labels = groups._grouper.result_index
    is_whole = len(result) == len(labels) and call.name not in ("value_counts", "nlargest", "nsmallest")
    if is_whole and (call.name == "apply" or getattr(groups, "as_index", True)):
        is_whole = result.index.equals(labels)
    rows = _rows(source, ids, len(result)) if is_whole else row_links.untraced(len(result), source.trace.rows)
    operation = Operation("groupby", len(source.value), len(result))
    plan = _plan(call, source.value, groups._grouper.names)
    trace = _summed_up(source, ids, rows, operation, plan)
    found, own = _of_keys(source, groups, operation, rows, plan) | facts, _of_function(call, source, ids)
    parts = {key: one | own for key, one in trace.parts.items()}
    if call.option(None, "min_count"):  # A sum of no values is then null, and not 0.
        parts = {key: without(one, "no values") for key, one in parts.items()}
    return Trace(trace.facts | found, parts, rows)


def _of_function(call: Call, source: TracedValue, ids: Any) -> Facts:
    """The step's own function saw one group at a time. What it added up is judged over them all."""
    facts = {one for one in deciding(call.results) if not (isinstance(one, Operation) and one.checked)}
    for name in {one.column for one in call.results if isinstance(one, Used) and one.added}:
        if source.value.ndim == 1 or has_column(source.value, name):
            found = concerns_in(totals.judged(column(source, name), "sum", ids), "repeats")
            facts = {*without(facts, "repeats"), *found} if found else facts
    return frozenset(facts)


def counted_values(call: Call) -> Trace:
    source = call.receiver
    keys = (
        source.value
        if source.value.ndim == 1
        else listed_keys(call.option(0, "subset", source.value.columns))
    )
    trace = source.trace.adding(chosen_by(source, [] if source.value.ndim == 1 else keys))
    if "bins" in call.kwargs:
        return Trace(trace.facts, {}, row_links.untraced(len(call.result), trace.rows))
    return _pivoted(call, replace(source, trace=trace), keys, keys, None, "size")


def pivoted(call: Call) -> Trace:
    source = call.receiver
    if call.name == "crosstab":
        given = {name: call.argument(at, name) for at, name in enumerate(("columns", "values"))}
        series = {"index": source} | {name: one for name, one in given.items() if one}
        table = pd.DataFrame({name: one.value for name, one in series.items()})
        parts: dict[Hashable, Facts] = {name: one.trace.values for name, one in series.items()}
        trace = Trace(source.trace.facts, parts, source.trace.rows)
        index = [table["index"].rename(source.value.name)]
        across = [table["columns"].rename(getattr(series["columns"].value, "name", None))]
        source = TracedValue(table, trace.adding(chosen_by(TracedValue(table, trace), ["index", "columns"])))
        values, how = "values" if "values" in series else None, call.option(None, "aggfunc", "size")
    else:
        index, across = (listed_keys(call.option(at, name)) for at, name in ((1, "index"), (2, "columns")))
        values, how = call.option(0, "values"), call.option(3, "aggfunc", "mean")
        source = replace(source, trace=source.trace.adding(chosen_by(source, [*index, *across])))
    return _pivoted(call, source, index, [*index, *across], values, _function_name(how))


def _pivoted(call: Call, source: TracedValue, index: Any, keys: Any, values: Any, how: str) -> Trace:
    table, result = source.value, call.result
    groups = table.groupby(keys, dropna=call.option(None, "dropna", True))
    cells, operation = groups._grouper.ids, Operation(call.name, len(table), len(result))
    if len(index):
        down = groups if keys is index else table.groupby(index, dropna=groups.dropna)
        labels = result.index if result.index.nlevels > 1 else result.index.get_level_values(0)
        places = np.append(labels.get_indexer(down._grouper.result_index), -1)[down._grouper.ids]
        rows = _rows(source, np.where(cells < 0, -1, places), len(result))
    else:
        rows = row_links.untraced(len(result), source.trace.rows)
    plan: Plan = {name: (name, how) for name in listed_keys(values)} or {None: (None, how)}
    trace = _summed_up(source, cells, rows, operation, plan)
    facts = trace.facts | deciding(facts_of(call.given)) | _of_keys(source, groups, operation, None, plan)
    if "dropna" in call.kwargs:
        facts |= {Mark("nulls seen", str(name)) for name in groups._grouper.names}
    is_default = call.name == "pivot_table" and call.argument(3, "aggfunc") is None
    if is_default and groups.ngroups < (cells >= 0).sum() and any(map(is_additive, listed_keys(values))):
        text = (
            f"{operation} has no aggfunc, so it averages {named(listed_keys(values)[0])} and adds nothing up"
        )
        facts |= {Concern(operation, "other", text)}
    return Trace(facts, on_all(result, trace.values), rows)


def _rows(source: TracedValue, ids: Any, count: int) -> Rows:
    return Rows(
        count,
        (RowLink(rows_of(source), row_links.compact(ids), None, "left out for a null key"),),
        grouped=True,
    )


def _summed_up(source: TracedValue, ids: Any, rows: Rows, operation: Operation, plan: Plan) -> Trace:
    table, parts = source.value, {}
    shared = frozenset(one for one in source.trace.facts if not isinstance(one, Side | Concern))
    for key, (name, how) in plan.items():
        if how != "size" and (table.ndim == 1 or has_column(table, name)):
            values = column(source, name)
        else:
            held = NO_FACTS if how == "size" else source.trace.values if not how else NO_FACTS
            values = TracedValue(
                pd.Series(ids, copy=False), Trace(source.trace.facts, {None: held}, source.trace.rows)
            )
        parts[key] = totals.judged(values, totals.SYNONYMS.get(how, how), ids) - shared
    whole = (
        one
        for one in concerns_in(source.trace.facts)
        if not one.latent and one.kind not in ("sorted", "twice", *["split"] * rows_of(source).grouped)
    )
    return Trace(shared | {operation, *whole}, parts, rows)


def _plan(call: Call, table: Any, keys: list[Hashable]) -> Plan:
    result, is_agg = call.result, call.name in ("agg", "aggregate")
    spec = call.option(0, "func") if is_agg else "" if call.name == "apply" else call.name
    if result.ndim == 1:
        return {None: (result.name, _function_name(spec))}
    plan: Plan = {}
    for key in result.columns:
        if is_agg and key in call.kwargs:
            given = call.kwargs[key].value
            pair = (given.column, given.aggfunc) if isinstance(given, pd.NamedAgg) else given
            name, how = (None, pair) if table.ndim == 1 else pair
        elif isinstance(key, tuple) and len(key) == 2:
            name, how = key
        elif key in keys:
            continue
        elif isinstance(spec, list):
            name, how = None, key
        else:
            name, how = key, spec.get(key) if isinstance(spec, dict) else spec
        plan[key] = name, _function_name(how)
    return plan


def _function_name(how: object) -> str:
    name = how if isinstance(how, str) else getattr(how, "__name__", "")
    return name if name in totals.METHODS else "other" if isinstance(how, str) and how else ""


def _row_by_row(call: Call, source: TracedValue, ids: Any) -> dict[Hashable, Facts]:
    how, result = _function_name(call.option(0, "func")) if call.name == "transform" else "", call.result
    parts = carried(source, result, call.results) if call.name not in ("cumcount", "ngroup") else {}
    if how in ("size", "count"):
        return {}
    if how not in totals.METHODS or source.value.ndim != 1:
        return dict(parts)
    facts = doubts.settled(totals.judged(source, how, ids) - source.trace.facts, source.trace.rows)
    operation = Operation("transform", len(result), len(result))
    side = Side(
        operation, rows_of(source), row_links.compact(ids), f"put each group's {how} on all of its rows"
    )
    return {None: facts | {operation, side} if how == "sum" else facts}


def looped_over(groups: TracedValue) -> Facts:
    source = members(groups)
    operation = Operation("groupby", len(source.value), groups.value.ngroups)
    return _of_keys(source, groups.value, operation, None, {}) | {operation}


def _of_keys(source: TracedValue, groups: Any, operation: Operation, rows: Rows | None, plan: Plan) -> Facts:
    only_counts = bool(plan) and all(how in ("count", "size", "nunique") for _, how in plan.values())
    found, keys = [], groups._grouper.groupings
    for key in keys:
        values, name = pd.Series(key.uniques), named(key.name, "key")
        if (null := key.codes < 0).any() and not (only_counts and null.mean() > _MOST_NULL):
            text = f"{operation} left out {counted(int(null.sum()), 'row')} with no {name}"
            if (
                isinstance(key.uniques.dtype, pd.CategoricalDtype)
                and key.uniques.categories.dtype.name == "interval"
            ):
                text = f"{operation} left out {counted(int(null.sum()), 'row')} in no bin of {name}"
            text += money_in(source.value, null) + citing.whereabouts(source.trace.rows, null)
            lasting = len(keys) > 1 or _outweighs(source.value, key.codes, plan)
            found.append(Concern(operation, "null key", text, column=str(key.name), lasting=lasting))
        if spelling.is_text(values) and (alike := spelling.split_spellings(values.dropna())):
            text = f"kept spellings of one {name} apart: {spelling.examples(alike, 4)}"
            split = np.append(values.isin(alike), False)[key.codes]
            concern = doubts.about(operation, "split", text, source.trace.rows, split)
            found.append(concern if rows else replace(concern, rows=None))
    return frozenset(found)


def _outweighs(table: Any, codes: Any, plan: Plan) -> bool:
    """The rows without a key have a larger sum than any group."""
    names = (name for name, how in plan.values() if how == "sum")
    columns = (
        table if table.ndim == 1 else table[name]
        for name in names
        if table.ndim == 1 or has_column(table, name)
    )
    return any(holds_numbers(one.dtype) and one.groupby(codes).sum().idxmax() == -1 for one in columns)
