"""`plan_first=True`: nothing runs until the user has confirmed a plan."""

from rlm import events as e
from rlm.abilities import ancestry
from rlm.abilities.ability import Ability, Stop
from rlm.abilities.approvals import requests, wording
from rlm.models import replies
from rlm.prompts import prompt
from rlm.views import session_state

_TRIES = 3


class PlanFirst(Ability):
    """Asks the model for a plan, and the user to confirm it.

    The plan is an ordinary reply, so it is counted, journalled and kept in the prompt like any other.
    """

    async def start(self) -> None:
        run = self.run
        while not (confirmed := self._confirmed()):
            reply = await self._proposal()
            asked = next((request for request in self._requests() if request.step == reply.step), None)
            if asked:
                decided = await requests.decided(ancestry.top(run), asked)
            else:
                plan, can_wait = replies.as_replayed(reply.text), run.parent is None
                decided = await requests.ask(run, "plan", plan, can_wait=can_wait, step=reply.step)
            if not decided.approved:
                self._set_aside(reply, f"The user rejected this plan.{wording.rejection(decided)}")
                if not decided.answer:
                    raise Stop("halted", "The user rejected the plan.")
        if (unused := session_state.unused_reply(run.journal)) and unused.step == confirmed.step:
            # Small models give code for a plan. The user has then seen it and confirmed it, so it runs.
            if replies.parse(unused.text).problem:
                self._set_aside(unused, "The user confirmed this plan. Now carry it out, step by step.")
            else:
                run.prompt.tell("The user confirmed the plan, so its code runs.")

    def briefing(self) -> str:
        plan = self._confirmed()
        return f"The user confirmed this plan:\n{plan.text}" if plan else ""

    def _requests(self) -> list[e.Requested]:
        asked, child = ancestry.top(self.run).of(e.Requested), ancestry.child_id(self.run)
        return [request for request in asked if request.kind == "plan" and request.child == child]

    def _confirmed(self) -> e.Requested | None:
        approved = {
            decided.request for decided in ancestry.top(self.run).of(e.RequestDecided) if decided.approved
        }
        return next((request for request in self._requests() if request.id in approved), None)

    async def _proposal(self) -> session_state.Reply:
        for _ in range(_TRIES):
            if session_state.unused_reply(self.run.journal) is None:
                self.run.prompt.tell(prompt("plan_first"))
                await self.run.ask_for_step()
            reply = session_state.unused_reply(self.run.journal)
            assert reply
            if replies.as_replayed(reply.text) and not session_state.is_cut(reply):
                return reply
            self._set_aside(reply, "That plan was empty, or cut off at the length limit.")
        raise Stop("halted", f"The model gave no whole plan in {_TRIES} replies.")

    def _set_aside(self, reply: session_state.Reply, why: str) -> None:
        self.run.journal.append(e.ReplyRefused(step=reply.step or 0, reason=why))
