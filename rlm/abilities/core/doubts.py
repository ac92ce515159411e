"""Makes an answer `uncertain` if it rests on a known doubt. Where the model can help, it goes back once."""

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from rlm import events as e
from rlm.abilities.ability import Ability, Verdict
from rlm.abilities.core import reserves
from rlm.abilities.core.typed_figures import figures_without_source, typed_warning
from rlm.abilities.handle import RunHandle
from rlm.support.names import tools_among
from rlm.support.printed import is_named
from rlm.views import positions
from rlm.views.cells import Cell, RunCells
from rlm.views.dependencies import Executed, behind
from rlm.views.effects import FILES

_CAUSE = "doubts"
_BRINGS_DATA = {"load", "files", "llm_query", "llm_map", "rlm_query", "ask_user", "recall", "history", FILES}
_TABLES = ("DataFrame", "Series")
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
    """Most answers have no doubt to look into, so what they build on is worked out only on demand."""

    def __init__(self, run: RunHandle, answer: e.Answered) -> None:
        self._run, self._journal, self._answer = run, run.journal, answer
        self._inputs = positions.stored_inputs(run.journal)

    def all(self) -> Iterator[_Found]:
        yield from self._typed_figures()
        yield from self.made_up_data()
        yield from self._warned()
        yield from self._cut_prompts()

    def made_up_data(self) -> Iterator[_Found]:
        steps = self._journal.of(e.StepFinished) if self._inputs else ()
        if not any(step.report.changed_inputs or any(map(step.code.__contains__, _TABLES)) for step in steps):
            return
        has_data = any(self._brings_data(executed) for _, executed in self._behind)
        for cell, executed in self._behind:
            if cell.report is None or self._is_asked(executed):
                continue
            replaced = executed.statement.effects.sets & self._inputs.keys()
            if replaced and not any(map(self._brings_data, behind([executed]))):
                text = f"{cell.title} replaced the input `{min(replaced)}` with a value from no input."
                yield _Found(text, _USE_THE_INPUT)
            elif not has_data and executed.statement.names.intersection(_TABLES) and _numbers_in(executed):
                text = f"The answer comes from a table that {cell.title.lower()} made up, and from no input."
                yield _Found(text, _USE_THE_INPUT)

    def _typed_figures(self) -> Iterator[_Found]:
        if self._inputs and (figures := figures_without_source(self._journal, self._answer, self._asked)):
            yield _Found(typed_warning(figures, "its answer", was_shown=False), "Compute it from the inputs.")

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
        """Whether one of its prompts has had no good reply since, in a step behind the answer."""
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
        return bool(executed.inputs or executed.calls & self._sources or executed.cell in self._peoples)

    def _is_asked(self, executed: Executed) -> bool:
        """Whether the task itself gave the figures, as in "What if the rate is 20%?"."""
        figures = _numbers_in(executed)
        return bool(figures) and all(is_named(figure, self._asked) for figure in figures)

    @cached_property
    def _asked(self) -> str:
        return positions.users_words(self._journal)

    @cached_property
    def _behind(self) -> list[tuple[Cell, Executed]]:
        return list(RunCells(self._journal, self._run.number, self._answer).behind_answer())

    @cached_property
    def _peoples(self) -> set[int]:
        return {executed.cell for cell, executed in self._behind if not cell.step.number}

    @cached_property
    def _sources(self) -> set[str]:
        return _BRINGS_DATA | tools_among(name for cell, _ in self._behind for name in cell.functions)


def _numbers_in(executed: Executed) -> list[str]:
    constants = (node.value for node in executed.statement.walk() if isinstance(node, ast.Constant))
    return [repr(value) for value in constants if type(value) in (int, float)]
