"""A run retold for a model that is to learn from it."""

import ast
import functools
import re
from dataclasses import dataclass

from rlm import events as e
from rlm.context.wording import Redact, delimited
from rlm.presentation.jsonable import as_text
from rlm.store.journal import Events
from rlm.support.syntax import tree_of
from rlm.support.text import clip, one_line
from rlm.views.steps import Step, steps_of
from rlm_kernels import codec

_WORD = re.compile(r"[^\W_]+")
_FIGURE = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?")
_HIDDEN = "…"
_OUTPUT_CHARS, _CODE_CHARS, _ITEMS = 800, 1500, 100


@dataclass(frozen=True)
class RunStory:
    """A run's task, steps and ending, as text for a model.

    Without `values`, it holds no output, message or answer, and code is masked where it may quote one.
    """

    events: Events
    run: int
    redact: Redact
    values: bool

    def text(self, chars: int) -> str:
        started = self.events.last(e.RunStarted, self.run)
        summaries = "\n".join(added.summary for added in self.events.of(e.InputsAdded))
        head = [
            f"Task: {self._fit(started.task if started else '', chars // 8)}",
            self._fit(summaries, chars // 5),
        ]
        tail = self._fit("\n".join(self._conduct()), chars // 5)
        steps = "\n".join(map(self._step, steps_of(self.events, self.run)))
        room = chars - sum(map(len, (*head, tail))) - 30
        return delimited("\n".join(filter(None, (*head, clip(steps, max(room, 0)), tail))))

    def may_quote_values(self, code: str) -> bool:
        unexplained = (figure for figure in figures(code, telling=True) if figure not in self._given)
        return any(unexplained) or not self._shown_words.isdisjoint(_WORD.findall(code.lower()))

    def _fit(self, text: str, chars: int) -> str:
        return clip(self.redact(text), chars)

    def _step(self, step: Step) -> str:
        if not step.code:
            why = f" {self._fit(step.error or '', 300)}" if self.values else ""
            return f"Step {step.number} did not run.{why}"
        code = self._fit(step.code if self.values else self._masked(step.code), _CODE_CHARS)
        lines = [f"Step {step.number} ({'ok' if step.status == 'stopped' else step.status}):", code]
        if self.values:
            lines += [f"-> {self._fit(text, _OUTPUT_CHARS)}" for text in (step.output, step.error) if text]
        elif kind := self._error_types.get(step.number):
            lines.append(f"-> {kind}")
        return "\n".join(lines)

    def _conduct(self) -> list[str]:
        """A line for each tool call, question to the user, child agent, answer and ending."""
        lines, resumed = [], self.events.last(e.RunResumed, self.run)
        for event in self.events.of(e.Event, self.run):
            match event:
                case e.ToolCalled():
                    failure = f" It failed: {event.error}" if event.error else ""
                    lines.append((f"Called the tool {event.name}", value_text(event.arguments) + failure))
                case e.ToolRehearsed():
                    lines.append((f"Took the external action {event.name}", value_text(event.arguments)))
                case e.QuestionRehearsed():
                    lines.append(("Asked the user", f"{event.question} Answer: {event.answer}"))
                case e.ChildStarted():
                    lines.append((f"Delegated to a {event.role} agent", event.task))
                case e.AnswerRefused():
                    lines.append(("Its answer was refused", event.reason))
                case e.Answered():
                    lines.append(("Answered", " ".join([value_text(event.value), *event.warnings])))
                case e.RunFinished() if not resumed or event.seq > resumed.seq:
                    lines.append((f"Ended as {event.status}", event.reason))
        return [
            f"{what}: {one_line(self.redact(detail), 400)}" if self.values and detail else f"{what}."
            for what, detail in lines
        ]

    @functools.cached_property
    def _error_types(self) -> dict[int, str | None]:
        return {
            finished.step: finished.report.error_type for finished in self.events.of(e.StepFinished, self.run)
        }

    @functools.cached_property
    def _given(self) -> str:
        """What the model had without looking at the data."""
        tasks = [started.task for started in self.events.of(e.RunStarted)]
        return "\n".join([*tasks, *(added.summary for added in self.events.of(e.InputsAdded))]).lower()

    @functools.cached_property
    def _shown_words(self) -> set[str]:
        """Words that the model first met in an output, and that may therefore come from a cell."""
        known, shown = set(_WORD.findall(self._given)), set[str]()
        refusals = {refused.step: refused.reason for refused in self.events.of(e.AnswerRefused)}
        for step in steps_of(self.events):
            told = f"{step.output} {step.error or ''} {refusals.get(step.number, '')}"
            known |= set(_WORD.findall(step.code.lower())) - shown
            shown |= set(_WORD.findall(told.lower())) - known
        return shown

    def _masked(self, code: str) -> str:
        if (tree := tree_of(code)) is None:
            return "(code that is not plain Python)"
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and type(node.value) in (str, bytes, int, float):
                quoted = re.escape(str(node.value).lower())
                if not re.search(rf"(?<!\w){quoted}(?!\w)", self._given):
                    node.value = ...
        return _WORD.sub(
            lambda word: _HIDDEN if word[0].lower() in self._shown_words else word[0], ast.unparse(tree)
        )


def figures(text: str, *, telling: bool = False) -> list[str]:
    """The figures in a text.

    `telling` keeps those with three or more significant digits, which are no scale, index or round limit.
    """
    found = _FIGURE.findall(text)
    return [figure for figure in found if not telling or len(re.sub(r"\D", "", figure).strip("0")) >= 3]


def value_text(encoded: object) -> str:
    """An encoded value as text. A long list or table gives only its start."""
    value = codec.decode(encoded)
    return as_text(
        value[:_ITEMS] if isinstance(value, list) else value.head(_ITEMS) if hasattr(value, "head") else value
    )
