"""Builds each prompt under the hard bound, compacting when the policy says so.

Between compactions a prompt only grows at its end, which is what providers' caches reward.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from rlm import events as e
from rlm.context import wording
from rlm.context.checkpoints import Folding, Writer
from rlm.context.sizes import Size, total
from rlm.context.transcript import Entry, Transcript
from rlm.context.withholding import withholding_of
from rlm.errors import InputError
from rlm.models.protocol import Message
from rlm.options.context_policy import ContextPolicy
from rlm.store.journal import Journal
from rlm.views import checkpoints
from rlm.views.code.cell_graph import cell_graph_of

INPUT_CHARS, INPUT_SHARE = 8000, 0.4
"""The most for all input summaries together, and their share of a smaller prompt."""
_LEAST_ROOM = Size(600, 250)
"""The least room that a prompt must leave, which is for one short reply and its observation."""
_CHECKPOINT_CHARS, _VARIABLE_CHARS, _BRIEFING_CHARS = 3000, 2000, 12_000


class NoRoom(InputError):
    """The system prompt and the task do not fit the bound."""


class Prompt:
    def __init__(self, journal: Journal, transcript: Transcript, policy: ContextPolicy, bound: Size) -> None:
        self._journal, self._transcript, self._policy, self._bound = journal, transcript, policy, bound
        self._system = ("", "", Size())

    @property
    def bound(self) -> Size:
        tightened = self._journal.last(e.BudgetTightened)
        return self._bound.capped(tokens=tightened.max_tokens if tightened else math.inf)

    @property
    def input_chars(self) -> int:
        return min(INPUT_CHARS, (self.bound * INPUT_SHARE).safe_chars)

    def require_room(self, system: str, text: str, *, new_run: bool = False) -> None:
        """Refuse a task or an instruction that would have to be cut."""
        self._transcript.update()
        run = self._journal.run + new_run
        standing = [entry for entry in self._transcript.entries if entry.stands_in(run)]
        inputs = [entry.size for entry in standing if entry.kind == "inputs" and entry.text]
        words = total(entry.size for entry in standing if entry.kind != "inputs")
        parts = {
            "system prompt": self._measure(system)[1],
            "task": words + self._transcript.ruler.size(text),
            "input summaries": total(size * min(1, self.input_chars / size.chars) for size in inputs[-1:]),
        }
        if not self.bound.holds(need := total(parts.values()) + _LEAST_ROOM):
            unit = "chars" if need.chars > self.bound.chars else "tokens"
            sizes = ", ".join(f"the {name} {getattr(size, unit):,.0f}" for name, size in parts.items())
            remedy = (
                "raise ContextPolicy(budget_chars=)"
                if unit == "chars"
                else "use a model with a larger window"
            )
            raise NoRoom(
                f"The prompt cannot fit: its fixed part needs {getattr(need, unit):,.0f} "
                f"{unit.replace('chars', 'characters')} ({sizes}), and the bound is "
                f"{getattr(self.bound, unit):,.0f}. Pass long text as an input, or {remedy}."
            )

    def tighten(self, system: str) -> None:
        """Lowers the bound, because the provider counts more tokens than we do or has a smaller window than
        we know.
        """
        refused = self._journal.last(e.BudgetChecked)
        assert refused
        words = total(x.size for x in self._standing() if x.kind != "inputs") + self._measure(system)[1]
        least = min(words.tokens + 4 * _LEAST_ROOM.tokens, self.bound.tokens)
        self._journal.append(e.BudgetTightened(max_tokens=int(max(0.7 * refused.tokens, least))))

    async def build(self, system: str, briefing: Callable[[], str], writer: Writer) -> list[Message]:
        self._transcript.update()
        system, system_size = self._measure(system)
        standing, room = self._fit_standing(self.bound - system_size)
        assert self._policy.compact_at
        if not (allowed := room * self._policy.compact_at).holds(total(x.size for x in self._flexible())):
            await self._compact(allowed, room, briefing, writer)
            standing, room = self._fit_standing(self.bound - system_size)
        fitted = {id(entry.event): entry for entry in (*standing, *self._squeeze(self._flexible(), room))}
        entries = [fitted[id(x.event)] for x in self._transcript.entries if id(x.event) in fitted]
        self._record(system_size + total(entry.size for entry in entries))
        return _as_messages(system, [entry for entry in entries if entry.text])

    def _measure(self, system: str) -> tuple[str, Size]:
        if system != self._system[0]:
            text = self._transcript.redact(system)
            self._system = system, text, self._transcript.ruler.size(text)
        return self._system[1:]

    def _standing(self) -> list[Entry]:
        return [entry for entry in self._transcript.entries if entry.stands_in(self._journal.run)]

    def _flexible(self) -> list[Entry]:
        return [entry for entry in self._transcript.entries if not entry.stands_in(self._journal.run)]

    def _fit_standing(self, room: Size) -> tuple[list[Entry], Size]:
        """Fits the entries that no compaction drops. The user's words stay whole.

        Input summaries give way when they pile up, when the bound tightens, or when they were written
        before the model's window was known.
        """
        standing = self._standing()
        words = [entry for entry in standing if entry.kind != "inputs"]
        inputs = [entry for entry in standing if entry.kind == "inputs"]
        room -= total(entry.size for entry in words)
        if not room.holds(_LEAST_ROOM):
            raise InputError(
                "The system prompt, the task and the user's instructions no longer fit the bound."
            )
        allowed = room - _LEAST_ROOM
        is_too_long = any(len(entry.text) > self.input_chars for entry in inputs)
        if len(inputs) > 1 or is_too_long or self._journal.last(e.BudgetTightened):
            most = max([INPUT_CHARS, *(entry.size.chars for entry in inputs[-1:])])
            allowed = (room * 0.6).capped(min(most * 1.5, allowed.chars), allowed.tokens)
        inputs = self._squeeze(inputs, allowed, "describe(name) shows any input")
        return [*words, *inputs], room - total(entry.size for entry in inputs)

    def _squeeze(self, entries: list[Entry], room: Size, where: str = "see history") -> list[Entry]:
        """Share `room` fairly: short entries stay whole, and the long ones split what is left."""
        if room.holds(total(entry.size for entry in entries)):
            return entries
        fitted = []
        for done, entry in enumerate(sorted(entries, key=lambda entry: entry.size.tokens)):
            fitted.append(self._transcript.resized(entry, room * (1 / (len(entries) - done)), where))
            room -= fitted[-1].size
        return fitted

    async def _compact(self, allowed: Size, room: Size, briefing: Callable[[], str], writer: Writer) -> None:
        entries = [entry for entry in self._flexible() if entry.kind != "recap"]
        keep_from = self._cut(entries, allowed * 0.3)
        folded = [entry for entry in entries if entry.event.seq < keep_from]
        recap = total(entry.size for entry in self._flexible() if entry.kind == "recap")
        if not folded and (room * 0.6).holds(recap):
            return
        before = total(entry.size for entry in self._transcript.entries)
        steps = [entry.event for entry in entries if isinstance(entry.event, e.StepFinished)]
        verdicts = cell_graph_of(self._journal).verdicts(steps)
        last, started = self._journal.last(e.CheckpointWritten), self._journal.last(e.RunStarted)
        folding = Folding(
            previous=last.checkpoint if last else e.Checkpoint(),
            task=started.task if started else "",
            entries=folded,
            verdicts=verdicts,
            redact=self._transcript.redact,
            chars=min(_CHECKPOINT_CHARS, (allowed * 0.2).safe_chars),
        )
        written = self._journal.append(await folding.write(self._policy.checkpoint, writer))
        self._bury_resolved(steps)
        self._transcript.update()
        text = self._recap(written.checkpoint, briefing(), allowed, room)
        count = sum(entry.kind == "reply" for entry in folded)
        self._journal.append(
            e.Compacted(keep_from=keep_from, recap=text, folded_steps=count, chars_before=int(before.chars))
        )
        self._transcript.update()

    def _cut(self, entries: Sequence[Entry], room: Size) -> int:
        """Where the steps that stay begin. The last one stays whatever its size."""
        starts = [entry.event.seq for entry in entries if entry.kind == "reply"]
        assert self._policy.keep_steps
        for start in starts[-self._policy.keep_steps : -1]:
            if room.holds(total(entry.size for entry in entries if entry.event.seq >= start)):
                return start
        return starts[-1] if starts else 0

    def _bury_resolved(self, steps: Sequence[e.StepFinished]) -> None:
        recovered = max((step.step for step in steps if step.report.status in ("ok", "stopped")), default=0)
        buried = {event.step for event in self._journal.of(e.Tombstoned)[-len(steps) :]}
        for step in steps:
            failed = step.report.status in ("error", "timeout")
            if failed and step.step < recovered and step.step not in buried:
                self._journal.append(e.Tombstoned(step=step.step, line=wording.tombstone(step)))

    def _recap(self, checkpoint: e.Checkpoint, briefing: str, allowed: Size, room: Size) -> str:
        ruler = self._transcript.ruler
        shapes = withholding_of(self._journal).shapes(cell_graph_of(self._journal).variables)
        newest_first = dict(reversed(shapes.items()))
        live = wording.variables(newest_first, min(_VARIABLE_CHARS, (allowed * 0.15).safe_chars))
        notes = ruler.fit(checkpoints.as_text(checkpoint), allowed * 0.25, "see history")
        parts = [
            "Earlier steps are condensed into these notes, which may err. The kernel has kept every "
            f"variable, and history[n - 1] is step n in full.\n{wording.delimited(notes)}",
            ruler.fit(briefing, (room * 0.35).capped(_BRIEFING_CHARS)),
            f"Live variables: {live or 'none'}.",
        ]
        return "\n\n".join(part for part in parts if part)

    def _record(self, size: Size) -> None:
        chars, tokens = (
            None if math.isinf(most) else int(most) for most in (self.bound.chars, self.bound.tokens)
        )
        self._journal.append(
            e.BudgetChecked(
                chars=int(size.chars), tokens=int(size.tokens), max_chars=chars, max_tokens=tokens
            )
        )


def _as_messages(system: str, entries: Sequence[Entry]) -> list[Message]:
    """The entries as messages whose roles alternate, as chat templates require."""
    messages = [Message("system", system, cache=True)]
    for is_reply, group in itertools.groupby(entries, key=lambda entry: entry.kind == "reply"):
        run = list(group)
        images = tuple(image for entry in run for image in entry.images)
        text = "\n\n".join(entry.text for entry in run)
        messages.append(Message("assistant" if is_reply else "user", text, images))
    return [*messages[:-1], replace(messages[-1], cache=True)]
