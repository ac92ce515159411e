"""Guards every tool that needs approval or has an effect, whoever calls it."""

from dataclasses import dataclass
from typing import Any

from rlm import events as e
from rlm.abilities import ancestry
from rlm.abilities.ability import Ability, Proceed, Stop, Verdict
from rlm.abilities.approvals import external_actions, late_decisions, requests, wording
from rlm.errors import InputError, RLMError, StoreError
from rlm.options.settings import Settings
from rlm.options.tools import ToolCall
from rlm.schema.contracts import Mismatch
from rlm.views import actions
from rlm_kernels import codec
from rlm_kernels.errors import HostCallError

_LANDING_SECONDS = 5.0


@dataclass(frozen=True)
class Approved(ToolCall):
    """A tool call that the user has approved.

    It is made only from a request in the journal, so nothing in a kernel can pass for one.
    """

    request: e.Requested


def approved_call(settings: Settings, request: e.Requested) -> Approved:
    """Rebuilds the call that a request asked for. Raises `InputError` if this agent cannot make it."""
    if (tool := ancestry.tool_at(request.tool, settings.tools)) is None:
        raise InputError(f"Request {request.id} is for the tool {request.tool[-1]}, which this agent lacks.")
    try:
        return Approved(tool, tool.validate(codec.decode(request.arguments)), request)
    except (Mismatch, KeyError) as error:
        raise InputError(
            f"The arguments of request {request.id} no longer fit {tool.name}: {error}"
        ) from None


class ToolApproval(Ability):
    """Asks for approvals and records external actions.

    In the top run, it also carries out the decisions that came after their step had stopped.
    """

    async def around_tool(self, call: ToolCall, proceed: Proceed) -> Any:
        if isinstance(call, Approved):
            return await external_actions.perform(
                self.run, call, proceed, step=call.request.step, request=call.request.id
            )
        if not (call.tool.approval or call.tool.effect):
            return await proceed(call)
        step, earlier = ancestry.calling_step(self.run), external_actions.identical(self.run, call)
        in_doubt = earlier is not None and earlier.state == "unknown"
        asks = call.tool.approval or in_doubt or ancestry.top(self.run).settings.replay
        request = await self._approval(call, step, earlier) if asks else None
        return await external_actions.perform(self.run, call, proceed, step=step, request=request)

    async def start(self) -> None:
        await self.before_step()

    async def before_step(self) -> None:
        if self.run.parent:
            return
        while left := requests.unclosed(self.run, "tool"):  # An approved call to an agent may add one.
            await self._carry_out(left[0], await requests.decided(self.run, left[0]))
        await external_actions.settle_unknown(self.run)

    async def judge(self, answer: e.Answered) -> Verdict:
        await self.before_step()
        if any(
            settled.state == "not_done" and settled.seq > answer.seq
            for settled in self.run.of(e.ActionSettled)
        ):
            return Verdict(refusal="Your answer was not accepted yet, because an action did not take place.")
        known = actions.outcomes(self.run.journal)
        doubts = [
            f"It is not known whether action {action.number}, a call to {action.tool[-1]}(), took effect."
            for action in self.run.of(e.ActionSubmitted)
            if known[action.number].state == "unknown"
        ]
        return Verdict(gap=" ".join(doubts) or None)

    async def finish(self, status: e.Status) -> None:
        await external_actions.land(self.run, _LANDING_SECONDS)

    async def _approval(self, call: ToolCall, step: int | None, earlier: actions.Action | None) -> str:
        decided = await requests.ask(
            self.run,
            "tool",
            wording.call(call.tool.name, call.arguments),
            can_wait=step is not None,
            step=step,
            tool=external_actions.route(self.run, call),
            arguments=codec.encode(call.arguments),
            action=earlier.number if earlier and earlier.state != "not_done" else None,
        )
        requests.close(self.run, decided.request)
        if not decided.approved:
            raise HostCallError(_rejected(f"{call.tool.name}()", decided))
        return decided.request

    async def _carry_out(self, request: e.Requested, decided: e.RequestDecided) -> None:
        """Acts on a decision that came after its step had stopped, and tells the model.

        A crash may come between any two lines here, so each looks first whether its work is done.
        """
        run = self.run
        if not decided.approved:
            call = wording.call_for_model(run, request.tool[-1], codec.decode(request.arguments))
            return late_decisions.report(run, request, _rejected(call, decided))
        if self._action_for(request) is None:
            await self._call(request)
        await external_actions.settle_unknown(run)
        action = self._action_for(request)
        assert action
        outcome = f"The user approved, and the host made that one call: {wording.action(run, action)}."
        if action.state != "receipted":
            return late_decisions.report(run, request, outcome)
        variable = await late_decisions.bind(run, request, action.receipt, f"{action.tool}_result")
        return late_decisions.report(run, request, f"{outcome} Its result is in `{variable}`.", variable)

    async def _call(self, request: e.Requested) -> None:
        await self.run.kernel.ready()
        try:
            await self.run.call_tool(approved_call(self.run.settings, request))
        except (RLMError, Stop) as error:
            is_waiting = isinstance(error, Stop) and error.status == "waiting"  # The tool is an agent.
            if is_waiting or isinstance(error, StoreError) or self._action_for(request) is None:
                raise  # Otherwise the action's own record has the failure, and the model is told.

    def _action_for(self, request: e.Requested) -> actions.Action | None:
        made = next(
            (action for action in self.run.of(e.ActionSubmitted) if action.request == request.id), None
        )
        return actions.as_action(made, actions.outcomes(self.run.journal).get(made.number)) if made else None


def _rejected(call: str, decided: e.RequestDecided) -> str:
    return f"The user rejected {call}, so it was not called.{wording.rejection(decided)}"
