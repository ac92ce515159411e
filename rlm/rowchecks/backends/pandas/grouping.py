"""Grouping and pivoting."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from contextfields.column_names import is_additive
from rlm.rowchecks import wording
from rlm.rowchecks.backends.pandas import selecting, totals
from rlm.rowchecks.backends.pandas.columns import (
    carried,
    chosen_by,
    column,
    is_vector,
    listed_keys,
    on_all,
    rows_of,
)
from rlm.rowchecks.backends.pandas.values import is_groups
from rlm.rowchecks.calls import Call
from rlm.rowchecks.checks.series import has_column
from rlm.rowchecks.checks.subjects import Grouping, GroupKey, Plan
from rlm.rowchecks.checks.table import concerns_about
from rlm.rowchecks.lineage import doubts, row_links
from rlm.rowchecks.traces import (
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
            source, trace=replace(source.trace, facts=recast(source.trace.facts, "sorted", "order"))
        )
    labels = groups._grouper.result_index
    is_whole = len(result) == len(labels) and call.name not in ("value_counts", "nlargest", "nsmallest")
    if is_whole and (call.name == "apply" or getattr(groups, "as_index", True)):
        is_whole = result.index.equals(labels)
    rows = _rows(source, ids, len(result)) if is_whole else row_links.untraced(len(result), source.trace.rows)
    operation = Operation("groupby", len(source.value), len(result))
    plan = _plan(call, source.value, groups._grouper.names)
    trace = _summed_up(source, ids, rows, operation, plan)
    found, own = (
        _of_keys(source, groups, operation, plan, by_group=True) | facts,
        _of_function(call, source, ids),
    )
    parts = {key: part | own for key, part in trace.parts.items()}
    if call.option(None, "min_count"):  # A sum of no values is then null, and not 0.
        parts = {key: without(part, "no values") for key, part in parts.items()}
    return Trace(trace.facts | found, parts, rows)


def _of_function(call: Call, source: TracedValue, ids: Any) -> Facts:
    """The step's own function saw one group at a time. What it added up is judged over them all."""
    facts = {fact for fact in deciding(call.results) if not (isinstance(fact, Operation) and fact.checked)}
    for name in {fact.column for fact in call.results if isinstance(fact, Used) and fact.added}:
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
        series = {"index": source} | {name: operand for name, operand in given.items() if operand}
        table = pd.DataFrame({name: operand.value for name, operand in series.items()})
        parts: dict[Hashable, Facts] = {name: operand.trace.values for name, operand in series.items()}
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
    facts = (
        trace.facts
        | deciding(facts_of(call.given))
        | _of_keys(source, groups, operation, plan, by_group=False)
    )
    if "dropna" in call.kwargs:
        facts |= {Mark("nulls seen", str(name)) for name in groups._grouper.names}
    is_default = call.name == "pivot_table" and call.argument(3, "aggfunc") is None
    if is_default and groups.ngroups < (cells >= 0).sum() and any(map(is_additive, listed_keys(values))):
        facts |= {Concern(operation, wording.pivot_averages(listed_keys(values)[0]))}
    return Trace(facts, on_all(result, trace.values), rows)


def _rows(source: TracedValue, ids: Any, count: int) -> Rows:
    return Rows(
        count,
        (RowLink(rows_of(source), row_links.compact(ids), None, "left out for a null key"),),
        grouped=True,
    )


def _summed_up(source: TracedValue, ids: Any, rows: Rows, operation: Operation, plan: Plan) -> Trace:
    table, parts = source.value, {}
    shared = frozenset(fact for fact in source.trace.facts if not isinstance(fact, Side | Concern))
    for key, (name, how) in plan.items():
        if how != "size" and (table.ndim == 1 or has_column(table, name)):
            values = column(source, name)
        else:
            held = NO_FACTS if how == "size" else source.trace.values if not how else NO_FACTS
            values = TracedValue(
                pd.Series(ids, copy=False), Trace(source.trace.facts, {None: held}, source.trace.rows)
            )
        parts[key] = totals.judged(values, totals.SYNONYMS.get(how, how), ids) - shared
    ended = ("sorted", "twice", "split") if rows_of(source).grouped else ("sorted", "twice")
    whole = (
        concern
        for concern in concerns_in(source.trace.facts)
        if not concern.latent and concern.kind not in ended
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
    side = Side(operation, rows_of(source), row_links.compact(ids), wording.group_totals_repeated(how))
    return {None: facts | {operation, side} if how == "sum" else facts}


def looped_over(groups: TracedValue) -> Facts:
    source = members(groups)
    operation = Operation("groupby", len(source.value), groups.value.ngroups)
    return _of_keys(source, groups.value, operation, {}, by_group=False) | {operation}


def _of_keys(source: TracedValue, groups: Any, operation: Operation, plan: Plan, *, by_group: bool) -> Facts:
    """Run the checks on a grouping. Unless the result has a row for each group, no row can clear a doubt."""
    keys = [GroupKey(key.name, pd.Series(key.uniques), key.codes) for key in groups._grouper.groupings]
    found = concerns_about(Grouping(operation.name, operation, rows_of(source), source.value, keys, plan))
    return found if by_group else frozenset(replace(concern, rows=None) for concern in found)
