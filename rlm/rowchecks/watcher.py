"""Hears each value that a step computes, and gives it a trace. It changes no value and raises nothing."""

from __future__ import annotations

import ast
import collections
import contextlib
import functools
import sys
import threading
import types
import zlib
from collections.abc import Iterable
from typing import Any

from rlm.rowchecks.backends.pandas import internals
from rlm.rowchecks.tracing import storing
from rlm.rowchecks.tracing.instrument import Node, instrumented
from rlm.rowchecks.tracing.trace_store import TraceStore
from rlm.rowchecks.tracing.tracer import Tracer
from rlm.rowchecks.tracing.traces import Trace, clock
from rlm_kernels.guest import service, watching

MOST_RUNS = 64
"""Of one statement in one step. After that it runs at full speed, and what it gives is not checked."""


def install() -> None:
    if watching.current is None:
        watching.current = RowWatcher(service.current().namespace.values)


def trace_of(value: object) -> Trace | None:
    return watching.current.memory.of(value) if isinstance(watching.current, RowWatcher) else None


class RowWatcher:
    def __init__(self, variables: dict[str, Any]) -> None:
        self._variables = variables
        self.memory = TraceStore(variables)
        self._hook: _Hook | None = None
        self._stored: tuple[dict[str, Trace], object] = {}, None

    def begin(self, step: int) -> None:
        clock.step, clock.cited = step, False
        self._hook = hook = _Hook(self.memory)
        self._variables.update({watching.SEEN: hook, watching.PLAIN: hook.plain})

    def rewrite(self, tree: ast.Module, label: str) -> ast.Module:
        """Numbers differ from those in functions that earlier steps defined."""
        try:
            watched = instrumented(tree, zlib.crc32(label.encode()) << 24)
            compile(watched, label, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except (RecursionError, SyntaxError, ValueError):  # The step's own code gives its own error.
            assert self._hook
            self._hook.tracer.unseen = {one.id for one in ast.walk(tree) if isinstance(one, ast.Name)}
            return tree
        return watched

    def end(self) -> dict[str, Any]:
        assert self._hook
        hook, self._hook = self._hook, None
        hook.thread = None
        self._variables.update(watching.idle_hooks())
        return hook.tracer.finish() | {
            "needs_watching": clock.cited,
            "missing_internals": internals.missing(),
        }

    def forget(self, names: Iterable[str]) -> None:
        self.memory.forget(names)

    def held(self) -> list[object]:
        return self.memory.held()

    def stored(self) -> object | None:
        if (traces := self.memory.variables()) != self._stored[0]:
            self._stored = traces, storing.to_stored(traces) if traces else None
        return self._stored[1]

    def restore(self, stored: Any) -> None:
        self.memory.restore(storing.from_stored(stored))


class _Hook:
    """Deaf to other threads, and to whatever the watching itself sets off."""

    def __init__(self, memory: TraceStore) -> None:
        self.thread: int | None = threading.get_ident()
        self.plain = _Plain(self)
        self.tracer = Tracer(memory, self.plain)

    def __call__(self, node: tuple[Any, ...], value: object) -> object:
        if (thread := self.thread) == threading.get_ident():
            self.thread = None
            try:
                self._tell(Node(*node), value, sys._getframe(1))
            finally:
                self.thread = thread
        return value

    def _tell(self, node: Node, value: object, frame: types.FrameType) -> None:
        try:
            self.tracer.hear(node, value, frame)
        except Exception:
            with contextlib.suppress(Exception):
                self.tracer.give_up(node, value, frame)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (int,)


class _Plain(dict[int, bool]):
    """Holds the statements that have run often enough, so that asking about those costs no Python call."""

    def __init__(self, hook: _Hook) -> None:
        self._hook, self._owner = hook, threading.get_ident()
        self._runs: collections.Counter[int] = collections.Counter()

    def __missing__(self, unit: int) -> bool:
        if self._hook.thread != threading.get_ident():
            self._hook.tracer.has_threads |= threading.get_ident() != self._owner
            return True
        self._runs[unit] += 1
        if self._runs[unit] == MOST_RUNS:
            self[unit] = True
        return False

    def __reduce__(self) -> Any:
        return watching.idle_hooks()[watching.PLAIN].__reduce__()
