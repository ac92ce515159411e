"""With `ContextField(samples=False)`, keeps cell values out of all that the runtime itself tells a model.

Whatever may be a value stands between « and », and is taken out on the way to a prompt. People see it all.
What the model's own code prints or raises is not touched.
"""

import weakref
from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel

from contextfields.notes import without_values
from rlm import events as e
from rlm.store.journal import Events
from rlm.support.cell_values import marked, words_in
from rlm.views.steps import shown
from rlm_kernels.reports import Changes, StepReport

M = TypeVar("M", bound=BaseModel)


class Withholding:
    """Keeps a session's cell values out of what the runtime tells the model, for `samples=False`.

    While `is_on` is false, every method gives back what it was given.
    """

    def __init__(self, journal: Events) -> None:
        self.is_on = False
        self.parent: Withholding | None = None
        """The parent agent's withholding. The columns of a child's inputs may be values of the parent's."""
        self._journal = weakref.proxy(journal)
        self._words: set[str] = set()
        self._read = 0

    def text(self, text: str) -> str:
        """A message about the data, without the values, figures and unknown labels that it may hold."""
        return without_values(marked(text, self._known(), has_figures=True)) if self.is_on else text

    def labels(self, text: str) -> str:
        """A shape or a summary, less the labels that may be values, as those of a pivot's columns are."""
        return without_values(marked(text, self._known())) if self.is_on else text

    def shapes(self, shapes: Mapping[str, str]) -> dict[str, str]:
        return {name: self.labels(shape) for name, shape in shapes.items()}

    def with_marked_concerns(self, report: StepReport) -> StepReport:
        """A step's report, for the journal. Many messages quote concerns, so they are marked here, once."""
        if not self.is_on:
            return report

        def mark(concern: str | None) -> str | None:
            return concern and marked(concern, self._known(), has_figures=True)

        accounts = tuple(
            _with(
                account,
                operations=tuple(_with(done, concern=mark(done.concern)) for done in account.operations),
            )
            for account in report.accounts
        )
        return _with(report, concerns=tuple(map(mark, report.concerns)), accounts=accounts)

    def screened(self, event: e.Event) -> e.Event:
        """An event as the prompt may tell of it."""
        if not self.is_on:
            return event
        match event:
            case e.StepFinished(report=report):
                report = _with(report, changes=self._changes(report.changes), error=self.error(report))
                return _with(event, report=report)
            case e.PersonRan(cell=cell):
                return _with(event, cell=_with(cell, changes=self._changes(cell.changes)))
            case e.KernelRestored():
                return _with(event, variables=self.shapes(event.variables))
            case e.Told(by_user=False):
                return _with(event, text=without_values(event.text))
            case e.AnswerRefused():
                return _with(event, reason=without_values(event.reason))
            case e.RerunPlanned():
                return _with(event, structural=tuple(map(without_values, event.structural)))
            case e.Compacted():
                return _with(event, recap=without_values(event.recap))
        return event

    def _changes(self, changes: Changes) -> Changes:
        return _with(changes, bound=self.shapes(changes.bound))

    def error(self, report: StepReport) -> str | None:
        """A step's error, less the labels in the hints that follow what the step itself raised."""
        if not (self.is_on and report.error and report.cause):
            return report.error
        before, cause, hints = report.error.partition(report.cause)
        return before + cause + self.labels(hints)

    def _known(self) -> set[str]:
        """The words of the inputs' summaries and columns, and those that a model has read or written."""
        for event in self._journal.since(self._read):
            self._words |= words_in(_open_text(event, with_columns=self.parent is None))
            self._read = event.seq
        return self._words | self.parent._known() if self.parent else self._words


def _open_text(event: e.Event, *, with_columns: bool) -> str:
    match event:
        case e.InputsAdded() if not with_columns:
            return event.summary
        case e.InputsAdded():
            tables = (table for stored in event.inputs for table in (stored.profile or {}).items())
            names = (f"{name} {' '.join(table['columns'])}" for name, table in tables)
            return " ".join([event.summary, *(stored.shape for stored in event.inputs), *names])
        case e.RunStarted():
            return event.task
        case e.StepStarted():
            return event.code
        case e.StepFinished(report=report):
            return f"{shown(report)} {' '.join(report.changes.bound)}"
        case e.PersonRan(cell=cell):
            return " ".join(cell.changes.bound)
    return ""


def _with(model: M, **fields: object) -> M:
    return model.model_copy(update=fields)


_sessions: weakref.WeakKeyDictionary[Events, Withholding] = weakref.WeakKeyDictionary()


def withholding_of(journal: Events) -> Withholding:
    return _sessions.setdefault(journal, Withholding(journal))
