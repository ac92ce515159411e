"""Whether the figures that the model typed into an answer have a source that can be trusted."""

import ast
import itertools
import re
from collections.abc import Iterator, Sequence

from contextfields.column_names import words
from rlm.abilities.core import typed_figures as typed
from rlm.events import Answered, InputsAdded, StepFinished
from rlm.store.journal import Events
from rlm.support.printed import (
    FIGURE,
    is_named,
    number,
    shows_about,
    shows_figure,
    shows_text,
    significant_digits,
)
from rlm.support.syntax import tree_of
from rlm.views.steps import shown

_OF_THE_METHOD = {"alpha", "threshold", "confidence", "significance", "tolerance", "cutoff", "method", "seed"}
_SCALED = re.compile(r"(\d+(?:\.\d+)?) ?(million|billion|thousand|bn|m|k|%)(?!\w)", re.IGNORECASE)
_POWERS = {"million": 6, "m": 6, "billion": 9, "bn": 9, "thousand": 3, "k": 3, "%": -2}


class TypedFigures:
    """The figures that the model typed into an answer, and that have no sound source.

    Attributes:
        unseen: Those that no step showed, and that are not the task's, an input's text's or the method's.
        doubted: Those that a step showed along with a concern about its rows, each with that step.
    """

    def __init__(self, journal: Events, answer: Answered, task: str) -> None:
        self._journal, self._calls = journal, typed.calls_behind(journal, answer)
        self._steps = [step for step in journal.of(StepFinished) if step.step <= answer.step]
        drafts = typed.typed_drafts(journal, answer).values()
        figures = dict.fromkeys(itertools.chain(typed.figures_of(self._calls), *drafts))
        harmless = self._harmless() if figures else set()
        self.unseen: list[str] = []
        self.doubted: dict[str, int] = {}
        for figure in (
            written for written in figures if written not in harmless and not is_named(written, task)
        ):
            showing = typed.steps_showing(figure, (step for step in self._steps if step.step < answer.step))
            if doubted := next(filter(_had_concern, showing), None):
                self.doubted[figure] = doubted.step
            elif not (showing or shows_figure(self._summaries(tables=False), figure)):
                self.unseen.append(figure)

    def _harmless(self) -> set[str]:
        parts = [node for call in self._calls for node in call]
        findings = {figure for node in parts for figure in typed.figures_in(self._as_finding(node))}
        harmless = set(typed.figures_of(self._calls)) - findings
        if len(self._calls) > 1:  # The data chose between them, as between a yes and a no.
            harmless |= {"0", "1"}
        if any(isinstance(node, ast.Name) for part in parts for node in ast.walk(part)):
            harmless.update(_of_the_method(self._steps))
        return harmless

    def _as_finding(self, node: ast.expr) -> ast.expr:
        """Strips a literal of what is no finding.

        That is dates, numbering, names such as "Region 5", and "21.2 million" for a figure that was shown.
        """
        match node:
            case ast.Constant(value=str(text)) if not FIGURE.fullmatch(text):
                is_name = shows_text(self._summaries(tables=True), text)
                node = ast.Constant("" if is_name else _SCALED.sub(self._unless_shown, text))
        return typed.without_numbering(node)

    def _unless_shown(self, scaled: re.Match[str]) -> str:
        figure = number(scaled[1]).scaleb(_POWERS[scaled[2].lower()])
        outputs = (shown(step.report) for step in self._steps[:-1] if not _had_concern(step))
        is_shown = any(shows_about(output, figure, int(figure.as_tuple().exponent)) for output in outputs)
        return " " if is_shown else scaled[0]

    def _summaries(self, *, tables: bool) -> str:
        added = self._journal.of(InputsAdded)
        return "\n".join(
            batch.summary for batch in added if tables or not all(each.tabular for each in batch.inputs)
        )


def _had_concern(step: StepFinished) -> bool:
    operations = (operation for account in step.report.accounts for operation in account.operations)
    return bool(step.report.concerns) or any(operation.concern for operation in operations)


def _of_the_method(steps: Sequence[StepFinished]) -> Iterator[str]:
    """Figures that the code computes with, or that an answer labels as a setting. They are no findings."""
    nodes = [node for step in steps if (tree := tree_of(step.code)) for node in ast.walk(tree)]
    operands: list[ast.expr] = []
    for node in nodes:
        match node:
            case ast.Compare() | ast.BinOp() if any(isinstance(part, ast.Name) for part in ast.walk(node)):
                operands += (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
            case ast.Dict(keys=keys, values=values):
                labelled = zip(keys, values, strict=True)
                operands += (
                    value for key, value in labelled if key and words(ast.unparse(key)) & _OF_THE_METHOD
                )
    used = {operand.id for operand in operands if isinstance(operand, ast.Name)}
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if name in used and _is_setting(value):
                operands.append(value)
    return (figure for operand in operands for figure in typed.figures_in(operand))


def _is_setting(value: ast.expr) -> bool:
    """Whether a value looks like a rate or a limit, which has few digits. A made-up total has many."""
    return all(significant_digits(figure) <= 3 for figure in typed.figures_in(value))
