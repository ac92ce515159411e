"""Finds the functions that a run defined and relied on. Their code is only parsed here, never run."""

import ast
import builtins
import symtable
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rlm.events import Answered, StepFinished
from rlm.store.journal import Events
from rlm.support.syntax import tree_of
from rlm.support.text import one_line
from rlm.views.code.cell_graph import cell_graph_of

CODE_CHARS = 4000
_CUSTOMARY = {"pd": "import pandas as pd", "np": "import numpy as np"}


@dataclass(frozen=True)
class Helper:
    name: str
    about: str
    """Its signature and the start of its docstring."""
    code: str
    """Its imports and its definition."""
    needs: frozenset[str]
    """Other globals that it reads."""


def parse_helper(code: str) -> Helper | None:
    """Reads a helper from its code, which must be imports followed by one function.

    Otherwise it gives None.
    """
    if (tree := tree_of(code)) is None or not tree.body:
        return None
    *imports, function = tree.body
    try:  # Unparsed, it holds no invalid escape for the compiler to warn of.
        needs = _globals_read(symtable.symtable(ast.unparse(tree), "helper", "exec"))
    except (SyntaxError, ValueError, RecursionError):
        return None
    bound = [_imported(statement) for statement in imports]
    if not isinstance(function, ast.FunctionDef) or not all(bound):
        return None
    doc = (ast.get_docstring(function) or "").partition("\n")[0]
    about = one_line(f"{function.name}({ast.unparse(function.args)})" + (f": {doc}" if doc else ""), 200)
    own = {function.name, *(name for names in bound for name in names)}
    return Helper(function.name, about, code, frozenset(needs - own - vars(builtins).keys()))


def self_sufficient(helpers: Mapping[str, Helper], given: Collection[str]) -> dict[str, Helper]:
    """The helpers that need nothing but `given` names and each other."""
    kept = {
        name: helper
        for name, helper in helpers.items()
        if all(n in helpers or n in given for n in helper.needs)
    }
    return kept if len(kept) == len(helpers) else self_sufficient(kept, given)


def names_behind_answer(journal: Events, run: int) -> set[str]:
    """Every name that is read by a step that went well and that the answer depends on."""
    answer = journal.last(Answered, run)
    steps = journal.of(StepFinished)
    behind = cell_graph_of(journal).ancestors(
        step.seq for step in steps if answer and step.step == answer.step
    )
    return {
        node.id
        for step in steps
        if step.seq in behind and step.report.status in ("ok", "stopped")
        for statement in _statements(step)
        if not isinstance(statement, ast.FunctionDef)
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }


def defined_helpers(journal: Events) -> dict[str, Helper]:
    """The functions that steps have defined and that are still as they were defined."""
    producers, imports, helpers = cell_graph_of(journal).producers, dict(_CUSTOMARY), {}
    for step in journal.of(StepFinished):
        for statement in _statements(step):
            imports |= _imported(statement)
            if not isinstance(statement, ast.FunctionDef) or producers.get(statement.name) is not step:
                continue
            code = ast.unparse(statement)
            if statement.name in step.report.changes.functions and (bare := parse_helper(code)):
                lines = sorted({imports[name] for name in bare.needs if name in imports})
                helpers[statement.name] = parse_helper("\n".join([*lines, code]))
    return {name: helper for name, helper in helpers.items() if helper and len(helper.code) <= CODE_CHARS}


def with_dependencies(names: Collection[str], helpers: Mapping[str, Helper]) -> list[Helper]:
    found: dict[str, Helper] = {}
    pending = sorted(names)
    while pending:
        if (name := pending.pop(0)) in helpers and name not in found:
            found[name] = helpers[name]
            pending += sorted(helpers[name].needs)
    return list(found.values())


def is_contained_as(writer: Mapping[str, Any] | None, reader: Mapping[str, Any] | None) -> bool:
    """Whether code that was written in the one sandbox can reach no more in the other."""
    if writer is None or reader is None:
        return writer is None
    writable = set(writer.get("write", ()))
    return (
        (writer.get("network", False) or not reader["network"])
        and set(reader["write"]) <= writable
        and set(reader["read"]) <= writable | set(writer.get("read", ()))
    )


def _statements(step: StepFinished) -> Iterator[ast.stmt]:
    """The statements of a step that ran, up to the line where it failed or stopped."""
    if tree := tree_of(step.code):
        yield from (
            statement
            for statement in tree.body
            if step.report.line is None or statement.lineno <= step.report.line
        )


def _imported(statement: ast.stmt) -> dict[str, str]:
    """Maps each name that an import binds to a statement that binds it alone."""
    match statement:
        case ast.Import(names=names):
            return {
                alias.asname or alias.name.partition(".")[0]: ast.unparse(ast.Import([alias]))
                for alias in names
            }
        case ast.ImportFrom(module=module, names=names, level=0):
            return {
                alias.asname or alias.name: ast.unparse(ast.ImportFrom(module, [alias], 0)) for alias in names
            }
    return {}


def _globals_read(table: symtable.SymbolTable) -> set[str]:
    own = {
        symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced()
    }
    return own.union(*map(_globals_read, table.get_children()))
