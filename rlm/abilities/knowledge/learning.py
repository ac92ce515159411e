"""What a context map and a playbook share: shown as a run starts, and updated as it ends."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from pydantic import BaseModel, ValidationError

from rlm.abilities.ability import Stop
from rlm.abilities.knowledge.notes import Edits, Item, NotesFile
from rlm.abilities.knowledge.run_story import RunStory
from rlm.abilities.knowledge.source import SAY_USED, Source, within
from rlm.context.sizes import bound
from rlm.context.wording import delimited
from rlm.errors import RLMError
from rlm.events import KnowledgeUsed, NotesUpdated
from rlm.models.replies import json_objects, without_thinking
from rlm.prompts import prompt
from rlm.support.text import one_line
from rlm.support.threads import in_thread

ITEM_CHARS = 300
_PROPOSAL_CHARS = 16_000
_CREDIT_FOR_USE, _CREDIT_FOR_HELP = 2, 1


class Suggestion(BaseModel):
    text: str
    kind: str = "note"
    about: list[str] | str | None = None


class Proposal(BaseModel):
    add: list[Suggestion | str] = []
    helpful: list[str] = []
    wrong: list[str] = []


class Learning(Source):
    file: NotesFile
    heading: ClassVar[str]
    most_chars = 11_000
    """A notice is cut a little above this. Below it, the file's own budget rules."""
    shown: Sequence[Item] = ()

    async def prepare(self) -> None:
        self.notes = await in_thread(self.file.read)

    def visible(self) -> list[Item]:
        """The items that this run may see.

        With `samples=False`, that excludes any that a model wrote while it could see the hidden values.
        """
        hidden = set(self._hidden_inputs)
        return [item for item in self.notes.ranked() if item.origin is None or hidden <= set(item.blind_to)]

    @property
    def _hidden_inputs(self) -> list[str]:
        return sorted(name for name, policy in self.run.settings.context_fields.items() if not policy.samples)

    def show(self, items: Sequence[Item]) -> None:
        fitting = set(within((item.line for item in items), self.room))
        self.shown = [item for item in items if item.line in fitting]
        if left_out := len(items) - len(self.shown):
            self.run.warn(
                f"{left_out:,} items of the {self.file.title} {self.file.path} do not fit the prompt."
            )
        lines = {item.id: item.line for item in self.shown}
        if lines.keys() - self.loaded().keys():  # Or an earlier question of this session has shown them.
            self.record(lines)
            self.run.prompt.tell(self.briefing())

    def briefing(self) -> str:
        return f"{self.heading} {SAY_USED}\n{delimited(_listed(self.shown))}" if self.shown else ""

    @property
    def trace(self) -> RunStory:
        run = self.run
        return RunStory(run.journal, run.number, run.prompt.redact, values=not run.prompt.withholding.is_on)

    @property
    def may_learn(self) -> bool:
        return not (self.notes.frozen or self.run.settings.rehearse or self.run.halt_reason)

    def item(self, **fields: Any) -> Item:
        return Item(origin=self.run.journal.session_id, blind_to=self._hidden_inputs, **fields)

    async def propose(self) -> Proposal:
        """Asks the sub-model for new notes. The run has its answer by now, so a failure is only a warning."""
        most = bound(await self.run.sub_model.info(), self.run.settings.context_policy.budget_chars)
        chars = min(_PROPOSAL_CHARS, most.safe_chars) - len(prompt(self.kind, chars=0, notes="", trace=""))
        notes = "\n".join(within((item.line for item in self.shown), chars // 3)) or "(none)"
        text = prompt(
            self.kind, chars=ITEM_CHARS, notes=notes, trace=self.trace.text(chars - len(notes) - 50)
        )
        try:
            async with asyncio.timeout(self.run.budget.left("seconds")):
                reply = await self.run.sub_model.call(self.kind, text)
        except (RLMError, Stop, TimeoutError) as error:
            self.run.warn(
                f"The {self.file.title} got no new notes: {str(error) or 'the time limit came first.'}"
            )
            return Proposal()
        if (proposal := None if reply.cut else parse_proposal(reply.text)) is None:
            self.run.warn(f"The {self.file.title} got no new notes: the reply was not the JSON asked for.")
        return proposal or Proposal()

    def suggestions(self, proposal: Proposal) -> list[Suggestion]:
        """The proposed notes, on one line each.

        A long one is refused whole, since half a note could mislead.
        """
        made = [Suggestion(text=note) if isinstance(note, str) else note for note in proposal.add]
        made = [note.model_copy(update={"text": " ".join(note.text.split())}) for note in made]
        for long in (note.text for note in made if len(note.text) > ITEM_CHARS):
            self.run.warn(f"A note was too long for the {self.file.title}: {one_line(long, 80)}")
        return [note for note in made if 0 < len(note.text) <= ITEM_CHARS]

    async def save(
        self, proposal: Proposal, add: list[Item], *, stale: Iterable[Item] = (), used: Iterable[Item] = ()
    ) -> None:
        claimed = {event.id for event in self.run.of(KnowledgeUsed)} | {item.id for item in used}
        helpful, wrong = ({key.strip("[] ") for key in ids} for ids in (proposal.helpful, proposal.wrong))
        credit = {
            item.key: (_CREDIT_FOR_USE if item.id in claimed else 0)
            + (_CREDIT_FOR_HELP if item.id in helpful else 0)
            for item in self.shown
        }
        outdated = frozenset(item.key for item in stale)
        remove = outdated | {item.key for item in self.shown if item.id in wrong}
        try:
            applied = await in_thread(self.file.update, Edits(add, credit, remove))
        except (RLMError, OSError) as error:
            self.run.warn(f"The {self.file.title} {self.file.path} was not updated: {error}")
            return
        if applied:
            groups = {
                "added": applied.added,
                "stale": [item for item in applied.removed if item.key in outdated],
                "wrong": [item for item in applied.removed if item.key not in outdated],
                "evicted": applied.evicted,
            }
            texts: dict[str, Any] = {
                name: tuple(item.text for item in items) for name, items in groups.items()
            }
            self.run.journal.append(NotesUpdated(kind=self.kind, path=str(self.file.path), **texts))


def parse_proposal(reply: str) -> Proposal | None:
    """The first JSON object of the right form, whatever prose or fences are around it."""
    for data in json_objects(reply):
        with contextlib.suppress(ValidationError):
            proposal = Proposal.model_validate(data)
            if proposal.model_fields_set or without_thinking(reply) == "{}":
                return proposal
    return None


def _listed(items: Iterable[Item]) -> str:
    return "\n".join(dict.fromkeys(item.line for item in items))
