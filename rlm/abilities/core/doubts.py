"""Makes an answer `uncertain` if it rests on a known doubt. Where the model can help, it goes back once."""

import ast
import itertools
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from rlm import events as e
from rlm.abilities.ability import Ability, Verdict
from rlm.abilities.core import reserves
from rlm.abilities.core.figure_sources import TypedFigures
from rlm.abilities.core.typed_figures import typed_warning
from rlm.abilities.handle import RunHandle
from rlm.support.names import FETCHING, tools_among
from rlm.support.printed import FIGURE, is_named, shows_figure
from rlm.views import session_state
from rlm.views.code.cells import Cell, RunCells
from rlm.views.code.dependencies import Executed, behind
from rlm.views.code.effects import FILES
from rlm.views.code.statements import statements_of
from rlm.views.steps import shown

_CAUSE = "doubts"
_BRINGS_DATA = {"load", "files", *FETCHING, FILES}
_TABLES = ("DataFrame", "Series", "StringIO")
_COMPUTE_IT = "Compute it from the inputs."
_USE_THE_INPUT = "Work on the real data: `inputs.NAME` gives each input as it was."


class _Found(NamedTuple):
    text: str
    advice: str = ""
    """What the model can do about it, if anything."""


class Doubts(Ability):
    async def judge(self, answer: e.Answered) -> Verdict:
        run, found = self.run, list(dict.fromkeys(_Search(self.run, answer).all()))
        gap = " ".join(doubt.text for doubt in found)
        advice = "\n".join(f"- {doubt.text} {doubt.advice}" for doubt in found if doubt.advice)
        was_sent_back = any(refused.cause == _CAUSE for refused in run.of(e.AnswerRefused))
        if not advice or answer.uncertain or was_sent_back or not reserves.can_send_back(run):
            return Verdict(gap=gap or None)
        return Verdict(
            refusal=f"final() is on hold:\n{advice}\nThen call final() again. If the data cannot give the "
            'answer, or the sources disagree, say so with final(value, uncertain="why").',
            cause=_CAUSE,
            gap=gap,
            is_advice=True,
        )

    async def finish(self, status: e.Status) -> None:
        if status == "uncertain" and (answer := self.run.last(e.Answered)):
            for doubt in _Search(self.run, answer).made_up_data():
                self.run.warn(doubt.text)


