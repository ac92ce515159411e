"""Takes a rerun's steps from its plan, where another run would ask the model."""

import ast
from collections.abc import Mapping
from typing import Any, NoReturn

from rlm import events as e
from rlm.abilities.ability import Ability, Function, Proceed, Stop, ToolCall, Verdict
from rlm.models.replies import fenced
from rlm.support.syntax import tree_of
from rlm.support.text import one_line
from rlm.views import actions, positions
from rlm_kernels import codec
from rlm_kernels.errors import HostCallError


class Replaying(Ability):
    @property
    def _plan(self) -> e.RerunPlanned:
        return self.run.journal.of(e.RerunPlanned)[-1]

    def functions(self) -> Mapping[str, Function]:
        """For those that the earlier run had and this one lacks. Later abilities replace them."""
        plans = self.run.journal.of(e.RerunPlanned)
        lacking = {name: Function(_lacking(name)) for plan in plans for name in plan.functions}
        return lacking | {"hand_over": Function(self.hand_over, guest="rlm.guest.data:hand_over")}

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
        code = rest or _through(cells[at].code, cells[at].stops_at)
        run.journal.append(e.Replayed(step=positions.next_step(run.journal), text=fenced(code), cell=at))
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
        last, report = self.run.last(e.Replayed), step.report
        assert last
        cell = self._plan.cells[last.cell]
        if report.status not in ("error", "timeout") or (cell.fails_at or 10**9) <= (report.line or 0):
            return
        cause = one_line(report.error or "It passed the time limit.", 600)
        if cell.needed:
            self._fail(f"Step {step.step} failed: {cause}")
        self.run.warn(f"Step {step.step}, from which the answer uses no variable, failed: {cause}")

    async def judge(self, answer: e.Answered) -> Verdict:
        last = self.run.last(e.Replayed)
        assert last
        is_final = self._plan.cells[last.cell].answers
        return (
            Verdict(gap=self._plan.gap)
            if is_final
            else Verdict(refusal="The earlier run went on after this answer.")
        )

    def _left_of(self, last: e.Replayed) -> str:
        """What a cell has yet to run, when the run goes on after a wait or a failure."""
        run, cell = self.run, self._plan.cells[last.cell]
        finished = next((one for one in run.of(e.StepFinished) if one.step == last.step), None)
        if finished is None or last.step in positions.undone_steps(run.journal):
            resumed = run.last(e.RunResumed)
            if not (resumed and resumed.seq > last.seq):
                self._fail(f"Step {last.step} did not finish: {self._why_not(last.step)}")
            return _through(cell.code, cell.stops_at)
        report, ended = finished.report, run.last(e.RunFinished)
        if not (ended and ended.seq > finished.seq) or report.status == "ok":
            return ""
        request = next((one for one in run.of(e.Requested) if one.step == last.step), None)
        decided = next(
            (one for one in run.of(e.RequestDecided) if request and one.request == request.id), None
        )
        if (
            report.status == "stopped"
            and request
            and request.kind == "tool"
            and decided
            and not decided.approved
        ):
            self._fail(f"Step {last.step} cannot go on, since its call to {request.tool[-1]}() was rejected.")
        is_answered = report.status == "stopped" and request and request.kind != "tool"
        return _from(finished.code, report.line, after=bool(is_answered))

    def _why_not(self, step: int) -> str:
        refused, restored = self.run.last(e.ReplyRefused), self.run.last(e.KernelRestored)
        return (
            refused.reason
            if refused and refused.step == step
            else restored.cause
            if restored
            else "it was lost"
        )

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
        raise Stop("failed", f'{cause}{changed} A model can take over: rlm ask {session} "Go on."')


def _lacking(name: str) -> Any:
    async def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise HostCallError(f"{name}() needs the agent that had it. Pass --agent MODULE:NAME, or agent=.")

    return refuse


def _statement_at(code: str, line: int | None) -> ast.stmt | None:
    tree = tree_of(code)
    return (
        next((one for one in tree.body if one.lineno <= line <= (one.end_lineno or 0)), None)
        if tree and line
        else None
    )


def _through(code: str, line: int | None) -> str:
    """What came after the wait never ran then, and a later step has it."""
    statement = _statement_at(code, line)
    return "\n".join(code.split("\n")[: statement.end_lineno]) if statement else code


def _from(code: str, line: int | None, *, after: bool) -> str:
    if (statement := _statement_at(code, line)) is None:
        return code
    return "\n".join(code.split("\n")[statement.end_lineno if after else statement.lineno - 1 :]).strip("\n")
