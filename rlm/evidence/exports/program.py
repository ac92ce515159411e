"""A run as Python that runs from top to bottom, for the notebook and the script exports."""

import ast
import itertools
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from contextfields.identity.profiles import Profile, without_values
from rlm.events import SessionStarted, StoredInput
from rlm.evidence.analysis.copied_values import copied_literals
from rlm.evidence.analysis.stale_literals import Data
from rlm.evidence.analysis.steps import RerunSteps
from rlm.evidence.record import profiles
from rlm.evidence.record.call_log import outcomes
from rlm.evidence.record.export_format import FORMAT, SETUP_IMPORTS, closing_finals
from rlm.evidence.record.run_record import replies_of, stored_run
from rlm.views.code.cells import Binding, Cell, RunCells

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
        """Prepares a run for export. `scratch` keeps people's cells that no step builds on."""
        self._work = work
        self._left_out = set() if scratch else {cell.seq for cell in work.scratch(work.cells)}
        taken = {name for cell in work.cells for name in cell.changed} | {
            stored.name for stored in work.inputs
        }
        taken |= {name for cell in work.cells for name in cell.functions}
        self.name = next(name for count in itertools.count() if (name := "replay" + "_" * count) not in taken)
        """The name of the variable that holds the `Replay`."""

    def setup(self, digests: Mapping[str, str]) -> str:
        """The code of the set-up cell, which holds the record.

        `digests` are those of what the export shows.
        """
        record = _json({**self._record(), "shown": digests})
        return (
            f"{SETUP_IMPORTS}\n"
            "# The hashes, the answer and the results of tools and sub-calls, from the run's journal.\n"
            f"{self.name} = Replay(globals(), json.loads(r'''{record}'''))"
        )

    def parts(self) -> Iterator[Part]:
        inputs, values = itertools.count(1), itertools.count(1)
        for entry in self._work.entries:
            if isinstance(entry, Cell):
                if entry.seq not in self._left_out:
                    yield self._cell(entry)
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
        line = {"line": cell.line} if cell.line and ends != "ok" else {}
        return Part(title, cell.rerun, cell, {"step": cell.step.number, "ends": ends, **line})

    def _load(self, stored: StoredInput, number: int) -> str:
        repeated = sum(other.name == stored.name for other in self._work.inputs) > 1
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
        latest = {stored.name: stored for stored in work.inputs}
        found = {name: profiles.of_input(stored, work.events.session_id) for name, stored in latest.items()}
        known = {name: profile for name, profile in found.items() if profile}
        return {
            "format": FORMAT,
            "session": work.events.session_id,
            "dask": work.had_cluster,
            **({"watched": True} if work.needs_watching else {}),
            "functions": {name: spec for cell in work.cells for name, spec in cell.functions.items()},
            "inputs": [stored.model_dump(include=_INPUT_FIELDS) for stored in work.inputs],
            "values": [value for binding in bindings for value in binding.values.values()],
            "calls": outcomes(call for call in work.calls if call.step or keeps_people),
            "replies": replies_of(work.events)
            if any(call.name.startswith("llm_") for call in work.calls)
            else {},
            "profiles": {
                name: self._as_exported(profile)
                for name, profile in known.items()
                if not latest[name].database
            },
            **self._for_a_rerun(Data.of(list(known.values()))),
            "answer": work.answer.value if work.answer else None,
        }

    def _as_exported(self, profile: Profile) -> Profile:
        """The profile, less its values if the run hid any input's values from the model."""
        policies = self._work.events.of(SessionStarted)[0].settings.get("context_fields") or {}
        return profile if all(policy["samples"] for policy in policies.values()) else without_values(profile)

    def _for_a_rerun(self, data: Data) -> dict[str, Any]:
        """What a rerun takes from the journal, and cannot see in the code."""
        events, run = self._work.events, self._work.run
        if self._work.answer is None:
            return {}
        work = stored_run(events, run)
        copied = copied_literals(work, RerunSteps(work), data)
        return {
            "first_step": min(
                cell.step.number for cell in work.cells if cell.run == run and cell.step.number
            ),
            "output_schema": work.output_schema,
            "intended": work.intended,
            "copied": [literal.model_dump() for literal in copied],
        }


def _json(record: dict[str, Any]) -> str:
    """The record as JSON, one entry a line, with no quote that could end the literal around it."""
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
        return cell.answers and cell.report is not None and cell.report.line in closing_finals(tree.body)
    return cell.step.status != "error"
