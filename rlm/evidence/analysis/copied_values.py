"""Finds what the model read in the old data's output and then wrote into a step, such as a winner's name."""

import ast
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from rlm import events as e
from rlm.evidence.analysis import stale_literals
from rlm.evidence.analysis.literal_values import figures_in, names_in, verdicts_in
from rlm.evidence.analysis.steps import RerunSteps
from rlm.evidence.record.run_record import RunRecord
from rlm.presentation.jsonable import as_text
from rlm.support.printed import is_named, place_in, shows_figure, shows_text
from rlm.views.code.statements import Statement
from rlm_kernels import codec

_GROUPS = re.compile(r"groupby|pivot|crosstab|GROUP BY|\b(?:max|min)\(|duplicated|merge|[<>]", re.IGNORECASE)
_OF_PANDAS = {
    "count",
    "sum",
    "mean",
    "min",
    "max",
    "std",
    "size",
    "index",
    "first",
    "last",
    "proportion",
    "name",
}

Role = Literal["figure", "rank", "text", "verdict"]


class _Showing(NamedTuple):
    """What a step printed or answered, and the code behind that."""

    step: int
    text: str
    own_code: str
    method: str
    is_answer: bool


def copied_literals(work: RunRecord, steps: RerunSteps, before: stale_literals.Data) -> list[e.CopiedLiteral]:
    """The literals that the steps behind an answer copied from earlier steps' output.

    An export has no outputs to look in, so it carries what was found when it was written.
    """
    if work.events is None:
        return list(work.copied)
    answers = {answer.step: answer for answer in work.events.of(e.Answered)}
    showings = []
    for cell in (cell for cell in work.cells if 0 < cell.step.number < (work.answer_step or 0)):
        answer = answers.get(cell.step.number)
        text = "\n".join([cell.step.output, *([as_text(codec.decode(answer.value))] if answer else [])])
        if text.strip():
            showings.append(
                _Showing(cell.step.number, text, cell.step.code, steps.code_behind(cell), bool(answer))
            )
    found: dict[str, e.CopiedLiteral] = {}
    for executed in steps.needed_in_order():
        step = steps.cell_of(executed).step.number
        if earlier := [showing for showing in showings if showing.step < step]:
            for text, role, showing in _Finder(earlier, before, work.asked).copies(executed.statement):
                place = place_in(showing.text, text, role)
                copied = e.CopiedLiteral(step=step, text=text, shown_by=showing.step, role=role, place=place)
                found.setdefault(text, copied)
    return list(found.values())


class _Finder:
    def __init__(self, earlier: list[_Showing], before: stale_literals.Data, task: str) -> None:
        self._earlier, self._before, self._task = earlier, before, task
        self._no_values = {name.casefold() for name in before.names} | _OF_PANDAS

    def copies(self, statement: Statement) -> Iterator[tuple[str, Role, _Showing]]:
        for figure, is_distinct in figures_in(statement):
            first = next(
                (
                    showing
                    for showing in self._earlier
                    if shows_figure(_searched(showing, is_distinct), figure)
                ),
                None,
            )
            if first and not shows_figure(first.own_code, figure) and not is_named(figure, self._task):
                yield figure, "figure", first
        known = {value for values in self._before.values.values() for value in values}
        for name in names_in(statement, known):
            is_vocabulary = name.casefold() in self._no_values or self._before.is_fixed_word(name)
            if not (is_vocabulary or is_named(name, self._task)):
                yield from self._picked(name)
        for verdict in verdicts_in(statement):
            yield ast.unparse(verdict)[:100], "verdict", self._earlier[-1]

    def _picked(self, name: str) -> Iterator[tuple[str, Role, _Showing]]:
        """Finds the ranking, grouping or answer from which a name was picked.

        Other output only shows how values are spelt.
        """
        first = next(
            (showing for showing in self._earlier if shows_text(f"{showing.own_code}\n{showing.text}", name)),
            None,
        )
        if first is None or shows_text(first.own_code, name):  # The model's own word, as for a new column.
            return
        for showing in (showing for showing in reversed(self._earlier) if shows_text(showing.text, name)):
            method = showing.method
            if not stale_literals.SUPERLATIVE.search(self._task):
                method = method.replace("value_counts", "")
            if shows_text(showing.own_code, name):
                continue
            if stale_literals.RANKS.search(method):
                yield name, "rank", showing
                return
            if showing.is_answer or _GROUPS.search(showing.own_code) or "groupby" in method:
                yield name, "text", showing
                return


def _searched(showing: _Showing, is_distinct: bool) -> str:
    """The part of an output in which a figure is sought.

    A table is full of small numbers, so those count only outside one. pandas pads a table's rows.
    """
    return "\n".join(line for line in showing.text.split("\n") if is_distinct or "  " not in line)
