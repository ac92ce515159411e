"""What the terminal view, the report and the notebook view all say of a run."""

from __future__ import annotations

import base64
import datetime as dt
import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from contextfields.support.shape import counted
from rlm import events as e
from rlm.presentation.jsonable import as_json
from rlm.support.text import one_line
from rlm.views.actions import Action, actions_of
from rlm.views.code.cells import Cell, RunCells
from rlm.views.listing import state_of
from rlm.views.outcome import RunOutcome
from rlm.views.pending import next_commands
from rlm.views.report import rows
from rlm.views.report.blocks import Block, Grid, Layout
from rlm.views.row_flow import accounts_of
from rlm.views.session_state import scales_of
from rlm_kernels import codec
from rlm_kernels.reports import ValueReport

_NAMED_CELLS, _NAMED_CALLS = 4, 5
_UNFINISHED = {
    "running": "It has not ended yet.",
    "interrupted": "Its host process ended. `rlm resume` goes on with it.",
    "open": "No question has been asked yet.",
    "empty": "No question was asked.",
}


class RunReport:
    def __init__(self, result: RunOutcome, *, driven: bool | None = None, scratch: bool = True) -> None:
        """Gather what the views say of a run.

        For a result read from the store, `driven` is whether a process works on its session now.
        `scratch` keeps people's cells that nothing in the run builds on.
        """
        self.shows_scratch, self.scales = scratch, scales_of(result._events)
        self.result, self.events, self._driven = result, result._events, bool(driven)
        self.work = RunCells(self.events, result._run or None)
        self.started = self.events.last(e.RunStarted, self.work.run)
        is_latest = self.work.run == self.events.run and driven is not None
        self.state = state_of(self.events, driven=self._driven) if is_latest else result.status

    @property
    def question(self) -> str:
        return self.started.task if self.started else ""

    @property
    def reason(self) -> str:
        return _UNFINISHED.get(self.state, self.result.reason)

    @property
    def answer_heading(self) -> str:
        """The heading above the answer. It is empty where there is neither an answer nor a draft."""
        if self.result.answered:
            return "Answer"
        return "" if self.result.candidate is None else "Best draft, not accepted"

    def answer(self, most_rows: int) -> Block:
        return rows.with_lines(self.bare_answer(most_rows), self.account_of(""))

    def bare_answer(self, most_rows: int) -> Block:
        """The answer laid out without the lines that its rows came from."""
        return Layout(most_rows, self.scales).answer(self.result.candidate, self.question)

    def account_of(self, file: str) -> ValueReport | None:
        """What the row checks recorded for a saved file, or for the answer if `file` is empty."""
        if not (file or self.result.answered):
            return None
        return next(
            (account for account in self._accounts if account.to != "check" and account.name == file), None
        )

    @property
    def unchecked(self) -> list[str]:
        """The work behind the answer that the row checks could not see."""
        unseen = (done for done in self.result.row_flow if not done.checked)
        return list(dict.fromkeys(f"In step {done.step}, {done.operation}." for done in unseen))

    @property
    def verify_command(self) -> str:
        command = f"rlm verify {self.events.session_id}"
        return f"{command} --run {self.work.run}" if self.events.run > 1 else command

    @cached_property
    def _accounts(self) -> list[ValueReport]:
        return accounts_of(self.events, self.work.run, self.work.answer)

    @property
    def flows(self) -> list[rows.TableFlow]:
        return rows.table_flows(self._accounts)

    @property
    def operations(self) -> Grid:
        return rows.operations(self.result.row_flow)

    @property
    def second_opinion(self) -> str:
        """A sentence on a second solver that agrees. One that differs is in the run's `reason` instead."""
        opinion, answer = self.events.last(e.OpinionGiven, self.work.run), self.work.answer
        if not (opinion and answer and opinion.step == answer.step) or opinion.difference or opinion.failure:
            return ""
        return f"A second solver, blind to these steps, has the same answer (session {opinion.solver})."

    @property
    def rerun(self) -> e.RerunPlanned | None:
        return self.events.last(e.RerunPlanned) if self.events.of(e.Replayed, self.work.run) else None

    @property
    def origin_of_steps(self) -> str:
        """Where a rerun's steps were taken from."""
        plan = self.rerun
        assert plan
        return (
            f"an export, which names session {plan.source}" if plan.from_export else f"session {plan.source}"
        )

    @cached_property
    def charts(self) -> list[str]:
        """The saved pictures in base64, or else the plots of the last step that drew any."""
        files = (file.path for file in self.result.artifacts if file.name.lower().endswith(".png"))
        saved = [base64.b64encode(path.read_bytes()).decode() for path in files if path.is_file()]
        steps = (step for step in reversed(self.result.steps) if step.status in ("ok", "stopped"))
        drawn = next((step.plots for step in steps if step.plots), ())
        return list(filter(is_png, saved or drawn))

    @property
    def models(self) -> str:
        return ", ".join(self.result.usage.by_model)

    @property
    def seconds(self) -> float | None:
        finished = self.events.last(e.RunFinished, self.work.run)
        return finished.seconds if finished else None

    @property
    def totals(self) -> str:
        took = "" if self.seconds is None else f", {self.seconds:,.1f} s"
        return f"{counted(len(self.result.steps), 'step')}, {self.result.usage}{took}"

    @cached_property
    def cells(self) -> list[Cell]:
        """The cells to show: this run's, people's, and the earlier steps that the answer builds on."""
        run = self.work.run
        cells = (cell for cell in self.work.cells if cell.run == run or cell.needed or cell.is_persons)
        return [cell for cell in cells if cell.seq not in self._scratch]

    @cached_property
    def _scratch(self) -> set[int]:
        if self.shows_scratch:
            return set()
        steps = (cell for cell in self.work.cells if cell.step.number in self._steps_on_record)
        return {cell.seq for cell in self.work.scratch(steps)}

    @property
    def left_out(self) -> str:
        count = sum(cell.seq in self._scratch for cell in self.work.cells)
        if not count:
            return ""
        return f"Left out: {counted(count, 'cell')} that a person ran and the answer does not use."

    def is_prominent(self, cell: Cell) -> bool:
        """Whether a cell is shown open. Without an answer, only the cells that failed are folded away."""
        if self.work.answer is None:
            return cell.step.status in ("ok", "stopped") or cell is self.cells[-1]
        if self.work.answer.warnings and cell.step.output and not cell.remark:
            return True  # A figure that was typed into the answer may have been read here.
        return cell.needed or bool(cell.step.plots) or cell.step.number in self._steps_on_record

    @cached_property
    def _steps_on_record(self) -> set[int | None]:
        """The numbers of the steps to which a file, a check or an action refers."""
        files = {file.step for file in self.result.artifacts}
        checks = {item.step for item in self.result.evidence if item.kind == "check"}
        return files | checks | {action.step for action in self.actions}

    def folded(self, cells: Sequence[Cell]) -> str:
        """One line for neighbouring cells that are folded away."""
        if len(cells) > _NAMED_CELLS:
            failed = sum(cell.step.status not in ("ok", "stopped") for cell in cells)
            remark = f" ({failed} did not run through)" if failed else ""
            names = f"{cells[0].title} to {cells[-1].title.lower()}{remark}"
        else:
            names = ", ".join(cell.title + (cell.remark and f" ({cell.remark})") for cell in cells)
        if not self.work.answer:
            return names
        return f"{names}: the answer uses no variable from {'it' if len(cells) == 1 else 'these'}"

    @property
    def next_command(self) -> str:
        return next_commands(self.result.pending) if self.result.pending else ""

    @property
    def instructions(self) -> list[str]:
        """What the user added in mid-run, which is as much a part of the task as the question."""
        return [told.text for told in self.events.of(e.Told, self.work.run) if told.by_user]

    @property
    def actions(self) -> list[Action]:
        return actions_of(self.events, self.work.run, live=self._driven)

    @staticmethod
    def call_of(action: Action) -> str:
        return _call(action.tool, action.arguments)

    def received(self, cell: Cell) -> list[str]:
        """What a step got from outside the kernel, which a re-run takes on trust."""
        calls = self._calls_by_step.get(cell.step.number, [])
        tools = [call for call in calls if isinstance(call, e.ToolCalled)]
        lines = []
        for call in tools[:_NAMED_CALLS]:
            asked = _call(call.name, codec.decode(call.arguments))
            outcome = f"failed: {call.error}" if call.error else f"gave {_json(codec.decode(call.result))}"
            lines.append(f"{one_line(asked, 150)} {one_line(outcome, 200)}")
        counts = {
            "more tool call": len(tools) - len(lines),
            "sub-call": sum(isinstance(call, e.ModelCalled) for call in calls),
            "child agent": sum(isinstance(call, e.ChildStarted) for call in calls),
        }
        return lines + [counted(count, what) for what, count in counts.items() if count]

    @cached_property
    def _calls_by_step(self) -> dict[int | None, list[e.Event]]:
        found: dict[int | None, list[e.Event]] = {}
        for event in self.events.events:
            match event:
                case e.ToolCalled() | e.ModelCalled(role="sub") | e.ChildStarted(role="child"):
                    found.setdefault(event.step, []).append(event)
        return found


def is_png(text: str) -> bool:
    """Whether a text is a PNG in base64. A plot comes from the kernel, which may send anything."""
    return bool(re.fullmatch(r"iVBORw0KGgo[A-Za-z0-9+/=\s]+", text))


def moment(time: float) -> str:
    when = dt.datetime.fromtimestamp(time, dt.UTC)
    return f"{when.day} {when:%B %Y, %H:%M} UTC"


def _call(tool: str, arguments: Mapping[str, object]) -> str:
    return f"{tool}({', '.join(f'{name}={_json(value)}' for name, value in arguments.items())})"


def _json(value: object) -> str:
    return json.dumps(as_json(value), ensure_ascii=False)
