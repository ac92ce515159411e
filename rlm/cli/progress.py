"""A run as it happens, on stderr."""

from __future__ import annotations

from rich.text import Text

from contextfields.support.shape import counted
from rlm import events as e
from rlm.presentation.jsonable import as_text
from rlm.presentation.screen import Screen, colour_of
from rlm.store.folder import SessionFolder
from rlm.store.journal import Events
from rlm.support.text import clip, one_line
from rlm.views.code.cells import RunCells
from rlm.views.outcome import other_warnings
from rlm.views.result import Result, read_result
from rlm.views.steps import failure_of, shown
from rlm.views.usage import usage_of

_NOTES = 20


class Progress:
    def __init__(self, *, quiet: bool = False) -> None:
        self._screen = Screen(stderr=True)
        self._quiet = quiet
        self._status = self._screen.status("Starting")
        self._events: Events | None = None

    def __enter__(self) -> Progress:
        if self._screen.is_terminal and not self._quiet:
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()

    def __call__(self, event: e.Event) -> None:
        self._events = self._events or Events(event.session_id)
        if event.session_id == self._events.session_id:
            self._events.add(event)
            if not self._quiet:
                self._show(event, self._events)

    def result(self) -> Result | None:
        """The result so far of a run that was cancelled, and so returned none."""
        if self._events is None or (finished := self._events.last(e.RunFinished)) is None:
            return None
        is_whole = self._events.of(e.SessionStarted)
        events = self._events if is_whole else SessionFolder.find(self._events.session_id).read()
        return read_result(events, run=finished.run)

    def conclude(self, result: Result, *, stored: bool) -> None:
        say = self._screen.say
        if result.answered and not self._quiet:
            say("\nThe answer comes from:", "bold")
            self._screen.code("\n".join(_code_behind(result)))
        for item in [] if self._quiet else result.evidence:
            if item.kind in ("check", "accept", "review") and item.status != "replaced":
                say(one_line(str(item), 300), "" if item.observed else "dim")
        for warning in other_warnings(result):
            say(f"warning: {warning}", "yellow")
        if result.status == "halted" and result.candidate is not None:
            say(f"Best draft, not accepted: {clip(as_text(result.candidate), 1000)}")
        if not self._quiet or result.status != "completed":
            say(": ".join(filter(None, (result.status, result.reason))), f"bold {colour_of(result.status)}")
            count = len(result.steps)
            say(f"{counted(count, 'step')}, {result.usage}, session {result.session_id}", "dim")
        finished = result._events.last(e.RunFinished, result._run)
        if stored and result.status in ("halted", "failed") and not (finished and finished.has_advice):
            say(f"To resume: rlm resume {result.session_id}", "dim")

    def _show(self, event: e.Event, events: Events) -> None:
        say = self._screen.say
        match event:
            case e.RunStarted() | e.RunResumed():
                say(f"session {event.session_id}", "dim")
            case e.InputsAdded():
                for stored in event.inputs:
                    say(f"{stored.name}: {stored.shape}", "bold")
                    self._notes(stored)
            case e.RerunPlanned():
                say(f"Against session {event.source}:", "bold")
                for name, change in (
                    (name, change) for name, changes in event.changes.items() for change in changes
                ):
                    say(f"{name}: {change}", indent=2)
            case e.FilesLoaded():
                say(f"Read {event.name}", "dim")
                self._notes(event)
            case e.Warned(lasting=True):
                say(event.text, "yellow")
            case e.BudgetChecked():
                self._status.update("Waiting for the model")
            case e.ModelActive():
                self._status.update(f"The model is {event.activity}")
            case e.ModelFailed(outcome="retried", role="actor"):
                say(f"Trying again: {one_line(event.error, 200)}", "dim")
                self._status.update("Waiting for the model")
            case e.StepStarted():
                say(f"\nStep {event.step} ({usage_of(events.of(e.Spending, event.run))} so far)", "bold")
                self._screen.code(event.code)
                self._status.update("Running")
            case e.StepFinished(report=report):
                self._screen.quote(clip(shown(event.report), 1500))
                self._screen.quote(failure_of(report) or "", "red")
                for concern in report.concerns:
                    self._screen.quote(f"Row check: {concern}", "yellow")
            case e.OpinionGiven(failure="", difference=""):
                say("A second solver has the same answer.", "dim")
            case e.ReplyRefused() | e.AnswerRefused():
                say(f"\nStep {event.step}: {clip(event.reason, 1500)}", "yellow")
            case e.KernelRestored():
                say(f"The kernel was restarted, because {event.cause}.", "yellow")
            case e.Compacted() if event.folded_steps:
                say(f"{event.folded_steps} earlier steps were folded into a checkpoint.", "dim")
            case e.Signalled():
                say(f"Reminder: {event.detail}.", "yellow" if event.told else "dim")
            case e.Reviewed(repair=False):
                say(f"Review: {event.verdict or 'unavailable'}. {one_line(event.findings, 300)}", "dim")
            case e.Requested():
                self._status.stop()  # The spinner would draw over the question.
            case e.RequestDecided() if self._screen.is_terminal:
                self._status.start()
            case e.ActionSettled():
                self._screen.quote(f"action {event.number}: {event.state}")
            case e.Steered():
                say(f"\nSteered: {one_line(event.text, 200)}", "cyan")
            case e.ChildStarted():
                self._screen.quote(f"{event.role} {event.child}: {one_line(event.task, 100)}")
            case e.KnowledgeLoaded() if event.texts:
                say(f"Loaded ({event.kind}): {one_line(', '.join(event.texts), 200)}", "dim")
            case e.NotesUpdated():
                dropped = len(event.stale) + len(event.wrong) + len(event.evicted)
                say(f"{event.path}: {len(event.added)} added, {dropped} dropped", "dim")
            case e.Progress():
                text = f"{event.label}: {event.done:,} of {event.total:,}, {event.failed:,} failed"
                self._status.update(Text(text)) if self._screen.is_terminal else self._screen.quote(text)

    def _notes(self, loaded: e.StoredInput | e.FilesLoaded) -> None:
        notes = [note for note in loaded.notes if note not in loaded.warnings]
        for warning in loaded.warnings:
            self._screen.say(warning, "yellow", 2)
        for note in notes[:_NOTES]:
            self._screen.say(note, "dim", 2)
        if notes[_NOTES:]:
            self._screen.say(f"and {len(notes) - _NOTES:,} more notes, which `rlm show` prints", "dim", 2)


def _code_behind(result: Result) -> list[str]:
    cells = (cell for cell in RunCells(result._events, result._run).cells if cell.needed)
    behind = [
        f"# {cell.title.lower()}{cell.remark and f' ({cell.remark})'}\n{cell.step.code}" for cell in cells
    ]
    return behind or [step.code for step in result.steps[-1:]]