class _Search:
    """Looks for the doubts that bear on one answer.

    Most answers have none to look into, so what they build on is worked out only on demand.
    """

    def __init__(self, run: RunHandle, answer: e.Answered) -> None:
        self._run, self._journal, self._answer = run, run.journal, answer
        self._inputs = session_state.stored_inputs(run.journal)

    def all(self) -> Iterator[_Found]:
        yield from self._typed_figures()
        yield from self.made_up_data()
        yield from self._earlier_answers()
        yield from self._warned()
        yield from self._cut_prompts()

    def made_up_data(self) -> Iterator[_Found]:
        steps = self._journal.of(e.StepFinished) if self._inputs else ()
        if not any(step.report.changed_inputs or any(map(step.code.__contains__, _TABLES)) for step in steps):
            return
        changed = {name for step in steps for name in step.report.changed_inputs}
        has_data = any(self._brings_data(executed) for _, executed in self._behind)
        for cell, executed in self._behind:
            if cell.report is None or self._has_given_figures(executed):
                continue
            replaced = executed.statement.effects.binds & changed
            if replaced and not any(map(self._brings_data, behind([executed]))):
                text = f"{cell.title} replaced the input `{min(replaced)}` with a value from no input."
                yield _Found(text, _USE_THE_INPUT)
            elif not has_data and executed.statement.names.intersection(_TABLES) and _numbers_in(executed):
                text = f"The answer comes from a table that {cell.title.lower()} made up, and from no input."
                yield _Found(text, _USE_THE_INPUT)

    def _typed_figures(self) -> Iterator[_Found]:
        if not self._inputs:
            return
        figures = TypedFigures(self._journal, self._answer, self._asked)
        if figures.unseen:
            yield _Found(typed_warning(figures.unseen, "its answer", was_shown=False), _COMPUTE_IT)
        for figure, step in itertools.islice(figures.doubted.items(), 1):
            text = (
                f"The model typed {figure} into its answer. It is from step {step}, which had a row concern."
            )
            yield _Found(text, _COMPUTE_IT)

    def _earlier_answers(self) -> Iterator[_Found]:
        """Finds the earlier answers that this one builds on, and that the model had called uncertain."""
        accepted = {finished.answer for finished in self._journal.of(e.RunFinished)}
        codes = {step.step: step.code for step in self._journal.of(e.StepFinished)}
        for earlier in (
            answer for answer in self._journal.of(e.Answered) if answer.uncertain and answer.seq in accepted
        ):
            names = _answered_names(codes.get(earlier.step, ""))
            before = {
                executed
                for cell, executed in self._behind
                if 0 < cell.step.number <= earlier.step and executed.writes & names
            }
            if any(
                executed.needs & before for cell, executed in self._behind if cell.step.number > earlier.step
            ):
                yield _Found(f"It builds on an earlier answer, which was uncertain: {earlier.uncertain}")

    def _warned(self) -> Iterator[_Found]:
        for warned in self._journal.of(e.Warned):
            if (doubt := warned.doubt) is None:
                continue
            if doubt.step is None:
                yield from [_Found(warned.text)] if warned.run == self._run.number else ()
            elif self._builds_on(doubt.step, doubt.function):
                if not doubt.prompts:
                    yield _Found(warned.text)
                elif self._is_unanswered(warned):
                    yield _Found(warned.text, "Ask for those items again, with the same prompts.")

    def _is_unanswered(self, warned: e.Warned) -> bool:
        """Whether one of a warning's failed prompts has had no good reply in a step behind the answer."""
        assert warned.doubt
        failed, steps = set(warned.doubt.prompts), {cell.step.number for cell, _ in self._behind}
        for event in self._journal.since(warned.seq):
            if isinstance(event, e.ModelCalled) and event.step in steps:
                failed.discard(event.key)
            elif isinstance(event, e.Warned) and event.doubt:
                failed |= set(event.doubt.prompts) & set(warned.doubt.prompts)
        return bool(failed)

    def _cut_prompts(self) -> Iterator[_Found]:
        for call in (call for call in self._journal.of(e.ModelCalled) if call.prompt_cut):
            if (call.run == self._run.number and call.role != "sub") or self._builds_on(call.step or 0):
                whose = "a sub-call's prompt" if call.role == "sub" else "a prompt"
                yield _Found(f"The server cut {whose}, so {call.model} did not read all of it.")

    def _builds_on(self, step: int, function: str = "") -> bool:
        own = (executed for cell, executed in self._behind if cell.step.number == step)
        return any(not function or function in executed.calls for executed in own)

    def _brings_data(self, executed: Executed) -> bool:
        """Whether a statement brings in real data.

        One that reads a file and also builds a table is taken to fall back on that table.
        """
        sources = self._sources - ({FILES} if executed.statement.names.intersection(_TABLES) else set())
        return bool(executed.inputs or executed.calls & sources or executed.cell in self._peoples)

    def _has_given_figures(self, executed: Executed) -> bool:
        """Whether a statement's figures were read in a text, or are in the task, as "20%" may be."""
        figures, texts = _numbers_in(executed), self._texts_read
        return bool(figures) and all(
            is_named(figure, self._asked) or shows_figure(texts, figure) for figure in figures
        )

    @cached_property
    def _texts_read(self) -> str:
        """All that the model was shown, if any input is no table. Tables give no cause to copy figures."""
        if all(stored.tabular for stored in self._inputs.values()):
            return ""
        steps = (
            step for step in self._journal.of(e.StepFinished) if not any(map(step.code.__contains__, _TABLES))
        )
        summaries = (added.summary for added in self._journal.of(e.InputsAdded))
        return "\n".join([*summaries, *(shown(step.report) for step in steps)])

    @cached_property
    def _asked(self) -> str:
        return session_state.users_words(self._journal)

    @cached_property
    def _behind(self) -> list[tuple[Cell, Executed]]:
        return list(RunCells(self._journal, self._run.number, self._answer).behind_answer())

    @cached_property
    def _peoples(self) -> set[int]:
        return {executed.cell for cell, executed in self._behind if not cell.step.number}

    @cached_property
    def _sources(self) -> set[str]:
        return _BRINGS_DATA | tools_among(name for cell, _ in self._behind for name in cell.functions)


def _answered_names(code: str) -> set[str]:
    """The variables that this code passes to `final` as they are."""
    names = set()
    for node in (node for statement in statements_of(code) for node in statement.walk()):
        match node:
            case ast.Call(func=ast.Name(id="final"), args=[ast.Name(id=name), *_]):
                names.add(name)
    return names


def _numbers_in(executed: Executed) -> list[str]:
    """The figures that are typed into a statement, including those in a table that is typed as text."""
    constants = [node.value for node in executed.statement.walk() if isinstance(node, ast.Constant)]
    texts = (value for value in constants if isinstance(value, str) and "\n" in value)
    numbers = [repr(value) for value in constants if type(value) in (int, float)]
    return list(filter(FIGURE.fullmatch, numbers)) + [
        figure for text in texts for figure in re.findall(r"\d+(?:\.\d+)?", text)
    ]
