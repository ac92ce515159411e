"""Which cells a rerun replays, and what it has to say before it starts."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from contextfields.profiles import Profile
from rlm import events as e
from rlm.evidence import literals, profiles
from rlm.evidence.changes import Change, changes
from rlm.evidence.recorded import Recorded
from rlm.options.settings import Settings
from rlm.support.syntax import tree_of
from rlm.support.text import one_line
from rlm.views.cells import Binding, Cell

_ASKING_MODELS = ("llm_query", "llm_map", "rlm_query")
_LEAVING_A_RECORD = ("save", "check")
_WRITTEN_OUT = "The steps write the answer out and do not compute it, so it is still that of the old data."
_UNKNOWN = "the old data is no longer here, so the two were not compared."


def plan_of(
    work: Recorded,
    settings: Settings,
    old: Mapping[str, Profile | None],
    inputs: Mapping[str, e.StoredInput],
    notes: Mapping[str, list[str]],
    session_id: str,
) -> e.RerunPlanned:
    cells, hashes = tuple(_cells(work)), {one.name: one.content_hash for one in work.inputs}
    changed = [name for name, one in inputs.items() if one.content_hash != hashes[name]]
    new = {name: profiles.of_input(inputs[name], session_id) or {} for name in changed}
    found = {
        name: [Change(_UNKNOWN)] if (was := old[name]) is None else list(changes(was, new[name]))
        for name in changed
    }
    code = "\n".join(cell.code for cell in cells if cell.needed)
    warnings = [
        f"{name}: {one.text}"
        for name in changed
        for one in found[name]
        if one.column and mentions(code, one.column)
    ]
    if changed:
        before = literals.Data.of([one for name in changed if (one := old[name])])
        warnings += _stale(work, cells, before, literals.Data.of(list(new.values())))
    if "accept" in settings.wanting:
        warnings.append("That run's accept= is not here, so nothing gated this answer. Pass its agent.")
    said = {name: [*notes[name], *(one.text for one in found.get(name, ()))] for name in inputs}
    for name, stored in inputs.items():
        said[name] = said[name] or [_unchanged(stored, is_changed=name in changed)]
    return e.RerunPlanned(
        source=work.session_id,
        cells=cells,
        changes={name: tuple(texts) for name, texts in said.items()},
        structural=tuple(
            f"{name}: {one.text}" for name in changed for one in found[name] if one.is_structural
        ),
        warnings=tuple(warnings),
        from_export=work.events is None,
        gap=_WRITTEN_OUT if changed and _is_written_out(work, cells, inputs) else None,
        functions=tuple({name: None for cell in work.cells for name in cell.functions}),
        replies=dict(work.replies),
        results={
            call["key"]: call["result"]
            for call in work.calls
            if call["name"] in (*_ASKING_MODELS, "_child_terms") and "result" in call
        },
    )


def mentions(code: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code))


def _is_written_out(work: Recorded, cells: tuple[e.PlannedCell, ...], inputs: Iterable[str]) -> bool:
    """No cell behind the answer reads an input, or its step always ends with the same literal."""
    code = "\n".join(cell.rerun for cell in work.cells if cell.needed)
    if not any(mentions(code, name) for name in (*inputs, "inputs", "open")):
        return True
    tree = tree_of(cells[-1].code) if cells else None
    calls = [one for one in ast.walk(tree) if isinstance(one, ast.Name) and one.id == "final"] if tree else []
    match tree and tree.body[-1:]:
        case [ast.Expr(value=ast.Call(func=ast.Name(id="final"), args=[value]))] if len(calls) == 1:
            return not any(isinstance(node, ast.Name) for node in ast.walk(value))
    return False


def _unchanged(stored: e.StoredInput, *, is_changed: bool) -> str:
    if stored.database:
        return "it has the same tables and columns, and is queried anew."
    return (
        "its values differ, but not its columns, rows, categories or dates."
        if is_changed
        else "it is as it was."
    )


def _cells(work: Recorded) -> Iterator[e.PlannedCell]:
    """A step whose variables the answer does not use may still act on a file, so most are kept."""
    cells, values = [one for one in work.cells if one.rerun], dict[str, Any]()
    last = next((one for one in reversed(cells) if "final" in _called(one.rerun)), None)
    answering = next((one for one in cells if one.step.number == work.answer_step), last)
    for entry in work.entries:
        if isinstance(entry, Binding):
            values |= entry.values
        elif entry.rerun and (entry.needed or _is_worth_running(entry, work)):
            line, status = entry.report.line if entry.report else None, entry.step.status
            yield e.PlannedCell(
                code=entry.rerun,
                step=entry.step.number,
                needed=entry.needed or bool(_called(entry.rerun) & {*_LEAVING_A_RECORD}),
                answers=entry is answering,
                fails_at=(line or 1) if status == "error" else None,
                stops_at=line if status == "stopped" and not entry.answers else None,
                values=values,
            )
            values = {}
            if entry is answering:
                return


def _is_worth_running(cell: Cell, work: Recorded) -> bool:
    called = _called(cell.rerun)
    if cell.run != work.run or not cell.step.number:
        return False
    if called & {*_LEAVING_A_RECORD}:
        return True
    return (
        cell.step.status in ("ok", "stopped") and not cell.answers and not called & {*_ASKING_MODELS, "final"}
    )


def _called(code: str) -> set[str]:
    tree = tree_of(code)
    return (
        {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        if tree
        else set(re.findall(r"\w+", code))
    )


def _stale(
    work: Recorded, cells: tuple[e.PlannedCell, ...], before: literals.Data, now: literals.Data
) -> Iterator[str]:
    constants = literals.constants_in(cell.code for cell in cells)
    for number, cell in enumerate(cells, 1):
        shown = "\n".join(one.step.output for one in work.cells if 0 < one.step.number < cell.step)
        if not cell.step:
            yield f"Step {number} is a person's cell, written for the old data: {one_line(cell.code, 200)}"
        for words in (
            literals.stale(cell.code, work.task, shown, before, now, constants) if cell.needed else ()
        ):
            yield f"Step {number} spells out {words}."
