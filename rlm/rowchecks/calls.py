"""A call, an operator or an index, in one form however it was spelt."""

from __future__ import annotations

import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rlm.rowchecks.host import Role
from rlm.rowchecks.traces import Facts, Trace, TracedValue, facts_of, without

_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, type)


@dataclass
class Call:
    """An operation that the code ran, as a method of its table where it has one.

    `pd.merge(a, b)` is `a.merge(b)`, `a == b` is `a.eq(b)`, and `a[b]` has the name `[]`.
    """

    name: str
    on: TracedValue | None
    args: list[TracedValue] = field(default_factory=list)
    kwargs: dict[str, TracedValue] = field(default_factory=dict)
    function: Any = None
    """None for a method."""
    role: Role | None = None
    """What the function does, if it is the host's."""
    result: Any = None
    returned: list[Returned] = field(default_factory=list)
    """What the step's own functions gave back while the call ran."""
    writes: bool = False
    """Whether it changes its table in place. `on` is then a copy of that table as it was."""
    changed: TracedValue | None = None
    """The table or the container that it changes."""
    joins: list[Any] = field(default_factory=list)
    """What the backend heard of the rows that a join paired."""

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
        return facts_of(result.value for result in self.returned)

    def argument(self, position: int | None, *names: str) -> TracedValue | None:
        """One that is a function of the table stands for what it returned."""
        given = next((self.kwargs[name] for name in names if name in self.kwargs), None)
        if given is None and position is not None and position < len(self.args):
            given = self.args[position]
        return given and self.outcome(given)

    def outcome(self, given: TracedValue) -> TracedValue:
        if isinstance(given.value, types.FunctionType):
            found = [result for result in self.returned if result.code is given.value.__code__]
            if len(found) == 1 and found[0].is_table:
                return found[0].value
        return given

    def option(self, position: int | None, name: str, default: Any = None) -> Any:
        given = self.kwargs.get(name)
        if given is None and position is not None and position < len(self.args):
            given = self.args[position]
        return given.value if given else default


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


class Returned(NamedTuple):
    """What one of the step's own functions gave back."""

    code: types.CodeType
    value: TracedValue
    is_table: bool


def method_call(
    holder: TracedValue, name: str, args: list[TracedValue], kwargs: dict[str, TracedValue]
) -> Call:
    """The call `holder.name(...)`, where the holder may be a module or a class."""
    if not isinstance(holder.value, types.ModuleType | type):
        return Call(name, holder, args, kwargs)
    return function_call(
        TracedValue(getattr(holder.value, name, None), name=name, base=holder.base), args, kwargs
    )


def function_call(callee: TracedValue, args: list[TracedValue], kwargs: dict[str, TracedValue]) -> Call:
    """The call `callee(...)`, where the callee may be a bound method."""
    function = callee.value
    if isinstance(function, types.MethodType) and callee.base:
        return Call(function.__name__, callee.base, args, kwargs)
    name = getattr(function, "__name__", "") if isinstance(function, _FUNCTIONS) else ""
    return Call(name or callee.name, None, args, kwargs, function)


def operator_call(
    name: str, operands: Sequence[TracedValue], result: object, is_table: Callable[[object], bool]
) -> Call:
    """An operator as a method of its table, so that `5 < column` is `column.gt(5)`."""
    left, *others = operands
    if others and is_table(others[0].value) and not is_table(left.value):
        return Call(MIRRORED.get(name, name), others[0], [left], result=result)
    return Call(name, left, others, result=result)


MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
