"""Finds the rule for an operation on pandas values."""

from __future__ import annotations

import importlib
import warnings
from dataclasses import replace
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd

from contextfields.shape import counted
from rlm.guest.rows import doubts, lineage, tables
from rlm.guest.rows.calls import Call, is_groups, is_pandas, part_of
from rlm.guest.rows.checks.amounts import named
from rlm.guest.rows.checks.spelling import examples
from rlm.guest.rows.frames import building, elementwise, grouping, joining, selecting, totals
from rlm.guest.rows.frames.columns import (
    Parts,
    carried,
    chosen_by,
    column,
    has_column,
    is_vector,
    on_all,
    rows_of,
)
from rlm.guest.rows.frames.expressions import Expression, Unreadable
from rlm.guest.rows.memory import Memory
from rlm.guest.rows.traces import (
    NO_FACTS,
    Concern,
    Facts,
    Mark,
    Operation,
    Rows,
    Seen,
    Trace,
    Used,
    deciding,
    facts_of,
    unchecked,
    without,
)

_RESHAPING = (
    "melt", "stack", "unstack", "pivot", "transpose", "T", "describe", "corr", "cov", "mode", "compare", "repeat",
    "asfreq", "wide_to_long", "agg", "aggregate", "quantile", "argsort", "memory_usage", "dtypes",
)  # fmt: skip
"""Their result may have the same labels, and yet other rows."""
_RELABELLING = (
    "rename",
    "set_axis",
    "rename_axis",
    "droplevel",
    "swaplevel",
    "to_period",
    "tz_localize",
    "tz_convert",
)
_RECORDS = (
    "iterrows",
    "itertuples",
    "to_dict",
    "to_records",
    "items",
    "tolist",
    "to_list",
    "list",
    "zip",
    "enumerate",
)
_ARRAYS = ("values", "to_numpy", "array", "asarray")
_LOOPING = ("sorted", "filter", "Counter")


