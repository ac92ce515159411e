"""One question in progress, and the protocol of the source that gives it its steps."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import Any, NoReturn, Protocol, TypeVar

from rlm import events as e
from rlm.abilities.ability import Ability, Function, Stop, functions_of, origin
from rlm.abilities.registry import assemble
from rlm.engine import tool_calls
from rlm.engine.budget import Budget
from rlm.engine.children import Children, OpenChild
from rlm.engine.resources import Resources
from rlm.engine.run_prompt import RunPrompt
from rlm.engine.sub_model import SubModel
from rlm.options.settings import Settings
from rlm.options.tools import ToolCall
from rlm_kernels.errors import HostCallError, StopStep

E = TypeVar("E", bound=e.Event)
T = TypeVar("T")


class StepSource(Protocol):
    """Where the steps of a run come from. Whatever the source, they are run and judged in the same way."""

    uses_model: bool
    """If False, no model is opened for the run, and it has none of the abilities that guide a model."""

    async def next_step(self, run: Run) -> None:
        """Journals the next step, or raises `Stop` to end the run.

        A model's step is its `ModelCalled`, and any other is a `StepSupplied`. When this is called, the
        journal has all that came of the step before, including the reason why an answer was sent back.
        """


class Run:
    """One question in progress. Abilities see it as a `RunHandle`, which describes most of its members."""

    def __init__(
        self,
        resources: Resources,
        settings: Settings,
        source: StepSource,
        number: int,
        task: str,
        *,
        parent: Run | None,
        open_child: OpenChild[Run],
    ) -> None:
        self.resources, self.settings, self.source = resources, settings, source
        self.number, self.task, self.parent = number, task, parent
        self.journal, self.kernel = resources.journal, resources.kernel
        above = parent.budget if parent else settings.shared_budget
        self.budget: Budget = Budget(settings.limits, self.journal, number, above)
        if not task:  # The stand-in before a session's first run has no deadline.
            self.budget.clock.pause()
        self.prompt: RunPrompt = RunPrompt(self, resources)
        self.sub_model: SubModel = SubModel(self, resources, self.budget)
        self.children: Children[Run] = Children(self, resources, open_child)
        self.stopped_step: int | None = None
        """The last step that a kernel function stopped."""
        self.stopping: Stop | None = None
        """How the run ends once the step in flight has stopped."""
        self.halt_request: asyncio.Future[None] | None = None
        self.halt_reason: str | None = None
        self.functions: dict[str, Function] = {}
        self._abilities = assemble(self, resources.databases, for_model=source.uses_model)

    def abilities(self, kind: type[T]) -> list[T]:
        return [ability for ability in self._abilities if isinstance(ability, kind)]

    def of(self, kind: type[E]) -> Sequence[E]:
        return self.journal.of(kind, self.number)

    def last(self, kind: type[E]) -> E | None:
        return self.journal.last(kind, self.number)

    def warn(self, text: str, doubt: e.Doubt | None = None) -> None:
        is_known = any((warned.text, warned.doubt) == (text, doubt) for warned in self.of(e.Warned))
        if not is_known or (doubt and doubt.prompts):  # Prompts can fail again after they were answered.
            self.journal.append(e.Warned(text=text, doubt=doubt))

    async def prepare(self) -> None:
        for ability in self.abilities(Ability):
            await ability.prepare()

    def offer_functions(self) -> None:
        """Makes this run's functions the ones that the kernel has."""
        self.functions = functions_of(self)
        self.kernel.offer(self.functions)

    async def ask_for_step(self) -> None:
        await self.source.next_step(self)

    async def call_tool(self, call: ToolCall) -> Any:
        return await tool_calls.call_tool(self, call)

    def stop_step(self, outcome: e.Event | None = None, *, then: Stop | None = None) -> NoReturn:
        """Stops the step that made this host call. With `then`, the run ends as well."""
        if (step := origin().step) is None:
            raise HostCallError(str(then or "No step is running."))
        if outcome and self.stopped_step != step:
            self.journal.append(outcome)
        self.stopped_step, self.stopping = step, self.stopping or then
        raise StopStep(str(then or ""))

    def halt(self, reason: str) -> None:
        """Ends the run as `halted`, from another task. A step in flight is rolled back."""
        if self.halt_request and not self.halt_request.done():
            self.halt_reason = reason
            self.halt_request.set_result(None)
