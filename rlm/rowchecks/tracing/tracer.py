"""Follows one step through its expressions, statements and functions."""

from __future__ import annotations

import weakref
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from types import FrameType
from typing import Any

from rlm.rowchecks.backends.protocol import Backend, TableBackend
from rlm.rowchecks.calls import Call, Returned, function_call, method_call, operator_call, part_of
from rlm.rowchecks.checks import decimals
from rlm.rowchecks.host import Host
from rlm.rowchecks.trace_store import TraceStore
from rlm.rowchecks.traces import (
    NO_FACTS,
    NO_TRACE,
    Facts,
    Mark,
    Operation,
    Trace,
    TracedValue,
    deciding,
    facts_of,
    unchecked,
)
from rlm.rowchecks.tracing import python_rules
from rlm.rowchecks.tracing.instrument import Node
from rlm.rowchecks.value_reports import Report, Reporter


class Tracer:
    """Hears the nodes of one step. Each kind of node has a method of the same name, such as `_call`."""

    def __init__(
        self,
        host: Host,
        store: TraceStore,
        tables: TableBackend,
        backends: Sequence[Backend],
        reporter: Reporter,
        spent: Container[int],
    ) -> None:
        """`tables` is the backend that owns values. `spent` has the statements that are no longer watched."""
        self._host, self._store, self._reporter = host, store, reporter
        self._tables, self._backends, self._spent = tables, backends, spent
        self._waiting: dict[tuple[int, int], TracedValue] = {}
        """Operands, by frame and node, until the expression that they are in has its value."""
        self._conditions: dict[tuple[int, int], Facts] = {}
        self._calls: list[tuple[tuple[int, int], Call]] = []
        self._taken: list[TracedValue] = []
        self.unseen: set[str] = set()
        """The names in a step that could not be watched at all."""
        self.has_threads = False
        """One of the steps' functions has run in another."""

    def hear(self, node: Node, value: Any, frame: FrameType) -> None:
        keys = [(id(frame), number) for number in node.operands]
        self._taken = [self._waiting.pop(key) for key in keys if key in self._waiting]
        traced = getattr(self, f"_{node.kind.replace(' ', '_')}")(node, value, frame, *self._taken)
        self._taken = []
        if traced:
            self._waiting[id(frame), node.number] = traced

    def give_up(self, node: Node, value: Any, frame: FrameType) -> None:
        facts = facts_of(self._taken) | {unchecked("an operation that could not be followed")}
        self._taken = []
        if node.kind in ("assign", "augment", "ready"):
            self._reporter.always |= facts
        else:
            self._waiting[id(frame), node.number] = self._made(value, Trace(facts))

    def finish(self) -> Report:
        self._tables.close()
        self._waiting.clear()
        self._calls.clear()
        self._store.end_step()
        self._store.restore(dict.fromkeys(self.unseen, Trace(frozenset({unchecked("a whole step")}))))
        return self._reporter.report(self._store.variables().values())

    # Expressions. Each gets its operands, and gives its own value with a trace.

    def _name(self, node: Node, value: Any, frame: FrameType) -> TracedValue:
        name = node.detail
        if (trace := self._store.of(value)) and (trace.rows or not self._tables.owns(value)):
            return TracedValue(value, trace, name)
        bound = self._store.named(name, frame)
        if self._tables.owns(value):
            within = bound if self._tables.owns(bound.value) else None
            if (
                bound.is_literal and name in frame.f_code.co_varnames
            ):  # The library passed it to this function.
                within = next((call.on for _, call in reversed(self._calls) if self._is_on_table(call)), None)
            facts = (trace or NO_TRACE).facts | (NO_FACTS if within else bound.facts)
            return replace(self._tables.adopt(value, name, facts, within), name=name)
        if bound.is_literal and name in self._host.input_names():
            return TracedValue(value, python_rules.of_input(value), name)
        return TracedValue(value, bound.trace if bound.value is None else Trace(bound.facts), name)

    def _before(self, node: Node, value: Any, frame: FrameType) -> TracedValue:
        return self._frozen(self._name(node, value, frame))

    def _attribute(self, node: Node, value: Any, frame: FrameType, holder: TracedValue) -> TracedValue:
        name, changed = node.detail
        if not self._tables.owns((table := _held(holder)).value):
            return self._item(holder, name, value)
        if name in self._tables.accessors and not holder.via:
            return replace(holder, via=name)
        traced = self._made(value, self._tables.attribute(table, name, value), base=table)
        return self._weakly(traced, name) if changed else traced

    def _operator(self, node: Node, value: Any, frame: FrameType, *operands: TracedValue) -> TracedValue:
        return self._result(operator_call(node.detail, operands, value, self._tables.owns), frame)

    def _combination(self, node: Node, value: Any, frame: FrameType, *operands: TracedValue) -> TracedValue:
        same = next(
            (operand for operand in operands if operand.value is value and self._tables.owns(value)), None
        )
        return same or self._made(value, Trace(facts_of(operands)))

    def _choice(
        self, node: Node, value: Any, frame: FrameType, test: TracedValue, chosen: TracedValue
    ) -> TracedValue:
        return self._under(chosen, deciding(test.facts))

    def _sequence(self, node: Node, value: Any, frame: FrameType, *operands: TracedValue) -> TracedValue:
        return TracedValue(value, python_rules.display(node, list(operands)))

    _dict = _sequence

    def _walrus(self, node: Node, value: Any, frame: FrameType, given: TracedValue) -> TracedValue:
        self._bind(("name", node.detail), given, frame, adds=False)
        return given

    def _ready(
        self, node: Node, value: Any, frame: FrameType, callee: TracedValue, *given: TracedValue
    ) -> TracedValue:
        method, names = node.detail
        target, callee, written = callee, _held(callee), list(zip(names, given, strict=True))
        args = [item for name, argument in written for item in self._positional(name, argument)]
        kwargs = {key: item for name, argument in written for key, item in self._named(name, argument)}
        if method == "[]":
            call = Call(method, callee, args)
        else:
            call = (
                method_call(callee, method, args, kwargs) if method else function_call(callee, args, kwargs)
            )
            call = self._tables.as_method(call)
            call.role = self._host.role_of(call.function)
        if self._is_on_table(call):
            self._tables.prepare(call)
            if call.writes:
                call.changed, call.on = target, self._frozen(call.receiver)
        elif call.on and call.name in python_rules.CHANGING and isinstance(callee.value, list | dict | set):
            call.changed = callee
        self._reporter.before_call(call, self._control(node, frame))
        self._calls.append(((id(frame), node.number), call))
        return TracedValue(None, Trace(self._control(node, frame)))

    def _call(self, node: Node, value: Any, frame: FrameType, control: TracedValue) -> TracedValue:
        call = self._returned(frame, node.operands[0])
        call.result = value
        self._taken = call.operands
        self._reporter.after_call(call)
        if call.changed and not self._is_on_table(call):
            self._put(call.changed, call.changed.trace.adding(facts_of(call.given) | control.facts), frame)
        elif call.changed:
            self._tables.changed(call, _held(call.changed))
            return TracedValue(value)
        traced = self._result(call, frame)
        return self._weakly(replace(traced, base=call.on), call.args[0].value) if node.detail else traced

    def _comprehend(self, node: Node, value: Any, frame: FrameType, over: TracedValue) -> TracedValue:
        facts = self._start_loop(node, frame, over, own_scope=True)
        self._calls.append(((id(frame), node.number), Call("", None, function=list)))
        return TracedValue(value, Trace(facts))

    def _comprehension(self, node: Node, value: Any, frame: FrameType, over: TracedValue) -> TracedValue:
        return self._made(value, Trace(over.facts | self._returned(frame, node.operands[0]).results))

    # Statements, and the ends of functions.

    def _statement(self, node: Node, value: Any, frame: FrameType, given: TracedValue) -> None:
        self._reporter.shown(given)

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
            result = Returned(frame.f_code, self._ended(node, frame, given), self._tables.owns(given.value))
            self._calls[-1][1].returned.append(result)

    def _return(self, node: Node, value: Any, frame: FrameType, given: TracedValue) -> None:
        self._yield(node, value, frame, given)
        self._store.leave(frame)

    def _assign(self, node: Node, value: Any, frame: FrameType, given: TracedValue) -> None:
        for target in node.detail:
            self._bind(target, self._ended(node, frame, given), frame, adds=False)

    def _augment(self, node: Node, value: Any, frame: FrameType, given: TracedValue) -> None:
        given = self._ended(node, frame, given)
        if not self._tables.owns(given.value):
            given = replace(given, trace=given.trace.adding(self._control(node, frame)))
        self._bind(node.detail[0], given, frame, adds=True)

    # What those share.

    def _result(self, call: Call, frame: FrameType) -> TracedValue:
        value = call.result
        if missed := decimals.missed(call, frame.f_code):
            return self._made(value, Trace(facts_of(call.operands) | missed))
        if call.returned and (last := call.returned[-1]).is_table and last.value.value is value:
            return replace(last.value, name="")
        for backend in self._backends:
            if backend.claims(call):
                return self._made(value, backend.trace_of(call, frame))
        if call.name == "[]" or (call.name == "get" and call.on and call.args):
            traced = self._item(call.receiver, call.args[0].value, value)
            return (
                traced
                if self._tables.owns(value)
                else replace(traced, trace=traced.trace.adding(facts_of(call.given)))
            )
        if self._tables.owns(value) and (known := self._store.of(value)) and known.rows:
            return TracedValue(value, known)
        elsewhere = [unchecked("work in other threads")] if self.has_threads else []
        return self._made(value, python_rules.trace_of(call, self._host, self._tables.owns).adding(elsewhere))

    def _item(self, holder: TracedValue, key: object, value: object) -> TracedValue:
        if (known := self._store.of(value)) and (known.rows or not self._tables.owns(value)):
            return TracedValue(value, known, key if isinstance(key, str) else "", base=holder)
        traced = part_of(holder, key, value)
        if self._tables.owns(value):
            return self._tables.adopt(value, key if isinstance(key, str) else holder.name, traced.facts)
        return traced

    def _made(self, value: object, trace: Trace, base: TracedValue | None = None) -> TracedValue:
        if self._tables.owns(value):
            if trace.rows is None:
                return replace(self._tables.adopt(value, "", trace.everything), base=base)
            self._store.keep(value, trace)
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
        of_groups = self._tables.split(over) if self._tables.owns(over.value) else None
        added = python_rules.looped(over) if of_groups is None else of_groups
        if over.trace.rows and not over.trace.rows.count:
            added |= {Mark("no rows")}
        if of_groups is None:
            element = TracedValue(None, Trace(over.facts | added))
        else:
            element = TracedValue(over.value, over.trace.adding(added))
        for name in node.detail:
            self._store.bind_loop(name, frame, element, own_scope=own_scope)
        return over.facts | added

    def _control(self, node: Node, frame: FrameType) -> Facts:
        return NO_FACTS.union(
            *(self._conditions.get((id(frame), test), NO_FACTS) for test in node.conditions)
        )

    def _under(self, given: TracedValue, control: Facts) -> TracedValue:
        """Add the facts of the test that chose a constant.

        A constant that a test chose, as in `if total > limit: verdict = "over"`, comes from that test.
        """
        return replace(given, trace=given.trace.adding(control)) if control and given.is_literal else given

    def _ended(self, node: Node, frame: FrameType, given: TracedValue) -> TracedValue:
        given = self._under(given, self._control(node, frame))
        if node.unit in self._spent and any(isinstance(fact, Operation) for fact in given.trace.everything):
            given = replace(given, trace=given.trace.adding([unchecked("the later rounds of a long loop")]))
        return given

    def _bind(self, target: tuple[Any, ...], given: TracedValue, frame: FrameType, *, adds: bool) -> None:
        match target:
            case ("name", name):
                if not self._tables.owns(given.value):
                    self._store.keep(given.value, given.trace)
                self._store.bind(
                    name,
                    frame,
                    Trace(deciding(given.facts)) if self._tables.owns(given.value) else given.trace,
                )
            case ("several", *targets):
                is_known = isinstance(given.value, tuple | list) and len(given.value) == len(targets)
                for at, inner in enumerate(targets):
                    item = (
                        self._item(given, at, given.value[at])
                        if is_known
                        else TracedValue(None, Trace(given.facts))
                    )
                    self._bind(inner, item, frame, adds=False)
            case ("names", *names):
                for name in names:
                    self._store.bind(name, frame, Trace(given.facts))
            case (kind, number, place):
                holder = self._waiting.pop((id(frame), number))
                key = self._waiting.pop((id(frame), place)) if kind == "item" else TracedValue(place)
                if isinstance(holder.value, _Weak) or self._tables.owns(holder.value):
                    self._tables.assigned(_held(holder), key, given, adds=adds)
                else:
                    self._put(
                        holder, python_rules.with_item(holder.trace, key, given.facts, adds=adds), frame
                    )

    def _put(self, holder: TracedValue, trace: Trace, frame: FrameType) -> None:
        """Keep a container's new trace, and pass the change on to whatever holds it."""
        self._store.keep(holder.value, trace)
        if holder.base:
            self._put(holder.base, holder.base.trace.adding(trace.everything), frame)
        elif holder.name:
            self._store.bind(holder.name, frame, trace)

    def _is_on_table(self, call: Call) -> bool:
        return bool(call.on and self._tables.owns(call.on.value))

    def _frozen(self, traced: TracedValue) -> TracedValue:
        return (
            replace(traced, value=self._tables.frozen(traced.value))
            if self._tables.owns(traced.value)
            else traced
        )

    def _weakly(self, traced: TracedValue, key: object) -> TracedValue:
        """Let go of a table before a write, since pandas warns of a lost write only if nothing holds it."""
        if not self._tables.owns(traced.value):
            return traced
        return replace(traced, value=_Weak(traced.value), name=key if isinstance(key, str) else "")


class _Weak(weakref.ref[Any]):
    """Stands for a part of a table that a step is about to write to."""


def _held(traced: TracedValue) -> TracedValue:
    """The same, with the table in place of a weak reference to it. That is None if it has been freed."""
    return replace(traced, value=traced.value()) if isinstance(traced.value, _Weak) else traced
