"""The backend for pandas. Its rules are imported late, so that other steps do not pay for them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Container
from dataclasses import replace
from types import FrameType
from typing import Any

from contextfields.support.kinds import is_a
from rlm.rowchecks.backends.pandas.internals import MergeListener
from rlm.rowchecks.backends.pandas.values import is_groups, is_pandas
from rlm.rowchecks.calls import Call, function_call
from rlm.rowchecks.trace_store import TraceStore
from rlm.rowchecks.traces import NO_FACTS, Facts, Rows, Trace, TracedValue

_TAKING_A_TABLE = ("pandas", "numpy", "builtins", "math")
"""The libraries whose functions are read as methods of their first argument."""


class PandasBackend:
    accessors: Container[str] = ("loc", "iloc", "at", "iat", "str", "dt", "cat")
    owns = staticmethod(is_pandas)

    def __init__(self, store: TraceStore) -> None:
        self._store = store
        self._merges = MergeListener()

    def claims(self, call: Call) -> bool:
        if (call.on and is_pandas(call.on.value)) or _converts_an_array(call):
            return True
        return call.library in ("pandas", "numpy") and any(map(_holds_rows, call.operands))

    def trace_of(self, call: Call, frame: FrameType | None) -> Trace:
        import numpy as np

        from rlm.rowchecks.backends.pandas import arrays, rules

        self._merges.stop()
        if _converts_an_array(call) and not call.receiver.trace.rows:
            trace = Trace(call.receiver.facts, {}, Rows(len(call.result), lost=True))
            call = replace(call, on=replace(call.receiver, trace=trace))
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            call = arrays.with_series(call)
            if call.on is None or not is_pandas(call.on.value):
                return rules.of_function(call, self.traced)
            return rules.of_method(call, self._variables_in(frame))

    def adopt(self, value: Any, name: str, facts: Facts, within: TracedValue | None = None) -> TracedValue:
        from rlm.rowchecks.backends.pandas import first_traces, grouping

        if is_groups(value):
            return replace(self.adopt(value.obj, name, facts, within), value=value)
        within = grouping.members(within) if within and is_groups(within.value) else within
        if within and (trace := first_traces.of_part(value, within)):
            trace = trace.adding(facts)
        else:
            trace = first_traces.of_unknown(value, name, facts | within.facts if within else facts)
        self._store.keep(value, trace)
        return TracedValue(value, trace, name)

    def traced(self, table: Any, name: str) -> TracedValue:
        """A table with the trace that it has, or else with a first one."""
        known = self._store.of(table)
        if known and known.rows:
            return TracedValue(table, known, name)
        return self.adopt(table, name, known.facts if known else NO_FACTS)

    def as_method(self, call: Call) -> Call:
        args, kwargs = call.args, call.kwargs
        if call.on:
            is_piped = call.name == "pipe" and args and is_pandas(call.on.value)
            if (
                is_piped
                and (inner := function_call(args[0], [call.on, *args[1:]], kwargs)).library == "pandas"
            ):
                return self.as_method(inner)
        elif call.library in _TAKING_A_TABLE:
            first = next((name for name in ("left", "data", "arg", "index") if name in kwargs), None)
            if args and is_pandas(args[0].value):
                call.on, call.args = args[0], args[1:]
            elif not args and first and is_pandas(kwargs[first].value):
                call.on = kwargs.pop(first)
        return call

    def prepare(self, call: Call) -> None:
        from rlm.rowchecks.backends.pandas import joining

        is_update = call.name in ("insert", "update") and not call.function
        call.writes = bool(call.option(None, "inplace")) or is_update
        if call.name in joining.METHODS and not call.receiver.via:
            self._merges.start(call.joins)

    def attribute(self, table: TracedValue, name: str, value: Any) -> Trace:
        from rlm.rowchecks.backends.pandas import rules

        return rules.of_attribute(table, name, value) or self.trace_of(Call(name, table, result=value), None)

    def split(self, table: TracedValue) -> Facts | None:
        from rlm.rowchecks.backends.pandas import grouping

        return grouping.looped_over(table) if is_groups(table.value) else None

    def frozen(self, table: Any) -> Any:
        return table.copy(deep=False) if is_a(table, "pandas", "DataFrame", "Series") else table

    def assigned(self, holder: TracedValue, key: TracedValue, given: TracedValue, *, adds: bool) -> None:
        from rlm.rowchecks.backends.pandas import building

        if holder.value is None:
            self._lost_write(holder, holder.name or key.value)
        else:
            self._store.keep(holder.value, building.assigned(holder, key, given, adds=adds))

    def changed(self, call: Call, table: TracedValue) -> None:
        from rlm.rowchecks.backends.pandas import building

        if table.value is None:
            self._lost_write(table, table.name)
        elif call.name == "insert" and (given := call.argument(2, "value")):
            trace = building.with_column(call.receiver.trace, table.value, call.option(1, "column"), given)
            self._store.keep(table.value, trace)
        else:
            self._store.keep(table.value, self.trace_of(replace(call, result=table.value), None))

    def close(self) -> None:
        self._merges.stop()

    def _lost_write(self, part: TracedValue, key: Any) -> None:
        """The code wrote to a part of a table that nothing else held, so the part was a copy."""
        from rlm.rowchecks.backends.pandas import building

        if part.base and is_a(whole := part.base.value, "pandas", "DataFrame", "Series"):
            known = TracedValue(whole, self._store.of(whole) or part.base.trace)
            self._store.keep(whole, building.lost_write(known, key if isinstance(key, str) else None))

    def _variables_in(self, frame: FrameType | None) -> Callable[[str], TracedValue]:
        """Looks up `@name` in the text of a `query`. It raises `KeyError` for a name that is not known."""

        def variable(name: str) -> TracedValue:
            if frame is None:
                raise KeyError(name)
            value = {**frame.f_globals, **frame.f_locals}[name]
            return TracedValue(value, self._store.of(value) or self._store.named(name, frame).trace)

        return variable


def _converts_an_array(call: Call) -> bool:
    array = call.on.value if call.name == "astype" and call.on else None
    return is_a(array, "numpy", "ndarray") and getattr(array, "ndim", 0) == 1


def _holds_rows(given: TracedValue) -> bool:
    value = given.value
    if given.trace.rows and hasattr(value, "shape"):
        return True
    items = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
    )
    return any(map(is_pandas, items))
