"""Why the old steps may not fit the new data, as far as that can be told before they run."""

import ast
from collections.abc import Iterator, Mapping

from contextfields.identity.profiles import unit_changes
from rlm.evidence.analysis import stale_literals
from rlm.evidence.analysis.row_numbers import row_numbers
from rlm.evidence.analysis.stale_literals import Data, Stale
from rlm.evidence.analysis.steps import RerunSteps
from rlm.evidence.record.run_record import RunRecord
from rlm.evidence.reruns.changes import ChangedInput
from rlm.support.names import ASKING_MODELS
from rlm.support.printed import shows_text
from rlm.support.text import one_line
from rlm.views.code.effects import FILES

_WRITTEN_OUT = "The steps write the answer out and do not compute it, so it is still that of the old data."
_FROM_OUTSIDE = {"ask_user", "recall", "history", "note", "draft", "load", "files", FILES}


def doubts_and_warnings(
    work: RunRecord, steps: RerunSteps, inputs: Mapping[str, ChangedInput]
) -> Iterator[Stale]:
    is_computed = any(executed.inputs or executed.calls & ASKING_MODELS for executed in steps.behind_answer)
    if any(changed.differs for changed in inputs.values()) and not (is_computed or asks_anew(steps)):
        yield Stale(_WRITTEN_OUT)
    code = "\n".join(executed.statement.code for executed in steps.needed)
    for name in sorted({name for executed in steps.needed for name in executed.inputs}):
        yield from (Stale(f"{name}: {text}") for text in _other_columns(inputs[name], code))
    yield from map(Stale, steps.gaps())
    if others := [changed for changed in inputs.values() if changed.may_differ]:
        before, now = (
            Data.of([changed.old for changed in others if changed.old]),
            Data.of([changed.new for changed in others]),
        )
        yield from _stale_literals(work, steps, before, now)
        for code in (cell.code for cell in steps.planned if cell.step == 0):
            text = f"A person's cell, written for the old data, was replayed: {one_line(code, 200)}"
            yield Stale(text, is_doubt=False)
    yield from (Stale(remark, is_doubt=False) for remark in steps.remarks())


def asks_anew(steps: RerunSteps) -> bool:
    """Whether the answer builds on something besides the inputs, which may differ now, such as a tool."""
    return any(executed.calls & {*steps.tools, *_FROM_OUTSIDE} for executed in steps.behind_answer)


def _other_columns(compared: ChangedInput, code: str) -> Iterator[str]:
    """The changes of shape, type or unit in the columns that the code uses.

    If it names no column, it may use any.
    """
    for change in compared.changes:
        if change.is_whole or (change.column and shows_text(code, change.column)):
            yield change.text
    old = compared.old or {}
    for table, conflict in unit_changes(old, compared.new):
        named = [column for column in old[table]["columns"] if shows_text(code, column)]
        if conflict.column in named or not named:
            where = f"{table!r}: " if table else ""
            yield f"{where}{conflict.column!r} is in {conflict.second}, and was in {conflict.first}."


def _stale_literals(work: RunRecord, steps: RerunSteps, before: Data, now: Data) -> Iterator[Stale]:
    needed = steps.needed_in_order()
    constants = stale_literals.constants_in(node for executed in needed for node in executed.statement.nodes)
    is_ranked = any(stale_literals.RANKS.search(executed.statement.code) for executed in needed)
    for executed in needed:
        cell, tree = steps.cell_of(executed), ast.Module(list(executed.statement.nodes), [])
        shown = "\n".join(
            earlier.step.output for earlier in work.cells if 0 < earlier.step.number < cell.step.number
        )
        numbers = row_numbers(executed.statement, work.asked, before.counts - now.counts, is_ranked=is_ranked)
        for words, is_doubt in (
            *stale_literals.stale_dates(tree, before, now, constants),
            *stale_literals.stale_values(tree, work.asked, shown, before, now, is_ranked=is_ranked),
            *map(Stale, numbers),
        ):
            yield Stale(f"{cell.title} of the earlier run spells out {words}.", is_doubt)