class Rules:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._merges = joining.Listener()

    def close(self) -> None:
        self._merges.stop()

    def prepare(self, call: Call) -> None:
        if call.name in joining.METHODS and not call.receiver.via:
            self._merges.start(call.joins)

    def adopt(
        self, value: Any, name: str, within: Seen | None, facts: Facts, parts: Parts | None = None
    ) -> Seen:
        """Gives rows to a value that has none: an input, a part of `within`, or something made out of sight."""
        if is_groups(value):
            inner = self.adopt(value.obj, name, within, facts)
            return replace(inner, value=value)
        trace = _within(value, within) if within and is_vector(value) else None
        if trace is None:
            facts = facts.union(*(parts or {}).values(), within.facts if within else ())
            rows = tables.root_of(value, name) if isinstance(value, pd.DataFrame) else None
            trace = Trace(rows=rows or Rows(len(value), lost=bool(facts)))
        self._memory.keep(value, trace := trace.adding(facts))
        return Seen(value, trace, name)

    def as_passed(self, call: Call) -> Seen:
        """What pandas hands parts of to the step's own function."""
        source = call.receiver
        return grouping.members(source) if is_groups(source.value) else source

    def attribute(self, holder: Seen, name: str, value: Any) -> Trace:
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
            call = _with_series(call)
            if call.on is None or not is_pandas(call.on.value):
                return self._built(call)
            if is_groups(call.on.value):
                return grouping.of_groups(call)
            return self._of_table(call, frame)

    def query(self, call: Call, frame: FrameType) -> Trace:
        """`sql`. Imports a parser, which other steps must not pay for."""
        watching = importlib.import_module("rlm.guest.rows.queries.rules")
        with warnings.catch_warnings(action="ignore"):
            trace: Trace = watching.trace_of(call, {**frame.f_globals, **frame.f_locals}, self._table)
        return trace

    def stored(self, holder: Seen, table: Any, key: Seen, given: Seen, *, adds: bool) -> None:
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

    def _lost_write(self, part: Seen, key: Any) -> None:
        if part.base and is_vector(whole := part.base.value):
            known = Seen(whole, self._memory.of(whole) or part.base.trace)
            self._memory.keep(whole, building.lost_write(known, key if isinstance(key, str) else None))

    def _table(self, value: Any, name: str) -> Seen:
        known = self._memory.of(value)
        if known and known.rows:
            return Seen(value, known, name)
        return self.adopt(value, name, None, known.facts if known else NO_FACTS)

    def _of_table(self, call: Call, frame: FrameType | None) -> Trace:
        name, source, result = call.name, call.receiver, call.result
        is_method = source.via not in ("str", "dt", "cat")
        if is_method and name in ("[]", "get") and call.args:
            return (
                selecting.indexed(call) if name == "[]" or call.args[0].value in source.value else _left(call)
            )
        if name in ("agg", "aggregate", "apply") and isinstance(how := call.option(0, "func"), str):
            name = how
        if is_method and name in totals.METHODS and call.option(None, "axis", 0) not in (1, "columns"):
            if not (call.function and is_vector(result) and name in ("min", "max")):
                return totals.reduced(call, name)
        if is_groups(result):
            return grouping.grouped(call)
        if not is_vector(result):
            return _left(call)
        if is_method and (trace := self._of_rows(call, frame)):
            return trace
        operands = [
            source,
            *(one for one in map(call.outcome, call.given) if is_vector(one.value) and one.trace.rows),
        ]
        has_labels = any(result.index.equals(one.value.index) for one in operands) or len(operands) > 1
        is_relabelled = name in _RELABELLING or call.function is not None
        if name not in _RESHAPING and (has_labels or (is_relabelled and len(result) == len(source.value))):
            if name in _RELABELLING or not has_labels:
                call = replace(call, name="rename")
            return elementwise.row_by_row(call, operands)
        facts = (
            doubts.settled(source.trace.everything, source.trace.rows) | facts_of(call.given) | call.results
        )
        rows = lineage.untraced(len(result), source.trace.rows)
        return Trace(NO_FACTS, on_all(result, facts), replace(rows, grouped=rows_of(source).grouped))

    def _of_rows(self, call: Call, frame: FrameType | None) -> Trace | None:
        name, source, result = call.name, call.receiver, call.result
        if name in joining.METHODS:
            if len(call.joins) == 1:
                return joining.joined(call)
            return Trace(facts_of(call.operands) | {unchecked("a join of several tables at once")})
        if name == "query":
            return self._queried(call, frame)
        if name in selecting.METHODS:
            if result.index.equals(source.value.index) and name in (
                "drop",
                "filter",
                "reindex",
                "xs",
                "sort_index",
            ):
                return replace(source.trace, parts=carried(source, result))
            return selecting.selected(call, source)
        if name == "assign":
            trace = source.trace
            for key, given in call.kwargs.items():
                trace = building.with_column(trace, result, key, call.outcome(given))
            return trace
        rule = {
            "reset_index": building.indexed_anew,
            "set_index": building.indexed_anew,
            "value_counts": grouping.counted_values,
            "pivot_table": grouping.pivoted,
            "crosstab": grouping.pivoted,
        }.get(name)
        return rule(call) if rule else None

    def _queried(self, call: Call, frame: FrameType | None) -> Trace:
        def variable(name: str) -> Seen:
            if frame is None:
                raise Unreadable
            value = {**frame.f_globals, **frame.f_locals}[name]
            return Seen(value, self._memory.of(value) or self._memory.named(name, frame).trace)

        source, text = call.receiver, call.option(0, "expr")
        try:
            mask = Expression(source, variable, lambda inner: self.trace_of(inner, None)).value_of(text)
        except (Unreadable, KeyError, TypeError):
            read = chosen_by(source, [key for key in source.value.columns if str(key) in text])
            return selecting.selected(call, source).adding(read | {unchecked("the condition of a query")})
        return selecting.filtered(source, mask, call.result)

    def _built(self, call: Call) -> Trace:
        """By a function that takes a list or a dict of pandas values, or takes one further back."""
        result, pieces = call.result, {}
        for given in call.given:
            held = given.value
            for key, item in (
                held.items()
                if isinstance(held, dict)
                else enumerate(held)
                if isinstance(held, list | tuple)
                else ()
            ):
                pieces[len(pieces) if call.name == "select" else key] = (
                    self._table(item, "") if is_vector(item) else part_of(given, key, item)
                )
        vectors = [one for one in (*pieces.values(), *call.given) if is_vector(one.value)]
        if vectors and call.name == "concat" and call.option(1, "axis", 0) in (0, "index"):
            return building.stacked(vectors, result)
        if vectors and call.name in ("concat", "DataFrame") and isinstance(result, pd.DataFrame):
            is_named = isinstance(call.given[0].value, dict)
            if is_named or call.name == "concat":
                keyed = {
                    key if is_named else getattr(one.value, "name", None) or key: one
                    for key, one in pieces.items()
                }
                return building.side_by_side(keyed, result)
        if vectors and np.ndim(result) == 1 and all(len(one.value) == len(result) for one in vectors):
            if call.library == "numpy":
                inner = Call(call.name, None, [one for one in call.given if not isinstance(one.value, list)])
                return elementwise.row_by_row(replace(inner, result=np.asarray(result)), vectors)
        return Trace(facts_of(call.given) | call.results)


