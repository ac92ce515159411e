"""Finds where cells change a module, so that a restore can name what it does not bring back."""

import ast
import re
import sys
import threading
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

_SETTER = re.compile(r"set(?!diff|xor)\w*|(register|enable|disable|install)(_\w+)?|\w*seed|\w*Config|use")
_MUTATORS = frozenset({"append", "extend", "insert", "remove", "pop", "clear", "update", "add", "setdefault"})
_SAVED = re.compile(
    r"os\.environ|sys\.(path|stdout|stderr|setrecursionlimit|set_int_max_str_digits)|locale\.|calendar\.|random\."
    r"|decimal\.setcontext|numpy\.(random\.|seterr|set_printoptions)|pandas\.(options\.|set_option)|seaborn\.set"
    r"|matplotlib\.(pyplot\.)?(rcParams|style\.|use|set)"
)
"""The parts of modules that a snapshot holds, or names in another way."""
_CHANGES_DUCKDB = re.compile(r"\b(create|set|attach|pragma)\b", re.IGNORECASE)


class ModuleWrites:
    def __init__(self, values: Mapping[str, Any], workspace: Path) -> None:
        self._values, self._workspace = values, str(workspace)
        self._written: dict[str, None] = {}

    def note(self, tree: ast.Module) -> None:
        """Records what a cell wrote to modules.

        Call it after the cell has run, when the names that it imported are bound.
        """
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
                self._add(node, "")
            elif isinstance(node, ast.Call):
                self._note_call(node)

    def notes(self) -> list[str]:
        """What a kernel that is restored now would lack."""
        notes = []
        if lost := ", ".join([*self._written, *self._own_modules()]):
            notes.append(f"What steps set in these modules is back at its default: {lost}.")
        if any(map(self._runs_a_cells_code, threading.enumerate())):
            notes.append("Threads that steps had started have ended.")
        return notes

    def _note_call(self, call: ast.Call) -> None:
        name = getattr(call.func, "attr", getattr(call.func, "id", ""))
        if name in ("setattr", "delattr") and call.args:
            self._add(call.args[0], "")
        elif name in _MUTATORS and isinstance(call.func, ast.Attribute):
            if isinstance(self._resolve(call.func.value)[1], list | dict | set):
                self._add(call.func.value, "")
        elif _SETTER.fullmatch(name):
            self._add(call.func, "()")
        elif name in ("sql", "execute", "query") and self._changes_duckdb(call):
            self._written["DuckDB's default connection"] = None

    def _changes_duckdb(self, call: ast.Call) -> bool:
        is_default = self._resolve(call.func)[0].startswith("duckdb.")
        return is_default and bool(_CHANGES_DUCKDB.search(ast.unparse(call)))

    def _add(self, node: ast.expr, suffix: str) -> None:
        while isinstance(node, ast.Subscript):
            node = node.value
        if (path := self._resolve(node)[0]) and not _SAVED.match(path):
            self._written[path + suffix] = None

    def _resolve(self, node: ast.expr) -> tuple[str, object]:
        """The dotted name of something that a library holds, or "", and its value if a module holds it."""
        if isinstance(node, ast.Attribute):
            path, holder = self._resolve(node.value)
            held = vars(holder).get(node.attr) if isinstance(holder, types.ModuleType) else None
            return path and f"{path}.{node.attr}", held
        value = self._values.get(node.id) if isinstance(node, ast.Name) else None
        if isinstance(value, types.ModuleType):
            return value.__name__, value
        is_code = isinstance(value, type | types.FunctionType | types.BuiltinFunctionType)
        if is_code and (home := value.__module__) not in (None, "__main__", "builtins"):
            return f"{home.lstrip('_')}.{getattr(value, '__name__', '')}", None
        return "", None

    def _own_modules(self) -> Iterator[str]:
        """The modules that steps wrote. Their functions may have changed them in any way."""
        for path in Path(self._workspace).glob("*.py"):
            if str(getattr(sys.modules.get(path.stem), "__file__", "")).startswith(self._workspace):
                yield path.stem

    def _runs_a_cells_code(self, thread: threading.Thread) -> bool:
        work = (getattr(thread, name, None) for name in ("_target", "function", "run"))
        return any(getattr(function, "__globals__", None) is self._values for function in work)
