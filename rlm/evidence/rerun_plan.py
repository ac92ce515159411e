"""What a rerun has to say before it starts: what changed in the data, and why its answer may be in doubt."""

import ast
from collections.abc import Iterator, Mapping

from contextfields.profiles import Profile, unit_changes
from rlm import events as e
from rlm.evidence import literals, profiles
from rlm.evidence.changes import Change, changes
from rlm.evidence.copied import copied_literals
from rlm.evidence.literals import Data, Stale
from rlm.evidence.recorded import Recorded
from rlm.evidence.rerun_steps import ASKING_MODELS, RerunSteps
from rlm.evidence.row_numbers import row_numbers
from rlm.options.settings import Settings
from rlm.support.printed import shows_text
from rlm.support.text import one_line
from rlm.views.effects import FILES

_WRITTEN_OUT = "The steps write the answer out and do not compute it, so it is still that of the old data."
_UNKNOWN = "the old data is no longer here, so the two were not compared."
_FROM_OUTSIDE = {"ask_user", "recall", "history", "note", "draft", "load", "files", FILES}
"""With tools and databases, these may give a rerun something else than they gave the run."""


def plan_of(
    work: Recorded,
    steps: RerunSteps,
    settings: Settings,
    old: Mapping[str, Profile | None],
    inputs: Mapping[str, e.StoredInput],
    notes: Mapping[str, list[str]],
    session_id: str,
) -> e.RerunPlanned:
    cells, hashes = tuple(steps.planned()), {stored.name: stored.content_hash for stored in work.inputs}
    changed = [name for name, stored in inputs.items() if stored.content_hash != hashes[name]]
    new = {name: profiles.of_input(stored, session_id) or {} for name, stored in inputs.items()}
    found = {
        name: [Change(_UNKNOWN)] if (was := old[name]) is None else list(changes(was, new[name]))
        for name in changed
    }
    used = {name for executed in steps.needed for name in executed.inputs}
    code = "\n".join(executed.statement.code for executed in steps.needed)
    doubts = [
        f"{name}: {change.text}"
        for name in used.intersection(changed)
        for change in found[name]
        if change.is_whole or (change.column and shows_text(code, change.column))
    ]
    doubts += [text for name in sorted(used) for text in _other_units(name, old[name], new[name], code)]
    doubts += steps.gaps()
    warnings = list(steps.remarks())
    moving = [name for name in inputs if name in changed or inputs[name].database]
    if moving:
        before = Data.of([profile for name in moving if (profile := old[name])])
        for text, is_doubt in _stale(work, steps, cells, before, Data.of([new[name] for name in moving])):
            (doubts if is_doubt else warnings).append(text)
    if "accept" in settings.wanting:
        warnings.append("That run's accept= is not here, so nothing gated this answer. Pass its agent.")
    said = {name: [*notes[name], *(change.text for change in found.get(name, ()))] for name in inputs}
    for name, stored in inputs.items():
        said[name] = said[name] or [_unchanged(stored, is_changed=name in changed)]
    asks_anew = any(executed.calls & {*steps.tools, *_FROM_OUTSIDE} for executed in steps.behind_answer)
    every_input = Data.of([profile for profile in old.values() if profile])
    return e.RerunPlanned(
        source=work.session_id,
        cells=cells,
        changes={name: tuple(texts) for name, texts in said.items()},
        structural=tuple(
            f"{name}: {change.text}" for name in changed for change in found[name] if change.is_structural
        ),
        warnings=tuple(dict.fromkeys([*doubts, *warnings])),
        from_export=work.events is None,
        gap=" ".join(
            dict.fromkeys([*([_WRITTEN_OUT] if changed and _is_written_out(steps) else []), *doubts])
        )
        or None,
        copied=tuple(copied_literals(work, steps, every_input)) if moving else (),
        expected=[] if moving or asks_anew else [work.answer],
        intended=work.intended,
        functions=tuple({name: None for cell in work.cells for name in cell.functions}),
        replies=dict(work.replies),
        results={
            call["key"]: call["result"]
            for call in work.calls
            if call["name"] in (*ASKING_MODELS, "_child_terms") and "result" in call
        },
    )


def _other_units(name: str, before: Profile | None, now: Profile, code: str) -> Iterator[str]:
    """Of the columns that the steps name. If they name none of the table's, they may use any."""
    for table, conflict in unit_changes(before or {}, now):
        columns = (before or {})[table]["columns"]
        is_used = shows_text(code, conflict.column)
        if is_used or not any(shows_text(code, column) for column in columns):
            where = f"{name}: {table!r}" if table else name
            yield f"{where}: {conflict.column!r} is in {conflict.second}, and was in {conflict.first}."


def _is_written_out(steps: RerunSteps) -> bool:
    """Whether no statement behind the answer reads an input or asks anything."""
    asking = {*steps.tools, *ASKING_MODELS, *_FROM_OUTSIDE}
    return not any(executed.inputs or executed.calls & asking for executed in steps.behind_answer)


def _unchanged(stored: e.StoredInput, *, is_changed: bool) -> str:
    if stored.database:
        return "it has the same tables and columns, and is queried anew."
    return (
        "its values differ, but not its columns, rows, categories or dates."
        if is_changed
        else "it is as it was."
    )


def _stale(
    work: Recorded, steps: RerunSteps, cells: tuple[e.PlannedCell, ...], before: Data, now: Data
) -> Iterator[Stale]:
    for code in (planned.code for planned in cells if planned.step == 0):
        yield Stale(f"A person's cell, written for the old data, was replayed: {one_line(code, 200)}", False)
    needed = steps.needed_in_order()
    constants = literals.constants_in(node for executed in needed for node in executed.statement.nodes)
    is_ranked = any(literals.RANKS.search(executed.statement.code) for executed in needed)
    for executed in needed:
        cell, tree = steps.cell_of(executed), ast.Module(list(executed.statement.nodes), [])
        shown = "\n".join(one.step.output for one in work.cells if 0 < one.step.number < cell.step.number)
        numbers = row_numbers(executed.statement, work.asked, before.counts - now.counts, is_ranked=is_ranked)
        for words, is_doubt in (
            *literals.stale_dates(tree, before, now, constants),
            *literals.stale_values(tree, work.asked, shown, before, now, is_ranked=is_ranked),
            *map(Stale, numbers),
        ):
            yield Stale(f"{cell.title} of the earlier run spells out {words}.", is_doubt)
