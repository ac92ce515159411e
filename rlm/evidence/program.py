"""A run as Python that runs from top to bottom, for the notebook and the script exports."""

import ast
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rlm.events import StoredInput
from rlm.evidence import profiles
from rlm.evidence.recorded import replies_of
from rlm.evidence.recording import outcomes
from rlm.evidence.replay import FORMAT
from rlm.views.cells import Binding, Cell, RunCells

SETUP_IMPORTS = """\
import json
from pathlib import Path

import numpy as np
import pandas as pd

from rlm.evidence import Replay
"""
ASIDE = ". The answer uses no variable from it"
_INPUT_FIELDS = {"name", "table", "files", "others", "reading", "schema_hash", "content_hash", "database"}


@dataclass(frozen=True)
class Part:
    title: str
    code: str
    cell: Cell | None = None
    rules: dict[str, Any] | None = None
    """Arguments for `Replay.run`, for a cell that would not do the same as plain Python."""


class Program:
    def __init__(self, work: RunCells, *, scratch: bool) -> None:
        """`scratch` keeps people's cells that no step builds on."""
        self._work = work
        self._left_out = set() if scratch else {cell.seq for cell in work.scratch(work.cells)}
        taken = {name for cell in work.cells for name in cell.changed} | {one.name for one in work.inputs}
        taken |= {name for cell in work.cells for name in cell.functions}
        self.name = next(name for count in itertools.count() if (name := "replay" + "_" * count) not in taken)
        """Of the variable that holds the `Replay`."""

    def setup(self) -> str:
        return (
            f"{SETUP_IMPORTS}\n"
            "# The hashes, the answer and the results of tools and sub-calls, from the run's journal.\n"
            f"{self.name} = Replay(globals(), json.loads(r'''{_json(self._record())}'''))"
        )

    def parts(self) -> Iterator[Part]:
        inputs, values = itertools.count(1), itertools.count(1)
        for entry in self._work.entries:
            if isinstance(entry, Cell):
                yield from [self._cell(entry)] * (entry.seq not in self._left_out)
            elif entry.inputs:
                yield Part("Inputs", "\n".join(self._load(stored, next(inputs)) for stored in entry.inputs))
            elif entry.values:
                lines = (f"{name} = {self.name}.value({next(values)})" for name in entry.values)
                yield Part("Values that the host bound", "\n".join(lines))
            else:
                lines = (f"_ = globals().pop({name!r}, None)" for name in entry.lost)
                yield Part("Variables lost in a restart of the kernel", "\n".join(lines))

    def _cell(self, cell: Cell) -> Part:
        title = cell.title + (f" ({cell.remark})" if cell.remark else "")
        if cell.step.status == "timeout" and cell.rerun:
            title += ": the statements that had finished"
        if not cell.rerun or (_is_plain(cell) and not self._work.needs_watching):
            return Part(title, cell.rerun, cell)
        ends = "ok" if cell.step.status == "timeout" else cell.step.status
        return Part(title, cell.rerun, cell, {"step": cell.step.number, "ends": ends})

    def _load(self, stored: StoredInput, number: int) -> str:
        repeated = sum(one.name == stored.name for one in self._work.inputs) > 1
        which = f", number={number}" if repeated else ""
        if stored.database:
            return (
                f"# A live database. Its results are in the record.\n{self.name}.load({stored.name!r}{which})"
            )
        if stored.path:
            return f"{self.name}.load({stored.name!r}, Path({stored.path!r}){which})"
        return (
            "# Passed in memory. Where the session is not stored, add the value or a Path after the name.\n"
            f"{self.name}.load({stored.name!r}{which})"
        )

    def _record(self) -> dict[str, Any]:
        work = self._work
        bindings = (entry for entry in work.entries if isinstance(entry, Binding))
        keeps_people = any(not cell.step.number and cell.seq not in self._left_out for cell in work.cells)
        return {
            "format": FORMAT,
            "session": work.events.session_id,
            "dask": work.had_cluster,
            **({"watched": True} if work.needs_watching else {}),
            "functions": {name: spec for cell in work.cells for name, spec in cell.functions.items()},
            "inputs": [stored.model_dump(include=_INPUT_FIELDS) for stored in work.inputs],
            "values": [value for binding in bindings for value in binding.values.values()],
            "calls": outcomes(one for one in work.calls if one.step or keeps_people),
            "replies": replies_of(work.events)
            if any(one.name.startswith("llm_") for one in work.calls)
            else {},
            "profiles": profiles.for_export(work),
            "answer": work.answer.value if work.answer else None,
        }


def _json(record: dict[str, Any]) -> str:
    """One entry a line, with no quote that could end the literal around it."""
    lines = []
    for key, value in record.items():
        if key in ("inputs", "values", "calls") and value:
            items = ",\n".join(f"    {json.dumps(item)}" for item in value)
            lines.append(f'  "{key}": [\n{items}\n  ]')
        else:
            lines.append(f'  "{key}": {json.dumps(value)}')
    return ("{\n" + ",\n".join(lines) + "\n}").replace("'", "\\u0027")


def _is_plain(cell: Cell) -> bool:
    try:
        tree = ast.parse(cell.rerun)
        compile(tree, "", "exec", dont_inherit=True)  # Refuses `await` outside a function.
    except (SyntaxError, ValueError):
        return False
    for node in ast.walk(tree):
        match node:
            case ast.Await() | ast.ImportFrom(module="__future__") | ast.Name(id="input" | "asyncio"):
                return False
            case ast.Name(id="final" | "inputs", ctx=ast.Store() | ast.Del()):
                return False
    if cell.step.status == "stopped":
        return cell.answers and _ends_in_final(tree.body, cell.report.line if cell.report else None)
    return cell.step.status != "error"


def _ends_in_final(body: list[ast.stmt], line: int | None) -> bool:
    """Whether nothing would have run after the `final` on that line anyway."""
    match body[-1:]:
        case [ast.Expr(value=ast.Call(func=ast.Name(id="final")) as call)]:
            return call.lineno == line
        case [ast.If(body=then, orelse=otherwise)]:
            return _ends_in_final(then, line) or _ends_in_final(otherwise, line)
    return False
