"""Finds the rule for an operation on pandas values. A rule gives the trace of a call's result."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rlm.rowchecks.backends.pandas import (
    arrays,
    building,
    elementwise,
    grouping,
    joining,
    reshaping,
    selecting,
    to_python,
    totals,
)
from rlm.rowchecks.backends.pandas.columns import carried, chosen_by, column, is_vector
from rlm.rowchecks.backends.pandas.expressions import Expression, Unreadable
from rlm.rowchecks.backends.pandas.values import is_groups
from rlm.rowchecks.calls import Call, part_of
from rlm.rowchecks.checks.series import has_column
from rlm.rowchecks.traces import Trace, TracedValue, deciding, facts_of, unchecked

Rule = Callable[[Call], Trace]
Variables = Callable[[str], TracedValue]

_RELABELLING = ("rename", "set_axis", "rename_axis", "droplevel", "swaplevel", "to_period", "tz_localize")
_ASSIGNMENT = re.compile(r"\s*(?:(\w+)\s*=(?!=))?(.*)", re.DOTALL)


def _rows_selected(call: Call) -> Trace:
    return selecting.selected(call, call.receiver)


def _rows_or_columns_selected(call: Call) -> Trace:
    source = call.receiver
    if call.result.index.equals(source.value.index):
        return replace(source.trace, parts=carried(source, call.result))
    return _rows_selected(call)


_FOR_ANY_RESULT: dict[str, Rule] = {
    "[]": selecting.indexed,
    "describe": totals.aggregated,
    **dict.fromkeys(totals.METHODS, totals.reduced),
}
_FOR_A_TABLE: dict[str, Rule] = {
    "reset_index": building.indexed_anew,
    "set_index": building.indexed_anew,
    "assign": building.with_columns,
    "value_counts": grouping.counted_values,
    "pivot_table": grouping.pivoted,
    "crosstab": grouping.pivoted,
    **dict.fromkeys(joining.METHODS, joining.joined),
    **dict.fromkeys(reshaping.METHODS, reshaping.reshaped),
    **dict.fromkeys(selecting.METHODS, _rows_selected),
    **dict.fromkeys(("drop", "filter", "reindex", "xs", "sort_index"), _rows_or_columns_selected),
}
"""The rules for methods whose result is a frame or a Series. Any other such method goes by its labels."""


def of_method(call: Call, variables: Variables) -> Trace:
    source, result = call.receiver, call.result
    if is_groups(source.value):
        return grouping.of_groups(call)
    if source.via in ("str", "dt", "cat"):
        return _by_labels(call) if is_vector(result) else to_python.converted(call)
    name = _meaning(call)
    is_across_columns = name in totals.METHODS and call.option(None, "axis", 0) in (1, "columns")
    if name in _FOR_ANY_RESULT and not is_across_columns:
        return _FOR_ANY_RESULT[name](replace(call, name=name) if name in totals.METHODS else call)
    if is_groups(result):
        return grouping.grouped(call)
    if not is_vector(result):
        return to_python.converted(call)
    if name in ("query", "eval"):
        return _of_text(call, variables)
    return _FOR_A_TABLE.get(name, _by_labels)(call)


def of_function(call: Call, traced: Callable[[Any, str], TracedValue]) -> Trace:
    """The trace of a function that takes pandas values in a list, in a dict or as later arguments."""
    result = call.result
    items = [
        (key, traced(item, "") if is_vector(item) else part_of(given, key, item))
        for given in call.given
        if isinstance(given.value, dict | list | tuple)
        for key, item in (given.value.items() if isinstance(given.value, dict) else enumerate(given.value))
    ]
    vectors = [piece for piece in (*(item for _, item in items), *call.given) if is_vector(piece.value)]
    is_named = isinstance(call.given[0].value, dict)
    if vectors and call.name == "concat":
        if call.option(1, "axis", 0) in (0, "index"):
            return building.stacked(vectors, result)
        by_name = {key if is_named else getattr(item.value, "name", None) or key: item for key, item in items}
        return building.side_by_side(by_name, result)
    if vectors and call.name == "DataFrame" and is_named:
        return building.side_by_side(dict(items), result)
    if (
        call.library == "numpy"
        and vectors
        and {np.shape(piece.value) for piece in vectors} == {np.shape(result)}
    ):
        others = [given for given in call.given if not isinstance(given.value, list)]
        return elementwise.row_by_row(Call(call.name, None, others, result=np.asarray(result)), vectors)
    return Trace(facts_of(call.given) | call.results)


def of_attribute(table: TracedValue, name: str, value: Any) -> Trace | None:
    """The trace of `table.name`, or None if that computes something as a method does, like `shape` or `T`."""
    if is_groups(table.value):
        return grouping.narrowed(table, value) if is_groups(value) else Trace(deciding(table.facts))
    if name in ("columns", "dtype", "dtypes", "name", "ndim"):
        return Trace()
    if name == "index":
        return Trace(table.trace.facts, rows=table.trace.rows)
    if has_column(table.value, name) and isinstance(value, pd.Series):
        return column(table, name).trace
    return None


def _meaning(call: Call) -> str:
    """The method that a call amounts to, as `agg("sum")` does to `sum`."""
    if call.name == "get" and call.args and call.args[0].value in call.receiver.value:
        return "[]"
    how = call.option(0, "func") if call.name in ("agg", "aggregate", "apply") else None
    if isinstance(how, list | dict) and call.name != "apply":
        return "describe"
    return how if isinstance(how, str) else call.name


def _of_text(call: Call, variables: Variables) -> Trace:
    """The rule for `query` and `eval`."""
    source, text = call.receiver, call.option(0, "expr")
    target, text = _ASSIGNMENT.fullmatch(text).groups() if call.name == "eval" else (None, text)  # type: ignore[union-attr]
    try:
        expression = Expression(
            source, variables, lambda inner: of_method(arrays.with_series(inner), variables)
        )
        value = expression.value_of(text)
    except (Unreadable, KeyError, TypeError, SyntaxError):
        read = chosen_by(source, [key for key in source.value.columns if str(key) in text])
        trace = _rows_selected(call) if call.name == "query" else _by_labels(call)
        return trace.adding(read | {unchecked(f"the text of {call.name}()")})
    if call.name == "query":
        return selecting.filtered(source, value, call.result)
    return building.with_column(source.trace, call.result, target, value) if target else value.trace


def _by_labels(call: Call) -> Trace:
    """The rule for an operation that has none of its own. It keeps its rows if it keeps their labels."""
    source, result = call.receiver, call.result
    others = (given for given in map(call.outcome, call.given) if is_vector(given.value) and given.trace.rows)
    operands = [source, *others]
    if call.name not in _RELABELLING and (len(operands) > 1 or result.index.equals(source.value.index)):
        return elementwise.row_by_row(call, operands)
    if len(result) == len(source.value) and call.name in (*_RELABELLING, "Series", "DataFrame"):
        return elementwise.row_by_row(replace(call, name="rename"), operands)
    return reshaping.reshaped(call)
