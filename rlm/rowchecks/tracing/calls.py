"""A call, an operator or an index, in one form however it was spelt."""

from __future__ import annotations

import types
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from contextfields.support.kinds import is_a
from rlm.rowchecks.tracing.traces import Facts, Trace, TracedValue, facts_of, without

_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, type)
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


@dataclass
class Call:
    """`pd.merge(a, b)` is `a.merge(b)`, `a == b` is `a.eq(b)`, and `a[b]` has the name `[]`."""

    name: str
    on: TracedValue | None
    args: list[TracedValue] = field(default_factory=list)
    kwargs: dict[str, TracedValue] = field(default_factory=dict)
    function: Any = None
    """None for a method."""
    result: Any = None
    returned: list[tuple[types.CodeType, TracedValue]] = field(default_factory=list)
    """By the step's own functions, while the call ran."""
    changed: TracedValue | None = None
    """What it writes to. `on` is then that value as it was before."""
    joins: list[Any] = field(default_factory=list)

    @property
    def receiver(self) -> TracedValue:
        assert self.on
        return self.on

    @property
    def library(self) -> str:
        if self.function is None:
            return library_of(self.receiver.value)
        return _package(self.function if isinstance(self.function, _FUNCTIONS) else type(self.function))

    @property
    def given(self) -> list[TracedValue]:
        return [*self.args, *self.kwargs.values()]

    @property
    def operands(self) -> list[TracedValue]:
        return [self.on, *self.given] if self.on else self.given

    @property
    def results(self) -> Facts:
        return facts_of(seen for _, seen in self.returned)

    def argument(self, position: int | None, *names: str) -> TracedValue | None:
        """One that is a function of the table stands for what it returned."""
        given = next((self.kwargs[name] for name in names if name in self.kwargs), None)
        if given is None and position is not None and position < len(self.args):
            given = self.args[position]
        return given and self.outcome(given)

    def outcome(self, given: TracedValue) -> TracedValue:
        if isinstance(given.value, types.FunctionType):
            found = [seen for code, seen in self.returned if code is given.value.__code__]
            if len(found) == 1 and is_pandas(found[0].value):
                return found[0]
        return given

    def option(self, position: int | None, name: str, default: Any = None) -> Any:
        given = self.kwargs.get(name)
        if given is None and position is not None and position < len(self.args):
            given = self.args[position]
        return given.value if given else default


def call_of(
    callee: TracedValue, method: str, args: list[TracedValue], kwargs: dict[str, TracedValue]
) -> Call:
    if method == "pipe" and args and is_pandas(callee.value) and _package(args[0].value) == "pandas":
        return call_of(args[0], "", [callee, *args[1:]], kwargs)
    if method and not isinstance(callee.value, types.ModuleType | type):
        return Call(method, callee, args, kwargs)
    function = getattr(callee.value, method, None) if method else callee.value
    if isinstance(function, types.MethodType) and callee.base:
        return Call(function.__name__, callee.base, args, kwargs)
    name = getattr(function, "__name__", "") if isinstance(function, _FUNCTIONS) else ""
    call = Call(name or method or callee.name, None, args, kwargs, function)
    if call.library in ("pandas", "numpy", "builtins", "math"):
        first = next((name for name in ("left", "data", "arg", "index") if name in kwargs), None)
        if args and is_pandas(args[0].value):
            call.on, call.args = args[0], args[1:]
        elif not args and first and is_pandas(kwargs[first].value):
            call.on = kwargs.pop(first)
    return call


def operation_of(name: str, operands: Sequence[TracedValue], result: object) -> Call:
    left, *others = operands
    if others and is_pandas(others[0].value) and not is_pandas(left.value):
        return Call(_MIRRORED.get(name, name), others[0], [left], result=result)
    return Call(name, left, others, result=result)


def is_pandas(value: object) -> bool:
    """A frame, a Series, an index, or groups of the first two."""
    return is_a(value, "pandas", "DataFrame", "Series", "Index") or is_groups(value)


def is_groups(value: object) -> bool:
    return is_a(value, "pandas.core.groupby.groupby", "BaseGroupBy")


def library_of(value: object) -> str:
    return _package(type(value))


def _package(defined: object) -> str:
    return str(getattr(defined, "__module__", "")).partition(".")[0]


def part_of(whole: TracedValue, key: Any, value: object) -> TracedValue:
    """An item of a Python container, with the facts of that item alone if it has any of its own."""
    trace = whole.trace
    is_known = isinstance(key, str | int) and key in trace.parts and trace.rows is None
    facts = trace.facts | trace.parts[key] if is_known else whole.facts
    if isinstance(key, str) and not is_known and isinstance(whole.value, dict):  # One group is picked.
        facts = without(facts, "null key")
    return TracedValue(value, Trace(facts), base=replace(whole, base=None))
