"""`rlm show`: a run in the terminal."""

import itertools
import time

from contextfields.support.shape import counted
from rlm.events import FilesLoaded, StoredInput
from rlm.presentation.screen import Screen, colour_of
from rlm.support.text import clip
from rlm.views.code.cells import Cell
from rlm.views.outcome import other_warnings
from rlm.views.report.drawing import draw
from rlm.views.report.run_report import RunReport

_ROWS, _OUTPUT_CHARS, _FILES = 50, 1500, 3


class View:
    def __init__(self, report: RunReport, *, everything: bool = False) -> None:
        """Prepare to print a run. With `everything`, nothing is folded or cut."""
        self._report, self._result, self._everything = report, report.result, everything
        self._screen = Screen()
        self._say = self._screen.say

    def show(self) -> None:
        """Print the whole run. The answer comes last, where the eye lands when the scrolling stops."""
        report = self._report
        self._say(report.question or "No question yet", "bold")
        for text in report.instructions:
            self._say(f"Added during the run: {text}")
        started = report.started
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(started.time)) if started else ""
        runs = f"run {report.work.run} of {report.events.run}" if report.events.run > 1 else ""
        facts = (f"session {self._result.session_id}", runs, when, report.models)
        self._say(" · ".join(filter(None, facts)), "dim")
        self._inputs()
        if plan := report.rerun:
            self._heading(f"What changed in the data. The steps are those of {report.origin_of_steps}")
            for name, changes in plan.changes.items():
                for change in changes:
                    self._say(f"{name}: {change}", indent=2)
        self._steps()
        self._rows()
        self.conclude()

    def conclude(self) -> None:
        report, result = self._report, self._result
        self._evidence()
        self._deliveries()
        if report.answer_heading:
            self._heading(report.answer_heading)
            draw(self._screen, report.answer(10**9 if self._everything else _ROWS), 2)
        self._say("")
        if report.second_opinion:
            self._say(report.second_opinion, "dim")
        for warning in other_warnings(result):
            self._say(f"warning: {warning}", "yellow")
        self._say(": ".join(filter(None, (report.state, report.reason))), f"bold {colour_of(report.state)}")
        if result.pending:
            self._say(result.pending.text, indent=2)
            if result.pending.choices:
                self._say(f"Choices: {', '.join(result.pending.choices)}", indent=2)
            self._say(f"To resume: {report.next_command}", "cyan")
        self._say(report.totals, "dim")

    def _inputs(self) -> None:
        if (inputs := self._report.work.inputs) or self._report.work.loads:
            self._heading("Inputs")
        for stored in inputs:
            self._say(f"{stored.name}: {stored.shape}{'' if stored.path else ', passed in memory'}", indent=2)
            self._account(stored)
        for loaded in self._report.work.loads:
            self._say(
                f"{loaded.name}: read {f'in step {loaded.step}' if loaded.step else 'by a person'}", indent=2
            )
            self._account(loaded)

    def _account(self, stored: StoredInput | FilesLoaded) -> None:
        files = stored.files if self._everything else stored.files[:_FILES]
        for file in files:
            digest = file.sha256 and f"sha256 {file.sha256 if self._everything else file.sha256[:12]}"
            self._say(f"{file.path}  {digest or 'not hashed'}", "dim", 4)
        if more := len(stored.files) - len(files):
            self._say(f"and {more:,} more files", "dim", 4)
        for note in stored.notes:
            self._say(note, "yellow" if note in stored.warnings else "dim", 4)

    def _steps(self) -> None:
        for prominent, group in itertools.groupby(self._report.cells, self._report.is_prominent):
            if prominent or self._everything:
                for cell in group:
                    self._cell(cell)
            else:
                self._say(f"\n▸ {self._report.folded(list(group))} (see --all)", "dim")

    def _cell(self, cell: Cell) -> None:
        step = cell.step
        self._heading(cell.title + (cell.remark and f" ({cell.remark})"))
        if step.code:
            self._screen.code(step.code)
        else:
            self._say(step.reply, indent=2)
        for line in self._report.received(cell):
            self._say(f"← {line}", "dim", 2)
        for text, style in ((step.output, "dim"), (step.error or cell.refusal, "red")):
            self._screen.quote(self._clipped(text), style)

    def _rows(self) -> None:
        for flow in self._report.flows:
            self._heading(flow.title)
            draw(self._screen, flow.shares, 2)
            for lines in flow.lines:
                self._say(lines, "dim", 2)
        if self._result.row_flow:
            self._heading("Operations on rows")
            draw(self._screen, self._report.operations, 2)

    def _evidence(self) -> None:
        observed = [item for item in self._result.evidence if item.observed]
        claims = [item for item in self._result.evidence if not item.observed]
        for heading, items in (("Observed by code", observed), ("Claims that no code confirms", claims)):
            if items:
                self._heading(heading)
            for item in items:
                label = item.status if item.observed else " ".join(filter(None, (item.kind, item.status)))
                text, style = self._clipped(item.text), colour_of(item.status) if item.observed else "dim"
                detail = "; ".join(filter(None, (f"step {item.step}", item.detail)))
                self._say(f"{label}: {text} ({detail})", style, 2)

    def _deliveries(self) -> None:
        if self._result.artifacts:
            self._heading("Files")
        for file in self._result.artifacts:
            rows = "" if file.rows is None else f"{counted(file.rows, 'row')}, "
            self._say(f"{file.name}: {rows}{file.size:,} bytes", indent=2)
            self._say(str(file.path), "dim", 4)
        if actions := self._report.actions:
            self._heading("External actions")
        for action in actions:
            call = self._report.call_of(action)
            call = call if self._everything else clip(call, 300)
            self._say(f"{action.state}: {call}", colour_of(action.state), 2)

    def _clipped(self, text: str) -> str:
        return text if self._everything else clip(text, _OUTPUT_CHARS, "see --all")

    def _heading(self, text: str) -> None:
        self._say(f"\n{text}", "bold cyan")
