"""`decide`: the model's rolling plan, and what follows from it for tool calls."""

import ast
from collections.abc import Mapping
from typing import Any

from rlm import events as e
from rlm.abilities.ability import Ability, Function, Proceed, Verdict, origin
from rlm.abilities.core import reserves
from rlm.abilities.handle import RunHandle
from rlm.abilities.longtask import decisions
from rlm.abilities.longtask.decisions import is_guided, is_long
from rlm.options.tools import ToolCall
from rlm.prompts import prompt
from rlm.schema.contracts import Mismatch
from rlm.support.syntax import tree_of
from rlm_kernels.errors import HostCallError

ASKED_AGAIN = 2
_FIRST = "This is a long task: call decide(...) before any other action."


class Planning(Ability):
    def section(self) -> str:
        horizon = self.run.settings.horizon
        if not is_guided(self.run) or horizon == "short":
            return ""
        return prompt("longtask_guide" if horizon == "long" else "longtask")

    def functions(self) -> Mapping[str, Function]:
        return {"decide": Function(self.decide, prompt("longtask_guide"), agent_only=True)}

    def briefing(self) -> str:
        if not is_guided(self.run) or (decided := self.run.last(e.PlanDecided)) is None:
            return ""
        return "\n".join(filter(None, (decisions.as_text(decided), self._guide(decided))))

    async def start(self) -> None:
        if self._is_awaited():
            self.run.prompt.tell(_FIRST)
        elif is_guided(self.run) and (decided := self.run.last(e.PlanDecided)):
            self.run.prompt.tell(decisions.as_text(decided))

    async def decide(self, horizon: object = None, *more: object, **arguments: Any) -> None:
        run, step = self.run, origin().step or 0
        try:
            if more:
                raise Mismatch("all but the horizon go by name")
            decided, selected = decisions.read_decision(run, step, {"horizon": horizon, **arguments})
        except Mismatch as error:
            if self._ask_again(step, str(error)):
                raise HostCallError(
                    f"decide() was not recorded. {error}. {prompt('longtask_decide')}"
                ) from None
            return
        last = run.last(e.PlanDecided)
        run.journal.append(decided)
        if selected:
            run.journal.append(e.DraftSelected(step=step, version=selected))
        if (guide := self._guide(decided)) and not (last and self._guide(last)):
            run.prompt.tell(guide)

    async def before_cell(self, step: int, code: str) -> str | None:
        if self._is_awaited() and not _may_decide(code) and self._ask_again(step, "it was not called"):
            return f"Nothing ran. {_FIRST} {prompt('longtask_decide')}"
        return None

    async def after_step(self, step: e.StepFinished) -> None:
        refused = self.run.last(e.PlanRefused)
        is_missing = self._is_awaited() and not (refused and refused.step == step.step)
        if is_missing and self._ask_again(step.step, "it was not reached"):
            self.run.prompt.tell(_FIRST)

    async def around_tool(self, call: ToolCall, proceed: Proceed) -> Any:
        if step := origin().step:
            if why := _FIRST if self._is_awaited() else _why_tools_are_off(self.run):
                raise HostCallError(f"{call.tool.name}() was not called. {why}")
            self._compare(step, call)
        return await proceed(call)

    async def judge(self, answer: e.Answered) -> Verdict:
        decided = decisions.submission(self.run)
        if is_guided(self.run) and decided and decided.intent == "submit_uncertain" and not answer.uncertain:
            return Verdict(gap=decided.reason)
        return Verdict()

    def _guide(self, decided: e.PlanDecided) -> str:
        """The protocol's guide, for a model that has taken it up. It is empty if the system prompt has it."""
        wanted = is_guided(self.run) and self.run.settings.horizon != "long" and decided.horizon != "short"
        return prompt("longtask_guide") if wanted else ""

    def _is_awaited(self) -> bool:
        run = self.run
        if run.settings.horizon != "long" or not is_guided(run) or run.last(e.PlanDecided):
            return False
        refused = run.last(e.PlanRefused)
        return not (refused and refused.waived)

    def _ask_again(self, step: int, problem: str) -> bool:
        """Records a decision that failed. Returns False once the work must continue without one."""
        run, decided = self.run, self.run.last(e.PlanDecided)
        recent = run.of(e.PlanRefused)[-ASKED_AGAIN:]
        failures = sum(not decided or refused.seq > decided.seq for refused in recent)
        again = is_guided(run) and failures < ASKED_AGAIN and reserves.can_send_back(run)
        run.journal.append(e.PlanRefused(step=step, problem=problem, waived=not again))
        if not again and is_guided(run) and not (failures and recent[-1].waived):
            standing = "under the last plan" if decided else "with the horizon unknown"
            run.prompt.tell(f"No decision was recorded ({problem}). The work goes on {standing}.")
            run.warn(f"The model made no valid decision in step {step}, so the work went on {standing}.")
        return again

    def _compare(self, step: int, call: ToolCall) -> None:
        run, decided, compared = self.run, self.run.last(e.PlanDecided), self.run.last(e.NextCallCompared)
        if not decided or not decided.next_call or (compared and compared.seq > decided.seq):
            return
        made = decisions.fingerprint(call.tool, call.arguments)
        run.journal.append(e.NextCallCompared(step=step, declared=decided.next_call, made=made))
        if made != decided.next_call and is_guided(run):
            run.prompt.tell(
                f"Your call of {call.tool.name}() is not the one that you declared. It went ahead."
            )


def _why_tools_are_off(run: RunHandle) -> str | None:
    """The reason why this run may call no tool, if any. A child loses its tools with its parent."""
    if is_guided(run) and (decided := decisions.submission(run)):
        return f"Tools are off since the decision to {decided.intent}. Call final()."
    if is_guided(run) and is_long(run) and reserves.is_finalising(run):
        return "Tools are off, since the run is close to its limit. Call final()."
    return _why_tools_are_off(run.parent) if run.parent else None


def _may_decide(code: str) -> bool:
    if (tree := tree_of(code)) is None:
        return "decide" in code  # The kernel has the better message for it.
    return any(isinstance(node, ast.Name) and node.id == "decide" for node in ast.walk(tree))


class Unused(Ability):
    """Warns when `horizon=` or `review=` asks for something that the protocol setting rules out."""

    async def start(self) -> None:
        settings = self.run.settings
        if settings.horizon == "long":
            self.run.warn(f"horizon='long' has no effect with protocol={settings.protocol!r}.")
        if settings.review:
            self.run.warn(f"review=True has no effect with protocol={settings.protocol!r}.")
