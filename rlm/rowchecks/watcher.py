"""The way into the row checks: watches the code that a host runs, one step at a time."""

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

from rlm.rowchecks.backends.pandas import values
from rlm.rowchecks.backends.pandas.backend import PandasBackend
from rlm.rowchecks.backends.sql.backend import SqlBackend
from rlm.rowchecks.host import Host
from rlm.rowchecks.trace_store import TraceStore
from rlm.rowchecks.traces import Trace, current
from rlm.rowchecks.tracing import storing
from rlm.rowchecks.tracing.instrument import Node, instrumented
from rlm.rowchecks.tracing.tracer import Tracer
from rlm.rowchecks.value_reports import Report, Reporter

MOST_RUNS = 64
"""How often one statement is watched in one step. After that it runs at full speed, unchecked."""


class RowWatcher:
    """Gives a trace to each value that a step computes. It changes no value.

    `run` does a whole step. A host that runs code in its own way calls `begin`, runs what `rewrite` gives,
    and then calls `finish`.

    Args:
        host: The program that runs the code. With none, code runs in the variables of `__main__`.
        strict: Raise the exception of a rule or a check that fails, as its author will want. Otherwise its
            operation is listed as not checked.
    """

    def __init__(self, host: Host | None = None, *, strict: bool = False) -> None:
        host = host or Host(vars(sys.modules["__main__"]))
        self._host, self._strict = host, strict
        self._store = TraceStore(host.variables, values.is_pandas, values.row_identity)
        self._tables = PandasBackend(self._store)
        self._backends = (self._tables, SqlBackend(self._tables.traced))
        self._hook: _Hook | None = None
        self._step = 0
        self._told: set[str] = set()
        self._stored: tuple[dict[str, Trace], object] = {}, None
        self.cited_by_trace = False
        """Whether `source` has needed a trace in this step, so that running it again needs a watcher too."""

    def run(self, code: str) -> Report:
        """Run code as the next step, in the host's variables."""
        label = f"<step {self._step + 1}>"
        self.begin(self._step + 1)
        try:
            exec(compile(self.rewrite(ast.parse(code, label), label), label, "exec"), self._host.variables)
        finally:
            report = self.finish()
        return report

    def begin(self, step: int) -> None:
        current.host, current.step = self._host, step
        self._step, self.cited_by_trace = step, False
        reporter = Reporter(self._store, self._told)
        self._hook = hook = _Hook(strict=self._strict)
        hook.tracer = Tracer(self._host, self._store, self._tables, self._backends, reporter, hook.plain)
        self._host.variables.update(zip(self._host.hooks, (hook, hook.plain), strict=True))

    def rewrite(self, tree: ast.Module, label: str) -> ast.Module:
        """A tree that computes the same, and reports each value. Each step needs a `label` of its own."""
        assert self._hook
        try:
            watched = instrumented(tree, self._host.hooks, zlib.crc32(label.encode()) << 24)
            compile(watched, label, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except (RecursionError, SyntaxError, ValueError):  # The step's own code gives its own error.
            self._hook.tracer.unseen = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
            return tree
        return watched

    def finish(self) -> Report:
        assert self._hook
        hook, self._hook = self._hook, None
        hook.thread = None
        # The step's functions go on calling the hooks, and may travel to a process that lacks this package.
        self._host.variables.update(zip(self._host.hooks, (int, _always_plain()), strict=True))
        return hook.tracer.finish()

    def source(self, rows: Any, name: str | None = None) -> Any:
        """The file and line of each row. It goes by the rows' trace, which is surer than their labels."""
        from contextfields import InputError, source

        if not (trace := self._store.of(rows)) or not trace.cited_rows:
            return source(rows, name)
        from rlm.rowchecks.lineage import citing

        current.host = self._host
        try:
            by_labels = source(rows, name)
        except InputError:
            by_labels = None
        if (cited := citing.source(rows, trace.cited_rows, name, by_labels)) is None:
            raise InputError(
                "These rows cannot be tied to their lines for certain: they came from no file, or through "
                "something that could not be followed. Call source() earlier, on rows nearer to the loaded "
                "table."
            )
        self.cited_by_trace |= cited is not by_labels
        return cited

    def forget(self, names: Iterable[str]) -> None:
        """Mark these variables as not checked, because a person has changed them."""
        self._store.forget(names)

    def held(self) -> list[object]:
        """The variables' objects that the watcher holds, once for each reference."""
        return self._store.held()

    def stored(self) -> object | None:
        """The variables' traces as plain data. It is the same object for as long as they do not change."""
        if (traces := self._store.variables()) != self._stored[0]:
            self._stored = traces, storing.to_stored(traces) if traces else None
        return self._stored[1]

    def restore(self, stored: Any) -> None:
        """Give the variables back the traces that `stored` gave."""
        self._store.restore(storing.from_stored(stored))


class _Hook:
    """Passes each value on to the tracer. It ignores other threads, and the tracer's own work."""

    tracer: Tracer

    def __init__(self, *, strict: bool) -> None:
        self.thread: int | None = threading.get_ident()
        self.plain = _Plain(self)
        self._strict = strict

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
            if self._strict:
                raise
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
        return _always_plain().__reduce__()


def _always_plain() -> collections.defaultdict[int, int]:
    return collections.defaultdict(functools.partial(int, 1))
