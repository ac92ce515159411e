"""Folds old steps into the checkpoint: by `sub_model` where it can, and by rule where it cannot."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from rlm import events as e
from rlm.context import wording
from rlm.context.sizes import Ruler, Size
from rlm.context.transcript import Entry
from rlm.events import Checkpoint
from rlm.models.protocol import Completion, Message
from rlm.models.replies import json_objects
from rlm.prompts import prompt
from rlm.support.text import clip, one_line
from rlm.support.threads import call_users
from rlm.views.checkpoints import LISTS, as_text
from rlm.views.code.cell_graph import Verdict
from rlm.views.steps import shown

WRITING_SECONDS = 120
_OUTPUT_CHARS: dict[Verdict, int] = {"looked": 700, "live": 500, "superseded": 200, "dead end": 0}


@dataclass(frozen=True)
class Writer:
    """The model that writes checkpoints, and the bound on its prompt."""

    call: Callable[[Sequence[Message]], Awaitable[Completion]]
    ruler: Ruler
    bound: Size


@dataclass(frozen=True)
class Folding:
    previous: Checkpoint
    task: str
    entries: Sequence[Entry]
    verdicts: Mapping[int, Verdict]
    redact: wording.Redact
    chars: int
    """What the new checkpoint may take."""

    async def write(self, how: bool | Callable[[str, str], str], writer: Writer) -> e.CheckpointWritten:
        if how is False or not self.entries:
            return e.CheckpointWritten(checkpoint=self.by_rule(), fallback="no model was asked")
        try:
            async with asyncio.timeout(WRITING_SECONDS):
                written = await (self._by_model(writer) if how is True else self._by_function(how))
            if len(as_text(written)) > self.chars:
                raise ValueError(f"it took over {self.chars:,} characters")
            return e.CheckpointWritten(checkpoint=written)
        except Exception as error:
            return e.CheckpointWritten(
                checkpoint=self.by_rule(), fallback=one_line(str(error) or repr(error), 200)
            )

    async def _by_function(self, function: Callable[[str, str], str]) -> Checkpoint:
        return Checkpoint(progress=(await call_users(function, as_text(self.previous), self._digest()),))

    async def _by_model(self, writer: Writer) -> Checkpoint:
        system = prompt("checkpoint", chars=int(self.chars * 0.8))
        notes = self.redact(
            f"Task: {clip(self.task, 1000)}\n\nNotes so far: {self.previous.model_dump_json()}"
        )
        room = writer.bound - writer.ruler.size(system) - writer.ruler.size(notes)
        if not room.holds(Size(500, 200)):
            raise ValueError("sub_model's window is too small")
        steps = writer.ruler.fit(self.redact(self._digest()), room)
        reply = await writer.call([Message("system", system), Message("user", f"{notes}\n\n{steps}")])
        written = Checkpoint.model_validate(next(json_objects(reply.text), {}))
        if reply.cut or not as_text(written):
            raise ValueError("the reply was cut or empty")
        return written

    def _digest(self) -> str:
        """The steps as the checkpoint's writer reads them.

        A step gets more room if later work built on it.
        """
        parts = []
        for entry in self.entries:
            if not isinstance(step := entry.event, e.StepFinished):
                parts += [clip(entry.text, 600)] if entry.kind != "reply" else []
            elif (verdict := self.verdicts[step.step]) == "dead end":
                parts.append(wording.tombstone(step))
            else:
                output = wording.delimited(clip(self.redact(shown(step.report)), _OUTPUT_CHARS[verdict]))
                parts.append(f"step {step.step} ({verdict}):\n{clip(step.code, 400)}\n{output}")
        return "\n\n".join(parts)

    def by_rule(self) -> Checkpoint:
        lists = {name: list(getattr(self.previous, name)) for name in LISTS}
        for entry in self.entries:
            for name, line in self._lines(entry).items():
                lists[name].append(line)
        goal = one_line(self.task, min(200, self.chars // 4))
        while True:
            written = Checkpoint.model_validate({"goal": goal, **lists})
            longest = max(lists.values(), key=lambda lines: sum(map(len, lines)))
            if len(as_text(written)) <= self.chars or not longest:
                return written
            del longest[: max(1, len(longest) // 8)]

    def _lines(self, entry: Entry) -> dict[str, str]:
        if entry.kind in ("task", "instruction"):
            name = "progress" if entry.kind == "task" else "constraints"
            return {name: f"Earlier: {one_line(entry.text, 200)}"}
        if not isinstance(step := entry.event, e.StepFinished):
            return {}
        lines, verdict = {}, self.verdicts[step.step]
        if step.report.status in ("error", "timeout"):
            lines["failed"] = wording.tombstone(step)
        if verdict == "live":
            names = one_line(", ".join(step.report.changes.bound), 60)
            lines["progress"] = f"step {step.step} set {names}: {one_line(step.code, 100)}"
        if (output := shown(step.report)) and verdict != "dead end":
            lines["facts"] = f"step {step.step} showed: {one_line(self.redact(output), 140)}"
        return lines
