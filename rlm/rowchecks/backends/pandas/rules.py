"""Finds the rule for an operation on pandas values."""

from __future__ import annotations

import importlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd

from contextfields.support.kinds import is_a
from rlm.rowchecks.backends.pandas import (
    arrays,
    building,
    elementwise,
    first_traces,
    grouping,
    joining,
    reshaping,
    selecting,
    to_python,
    totals,
)
from rlm.rowchecks.backends.pandas.columns import (
    Parts,
    carried,
    chosen_by,
    column,
    has_column,
    is_vector,
)
from rlm.rowchecks.backends.pandas.expressions import Expression, Unreadable
from rlm.rowchecks.tracing.calls import Call, is_groups, is_pandas, part_of
from rlm.rowchecks.tracing.trace_store import TraceStore
from rlm.rowchecks.tracing.traces import (
    NO_FACTS,
    Facts,
    Trace,
    TracedValue,
    deciding,
    facts_of,
    unchecked,
)

_RELABELLING = ("rename", "set_axis", "rename_axis", "droplevel", "swaplevel", "to_period", "tz_localize")
_ASSIGNMENT = re.compile(r"\s*(?:(\w+)\s*=(?!=))?(.*)", re.DOTALL)
_BY_COLUMN = ("drop", "filter", "reindex", "xs", "sort_index")
_RULES = {
    "reset_index": building.indexed_anew,
    "set_index": building.indexed_anew,
    "assign": building.with_columns,
    "value_counts": grouping.counted_values,
    "pivot_table": grouping.pivoted,
    "crosstab": grouping.pivoted,
    **dict.fromkeys(joining.METHODS, joining.joined),
    **dict.fromkeys(reshaping.METHODS, reshaping.reshaped),
}


