"""Reminds a model that is stuck or near a limit. Each cause is journalled, and none costs a step."""

from rlm import events as e
from rlm.abilities.ability import Ability
from rlm.abilities.core import reserves
from rlm.abilities.handle import RunHandle
from rlm.abilities.longtask.decisions import is_guided, is_long
from rlm.abilities.longtask.stagnation import Stagnation
from rlm.events.longtask import Signal
from rlm.prompts import prompt
from rlm.views import session_state
from rlm.views.candidates import best_candidate, name_of

UNHEEDED_REMINDERS = 3
"""A model that answers none of these with a decision gets no more, until it makes one."""


class Reminders(Ability):
    def __init__(self, run: RunHandle) -> None:
        super().__init__(run)
        self._stagnation = Stagnation()
        self._read = self._unheeded = 0
        self._stage: reserves.Stage | None = None

    async def start(self) -> None:
        started = self.run.last(e.RunStarted)
        self._read = started.seq if started else 0

    async def before_step(self) -> None:
        reply = session_state.last_reply(self.run.journal)
        has_replied = reply and reply.run == self.run.number
        if not has_replied or reserves.steps_left(self.run) < 1 or self._stage == "finalisation":
            return
        self._catch_up()
        may_remind = self._unheeded < UNHEEDED_REMINDERS
        reserve = reserves.reached(self.run)
        if reserve and reserve[0] == self._stage:
            reserve = None
        for at, (signal, detail) in enumerate(self._stagnation.due()):
            self._signal(signal, detail, remind=may_remind and not at and not reserve)
        if reserve:
            self._stage = reserve[0]
            self._signal(*reserve, remind=True)

    def _catch_up(self) -> None:
        for event in self.run.journal.since(self._read):
            self._stagnation.add(event)
            self._read = event.seq
            if type(event) is e.Signalled and event.signal not in ("delivery", "finalisation"):
                self._unheeded += event.told
            elif type(event) is e.PlanDecided:
                self._unheeded = 0

    def _signal(self, signal: Signal, detail: str, *, remind: bool) -> None:
        told, step = remind and is_guided(self.run), session_state.next_step(self.run.journal) - 1
        self.run.journal.append(e.Signalled(step=step, signal=signal, detail=detail, told=told))
        if told:
            self.run.prompt.tell(f"Reminder: {detail}. {self._advice(signal)}")

    def _advice(self, signal: Signal) -> str:
        if signal == "no_candidate":
            return prompt("longtask_no_candidate")
        if signal not in ("delivery", "finalisation"):
            return prompt("longtask_stuck")
        best = best_candidate(self.run.journal, self.run.number)
        standing = f"Your candidate is {name_of(best)}." if best else "You have no candidate."
        advice = f"{standing} {prompt(f'longtask_{signal}')}"
        loses_tools = signal == "finalisation" and is_long(self.run) and self.run.settings.tools
        return f"{advice} Tools are off." if loses_tools else advice
