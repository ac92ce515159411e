"""Checks that the steps of a rerun behave as they did in the earlier run."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from contextfields.notes import quoted
from rlm import events as e
from rlm.abilities.ability import Ability, Function, Proceed, Verdict
from rlm.abilities.auditing.planned_cells import ended_in, failure, is_unfinished, latest_cell, plan_of
from rlm.abilities.core.answering import Answering
from rlm.comparing import compare
from rlm.options.tools import ToolCall
from rlm.support.printed import place_in
from rlm.support.text import one_line
from rlm.views import actions
from rlm.views.steps import shown
from rlm_kernels import codec
from rlm_kernels.errors import HostCallError


class RerunChecks(Ability):
    """Fails the rerun or doubts its answer where a step ends otherwise than its plan says."""

    _passed_over: int | None = None
    """The last step whose answer was not the one to be judged."""

    @property
    def _plan(self) -> e.RerunPlanned:
        return plan_of(self.run)

    def functions(self) -> Mapping[str, Function]:
        """Stands in for each function of the earlier run. A later ability that has one replaces it."""
        plans = self.run.journal.of(e.RerunPlanned)
        lacking = {name: Function(_lacking(name)) for plan in plans for name in plan.functions}
        return lacking | {
            "final": Function(self.final, agent_only=True, recorded=False),
            "hand_over": Function(self.hand_over, guest="rlm.guest.data:hand_over"),
        }

    async def final(self, *args: Any, **kwargs: Any) -> None:
        """Stands in for `final`.

        An answer that was sent back in the earlier run, or that was to an earlier question, only ends its
        step.
        """
        if latest_cell(self.run).answers:
            await Answering(self.run).final(*args, **kwargs)
        self._passed_over = self.run.kernel.running_step
        self.run.stop_step()

    async def hand_over(self, summary: str, note: str) -> None:
        """Stands in for `hand_over`, which ended its step when the earlier run distilled its inputs."""
        self.run.stop_step()

    async def start(self) -> None:
        for warning in self._plan.warnings:
            self.run.warn(warning)

    async def around_tool(self, call: ToolCall, proceed: Proceed) -> Any:
        """Gives a statement that runs again after a wait the receipts of the calls that it has made."""
        journal, last = self.run.journal, self.run.last(e.Replayed)
        if last and self.run.kernel.running_step == last.step:
            earlier = {
                replayed.step for replayed in self.run.of(e.Replayed) if replayed.cell == last.cell
            } - {last.step}
            known, arguments = actions.outcomes(journal), codec.encode(call.arguments)
            for action in (
                submitted for submitted in self.run.of(e.ActionSubmitted) if submitted.step in earlier
            ):
                is_same = (action.tool[-1], action.arguments) == (call.tool.name, arguments)
                if is_same and (outcome := known.get(action.number)) and outcome.state == "receipted":
                    return codec.decode(outcome.receipt)
        return await proceed(call)

    async def after_step(self, step: e.StepFinished) -> None:
        cell, report = latest_cell(self.run), step.report
        if report.status == "ok":
            self._check_ending(step)
            return
        statement = ended_in(cell, step)
        if is_unfinished(cell, statement) and (cell.fails_at or report.status == "stopped"):
            self._check_ending(step)
            return
        first = cell.stops_at if is_unfinished(cell, statement) else statement.first
        is_needed = cell.needed and first not in cell.spare
        if report.status == "stopped":
            if self._passed_over == step.step and (is_needed or not cell.is_earlier):
                self._doubt(f"Step {step.step} now stops to answer, where the earlier run went on.")
            return
        if first == cell.stops_at and not is_needed and "final" in statement.names:
            return
        cause = one_line(report.error or "It passed the time limit.", 600)
        if is_needed:
            raise failure(self.run, f"Step {step.step} failed: {cause}")
        if statement.is_guard and not cell.is_earlier:
            self._doubt(f"Step {step.step} tests the data, and the test now fails: {cause}")
        elif cell.needed:
            self.run.warn(f"Step {step.step} failed, in a statement that the answer does not use: {cause}")
        else:
            self.run.warn(f"Step {step.step}, from which the answer uses no variable, failed: {cause}")

    async def judge(self, answer: e.Answered) -> Verdict:
        for text in self._stale_copies():
            self._doubt(text)
        for expected in self._plan.expected:
            same, difference = compare(expected, answer.value)
            if not same:
                self._doubt(
                    f"The data is as it was, but the answer is not: {difference}. The steps may depend on "
                    "chance or on the time."
                )
        return Verdict(gap=self._plan.gap)

    def _check_ending(self, step: e.StepFinished) -> None:
        """Doubts an answer that builds on a statement which failed halfway then, and does not now."""
        cell, report = latest_cell(self.run), step.report
        if not (cell.fails_at and cell.needed) or cell.fails_at in cell.spare or report.status == "stopped":
            return
        if report.status != "error" or cell.fails_with not in (None, report.error_type):
            self._doubt(
                f"The answer builds on what step {cell.step} of the earlier run had done when it failed, and "
                f"on this data, in step {step.step}, it does not fail in that way."
            )

    def _stale_copies(self) -> Iterator[str]:
        steps = {replayed.step: self._plan.cells[replayed.cell].step for replayed in self.run.of(e.Replayed)}
        for copied in self._plan.copied:
            reports = (
                finished.report
                for finished in self.run.of(e.StepFinished)
                if steps[finished.step] == copied.shown_by
            )
            if place_in("\n".join(map(shown, reports)), copied.text, copied.role) != copied.place:
                text = quoted(copied.text) if copied.role in ("rank", "text") else copied.text
                if text not in (self._plan.gap or ""):
                    yield (
                        f"Step {copied.step} of the earlier run spells out {text}, which comes from what "
                        f"step {copied.shown_by} showed of the old data. That may not hold for the new."
                    )

    def _doubt(self, text: str) -> None:
        self.run.warn(text, e.Doubt())


def _lacking(name: str) -> Any:
    async def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise HostCallError(f"{name}() needs the agent that had it. Pass --agent MODULE:NAME, or agent=.")

    return refuse
