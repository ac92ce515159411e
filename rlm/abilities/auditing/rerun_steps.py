"""Takes a rerun's steps from its plan, where another run would ask the model."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from contextfields.notes import quoted
from rlm import events as e
from rlm.abilities.ability import Ability, Function, Proceed, Stop, ToolCall, Verdict
from rlm.abilities.core.answering import Answering
from rlm.comparing import compare
from rlm.models.replies import fenced, parse
from rlm.support.printed import place_in
from rlm.support.text import one_line
from rlm.views import actions, session_state
from rlm.views.code.statements import Statement, statements_of
from rlm.views.steps import shown
from rlm_kernels import codec
from rlm_kernels.errors import HostCallError


class Replaying(Ability):
    """A planned cell is one step, or several if it goes on after a wait or after a spare statement fails."""

    _passed_over: int | None = None
    """The last step whose answer was not the one to be judged."""

    @property
    def _plan(self) -> e.RerunPlanned:
        return self.run.journal.of(e.RerunPlanned)[-1]

    @property
    def _cell(self) -> e.PlannedCell:
        """The one that is running, or that ran last."""
        return self._plan.cells[self.run.of(e.Replayed)[-1].cell]

    def functions(self) -> Mapping[str, Function]:
        """For those that the earlier run had and this one lacks. Later abilities replace them."""
        plans = self.run.journal.of(e.RerunPlanned)
        lacking = {name: Function(_lacking(name)) for plan in plans for name in plan.functions}
        return lacking | {
            "final": Function(self.final, agent_only=True, recorded=False),
            "hand_over": Function(self.hand_over, guest="rlm.guest.data:hand_over"),
        }

    async def final(self, *args: Any, **kwargs: Any) -> None:
        """An answer that was sent back, or was to an earlier question, only ends its step."""
        if self._cell.answers:
            await Answering(self.run).final(*args, **kwargs)
        self._passed_over = self.run.kernel.running_step
        self.run.stop_step()

    async def hand_over(self, summary: str, note: str) -> None:
        """It ended a step of the distilling."""
        self.run.stop_step()

    async def start(self) -> None:
        for warning in self._plan.warnings:
            self.run.warn(warning)

    async def supply_step(self) -> bool:
        run, cells, last = self.run, self._plan.cells, self.run.last(e.Replayed)
        at, rest = (last.cell, self._left_of(last)) if last else (-1, "")
        if not rest and (at := at + 1) == len(cells):
            refused = run.last(e.AnswerRefused)
            self._fail(
                f"The answer was not accepted. {refused.reason}" if refused else "The steps gave no answer."
            )
        if not rest:
            await self._bind(cells[at].values)
        text = fenced(rest or cells[at].code)
        run.journal.append(e.Replayed(step=session_state.next_step(run.journal), text=text, cell=at))
        return True

    async def around_tool(self, call: ToolCall, proceed: Proceed) -> Any:
        """The rest of a step starts with the statement that waited, whose calls have been made by now."""
        journal, last = self.run.journal, self.run.last(e.Replayed)
        if last and self.run.kernel.running_step == last.step:
            earlier = {one.step for one in self.run.of(e.Replayed) if one.cell == last.cell} - {last.step}
            known, arguments = actions.outcomes(journal), codec.encode(call.arguments)
            for one in (one for one in self.run.of(e.ActionSubmitted) if one.step in earlier):
                is_same = (one.tool[-1], one.arguments) == (call.tool.name, arguments)
                if is_same and (outcome := known.get(one.number)) and outcome.state == "receipted":
                    return codec.decode(outcome.receipt)
        return await proceed(call)

    async def after_step(self, step: e.StepFinished) -> None:
        cell, report = self._cell, step.report
        if report.status == "ok":
            self._check_ending(step)
            return
        statement = _ended_in(cell, step)
        if _is_unfinished(cell, statement) and (cell.fails_at or report.status == "stopped"):
            self._check_ending(step)
            return
        first = cell.stops_at if _is_unfinished(cell, statement) else statement.first
        is_needed = cell.needed and first not in cell.spare
        if report.status == "stopped":
            if self._passed_over == step.step and (is_needed or not cell.is_earlier):
                self._doubt(f"Step {step.step} now stops to answer, where the earlier run went on.")
            return
        if first == cell.stops_at and not is_needed and "final" in statement.names:
            return
        cause = one_line(report.error or "It passed the time limit.", 600)
        if is_needed:
            self._fail(f"Step {step.step} failed: {cause}")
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
        """The answer may build on the part of a statement that ran before it failed. Then so it must now."""
        cell, report = self._cell, step.report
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
                one.report for one in self.run.of(e.StepFinished) if steps[one.step] == copied.shown_by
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

    def _left_of(self, last: e.Replayed) -> str:
        """What a cell has yet to run."""
        run, cell = self.run, self._cell
        finished = next((one for one in run.of(e.StepFinished) if one.step == last.step), None)
        if finished is None or last.step in session_state.undone_steps(run.journal):
            resumed = run.last(e.RunResumed)
            if not (resumed and resumed.seq > last.seq):
                self._fail(f"Step {last.step} did not finish: {self._why_not(last.step)}")
            return parse(last.text).code
        if finished.report.status == "ok":
            return ""
        statement, lines = _ended_in(cell, finished), cell.code.split("\n")
        if self._must_repeat(finished):
            return "\n".join(lines[statement.first - 1 :]).strip("\n")
        if _is_unfinished(cell, statement) or any(one.step == last.step for one in run.of(e.Answered)):
            return ""
        return "\n".join(lines[statement.last :]).strip("\n")

    def _must_repeat(self, step: e.StepFinished) -> bool:
        """Whether the run itself ended in that statement, to wait or with a failure, and has been resumed."""
        run, request = self.run, self._request_of(step.step)
        ended = run.last(e.RunFinished)
        if not (ended and ended.seq > step.seq) or any(one.step == step.step for one in run.of(e.Answered)):
            return False
        if step.report.status != "stopped" or request is None:
            return True
        decided = next((one for one in run.of(e.RequestDecided) if one.request == request.id), None)
        if request.kind == "tool" and decided and not decided.approved:
            self._fail(f"Step {step.step} cannot go on, since its call to {request.tool[-1]}() was rejected.")
        return request.kind == "tool"

    def _request_of(self, step: int) -> e.Requested | None:
        return next((one for one in reversed(self.run.of(e.Requested)) if one.step == step), None)

    def _why_not(self, step: int) -> str:
        refused, restored = self.run.last(e.ReplyRefused), self.run.last(e.KernelRestored)
        if refused and refused.step == step:
            return refused.reason
        return restored.cause if restored else "it was lost"

    async def _bind(self, values: Mapping[str, Any]) -> None:
        """In place of what a late decision gave the earlier run, this one's own result."""
        own = {name for one in self.run.of(e.Committed) for name in one.values}
        before = self.run.last(e.StepFinished)
        for name in values.keys() - own - set(before.report.changes.bound if before else ()):
            call = self.run.last(e.ToolCalled)
            if not (fresh := call and before and call.step == before.step and call.error is None):
                self.run.warn(f"`{name}` has the value that the earlier run was given.")
            await self.run.kernel.assign(
                {name: codec.decode(call.result if call and fresh else values[name])}
            )

    def _fail(self, cause: str) -> NoReturn:
        changed = f" What changed: {' '.join(self._plan.structural[:6])}" if self._plan.structural else ""
        session = self.run.journal.session_id
        raise Stop("failed", f"{cause}{changed} A model can finish it: rlm ask {session} --take-over")


def _lacking(name: str) -> Any:
    async def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise HostCallError(f"{name}() needs the agent that had it. Pass --agent MODULE:NAME, or agent=.")

    return refuse


def _ended_in(cell: e.PlannedCell, step: e.StepFinished) -> Statement:
    """The statement of the cell at which one of its steps ended early. A step's code is the cell's tail."""
    skipped = cell.code.count("\n") - step.code.count("\n")
    line = skipped + (step.report.statement_line or step.report.line or 1)
    whole = Statement(cell.code, 1, ())
    return next((statement for statement in statements_of(cell.code) if line <= statement.last), whole)


def _is_unfinished(cell: e.PlannedCell, statement: Statement) -> bool:
    """Whether the earlier run did not get past this statement either."""
    line = cell.fails_at or cell.stops_at
    return line is not None and statement.last >= line