class Rules:
    def __init__(self, memory: TraceStore) -> None:
        self._memory = memory
        self._merges = joining.Listener()

    def close(self) -> None:
        self._merges.stop()

    def prepare(self, call: Call) -> None:
        if call.name in joining.METHODS and not call.receiver.via:
            self._merges.start(call.joins)

    def adopt(
        self, value: Any, name: str, within: TracedValue | None, facts: Facts, parts: Parts | None = None
    ) -> TracedValue:
        """Gives rows to a value that has none. It may be a part of `within`."""
        if is_groups(value):
            return replace(self.adopt(value.obj, name, within, facts), value=value)
        within = grouping.members(within) if within and is_groups(within.value) else within
        if within and (trace := first_traces.of_part(value, within)):
            trace = trace.adding(facts)
        else:
            trace = first_traces.of_unknown(
                value, name, facts.union(*(parts or {}).values(), within.facts if within else ())
            )
        self._memory.keep(value, trace)
        return TracedValue(value, trace, name)

    def looped_over(self, groups: TracedValue) -> Facts:
        return grouping.looped_over(groups)

    def attribute(self, holder: TracedValue, name: str, value: Any) -> Trace:
        table = holder.value
        if is_groups(table):
            return grouping.narrowed(holder, value) if is_groups(value) else Trace(deciding(holder.facts))
        if name in ("columns", "dtype", "dtypes", "name", "ndim"):
            return Trace()
        if name == "index":
            return Trace(holder.trace.facts, rows=holder.trace.rows)
        if has_column(table, name) and isinstance(value, pd.Series):
            return column(holder, name).trace
        return self.trace_of(Call(name, holder, result=value), None)

    def trace_of(self, call: Call, frame: FrameType | None) -> Trace:
        self._merges.stop()
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            call = arrays.with_series(call)
            if call.on is None or not is_pandas(call.on.value):
                return self._built(call)
            if is_groups(call.on.value):
                return grouping.of_groups(call)
            return self._of_table(call, frame)

    def query(self, call: Call, frame: FrameType) -> Trace:
        """`sql`. Imports a parser, which other steps must not pay for."""
        watching = importlib.import_module("rlm.rowchecks.backends.sql.rules")
        with warnings.catch_warnings(action="ignore"):
            trace: Trace = watching.trace_of(call, _without_live(frame), self._table)
        return trace

    def stored(
        self, holder: TracedValue, table: Any, key: TracedValue, given: TracedValue, *, adds: bool
    ) -> None:
        if table is not None:
            self._memory.keep(table, building.assigned(holder, table, key, given, adds=adds))
        elif holder.base and is_vector(holder.base.value):
            self._lost_write(holder, holder.name or key.value)

    def changed_in_place(self, call: Call, table: Any) -> None:
        source, changed = call.receiver, call.changed
        assert changed
        if table is None:
            self._lost_write(changed, changed.name)
        elif call.name == "insert":
            given = call.argument(2, "value")
            assert given
            self._memory.keep(
                table, building.with_column(source.trace, table, call.option(1, "column"), given)
            )
        else:
            self._memory.keep(table, self.trace_of(replace(call, result=table), None))

    def _lost_write(self, part: TracedValue, key: Any) -> None:
        if part.base and is_vector(whole := part.base.value):
            known = TracedValue(whole, self._memory.of(whole) or part.base.trace)
            self._memory.keep(whole, building.lost_write(known, key if isinstance(key, str) else None))

    def _table(self, value: Any, name: str) -> TracedValue:
        known = self._memory.of(value)
        if known and known.rows:
            return TracedValue(value, known, name)
        return self.adopt(value, name, None, known.facts if known else NO_FACTS)

    def _of_table(self, call: Call, frame: FrameType | None) -> Trace:
        name, source, result = call.name, call.receiver, call.result
        if source.via in ("str", "dt", "cat"):
            return _by_labels(call) if is_vector(result) else to_python.left(call)
        if name == "[]" or (name == "get" and call.args and call.args[0].value in source.value):
            return selecting.indexed(call)
        if name in ("agg", "aggregate", "apply") and isinstance(how := call.option(0, "func"), str):
            name = how
        if name in totals.METHODS and call.option(None, "axis", 0) not in (1, "columns"):
            return totals.reduced(call, name)
        if name == "describe" or (
            name in ("agg", "aggregate") and isinstance(call.option(0, "func"), list | dict)
        ):
            return totals.aggregated(call)
        if is_groups(result):
            return grouping.grouped(call)
        if not is_vector(result):
            return to_python.left(call)
        if name in ("query", "eval"):
            return self._of_text(call, frame)
        if name in _BY_COLUMN and result.index.equals(source.value.index):
            return replace(source.trace, parts=carried(source, result))
        if name in selecting.METHODS:
            return selecting.selected(call, source)
        return _RULES.get(name, _by_labels)(call)

    def _of_text(self, call: Call, frame: FrameType | None) -> Trace:
        def variable(name: str) -> TracedValue:
            if frame is None:
                raise Unreadable
            value = {**frame.f_globals, **frame.f_locals}[name]
            return TracedValue(value, self._memory.of(value) or self._memory.named(name, frame).trace)

        source, text = call.receiver, call.option(0, "expr")
        target, text = _ASSIGNMENT.fullmatch(text).groups() if call.name == "eval" else (None, text)  # type: ignore[union-attr]
        try:
            value = Expression(source, variable, lambda inner: self.trace_of(inner, None)).value_of(text)
        except (Unreadable, KeyError, TypeError, SyntaxError):
            read = chosen_by(source, [key for key in source.value.columns if str(key) in text])
            trace = selecting.selected(call, source) if call.name == "query" else _by_labels(call)
            return trace.adding(read | {unchecked(f"the text of {call.name}()")})
        if call.name == "query":
            return selecting.filtered(source, value, call.result)
        return building.with_column(source.trace, call.result, target, value) if target else value.trace

    def _items(self, given: TracedValue) -> Iterator[tuple[Any, TracedValue]]:
        held = given.value
        if isinstance(held, dict | list | tuple):
            for key, item in held.items() if isinstance(held, dict) else enumerate(held):
                yield key, self._table(item, "") if is_vector(item) else part_of(given, key, item)

    def _built(self, call: Call) -> Trace:
        """By a function that takes a list or a dict of pandas values, or takes one further back."""
        result, items = call.result, [item for given in call.given for item in self._items(given)]
        vectors = [one for one in (*(seen for _, seen in items), *call.given) if is_vector(one.value)]
        is_named = isinstance(call.given[0].value, dict)
        if vectors and call.name == "concat":
            if call.option(1, "axis", 0) in (0, "index"):
                return building.stacked(vectors, result)
            named = {key if is_named else getattr(one.value, "name", None) or key: one for key, one in items}
            return building.side_by_side(named, result)
        if vectors and call.name == "DataFrame" and is_named:
            return building.side_by_side(dict(items), result)
        if (
            vectors
            and call.library == "numpy"
            and {np.shape(one.value) for one in vectors} == {np.shape(result)}
        ):
            others = [one for one in call.given if not isinstance(one.value, list)]
            return elementwise.row_by_row(Call(call.name, None, others, result=np.asarray(result)), vectors)
        return Trace(facts_of(call.given) | call.results)


def _by_labels(call: Call) -> Trace:
    """An operation with no rule of its own keeps its rows if it keeps their labels."""
    source, result = call.receiver, call.result
    given = (one for one in map(call.outcome, call.given) if is_vector(one.value) and one.trace.rows)
    operands = [source, *given]
    if call.name not in _RELABELLING and (len(operands) > 1 or result.index.equals(source.value.index)):
        return elementwise.row_by_row(call, operands)
    if len(result) == len(source.value) and (
        call.name in _RELABELLING or call.name in ("Series", "DataFrame")
    ):
        return elementwise.row_by_row(replace(call, name="rename"), operands)
    return reshaping.reshaped(call)


def _without_live(frame: FrameType) -> dict[str, Any]:
    """Its variables. Looking at a live database's table would query it once more."""
    variables = {**frame.f_globals, **frame.f_locals}
    return {
        name: one
        for name, one in variables.items()
        if not is_a(one, "contextfields.values.live_database", "LiveDatabase")
    }
