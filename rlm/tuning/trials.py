"""The paid work of an optimisation: runs and reflections, each done once and within the budget."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rlm.abilities.knowledge.run_story import RunStory
from rlm.context.prompt import NoRoom
from rlm.context.sizes import bound
from rlm.engine.models import Models
from rlm.errors import InputError, RLMError
from rlm.models.protocol import Message
from rlm.models.replies import without_thinking
from rlm.options.settings import Settings
from rlm.presentation.jsonable import as_text
from rlm.prompts import prompt
from rlm.support.text import clip
from rlm.support.threads import each
from rlm.tuning.evaluation import Scored, attempt
from rlm.tuning.log import Attempt, Reflection, TuningLog
from rlm.tuning.progress import Meter
from rlm.tuning.scoring import Metric
from rlm.tuning.tasks import Task

_REPORT_CHARS, _GROWTH_CHARS = 6000, 3000
_PROPOSED = re.compile(r"<instructions>((?:(?!<instructions>).)*?)</instructions>", re.DOTALL)


class Spent(Exception):
    """The budget allows no more."""


@dataclass(frozen=True)
class SearchSetup:
    settings: Settings
    tasks: Sequence[Task]
    train: Sequence[int]
    held_out: Sequence[int]
    """The positions in `tasks` of those that are held out. The training tasks are given in the same way."""
    metric: Metric
    runs: int
    dollars: float | None
    concurrency: int


class Trials:
    def __init__(self, setup: SearchSetup, log: TuningLog, meter: Meter) -> None:
        self.setup, self.log, self.meter = setup, log, meter
        self.visited: set[tuple[str, int]] = set()
        """What the search has asked for. After a resumption it catches up with the log."""
        self._begun = len(log.attempts)
        self._asked: Counter[str] = Counter()
        self._models = Models()

    async def close(self) -> None:
        await self._models.close()

    async def require_prices(self) -> None:
        settings = self.setup.settings
        for spec in (settings.model, settings.sub_model or settings.model):
            model = await self._models.open(spec)
            if self.setup.dollars is not None and not model.info.priced:
                raise InputError(
                    f"The price of {model.info.name} is unknown, so dollars= cannot apply. "
                    "Give Model(input_price=, output_price=)."
                )

    async def run(self, instructions: str, positions: Sequence[int]) -> list[Attempt]:
        new = [at for at in dict.fromkeys(positions) if (instructions, at) not in self.log.attempts]
        await each(lambda at: self._run(instructions, at), new, self.setup.concurrency)
        self.visited |= {(instructions, at) for at in positions}
        return [self.log.attempts[instructions, at] for at in positions]

    async def reflect(self, instructions: str, reports: Sequence[str]) -> str | None:
        """New instructions, or None where the model's reply holds none that can be used."""
        model = await self._models.open(self.setup.settings.model)
        room = bound(model.info, self.setup.settings.context_policy.budget_chars).safe_chars
        most = len(self.setup.settings.instructions) + min(_GROWTH_CHARS, room // 8)
        room -= len(prompt("reflection", chars=most, instructions=instructions, runs=""))
        runs = "\n\n".join(clip(report, max(room // len(reports) - 2, 200)) for report in reports)
        text = self._redact(prompt("reflection", chars=most, instructions=instructions, runs=runs))
        self._asked[text] += 1  # The same question again deserves a fresh answer.
        key = hashlib.sha256(ascii((text, self._asked[text])).encode()).hexdigest()
        if key not in self.log.reflections:
            self._require_dollars()
            reply = await model.chat.complete([Message("user", text)])
            self.log.add(Reflection(key=key, reply=reply.text, dollars=reply.dollars))
        found = _PROPOSED.findall(without_thinking(self.log.reflections[key].reply))
        proposed: str = found[-1].strip() if found else ""
        if not 0 < len(proposed) <= most:
            self.meter.say(
                "a proposal was too long." if proposed else "a reflection proposed no instructions."
            )
            return None
        return proposed

    async def _run(self, instructions: str, at: int) -> None:
        self._require_dollars()
        if self._begun >= self.setup.runs:
            raise Spent(f"It used its budget of {self.setup.runs:,} runs.")
        self._begun += 1
        try:
            made = await self._attempt(instructions, at)
        except NoRoom:
            if instructions == self.setup.settings.instructions:
                raise
            report = "A run could not start, because the instructions are too long for the prompt."
            made = Attempt(instructions=instructions, task=at, score=0, report=report, dollars=0)
        self.log.add(made)
        self.meter.advance()

    async def _attempt(self, instructions: str, at: int) -> Attempt:
        task = self.setup.tasks[at]
        settings = self.setup.settings.updated(instructions=instructions, persist=False)
        scored = await attempt(settings, task, self.setup.metric)
        if scored.trial.status == "failed":  # As a score, an outage would decide which instructions win.
            raise RLMError(f"A run of the task {task.task!r:.100} failed: {scored.trial.reason}")
        if scored.score < 0:
            raise InputError(
                f"The metric gave {scored.score:g} on the task {task.task!r:.100}. A run with no answer "
                "scores 0, and so would beat it. Give scores of 0 or above, such as 1 / (1 + error)."
            )
        report = "" if at in self.setup.held_out else self._report(task, scored)
        dollars = scored.trial.usage.dollars
        return Attempt(instructions=instructions, task=at, score=scored.score, report=report, dollars=dollars)

    def _report(self, task: Task, scored: Scored) -> str:
        values = all(policy.samples for policy in self.setup.settings.context_fields.values())
        trace = RunStory(scored.trial._events, scored.trial._run, self._redact, values)
        verdict = {
            "Score": f"{scored.score:g}",
            "Expected": as_text(task.expected) if values and task.expected is not None else "",
            "Feedback": scored.feedback,
        }
        lines = (f"{name}: {clip(self._redact(text), 800)}" for name, text in verdict.items() if text)
        return "\n".join(["A run:", trace.text(_REPORT_CHARS), *lines])

    def _redact(self, text: str) -> str:
        hook = self.setup.settings.redact
        return hook(text) if hook else text

    def _require_dollars(self) -> None:
        if self.setup.dollars is not None and sum(filter(None, self.log.prices)) >= self.setup.dollars:
            raise Spent(f"It used its budget of ${self.setup.dollars:,g}.")
