"""`playbook=`: a run's failures become short rules for later runs, whatever their data."""

from pathlib import Path

from rlm.abilities.handle import RunHandle
from rlm.abilities.knowledge.learning import Learning, Proposal
from rlm.abilities.knowledge.notes import NotesFile
from rlm.events import AnswerRefused, KnowledgeUsed, Status
from rlm.views.steps import steps_of


def playbook_file(path: str | Path) -> NotesFile:
    return NotesFile(Path(path), "playbook", "rlm-playbook", default_chars=1500)


class Playbook(Learning):
    kind, share = "playbook", 0.1
    heading = "Rules drawn from the failures of earlier runs. The task comes first."

    def __init__(self, run: RunHandle) -> None:
        super().__init__(run)
        self.file = playbook_file(run.settings.playbook or "")

    async def start(self) -> None:
        self.show(self.visible())

    async def finish(self, status: Status) -> None:
        if status in ("waiting", "failed") or not self.may_learn:  # Neither is the model's failure.
            return
        stumbled = any(step.error for step in steps_of(self.run.journal, self.run.number))
        if stumbled or status == "halted" or self.run.of(AnswerRefused):
            proposal = await self.propose()
            await self.save(
                proposal, [self.item(kind="rule", text=rule.text) for rule in self.suggestions(proposal)]
            )
        elif any(event.kind == self.kind for event in self.run.of(KnowledgeUsed)):
            await self.save(Proposal(), [])
