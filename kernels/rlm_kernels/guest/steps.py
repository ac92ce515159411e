"""Runs one step."""

import ast
import asyncio
import builtins
import contextlib
import contextvars
import inspect
import linecache
import signal
import sys
import time
import types
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from rlm_kernels.errors import StopStep
from rlm_kernels.guest import context_settings, reading, stopping, watching
from rlm_kernels.guest.namespace import Namespace
from rlm_kernels.guest.output import displays, failures
from rlm_kernels.guest.output.capture import Output, shorten


class Steps:
    def __init__(
        self, shell: Any, namespace: Namespace, output: Output, before: Callable[[types.CodeType], None]
    ) -> None:
        self._before = before
        self._shell, self._namespace, self._output = shell, namespace, output
        self._loop: asyncio.AbstractEventLoop | None = None
        self.submodules: set[str] = set()

    def parse(self, code: str, label: str) -> ast.Module:
        try:
            return ast.parse(code, label)
        except SyntaxError as error:
            try:
                return ast.parse(str(self._shell.transform_cell(code)), label)  # Magics, or pasted prompts.
            except SyntaxError:
                raise error from None

    def prepare(self, tree: ast.Module) -> list[str]:
        """Gets ready for a step or a person's cell, and returns the variables that it reads."""
        names = reading.names_read(tree)
        self._namespace.import_customary(names)
        self.submodules |= reading.submodules_imported(tree)
        return self._namespace.reads(names)

    def run(self, code: str, label: str, *, watched: bool) -> dict[str, Any]:
        """Runs a step, and gives its `StepReport` as JSON, without the changes to variables."""
        watcher = watching.current if watched else None
        if watcher:
            watcher.begin(int(label) if label.isdigit() else 0)
        label = f"<step {label}>"
        linecache.cache[label] = (len(code), None, code.splitlines(keepends=True), label)
        report: dict[str, Any] = {"status": "ok", "reads": []}
        started = time.perf_counter()
        stopping.begin_step()
        with displays.collected(self._shell, self._output.write) as shown:
            try:
                with context_settings.watched(), self._as_a_step():
                    tree = self.parse(code, label)
                    report["reads"] = self.prepare(tree)
                    displays.configure_pandas()
                    guards = stopping.Guards(may_await="await" in code)
                    value = self._execute(watcher.rewrite(tree, label) if watcher else tree, label, guards)
                    if value is not None:
                        rich = displays.rich_text(value)
                        report["value"] = displays.as_text(value) if rich is None else shorten(rich)
                        report["value_is_display"] = rich is not None
                        shown.extend(filter(None, [displays.as_table(value)]))
            except BaseException as error:
                report |= self._outcome(stopping.cause() or error, error, label, report["reads"])
            stopping.end_step()
        report |= watcher.end() if watcher else {}
        if queried := reading.take_queried():
            report["reads"] = sorted({*report["reads"], *self._namespace.reads(queried)})
        report["output"], report["omitted"] = self._output.take()
        return report | {"displays": shown, "seconds": time.perf_counter() - started}

    def _execute(self, tree: ast.Module, label: str, guards: stopping.Guards) -> Any:
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        blocks = [_compile(guards.visit(tree), label, "exec")]
        if isinstance(last, ast.Expr):
            blocks.append(_compile(guards.visit(ast.Expression(last.value)), label, "eval"))
        value = None
        for block in blocks:
            self._before(block)
            value = eval(block, self._namespace.values)
            if block.co_flags & inspect.CO_COROUTINE:
                value = self._await(value)
            stopping.check()
        return value

    def _await(self, coroutine: Any) -> Any:
        self._loop = self._loop or asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        context = contextvars.copy_context()
        task = self._loop.create_task(coroutine, context=context)
        try:
            return self._loop.run_until_complete(task)
        finally:
            if not task.done():  # Interrupted while it waited: it must not wake in a later step.
                task.cancel()
                self._loop.run_until_complete(asyncio.wait([task]))
            if not task.cancelled():
                task.exception()
            context_settings.adopt(context)

    @contextlib.contextmanager
    def _as_a_step(self) -> Iterator[None]:
        values = self._namespace.values
        before = builtins.input, sys.stdout, sys.stderr
        exits = {name: values[name] for name in ("exit", "quit") if callable(values.get(name))}
        values.update(dict.fromkeys(exits, sys.exit))
        builtins.input = _no_keyboard
        signal.signal(signal.SIGINT, _interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            builtins.input, sys.stdout, sys.stderr = before
            values.update({name: was for name, was in exits.items() if values.get(name) is sys.exit})

    def _outcome(
        self, cause: BaseException, error: BaseException, label: str, reads: list[str]
    ) -> dict[str, object]:
        frames = failures.own_frames(cause) or failures.own_frames(error)
        lines = [frame.lineno for frame in frames if frame.filename == label] or [None]
        where = {"line": lines[-1], "statement_line": lines[0]}
        if isinstance(cause, StopStep):
            return {"status": "stopped", **where}
        if isinstance(cause, KeyboardInterrupt) and stopping.cause():
            return {"status": "timeout", **where}
        return {
            "status": "error",
            **where,
            "error_type": type(error).__name__,
            "cause": failures.summary(error).partition("\n")[0],
            "error": failures.describe(error, label, self._namespace, reads),
        }


def _compile(tree: ast.Module | ast.Expression, label: str, mode: str) -> types.CodeType:
    code: types.CodeType = compile(tree, label, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return code


def _interrupt(*_: object) -> NoReturn:
    interrupt = stopping.cause() or KeyboardInterrupt()
    stopping.arm(interrupt)
    raise interrupt


def _no_keyboard(prompt: object = "", /) -> NoReturn:
    raise EOFError("input() does not work here: nobody is at the keyboard.")
