"""Follows one step through its expressions, statements and functions."""

from __future__ import annotations

import functools
import importlib
import weakref
from collections.abc import Container, Iterator
from dataclasses import replace
from types import FrameType
from typing import TYPE_CHECKING, Any

from contextfields.support.kinds import is_a
from rlm.rowchecks.tracing import python_rules, type_tests
from rlm.rowchecks.tracing.calls import Call, call_of, is_groups, is_pandas, operation_of, part_of
from rlm.rowchecks.tracing.instrument import Node
from rlm.rowchecks.tracing.trace_store import TraceStore
from rlm.rowchecks.tracing.traces import (
    NO_FACTS,
    NO_TRACE,
    Facts,
    Mark,
    Operation,
    Rows,
    Trace,
    TracedValue,
    deciding,
    facts_of,
    unchecked,
)
from rlm.rowchecks.value_reports import Accounts
from rlm_kernels.guest import service

if TYPE_CHECKING:
    from rlm.rowchecks.backends.pandas.rules import Rules

_ACCESSORS = ("loc", "iloc", "at", "iat", "str", "dt", "cat")


class Tracer:
    def __init__(self, memory: TraceStore, spent: Container[int]) -> None:
        self._memory, self._spent = memory, spent
        self._accounts = Accounts(memory)
        self._waiting: dict[tuple[int, int], TracedValue] = {}
        """Operands, by frame and node, until the expression that they are in has its value."""
        self._conditions: dict[tuple[int, int], Facts] = {}
        self._calls: list[tuple[tuple[int, int], Call]] = []
        self._taken: list[TracedValue] = []
        self.unseen: set[str] = set()
        """The names in a step that could not be watched at all."""
        self.has_threads = False
        """One of the steps' functions has run in another."""

    @functools.cached_property
    def _frames(self) -> Rules:
        """Imports pandas, which a step that uses none must not pay for."""
        rules: Rules = importlib.import_module("rlm.rowchecks.backends.pandas.rules").Rules(self._memory)
        return rules

    def hear(self, node: Node, value: Any, frame: FrameType) -> None:
        keys = [(id(frame), number) for number in node.operands]
        self._taken = [self._waiting.pop(key) for key in keys if key in self._waiting]
        seen = getattr(self, f"_{node.kind.replace(' ', '_')}")(node, value, frame, *self._taken)
        self._taken = []
        if seen:
            self._waiting[id(frame), node.number] = seen

    def give_up(self, node: Node, value: Any, frame: FrameType) -> None:
        facts = facts_of(self._taken) | {unchecked("an operation that could not be followed")}
        self._taken = []
        if node.kind in ("assign", "augment", "ready"):
            self._accounts.always |= facts
        else:
            self._waiting[id(frame), node.number] = self._made(value, Trace(facts))

    def finish(self) -> dict[str, Any]:
        if "_frames" in vars(self):
            self._frames.close()
        self._waiting.clear()
        self._calls.clear()
        self._memory.end_step()
        self._memory.restore(dict.fromkeys(self.unseen, Trace(frozenset({unchecked("a whole step")}))))
        return self._accounts.report(self._memory.variables().values())

    # Expressions. Each gets its operands, and gives its own value with a trace.

    def _name(self, node: Node, value: Any, frame: FrameType) -> TracedValue:
        name = node.detail
        if (trace := self._memory.of(value)) and (trace.rows or not is_pandas(value)):
            return TracedValue(value, trace, name)
        bound = self._memory.named(name, frame)
        if is_pandas(value):
            within = bound if is_pandas(bound.value) else None
            if bound.is_literal and name in frame.f_code.co_varnames:  # pandas passed it to this function.
                within = next((call.on for _, call in reversed(self._calls) if _is_on_pandas(call)), None)
            facts = (trace or NO_TRACE).facts | (NO_FACTS if within else bound.facts)
            return replace(self._frames.adopt(value, name, within, facts), name=name)
        if bound.is_literal and name in service.current().namespace.inputs:
            return TracedValue(value, python_rules.of_input(value), name)
        return TracedValue(value, bound.trace if bound.value is None else Trace(bound.facts), name)

    def _before(self, node: Node, value: Any, frame: FrameType) -> TracedValue:
        return _frozen(self._name(node, value, frame))

    def _attribute(self, node: Node, value: Any, frame: FrameType, holder: TracedValue) -> TracedValue:
        name, changed = node.detail
        if not is_pandas(_held(holder)):
            return self._item(holder, name, value)
        if name in _ACCESSORS and not holder.via:
            return replace(holder, via=name)
        holder = replace(holder, value=_held(holder))
        seen = self._made(value, self._frames.attribute(holder, name, value), base=holder)
        return _weakly(seen, name) if changed else seen

    def _operator(self, node: Node, value: Any, frame: FrameType, *operands: TracedValue) -> TracedValue:
        return self._result(operation_of(node.detail, operands, value), frame)

    def _combination(self, node: Node, value: Any, frame: FrameType, *operands: TracedValue) -> TracedValue:
        same = next((one for one in operands if one.value is value and is_pandas(value)), None)
        return same or self._made(value, Trace(facts_of(operands)))

    def _choice(
        self, node: Node, value: Any, frame: FrameType, test: TracedValue, chosen: TracedValue
    ) -> TracedValue:
        return self._under(chosen, deciding(test.facts))

    def _sequence(self, node: Node, value: Any, frame: FrameType, *operands: TracedValue) -> TracedValue:
        return TracedValue(value, python_rules.display(node, list(operands)))

    _dict = _sequence

    def _walrus(self, node: Node, value: Any, frame: FrameType, given: TracedValue) -> TracedValue:
        self._store(("name", node.detail), given, frame, adds=False)
        return given

    def _ready(
        self, node: Node, value: Any, frame: FrameType, callee: TracedValue, *given: TracedValue
    ) -> TracedValue:
        method, names = node.detail
        changed, callee = callee, replace(callee, value=_held(callee))
        args = [one for name, seen in zip(names, given, strict=True) for one in self._positional(name, seen)]
        kwargs = {
            key: one for name, seen in zip(names, given, strict=True) for key, one in self._named(name, seen)
        }
        call = Call(method, callee, args) if method == "[]" else call_of(callee, method, args, kwargs)
        if _is_on_pandas(call):
            if call.option(None, "inplace") or (call.name in ("insert", "update") and not call.function):
                call.changed, call.on = changed, _frozen(call.receiver)
            self._frames.prepare(call)
        elif call.on and call.name in python_rules.CHANGING and isinstance(callee.value, list | dict | set):
            call.changed = callee
        self._accounts.prepare(call, self._control(node, frame))
        self._calls.append(((id(frame), node.number), call))
        return TracedValue(None, Trace(self._control(node, frame)))

    def _call(self, node: Node, value: Any, frame: FrameType, control: TracedValue) -> TracedValue:
        call = self._returned(frame, node.operands[0])
        call.result = value
        self._taken = call.operands
        self._accounts.record(call)
        if call.changed and not _is_on_pandas(call):
            self._put(call.changed, call.changed.trace.adding(facts_of(call.given) | control.facts), frame)
        elif call.changed:
            self._frames.changed_in_place(call, _held(call.changed))
            return TracedValue(value)
        seen = self._result(call, frame)
        return _weakly(replace(seen, base=call.on), call.args[0].value) if node.detail else seen

    def _comprehend(self, node: Node, value: Any, frame: FrameType, over: TracedValue) -> TracedValue:
        facts = self._start_loop(node, frame, over, own_scope=True)
        self._calls.append(((id(frame), node.number), Call("", None, function=list)))
        return TracedValue(value, Trace(facts))

    def _comprehension(self, node: Node, value: Any, frame: FrameType, over: TracedValue) -> TracedValue:
        return self._made(value, Trace(over.facts | self._returned(frame, node.operands[0]).results))

    # Statements, and the ends of functions.

    def _statement(self, node: Node, value: Any, frame: FrameType, given: TracedValue) -> None:
        self._accounts.shown(given)

    def _test(self, node: Node, value: Any, frame: FrameType, given: TracedValue) -> None:
        self._conditions[id(frame), node.number] = deciding(given.facts)

    def _loop(self, node: Node, value: Any, frame: FrameType, over: TracedValue) -> None:
        self._conditions[id(frame), node.number] = deciding(
            self._start_loop(node, frame, over, own_scope=False)
        )

    def _inner_loop(self, node: Node, value: Any, frame: FrameType, over: TracedValue) -> None:
        self._yield(
            node, None, frame, TracedValue(None, Trace(self._start_loop(node, frame, over, own_scope=True)))
        )

    def _yield(self, node: Node, value: Any, frame: FrameType, given: TracedValue | None = None) -> None:
        if given and self._calls:
            self._calls[-1][1].returned.append((frame.f_code, self._ended(node, frame, given)))

    def _return(self, node: Node, value: Any, frame: FrameType, given: TracedValue) -> None:
        self._yield(node, value, frame, given)
        self._memory.leave(frame)

    def _assign(self, node: Node, value: Any, frame: FrameType, given: TracedValue) -> None:
        for target in node.detail:
            self._store(target, self._ended(node, frame, given), frame, adds=False)

    def _augment(self, node: Node, value: Any, frame: FrameType, given: TracedValue) -> None:
        given = self._ended(node, frame, given)
        if not is_pandas(given.value):
            given = replace(given, trace=given.trace.adding(self._control(node, frame)))
        self._store(node.detail[0], given, frame, adds=True)

    # What those share.

    def _result(self, call: Call, frame: FrameType) -> TracedValue:
        value = call.result
        if missed := type_tests.missed(call, frame.f_code):
            return self._made(value, Trace(facts_of(call.operands) | missed))
        if is_pandas(value) and call.returned and call.returned[-1][1].value is value:
            return replace(call.returned[-1][1], name="")
        if _is_on_pandas(call) or (
            call.library in ("pandas", "numpy") and any(map(_holds_rows, call.operands))
        ):
            return self._made(value, self._frames.trace_of(call, frame))
        if (
            call.name == "astype"
            and call.on
            and is_a(call.on.value, "numpy", "ndarray")
            and call.on.value.ndim == 1
        ):
            rows = Rows(len(value), lost=True)
            return self._result(
                replace(call, on=replace(call.on, trace=Trace(call.on.facts, {}, rows))), frame
            )
        if call.name == "sql" and call.library == "rlm_kernels":
            return self._made(value, self._frames.query(call, frame))
        if call.name == "[]" or (call.name == "get" and call.on and call.args):
            seen = self._item(call.receiver, call.args[0].value, value)
            return seen if is_pandas(value) else replace(seen, trace=seen.trace.adding(facts_of(call.given)))
        if is_pandas(value) and (known := self._memory.of(value)) and known.rows:
            return TracedValue(value, known)
        elsewhere = [unchecked("work in other threads")] if self.has_threads else []
        return self._made(value, python_rules.trace_of(call).adding(elsewhere))

    def _item(self, holder: TracedValue, key: object, value: object) -> TracedValue:
        if (known := self._memory.of(value)) and (known.rows or not is_pandas(value)):
            return TracedValue(value, known, key if isinstance(key, str) else "", base=holder)
        seen = part_of(holder, key, value)
        if is_pandas(value):
            return self._frames.adopt(value, key if isinstance(key, str) else holder.name, None, seen.facts)
        return seen

    def _made(self, value: object, trace: Trace, base: TracedValue | None = None) -> TracedValue:
        if is_pandas(value) and trace.rows is None:
            return replace(self._frames.adopt(value, "", None, trace.facts, trace.parts), base=base)
        if is_pandas(value):
            self._memory.keep(value, trace)
        return TracedValue(value, trace, base=base)

    def _returned(self, frame: FrameType, number: int) -> Call:
        """Calls above it have raised."""
        while True:
            key, call = self._calls.pop()
            if key == (id(frame), number):
                return call

    def _positional(self, name: str, given: TracedValue) -> Iterator[TracedValue]:
        if name == "*" and isinstance(given.value, list | tuple):
            yield from (self._item(given, at, item) for at, item in enumerate(given.value[:100]))
        elif name in ("", "*"):
            yield given

    def _named(self, name: str, given: TracedValue) -> Iterator[tuple[str, TracedValue]]:
        if name == "**" and isinstance(given.value, dict):
            yield from ((key, self._item(given, key, item)) for key, item in given.value.items())
        elif name not in ("", "*"):
            yield name, given

    def _start_loop(self, node: Node, frame: FrameType, over: TracedValue, *, own_scope: bool) -> Facts:
        added = self._frames.looped_over(over) if is_groups(over.value) else python_rules.looped(over)
        if over.trace.rows and not over.trace.rows.count:
            added |= {Mark("no rows")}
        trace = over.trace.adding(added)
        for name in node.detail:
            element = (
                TracedValue(over.value, trace)
                if is_groups(over.value)
                else TracedValue(None, Trace(over.facts | added))
            )
            self._memory.bind_loop(name, frame, element, own_scope=own_scope)
        return over.facts | added

    def _control(self, node: Node, frame: FrameType) -> Facts:
        return NO_FACTS.union(*(self._conditions.get((id(frame), one), NO_FACTS) for one in node.conditions))

    def _under(self, given: TracedValue, control: Facts) -> TracedValue:
        """A constant that a test chose, as in `if total > limit: verdict = "over"`, comes from that test."""
        return replace(given, trace=given.trace.adding(control)) if control and given.is_literal else given

    def _ended(self, node: Node, frame: FrameType, given: TracedValue) -> TracedValue:
        given = self._under(given, self._control(node, frame))
        if node.unit in self._spent and any(isinstance(one, Operation) for one in given.trace.everything):
            given = replace(given, trace=given.trace.adding([unchecked("the later rounds of a long loop")]))
        return given

    def _store(self, target: tuple[Any, ...], given: TracedValue, frame: FrameType, *, adds: bool) -> None:
        match target:
            case ("name", name):
                if not is_pandas(given.value):
                    self._memory.keep(given.value, given.trace)
                self._memory.bind(
                    name, frame, Trace(deciding(given.facts)) if is_pandas(given.value) else given.trace
                )
            case ("several", *targets):
                is_known = isinstance(given.value, tuple | list) and len(given.value) == len(targets)
                for at, one in enumerate(targets):
                    item = (
                        self._item(given, at, given.value[at])
                        if is_known
                        else TracedValue(None, Trace(given.facts))
                    )
                    self._store(one, item, frame, adds=False)
            case ("names", *names):
                for name in names:
                    self._memory.bind(name, frame, Trace(given.facts))
            case (kind, number, place):
                holder = self._waiting.pop((id(frame), number))
                key = self._waiting.pop((id(frame), place)) if kind == "item" else TracedValue(place)
                if isinstance(holder.value, _Weak) or is_pandas(holder.value):
                    self._frames.stored(holder, _held(holder), key, given, adds=adds)
                else:
                    self._put(
                        holder, python_rules.with_item(holder.trace, key, given.facts, adds=adds), frame
                    )

    def _put(self, holder: TracedValue, trace: Trace, frame: FrameType) -> None:
        """A container has changed, and with it whatever holds it."""
        self._memory.keep(holder.value, trace)
        if holder.base:
            self._put(holder.base, holder.base.trace.adding(trace.everything), frame)
        elif holder.name:
            self._memory.bind(holder.name, frame, trace)


class _Weak(weakref.ref[Any]):
    """Stands for a part of a table that a step is about to write to."""


def _weakly(seen: TracedValue, key: object) -> TracedValue:
    if not is_pandas(seen.value):
        return seen
    return replace(seen, value=_Weak(seen.value), name=key if isinstance(key, str) else "")


def _held(seen: TracedValue) -> Any:
    return seen.value() if isinstance(seen.value, _Weak) else seen.value


def _frozen(seen: TracedValue) -> TracedValue:
    """As it is now. A shallow copy shares its data, and no later write reaches it."""
    return (
        replace(seen, value=seen.value.copy(deep=False))
        if is_a(seen.value, "pandas", "DataFrame", "Series")
        else seen
    )


def _is_on_pandas(call: Call) -> bool:
    return bool(call.on and is_pandas(call.on.value))


def _holds_rows(given: TracedValue) -> bool:
    value = given.value
    if given.trace.rows and hasattr(value, "shape"):
        return True
    items = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
    )
    return any(map(is_pandas, items))
