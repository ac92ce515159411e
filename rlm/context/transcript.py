"""The journal as a list of prompt entries, kept up to date event by event."""

import base64
from dataclasses import dataclass, replace
from typing import Literal

from rlm import events as e
from rlm.context import wording
from rlm.context.sizes import Ruler, Size
from rlm.context.withholding import withholding_of
from rlm.models.replies import as_replayed
from rlm.options.context_policy import DEFAULT_OUTPUT_CHARS, ContextPolicy
from rlm.store.journal import Events
from rlm.support.text import clip

Kind = Literal["inputs", "task", "instruction", "recap", "reply", "observation", "notice"]

_REPLY_CHARS = 8000
_NOTICE_CHARS = 12_000
_IMAGE_TOKENS = 1600
_IMAGES = 4


@dataclass(frozen=True)
class Entry:
    kind: Kind
    text: str
    size: Size
    event: e.Event
    step: int | None = None
    images: tuple[bytes, ...] = ()

    def stands_in(self, run: int) -> bool:
        """Whether the entry stays through every compaction of that run."""
        return self.kind == "inputs" or (self.event.run == run and self.kind in ("task", "instruction"))


class Transcript:
    def __init__(
        self,
        journal: Events,
        ruler: Ruler,
        policy: ContextPolicy,
        redact: wording.Redact,
        *,
        images: bool = False,
    ) -> None:
        self._journal, self.ruler, self.redact = journal, ruler, redact
        self._policy, self._images = policy, images and policy.show_plots
        self._read = 0
        self._started: e.StepStarted | None = None
        self._new_inputs: list[str] = []
        self.entries: list[Entry] = []

    def update(self) -> None:
        for event in self._journal.since(self._read):
            self._apply(withholding_of(self._journal).screened(event))
            self._read = event.seq

    def resized(self, entry: Entry, room: Size, where: str) -> Entry:
        if room.holds(entry.size):
            return entry
        text = self.ruler.fit(entry.text, room, where)
        return replace(entry, text=text, size=self.ruler.size(text), images=())

    def _apply(self, event: e.Event) -> None:
        chars = self._policy.output_chars or DEFAULT_OUTPUT_CHARS
        match event:
            case e.InputsAdded():
                self._add("inputs", event.summary, event)
                self._new_inputs = [stored.name for stored in event.inputs]
            case e.RunStarted():
                self._add("task", wording.task(event, self._new_inputs), event)
                self._new_inputs = []
            case e.Told(by_user=True):
                self._add("instruction", f"The user adds: {event.text}", event)
            case e.Told():
                self._add("notice", clip(self.redact(event.text), _NOTICE_CHARS), event)
            case e.ModelCalled(role="actor", step=int(step)) | e.StepSupplied(step=step):
                reply = clip(as_replayed(event.text), _REPLY_CHARS, wording.in_history(step))
                self._add("reply", reply or "(nothing)", event, step)
            case e.RerunPlanned():
                self._add("notice", clip(self.redact(wording.rerun(event)), _NOTICE_CHARS), event)
            case e.ReplyRefused():
                self._add("observation", clip(event.reason, chars), event, event.step)
            case e.StepStarted():
                self._started = event
            case e.StepFinished():
                text = wording.observation(event, self._started, chars, self.redact)
                self._add("observation", text, event, event.step, self._plots(event))
            case e.AnswerRefused():
                self._add("notice", clip(self.redact(event.reason), chars), event)
            case e.PersonRan():
                self._add("notice", wording.person(event), event)
            case e.KernelRestored():
                self.entries = [x for x in self.entries if x.step is None or x.step != event.dropped_reply]
                self._add("notice", wording.restored(event, chars, self.redact), event)
            case e.Tombstoned():
                self._bury(event)
            case e.Compacted():
                self._compact(event)

    def _entry(
        self, kind: Kind, text: str, event: e.Event, step: int | None = None, images: tuple[bytes, ...] = ()
    ) -> Entry:
        text = self.redact(text).encode(errors="backslashreplace").decode()
        size = self.ruler.size(text) + Size(0, _IMAGE_TOKENS * len(images))
        return Entry(kind, text, size, event, step, images)

    def _add(
        self, kind: Kind, text: str, event: e.Event, step: int | None = None, images: tuple[bytes, ...] = ()
    ) -> None:
        if text:
            self.entries.append(self._entry(kind, text, event, step, images))

    def _plots(self, event: e.StepFinished) -> tuple[bytes, ...]:
        plots = [display.png for display in event.report.displays if display.png and self._images]
        return tuple(base64.b64decode(plot) for plot in plots[-_IMAGES:])

    def _bury(self, event: e.Tombstoned) -> None:
        self.entries = [
            self._entry("observation", f"({event.line})", entry.event, entry.step)
            if entry.step == event.step
            else entry
            for entry in self.entries
            if entry.step != event.step or entry.kind != "reply"
        ]

    def _compact(self, event: e.Compacted) -> None:
        entries = [entry for entry in self.entries if entry.kind != "recap"]
        standing = [
            entry for entry in entries if entry.event.seq < event.keep_from and entry.stands_in(event.run)
        ]
        kept = [entry for entry in entries if entry.event.seq >= event.keep_from]
        self.entries = [*standing, self._entry("recap", event.recap, event), *kept]
