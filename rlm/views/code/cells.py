"""Everything that shaped the kernel's variables up to a run's answer, in order, read from the journal."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rlm import events as e
from rlm.store.journal import Events
from rlm.support.text import one_line
from rlm.views.code.dependencies import Dependencies, Executed, behind
from rlm.views.code.statements import split_at, statements_of
from rlm.views.steps import Step, steps_of
from rlm_kernels.reports import Changes, StepReport

Functions = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True, kw_only=True)
class Cell:
    """A step, or a person's cell, whose number is 0."""

    step: Step
    run: int
    needed: bool = False
    """Whether the answer builds on one of its statements."""
    line: int | None = None
    """The top-level line at which it ended early, if that is known."""
    reads: tuple[str, ...] = ()
    seq: int = 0
    """The number of the event that ended it."""
    report: StepReport | None = None
    changes: Changes = field(default_factory=Changes)
    functions: Functions = field(default_factory=dict)
    helper: bool = False
    answers: bool = False
    refusal: str = ""
    """Why the answer that it gave was sent back."""
    unrepeatable: str = ""
    """Why a person's cell cannot be replayed."""

    @property
    def title(self) -> str:
        if self.helper:
            return "A stored helper"
        return f"Step {self.step.number}" if self.step.number else "A person's cell"

    @property
    def is_persons(self) -> bool:
        return not (self.step.number or self.helper)

    @property
    def changed(self) -> tuple[str, ...]:
        return (*self.changes.bound, *self.changes.deleted)

    @property
    def sets(self) -> str:
        """The variables that it bound, modules aside."""
        return ", ".join(name for name, shape in self.changes.bound.items() if shape)

    @property
    def printed(self) -> str:
        """Its output, less the text that only stands in for a table or a plot."""
        report = self.report
        if report is None or not report.displays or self.step.status == "undone":
            return self.step.output
        plots = {display.stand_in for display in report.displays if display.png}
        lines = [line for line in report.output.splitlines() if line not in plots]
        stands_in = any(display.rows for display in report.displays) or (report.value or "").startswith(
            ("<", "[<")
        )
        return "\n".join([*lines, *([] if stands_in or not report.value else [report.value])])

    @property
    def remark(self) -> str:
        if self.unrepeatable:
            return f"it cannot be replayed, since {self.unrepeatable}"
        line = f" at line {self.report.line}" if self.report and self.report.line else ""
        remarks = {
            "error": f"failed{line}",
            "timeout": f"interrupted{line}" if self.report and self.report.cause else f"timed out{line}",
            "stopped": "" if self.answers else f"stopped{line}",
            "undone": "rolled back",
            "not_run": "not run",
        }
        return "its answer was sent back" if self.refusal else remarks.get(self.step.status, "")

    @property
    def rerun(self) -> str:
        """The code to run again, if any.

        A step also acts through files and modules, which `needed` cannot see, so every step counts.
        A person's cell may do anything, so it counts only if it left something behind.
        """
        step = self.step
        if not step.number:
            counts = self.needed or (self.changed and step.status == "ok")
            return step.code if counts and not self.unrepeatable else ""
        if step.status == "timeout":
            finished, _ = split_at(statements_of(step.code), self.line, step.status)
            return "\n".join(statement.code for statement in finished)
        return "" if step.status in ("undone", "not_run") else step.code


@dataclass(frozen=True, kw_only=True)
class Binding:
    """What the host did to the variables itself."""

    inputs: tuple[e.StoredInput, ...] = ()
    values: Mapping[str, Any] = field(default_factory=dict)
    """The values that it bound, encoded."""
    lost: tuple[str, ...] = ()


def dependencies_of(entries: Sequence[Cell | Binding], answering: Cell | None) -> Dependencies:
    """What the statements of these cells build on.

    Each cell is keyed by its place in `entries`. All of the answering cell's code counts.
    """
    found = Dependencies()
    for at, entry in enumerate(entries):
        if isinstance(entry, Binding):
            found.add_inputs(stored.name for stored in entry.inputs)
            found.add_values(entry.values)
            found.drop(entry.lost)
        elif entry.step.status not in ("undone", "not_run"):
            status = "ok" if entry is answering else entry.step.status
            found.add_cell(at, entry.step.code, status, entry.line, reads=entry.reads, changed=entry.changed)
            found.drop(entry.changes.deleted)
    return found


def answering_in(statements: list[Executed]) -> list[Executed]:
    """The statements of a cell that can give the answer."""
    return [executed for executed in statements if "final" in executed.calls] or statements


