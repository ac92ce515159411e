"""The traces of the values that are alive. Nothing is attached to a value, and no table is kept alive."""

import itertools
import types
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from rlm.rowchecks.traces import NO_TRACE, Trace, TracedValue, deciding, unchecked

_CONTAINERS = (list, dict, set)


class TraceStore:
    """Finds the trace of a table or a container by its identity, and of any other value by its variable.

    `row_identity` gives an object that is replaced whenever a table's rows change in place.
    """

    def __init__(
        self,
        variables: Mapping[str, Any],
        is_table: Callable[[object], bool],
        row_identity: Callable[[Any], object],
    ) -> None:
        self._variables, self.is_table, self._row_identity = variables, is_table, row_identity
        self._objects: dict[int, tuple[weakref.ref[Any], Trace, Any]] = {}
        self._containers: dict[int, tuple[object, Trace]] = {}
        self._globals: dict[str, Trace] = {}
        self._locals: dict[int, dict[str, TracedValue]] = {}
        self._telling: dict[str, Trace] = {}
        self._ids: dict[str, int] = {}
        """The variables' ids when `_telling` was last updated. The next two say what came since."""
        self._bound: set[str] = set()
        self._kept: set[int] = set()

    def of(self, value: object) -> Trace | None:
        if held := self._containers.get(id(value)):
            return held[1]
        if (entry := self._objects.get(id(value))) is None:
            return None
        _, trace, index = entry
        if index is self._row_identity(value):
            return trace
        return Trace(deciding(trace.everything) | {unchecked("a table that was changed out of sight")})

    def keep(self, value: object, trace: Trace) -> None:
        key, objects = id(value), self._objects
        if self.is_table(value):
            objects[key] = (
                weakref.ref(value, lambda _: objects.pop(key, None)),
                trace,
                self._row_identity(value),
            )
        elif isinstance(value, _CONTAINERS):
            self._containers[key] = value, trace
            self._kept.add(key)

    def named(self, name: str, frame: types.FrameType) -> TracedValue:
        """What the name was last bound to, or the thing that its loop runs over. Only the trace is sure."""
        code = frame.f_code
        if name not in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            own = self._locals.get(id(frame), {}).get(name) if code.co_name == "<module>" else None
            return (
                own
                if own and name not in self._globals
                else TracedValue(None, self._globals.get(name, NO_TRACE))
            )
        outer: types.FrameType | None = frame
        while outer:
            if found := self._locals.get(id(outer), {}).get(name):
                return found
            is_inherited = name in code.co_freevars or code.co_name.endswith(("comp>", "<genexpr>"))
            outer = outer.f_back if is_inherited else None
        return TracedValue(None)

    def bind(self, name: str, frame: types.FrameType, trace: Trace) -> None:
        code = frame.f_code
        if name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            self._locals.setdefault(id(frame), {})[name] = TracedValue(None, trace)
        else:
            self._globals[name] = trace
            self._bound.add(name)

    def bind_loop(self, name: str, frame: types.FrameType, over: TracedValue, *, own_scope: bool) -> None:
        self._locals.setdefault(id(frame), {})[name] = over
        if not own_scope and frame.f_code.co_name == "<module>":
            self._globals.pop(name, None)
            self._bound.add(name)

    def leave(self, frame: types.FrameType) -> None:
        self._locals.pop(id(frame), None)

    def end_step(self) -> None:
        self._locals.clear()
        variables = dict(self._variables)
        for key in self._containers.keys() - map(id, variables.values()) if self._containers else ():
            del self._containers[key]
        for name in self._globals.keys() - variables.keys():
            del self._globals[name]

    def variables(self) -> dict[str, Trace]:
        """The trace of each that has something to tell. Only those that may have changed are looked up."""
        variables = dict(self._variables)
        ids, keys = (
            dict(zip(variables, map(id, variables.values()), strict=True)),
            self._kept | {*self._objects},
        )
        stale = self._bound | {name for name, _ in ids.items() ^ self._ids.items()}
        stale.update(itertools.compress(ids, map(keys.__contains__, ids.values())))
        self._ids, self._bound, self._kept = ids, set(), {*self._objects}
        for name in stale:
            trace = (self.of(variables[name]) or self._globals.get(name)) if name in variables else None
            if trace and (trace.rows or trace.facts or trace.parts):
                self._telling[name] = trace
            else:
                self._telling.pop(name, None)
        return dict(self._telling)

    def held(self) -> list[object]:
        return [
            *(container for container, _ in self._containers.values()),
            *(index for *_, index in list(self._objects.values())),
        ]

    def restore(self, traces: Mapping[str, Trace]) -> None:
        for name in traces.keys() & self._variables.keys():
            value, trace = self._variables[name], traces[name]
            if self.is_table(value) and trace.rows is None:
                self._objects.pop(id(value), None)
            else:
                self.keep(value, trace)
            self._globals[name] = replace(trace, rows=None) if self.is_table(value) else trace
            self._bound.add(name)

    def forget(self, names: Iterable[str]) -> None:
        by_person = replace(unchecked("a person's cell"), step=0)
        self.restore(dict.fromkeys(names, Trace(frozenset({by_person}))))
