"""Work records, and the brief that carries a task across a compaction, a restart or a child's reply."""

from collections.abc import Iterable, Mapping

from rlm import events as e
from rlm.abilities.ability import Ability, Function, origin
from rlm.abilities.approvals import wording
from rlm.prompts import prompt
from rlm.support.text import one_line
from rlm.views.artifacts import artifacts_of
from rlm_kernels.errors import HostCallError

_TOPIC_CHARS, _NOTE_CHARS = 80, 20_000
_LISTED = 12
_BREAKS = (e.RunResumed, e.KernelRestored, e.ChildFinished)


class WorkNotes(Ability):
    def section(self) -> str:
        settings = self.run.settings
        is_long = settings.horizon == "long" and settings.protocol == "guide"
        return prompt("notes") if is_long or settings.plan_first or settings.deliverables else ""

    def functions(self) -> Mapping[str, Function]:
        return {"note": Function(self.note, prompt("notes"))}

    async def note(self, topic: object, text: object = None) -> list[str] | None:
        if not isinstance(topic, str) or not 0 < len(topic := " ".join(topic.split())) <= _TOPIC_CHARS:
            raise HostCallError(
                f"note() takes a topic of up to {_TOPIC_CHARS} characters, and then the text."
            )
        revisions = [noted.text for noted in self.run.journal.of(e.Noted) if noted.topic == topic]
        if text is None:
            if revisions:
                return revisions
            topics = ", ".join(dict.fromkeys(noted.topic for noted in self.run.journal.of(e.Noted))) or "none"
            raise HostCallError(
                f"There is no record {topic!r}; note(topic, text) makes one. The topics: {topics}."
            )
        if not isinstance(text, str) or len(text) > _NOTE_CHARS:
            raise HostCallError(
                f"A note is text of up to {_NOTE_CHARS:,} characters. Keep data in variables."
            )
        self.run.journal.append(
            e.Noted(topic=topic, text=text, revision=len(revisions) + 1, step=origin().step)
        )
        return None

    async def before_step(self) -> None:
        asked = self.run.last(e.BudgetChecked)
        since = asked.seq if asked else 0
        is_due = any((event := self.run.last(kind)) and event.seq > since for kind in _BREAKS)
        if is_due and (brief := self.briefing()):
            self.run.prompt.tell(brief)

    def briefing(self) -> str:
        """Says where the work stands.

        It is empty if there is only the goal to tell, since the task never leaves the prompt.
        """
        run = self.run
        parts = {
            "Still required": self._unmet(),
            "External actions": wording.latest_actions(run, run.journal.of(e.ActionSubmitted)),
            "The user decided": _latest(self._decisions()),
            "Records, which note(topic) gives in full": _latest(self._records()),
            "Files saved": _latest(f"{file.name} (step {file.step})" for file in artifacts_of(run.journal)),
        }
        lists = ["\n- ".join([f"{title}:", *items]) for title, items in parts.items() if items]
        if not lists:
            return ""
        return "\n".join([f"Where the work stands. Goal: {self._short(run.task, 300)}", *lists])

    def _unmet(self) -> list[str]:
        saved = {artifact.name for artifact in self.run.of(e.ArtifactSaved)}
        unmet = [f"save {name}" for name in self.run.settings.deliverables if name not in saved]
        if refused := self.run.last(e.AnswerRefused):
            unmet.append(
                f"an answer; that of step {refused.step} was refused: {self._short(refused.reason, 300)}"
            )
        return unmet

    def _decisions(self) -> Iterable[str]:
        requests = {request.id: request for request in self.run.of(e.Requested)}
        for decided in self.run.of(e.RequestDecided):
            asked = requests.get(decided.request)
            if asked and not decided.approved and (asked.kind, asked.step) != ("step", None):
                what = f"a call to {asked.tool[-1]}()" if asked.tool else f"the {asked.kind}"
                yield self._short(f"no to {what} in step {asked.step}.{wording.rejection(decided)}", 400)
            elif asked and asked.kind == "question":
                yield f"{self._short(asked.text, 150)} Answer: {self._short(decided.answer, 300)}"

    def _records(self) -> Iterable[str]:
        latest = {noted.topic: noted for noted in self.run.journal.of(e.Noted)}
        for noted in sorted(latest.values(), key=lambda record: record.seq):
            yield f"{noted.topic} (revision {noted.revision}): {self._short(noted.text, 300)}"

    def _short(self, text: str, chars: int) -> str:
        return one_line(self.run.prompt.redact(text), chars)


def _latest(items: Iterable[str]) -> list[str]:
    every = list(items)
    earlier = [f"{len(every) - _LISTED:,} earlier ones"] if len(every) > _LISTED else []
    return [*earlier, *every[-_LISTED:]]
