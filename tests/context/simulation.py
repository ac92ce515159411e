"""A journal of made-up steps, and the prompts that a policy builds over it. No kernel is needed."""

import asyncio
import json

from rlm import events as e
from rlm.context import wording
from rlm.context.checkpoints import Writer
from rlm.context.prompt import Prompt
from rlm.context.sizes import Ruler, bound
from rlm.context.transcript import Transcript
from rlm.models.protocol import Completion, ModelInfo
from rlm.models.tokens import estimate_tokens
from rlm.store.journal import Events
from rlm.testing import step
from rlm_kernels.reports import Changes, StepReport

SYSTEM = "You answer questions by writing Python."
NOTES = json.dumps({"goal": "audit", "facts": ["step 1: the model's own note"]})


class MemoryJournal(Events):
    def append(self, event):
        stamp = {"seq": len(self.events) + 1, "run": self.run + isinstance(event, e.RunStarted)}
        self.add(event.model_copy(update=stamp))
        return self.events[-1]


class Simulation:
    def __init__(self, policy, window=None, summariser=lambda messages: NOTES, briefing="", journal=None):
        self.journal = journal or MemoryJournal("simulated")
        self.info = ModelInfo("simulated", window, (window or 0) // 4, priced=False)
        self.bound, ruler = bound(self.info, policy.budget_chars), Ruler(estimate_tokens)
        self.prompt = Prompt(self.journal, Transcript(self.journal, ruler, policy, str), policy, self.bound)
        self.prompts, self.summaries, self.steps = [], [], 0
        self._briefing = briefing

        async def summarise(messages):
            self.summaries.append(messages)
            return Completion(summariser(messages), 0, 0)

        self._writer = Writer(summarise, ruler, self.bound)

    def ask(self, task, summary=""):
        if summary:
            self.journal.append(e.InputsAdded(inputs=(), summary=summary))
        started = e.RunStarted(task=task, settings={})
        self.prompt.require_room(SYSTEM, wording.task(started), new_run=True)
        self.journal.append(started)

    def build(self):
        self.prompts.append(asyncio.run(self.prompt.build(SYSTEM, lambda: self._briefing, self._writer)))
        return "\n".join(message.content for message in self.prompts[-1])

    def step(self, code="pass", output="", error=None, binds=(), reads=()):
        self.build()
        self.steps += 1
        tokens = {"input_tokens": 0, "output_tokens": 0}
        self.journal.append(e.ModelCalled(role="actor", model="", step=self.steps, text=step(code), **tokens))
        changes = Changes(bound=dict.fromkeys(binds, "int"))
        status, cause = ("error", error.splitlines()[-1]) if error else ("ok", "")
        report = StepReport(
            status=status, output=output, error=error, cause=cause, changes=changes, reads=reads
        )
        self.journal.append(e.StepFinished(step=self.steps, code=code, report=report))