def _with_series(call: Call) -> Call:
    """An index, or an array that holds a column, is treated as a Series."""

    def wrapped(seen: Seen) -> Seen:
        rows, value = seen.trace.rows, seen.value
        if rows and isinstance(value, np.ndarray | pd.Index) and value.ndim == 1 and len(value) == rows.count:
            flat = value.to_flat_index() if isinstance(value, pd.Index) else value
            return replace(
                seen, value=pd.Series(flat, index if len(index) == len(value) else None, copy=False)
            )
        return seen

    index = next((one.value.index for one in call.operands if is_vector(one.value)), ())
    on, args = call.on and wrapped(call.on), [*map(wrapped, call.args)]
    if on is None and args and is_vector(args[0].value):
        on, args = args[0], args[1:]
    result = call.result
    if (
        on
        and is_vector(on.value)
        and isinstance(result, np.ndarray | pd.Index)
        and result.shape == (len(on.value),)
    ):
        if call.name not in (
            "[]",
            "unique",
            "sort",
            "argsort",
            "sort_values",
            "take",
            "flip",
            "roll",
            "permutation",
        ):
            result = (
                pd.Series(result, on.value.index, copy=False)
                if not isinstance(result, pd.MultiIndex)
                else result
            )
    return replace(call, on=on, args=args, result=result)


def _within(value: Any, whole: Seen) -> Trace | None:
    table = whole.value
    if not is_vector(table) or not whole.trace.rows:
        return None
    if value.ndim == 1 and table.ndim == 2 and value.index.equals(table.columns):  # One row.
        return Trace(rows=Rows(len(value), lost=True, grouped=True))
    if value.index.equals(table.index):
        return replace(whole.trace, parts=carried(whole, value))
    if not table.index.is_unique or table.index.nlevels != value.index.nlevels:
        return None
    positions = table.index.get_indexer(value.index)
    return (
        None
        if (positions < 0).any()
        else Trace(whole.trace.facts, carried(whole, value), lineage.chosen(rows_of(whole), positions))
    )


def _left(call: Call) -> Trace:
    """The result is no pandas value."""
    source, name = call.receiver, call.name
    rows, table = rows_of(source), source.value
    facts = doubts.settled(source.trace.everything, rows) | facts_of(call.given) | call.results
    facts |= {Used(rows, str(getattr(table, "name", None) or "") if table.ndim == 1 else "")}
    if name in ("unique", "set", "frozenset"):
        facts = without(facts, "twice", "sorted")
    if name in (*_RECORDS, *_ARRAYS) and not rows.grouped:
        facts |= {Mark("records")}
    if not len(table):
        facts |= {Mark("no rows")} if name in (*_RECORDS, *_ARRAYS) else NO_FACTS
    if name == "to_dict" and table.ndim == 1:
        facts |= _overwritten(pd.Series(table.index.to_flat_index()), table)
    elif (
        name == "zip"
        and len(call.args) == 1
        and isinstance(call.args[0].value, pd.Series)
        and table.ndim == 1
    ):
        facts |= {replace(one, latent=True, kind="pairs") for one in _overwritten(table, call.args[0].value)}
    return Trace(facts)


def _overwritten(keys: pd.Series[Any], values: pd.Series[Any]) -> frozenset[Concern]:
    """A dict keeps only the last amount of each key."""
    if len(keys) != len(values) or values.dtype.kind not in "iuf" or keys.is_unique:
        return frozenset()
    pairs = pd.DataFrame({"key": keys.array, "value": values.array}).dropna().drop_duplicates()
    clashing = pairs["key"][pairs["key"].duplicated()].unique()
    if not len(clashing):
        return frozenset()
    operation = Operation("dict", len(keys), keys.nunique())
    text = f"{operation} kept only the last {named(values.name, 'value')} of {counted(len(clashing), 'key')} with several"
    return frozenset({Concern(operation, "other", f"{text}, such as {examples(clashing[:2])}")})
