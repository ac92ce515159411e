"""One question in progress: what the loop and the abilities work with."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from rlm import events as e
from rlm.context.checkpoints import Writer
from rlm.context.sizes import bound
from rlm.engine import calls, positions
from rlm.engine.ability import Ability, Function, Stop
from rlm.engine.budget import Budget
from rlm.engine.model_calls import ModelCall
from rlm.engine.models import OpenModel
from rlm.errors import InputError
from rlm.models.protocol import Completion, ContextOverflow, Message
from rlm.prompts import prompt
from rlm.settings import Settings
from rlm_kernels.errors import HostCallError, StopStep

if TYPE_CHECKING:
    from rlm.engine.engine import Engine

E = TypeVar("E", bound=e.Event)

_OVERFLOW_RETRIES = 5


class Run:
    def __init__(self, engine: Engine, settings: Settings, number: int, task: str = "") -> None:
        from rlm.abilities import assemble

        self.engine, self.settings, self.number, self.task = engine, settings, number, task
        self.journal, self.bench = engine.journal, engine.bench
        self.budget: Budget = Budget(
            settings.limits,
            self.journal,
            number,
            engine.parent.budget if engine.parent else settings.shared_budget,
        )
        if not task:  # The stand-in before a session's first run has no deadline.
            self.budget.clock.pause()
        self.stopping: Stop | None = None
        self.stopped_step: int | None = None
        self.abilities: list[Ability] = assemble(self)
        self.functions: dict[str, Function] = {}

    def of(self, kind: type[E]) -> Sequence[E]:
        """This run's events of one type."""
        return self.journal.of(kind, self.number)

    def last(self, kind: type[E]) -> E | None:
        return self.journal.last(kind, self.number)

    def tell(self, text: str) -> None:
        """Add to the model's next prompt."""
        self.journal.append(e.Told(text=text))

    def instruct(self, text: str) -> None:
        """Add the user's own words, for the rest of the run. Raises `InputError` if they cannot fit."""
        self.engine.prompt.require_room(self.system(), text)
        self.journal.append(e.Told(text=text, by_user=True))

    def warn(self, text: str) -> None:
        """Add to the result's warnings."""
        if all(warned.text != text for warned in self.of(e.Warned)):
            self.journal.append(e.Warned(text=text))

    async def prepare(self) -> None:
        for ability in self.abilities:
            await ability.prepare()

    def system(self) -> str:
        sections = "\n".join(filter(None, (ability.section() for ability in self.abilities)))
        return "\n\n".join(filter(None, (prompt("system"), sections, self.settings.instructions)))

    def briefing(self) -> str:
        return "\n\n".join(filter(None, (ability.briefing() for ability in self.abilities)))

    def offer_functions(self) -> None:
        """Put the abilities' functions in the kernel. Call it again if they change."""
        self.functions = {
            name: one for ability in self.abilities for name, one in ability.functions().items()
        }
        self.bench.offer(self.functions)

    def stop_step(self, then: Stop | None = None) -> NoReturn:
        """From a kernel function: stop the step where it is, and with `then` the run as well."""
        if (step := calls.origin().step) is None:
            raise HostCallError(str(then or "No step is running."))
        self.stopped_step, self.stopping = step, self.stopping or then
        raise StopStep(str(then or ""))

    def unused_reply(self) -> e.ModelCalled | None:
        return positions.unused_reply(self.journal)

    def unjudged_answer(self) -> e.Answered | None:
        answer, refusal = self.last(e.Answered), self.last(e.AnswerRefused)
        return answer if answer and not (refusal and refusal.seq > answer.seq) else None

    async def ask_for_step(self) -> None:
        self.budget.require_step()
        self.budget.require("tokens", "dollars", "seconds")
        builder, sub = self.engine.prompt, self.engine.sub_model
        most = bound(sub.info, self.settings.context_policy.budget_chars)
        most = builder.bound if sub.chat is self.engine.model.chat else most
        writer = Writer(functools.partial(self._call, sub, "summary"), sub.ruler, most)
        refused: list[Message] = []
        for retries_left in reversed(range(_OVERFLOW_RETRIES)):
            try:
                messages = await builder.build(self.system(), self.briefing, writer)
                if messages != refused:
                    await self._call(self.engine.model, "actor", messages, positions.next_step(self.journal))
                    return
            except InputError as error:
                raise Stop("failed", str(error)) from error
            except ContextOverflow as error:
                refused, overflow = messages, error
            if not retries_left:
                raise overflow
            builder.tighten(self.system())

    async def call_sub_model(self, role: str, text: str, *, key: str = "", shared: str = "") -> Completion:
        """One prompt to `sub_model`: redacted, bounded, counted and journalled.

        `shared` is its start, which other prompts have too and the provider should cache.
        """
        text = self.engine.redact(text)
        self.require_sub_prompt(text)
        cut = len(os.path.commonprefix([self.engine.redact(shared), text.rstrip()[:-1]])) if shared else 0
        start = [Message("user", text[:cut], cache=True)] if text[:cut].strip() else []
        messages = [*start, Message("user", text[cut:] if start else text)]
        return await self._call(self.engine.sub_model, role, messages, key=key)

    def require_sub_prompt(self, text: str) -> None:
        """Raises `InputError` for text that is too long. It is never cut."""
        sub = self.engine.sub_model
        known = sub.info.context_window is not None
        most = bound(sub.info, None if known else self.settings.context_policy.budget_chars or 400_000)
        if len(text) > min(most.chars, most.tokens * 10) or not most.holds(sub.ruler.size(text)):
            limit = f"{most.tokens:,.0f} tokens" if known else f"{most.chars:,.0f} characters"
            raise InputError(f"The prompt has {len(text):,} characters, which is over the limit of {limit}.")

    async def _call(
        self, model: OpenModel, role: str, messages: Sequence[Message], step: int | None = None, key: str = ""
    ) -> Completion:
        return await ModelCall(self, model, role, step or calls.origin().step).make(messages, key)

    async def delegate(self, settings: Settings, task: str, inputs: Mapping[str, Any] | None = None) -> Any:
        """Give a task to another agent, as a child of this run."""
        from rlm.engine import children

        if self.engine.depth >= self.settings.limits.depth:
            raise HostCallError(f"Agents are nested to the limit depth={self.settings.limits.depth}.")
        self.budget.take_sub_call()
        return children.answer_of(self, await children.run_child(self, settings, task, inputs=inputs)).output
