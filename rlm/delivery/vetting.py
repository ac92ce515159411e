"""`approve_steps=True`: the user sees each cell before it runs, those of child agents included."""

from __future__ import annotations

from rlm import events as e
from rlm.delivery import desk, wording
from rlm.engine.ability import Ability


class Vetting(Ability):
    async def before_cell(self, step: int, code: str) -> str | None:
        run, cell = self.run, ("step", step, code, None)
        asked = next(
            (one for one in run.of(e.Requested) if (one.kind, one.step, one.text, one.child) == cell), None
        )
        if asked:
            decided = await desk.decided(run, asked)
        else:
            decided = await desk.ask(run, "step", code, can_wait=run.engine.parent is None, step=step)
        if decided.approved:
            return None
        return f"The user rejected this step, so nothing ran.{wording.rejection(decided)}"