class RunCells:
    def __init__(self, events: Events, run: int | None = None, answer: e.Answered | None = None) -> None:
        """Read the cells of `run`, by default the latest, and of the runs whose variables it inherited.

        `answer` is one that is still being judged. By default it is the one that was accepted.
        """
        self.events, self.run = events, events.run_numbered(run)
        finished = None if answer else events.last(e.RunFinished, self.run)
        accepted = (
            answer for answer in events.of(e.Answered, self.run) if finished and answer.seq == finished.answer
        )
        self.answer = answer or next(accepted, None)
        end = finished.seq if finished and self.answer else len(events.events)
        self._past = [event for event in events.events[:end] if event.run <= self.run]
        entries = list(self._read())
        numbered = {entry.step.number: entry for entry in entries if isinstance(entry, Cell)}
        answering = numbered.get(self.answer.step) if self.answer else None
        self._statements = dependencies_of(entries, answering).cells
        own = self._statements.get(entries.index(answering), []) if answering else []
        self._needed = behind(answering_in(own))
        needed = {executed.cell for executed in self._needed}
        self.entries: list[Cell | Binding] = [
            replace(entry, needed=True) if isinstance(entry, Cell) and at in needed else entry
            for at, entry in enumerate(entries)
        ]

    def behind_answer(self) -> Iterator[tuple[Cell, Executed]]:
        """The statements that the answer builds on, in order, each with its cell."""
        for at, statements in self._statements.items():
            cell = self.entries[at]
            assert isinstance(cell, Cell)
            yield from ((cell, executed) for executed in statements if executed in self._needed)

    @property
    def cells(self) -> list[Cell]:
        return [entry for entry in self.entries if isinstance(entry, Cell)]

    @property
    def inputs(self) -> list[e.StoredInput]:
        """The inputs in order. A name comes twice if it was given again for a later question."""
        return [stored for entry in self.entries if isinstance(entry, Binding) for stored in entry.inputs]

    @property
    def loads(self) -> list[e.FilesLoaded]:
        """What steps read beyond the inputs' values."""
        return [load for load in self.events.of(e.FilesLoaded) if load.run <= self.run]

    @property
    def calls(self) -> list[e.HostCalled]:
        again = {cell.step.number for cell in self.cells if cell.rerun}
        return [call for call in self._past if isinstance(call, e.HostCalled) and (call.step or 0) in again]

    @property
    def had_cluster(self) -> bool:
        """Whether the session used a cluster. A re-run then gets Dask DataFrames too, in one process."""
        return bool(self.events.of(e.SessionStarted)[0].settings.get("cluster"))

    def scratch(self, steps: Iterable[Cell]) -> list[Cell]:
        """People's cells on which neither the answer nor any of these steps builds."""
        cells = {at: entry for at, entry in enumerate(self.entries) if isinstance(entry, Cell)}
        numbers = {cell.step.number for cell in steps} - {0}
        own = (self._statements.get(at, ()) for at, cell in cells.items() if cell.step.number in numbers)
        used = {executed.cell for executed in behind(itertools.chain.from_iterable(own))}
        return [cell for at, cell in cells.items() if cell.is_persons and not (cell.needed or at in used)]

    def by_people(self) -> list[str]:
        """A warning for each person's cell that set or changed a variable which the answer builds on."""
        warnings, agents = [], set[str]()
        for at, entry in enumerate(self.entries):
            if isinstance(entry, Binding):
                agents.update(stored.name for stored in entry.inputs)
            elif not entry.is_persons:
                agents.update(entry.changes.bound)
            elif entry.needed and (used := self._used_from(at, entry)):
                verbs = {"changed": used & agents, "set": used - agents}
                did = " and ".join(
                    f"{verb} {', '.join(sorted(names))}" for verb, names in verbs.items() if names
                )
                how = f"That cannot be replayed, since {entry.unrepeatable}. " if entry.unrepeatable else ""
                code = one_line(entry.step.code.strip().replace("\n", "; "), 200)
                warnings.append(f"A person {did}, which the answer uses. {how}The cell: {code}")
        return warnings

    def _used_from(self, at: int, cell: Cell) -> set[str]:
        """The variables, modules aside, that a cell changed and that a later one behind the answer read."""
        unread = {name for name, shape in cell.changes.bound.items() if shape}
        used = set()
        for later in self.entries[at + 1 :]:
            if isinstance(later, Cell):
                used |= unread.intersection(later.reads if later.needed else ())
                unread -= set(later.changed).difference(later.reads)
        needed = (executed for executed in self._statements[at] if executed in self._needed)
        return used.intersection(name for executed in needed for name in executed.writes)

    @property
    def needs_watching(self) -> bool:
        """Whether a step cited lines by what the row checks knew, so that they must watch a re-run too."""
        return any(cell.report and cell.report.needs_watching for cell in self.cells)

    def _read(self) -> Iterator[Cell | Binding]:
        steps = {step.number: step for step in steps_of(self.events)}
        ended = {event.step: event for event in self._past if isinstance(event, e.StepFinished)}
        refusals = {event.step: event.reason for event in self.events.of(e.AnswerRefused)}
        answering = {event.step for event in self.events.of(e.Answered)}
        offered = (event.functions for event in self.events.of(e.StepStarted))
        functions: Functions = next(filter(None, offered), {})
        for event in self._past:
            if isinstance(event, e.StepStarted) and event.functions:
                functions = event.functions
            match event:
                case e.InputsAdded():
                    yield Binding(inputs=event.inputs)
                case e.Committed() if event.values:
                    yield Binding(values=event.values)
                case e.KernelRestored() if event.lost:
                    yield Binding(lost=tuple(event.lost))
                case e.StepFinished(report=report):
                    yield Cell(
                        step=steps[event.step],
                        run=event.run,
                        line=report.statement_line or report.line,
                        reads=report.reads,
                        seq=event.seq,
                        report=report,
                        changes=report.changes,
                        functions=functions,
                        answers=event.step in answering,
                        refusal=refusals.get(event.step, ""),
                    )
                case e.StepStarted() | e.ReplyRefused() if event.step not in ended:
                    yield Cell(step=steps[event.step], run=event.run)
                case e.PersonRan(cell=cell):
                    yield Cell(
                        step=Step(0, "", cell.code, status="error" if cell.failed else "ok"),
                        run=event.run,
                        reads=cell.reads,
                        seq=event.seq,
                        changes=cell.changes,
                        helper=event.helper,
                        unrepeatable=cell.unrepeatable,
                        functions=functions,
                    )
