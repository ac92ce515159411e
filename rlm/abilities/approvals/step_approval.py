"""`approve_steps=True`: the user sees each cell before it runs, those of child agents included."""

from rlm import events as e
from rlm.abilities.ability import Ability
from rlm.abilities.approvals import requests, wording
from rlm.abilities.handle import RunHandle


class StepApproval(Ability):
    async def before_cell(self, step: int, code: str) -> str | None:
        if (decided := await decision_on_cell(self.run, step, code)).approved:
            return None
        return f"The user rejected this step, so nothing ran.{wording.rejection(decided)}"


async def decision_on_cell(run: RunHandle, step: int | None, code: str) -> e.RequestDecided:
    """Gets the user's decision on a cell. `step` is None for a helper from a context map."""
    for asked in run.of(e.Requested):
        if (asked.kind, asked.step, asked.text, asked.child) == ("step", step, code, None):
            return await requests.decided(run, asked)
    return await requests.ask(run, "step", code, can_wait=run.parent is None, step=step)
