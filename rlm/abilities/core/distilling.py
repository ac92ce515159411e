"""`distill=True`: a first agent narrows the inputs, and a second acts on what it found."""

from collections.abc import Mapping
from typing import Any

from rlm.abilities.ability import Ability, Function, Proceed, briefing_of, origin
from rlm.abilities.handle import RunHandle
from rlm.context.wording import delimited
from rlm.events import Compacted, EvidenceHandedOver
from rlm.options.tools import ToolCall
from rlm.prompts import prompt
from rlm.support.text import one_line
from rlm.views import session_state
from rlm_kernels.errors import HostCallError


def handed_over(run: RunHandle) -> EvidenceHandedOver | None:
    event = run.last(EvidenceHandedOver)
    return event if event and event.step not in session_state.undone_steps(run.journal) else None


def is_distilling(run: RunHandle) -> bool:
    return run.settings.distill and handed_over(run) is None


class Distilling(Ability):
    def section(self) -> str:
        names = one_line(", ".join(tool.name for tool in self.run.settings.tools), 500)
        return prompt("distiller", tools=names or "there are none") if is_distilling(self.run) else ""

    def functions(self) -> Mapping[str, Function]:
        return {"hand_over": Function(self.hand_over, guest="rlm.guest.data:hand_over", agent_only=True)}

    def briefing(self) -> str:
        if (event := handed_over(self.run)) is None:
            return ""
        told = delimited(
            "\n".join(filter(None, (event.note, self.run.prompt.withholding.labels(event.shape))))
        )
        return f"Another agent has narrowed the inputs to the variable `evidence`. Work from it:\n{told}"

    async def hand_over(self, shape: str, note: str) -> None:
        if not is_distilling(self.run):
            raise HostCallError("The evidence has already been handed over.")
        self.run.stop_step(EvidenceHandedOver(step=origin().step or 0, shape=shape, note=one_line(note, 500)))

    async def before_step(self) -> None:
        event, compacted = handed_over(self.run), self.run.last(Compacted)
        if event and not (compacted and compacted.seq > event.seq):
            journal = self.run.journal  # The second agent sees none of the first one's steps.
            journal.append(Compacted(keep_from=len(journal.events) + 1, recap=briefing_of(self.run)))

    async def around_tool(self, call: ToolCall, proceed: Proceed) -> Any:
        if origin().step and is_distilling(self.run):
            raise HostCallError("Tools are for the second agent. Call hand_over(evidence) first.")
        return await proceed(call)
