"""One question in progress: what the loop and the abilities work with."""

from __future__ import annotations

import asyncio
import functools
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from rlm import events as e
from rlm.abilities.ability import Ability, Function, Stop, ToolCall, origin
from rlm.abilities.registry import assemble
from rlm.context.checkpoints import Writer
from rlm.context.sizes import bound
from rlm.context.withholding import Withholding, withholding_of
from rlm.engine import children, tool_calls
from rlm.engine.budget import Budget
from rlm.engine.model_calls import ModelCall
from rlm.engine.models import OpenModel
from rlm.engine.session_kernel import SessionKernel
from rlm.errors import InputError
from rlm.models.protocol import Completion, ContextOverflow, Message, ModelInfo
from rlm.options.inputs import Inputs
from rlm.options.settings import Settings
from rlm.prompts import prompt
from rlm.views import session_state
from rlm.views.result import Result
from rlm_kernels.errors import HostCallError, StopStep

if TYPE_CHECKING:
    from rlm.engine.open_session import OpenSession

E = TypeVar("E", bound=e.Event)

_OVERFLOW_RETRIES = 5


class Run:
    """To abilities, it is a `RunHandle`, which is where its methods are described."""

    def __init__(self, session: OpenSession, settings: Settings, number: int, task: str = "") -> None:
        self.session, self.settings, self.number, self.task = session, settings, number, task
        self.journal, self.kernel = session.journal, session.kernel
        self.parent: Run | None = session.parent
        self.databases = session.databases
        above = self.parent.budget if self.parent else settings.shared_budget
        self.budget: Budget = Budget(settings.limits, self.journal, number, above)
        if not task:  # The stand-in before a session's first run has no deadline.
            self.budget.clock.pause()
        own = all(policy.samples for policy in settings.context_fields.values())
        self.shows_samples: bool = own and (self.parent is None or self.parent.shows_samples)
        self.withholding: Withholding = withholding_of(self.journal)
        self.withholding.is_on |= not self.shows_samples
        self.withholding.parent = self.parent.withholding if self.parent else None
        self.stopping: Stop | None = None
        self.stopped_step: int | None = None
        self.halt_request: asyncio.Future[None] | None = None
        self.halt_reason: str | None = None
        self.functions: dict[str, Function] = {}
        self.abilities: list[Ability] = assemble(self)

    def of(self, kind: type[E]) -> Sequence[E]:
        return self.journal.of(kind, self.number)

    def last(self, kind: type[E]) -> E | None:
        return self.journal.last(kind, self.number)

    def warn(self, text: str, doubt: e.Doubt | None = None) -> None:
        is_known = any((warned.text, warned.doubt) == (text, doubt) for warned in self.of(e.Warned))
        if not is_known or (doubt and doubt.prompts):  # Prompts can fail again after they were answered.
            self.journal.append(e.Warned(text=text, doubt=doubt))

    def tell(self, text: str) -> None:
        self.journal.append(e.Told(text=text))

    async def instruct(self, text: str, inputs: Inputs) -> None:
        self.session.prompt.require_room(self.system(), text)
        await self.session.add_inputs(inputs)
        self.session.prompt.require_room(self.system(), text)
        self.journal.append(e.Told(text=text, by_user=True))

    def redact(self, text: str) -> str:
        hook = self.settings.redact
        if hook and not (self.parent and hook is self.parent.settings.redact):
            text = hook(text)
            if not isinstance(text, str):
                raise InputError(f"redact must return text, not {type(text).__name__}.")
        return self.parent.redact(text) if self.parent else text

    def room(self, share: float) -> int:
        """Unbounded until the models are open, as in a person's cell before the first question."""
        return (self.session.prompt.bound * share).safe_chars if self.session.has_models else sys.maxsize

    def start_afresh(self) -> None:
        self.journal.append(e.Compacted(keep_from=len(self.journal.events) + 1, recap=self.briefing()))

    async def prepare(self) -> None:
        for ability in self.abilities:
            await ability.prepare()

    def system(self) -> str:
        sections = "\n".join(filter(None, (ability.section() for ability in self.abilities)))
        return "\n\n".join(filter(None, (prompt("system"), sections, self.settings.instructions)))

    def briefing(self) -> str:
        return "\n\n".join(filter(None, (ability.briefing() for ability in self.abilities)))

    def offer_functions(self) -> None:
        self.functions = {
            name: one for ability in self.abilities for name, one in ability.functions().items()
        }
        self.kernel.offer(self.functions)

    def stop_step(self, then: Stop | None = None) -> NoReturn:
        if (step := origin().step) is None:
            raise HostCallError(str(then or "No step is running."))
        self.stopped_step, self.stopping = step, self.stopping or then
        raise StopStep(str(then or ""))

    def halt(self, reason: str) -> None:
        if self.halt_request and not self.halt_request.done():
            self.halt_reason = reason
            self.halt_request.set_result(None)

    async def ask_for_step(self) -> None:
        self.budget.require_step()
        self.budget.require("tokens", "dollars", "seconds")
        builder, sub = self.session.prompt, self.session.sub_model
        most = bound(sub.info, self.settings.context_policy.budget_chars)
        most = builder.bound if sub.chat is self.session.model.chat else most
        writer = Writer(functools.partial(self._call, sub, "summary"), sub.ruler, most)
        refused: list[Message] = []
        for retries_left in reversed(range(_OVERFLOW_RETRIES)):
            try:
                messages = await builder.build(self.system(), self.briefing, writer)
                if messages != refused:
                    await self._call(
                        self.session.model, "actor", messages, session_state.next_step(self.journal)
                    )
                    return
            except InputError as error:
                raise Stop("failed", str(error)) from error
            except ContextOverflow as error:
                refused, overflow = messages, error
            if not retries_left:
                raise overflow
            builder.tighten(self.system())

    async def sub_model(self) -> ModelInfo:
        await self.session.open_models()
        return self.session.sub_model.info

    async def call_sub_model(self, role: str, text: str, *, key: str = "", shared: str = "") -> Completion:
        text = self.redact(text)
        self.require_sub_prompt(text)
        cut = len(os.path.commonprefix([self.redact(shared), text.rstrip()[:-1]])) if shared else 0
        start = [Message("user", text[:cut], cache=True)] if text[:cut].strip() else []
        messages = [*start, Message("user", text[cut:] if start else text)]
        return await self._call(self.session.sub_model, role, messages, key=key)

    def require_sub_prompt(self, text: str) -> None:
        sub = self.session.sub_model
        known = sub.info.context_window is not None
        most = bound(sub.info, None if known else self.settings.context_policy.budget_chars or 400_000)
        if len(text) > min(most.chars, most.tokens * 10) or not most.holds(sub.ruler.size(text)):
            limit = f"{most.tokens:,.0f} tokens" if known else f"{most.chars:,.0f} characters"
            raise InputError(f"The prompt has {len(text):,} characters, which is over the limit of {limit}.")

    async def _call(
        self, model: OpenModel, role: str, messages: Sequence[Message], step: int | None = None, key: str = ""
    ) -> Completion:
        return await ModelCall(self, model, role, step or origin().step).make(messages, key)

    async def call_tool(self, call: ToolCall) -> Any:
        return await tool_calls.call_tool(self, call)

    async def run_child(
        self, settings: Settings, task: str, inputs: Inputs | e.InputsAdded | None = None, **how: Any
    ) -> Result:
        return await children.run_child(self, settings, task, inputs, **how)

    def copy_kernel(self, settings: Settings) -> AbstractAsyncContextManager[SessionKernel]:
        return children.copy_kernel(self, settings)
