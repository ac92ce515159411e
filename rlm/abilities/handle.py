"""All that an ability sees of the engine, as `self.run`.

`RunHandle` says what the question is, and leads to five parts: the prompt, the sub-model, the kernel,
child agents and the budget. Whatever can be read from the journal is in `rlm.views` instead.
"""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from pathlib import Path
from typing import Any, NoReturn, Protocol, TypeVar

from rlm.context.withholding import Withholding
from rlm.events import Doubt, Event, InputsAdded
from rlm.models.protocol import Completion, ModelInfo
from rlm.options.inputs import Inputs
from rlm.options.settings import Settings
from rlm.options.tools import ToolCall
from rlm.store.journal import Journal
from rlm.views.result import Result
from rlm_kernels.reports import StepReport
from rlm_kernels.sandbox import Sandbox

E = TypeVar("E", bound=Event)
T = TypeVar("T")


class RunHandle(Protocol):
    """One question in progress."""

    # The question.

    task: str
    settings: Settings
    number: int
    """The run's place in its session, from 1."""

    @property
    def parent(self) -> RunHandle | None:
        """The run that started this one as a child agent."""

    # Its record.

    journal: Journal
    """The events of the whole session."""

    def of(self, kind: type[E]) -> Sequence[E]:
        """This run's events of one type."""

    def last(self, kind: type[E]) -> E | None:
        """This run's latest event of one type."""

    def warn(self, text: str, doubt: Doubt | None = None) -> None:
        """Adds to the result's warnings, once. With `doubt`, an answer that it bears on is `uncertain`."""

    # Its course.

    halt_reason: str | None
    """Set once the run has been cancelled or has met its deadline. Start no more work then."""

    def abilities(self, kind: type[T]) -> list[T]:
        """This run's abilities of one class, in order."""

    async def ask_for_step(self) -> None:
        """Has the next step journalled now, by the run's source of steps. It does not run yet."""

    async def call_tool(self, call: ToolCall) -> Any:
        """Calls one of the user's tools, through every ability's `around_tool`."""

    def stop_step(self, outcome: Event | None = None) -> NoReturn:
        """Stops the step that called this kernel function, and journals `outcome`.

        If another of the step's threads has stopped it first, nothing is journalled.
        """

    # Its parts.

    @property
    def prompt(self) -> PromptHandle: ...

    @property
    def sub_model(self) -> SubModelHandle: ...

    @property
    def kernel(self) -> KernelHandle: ...

    @property
    def children(self) -> ChildrenHandle: ...

    @property
    def budget(self) -> BudgetHandle: ...


class PromptHandle(Protocol):
    """What the model is told."""

    withholding: Withholding
    """Takes cell values out of a text, where an input has `samples=False`. Then its `is_on` is True.

    What goes through `tell` or a refusal needs only « and » around the values.
    """

    def tell(self, text: str) -> None:
        """Adds a notice to the model's next prompt."""

    async def instruct(self, text: str, inputs: Inputs) -> None:
        """Adds the user's own words and data, for good. Raises `InputError` if they cannot be taken."""

    def redact(self, text: str) -> str:
        """Applies the user's `redact` hooks. The prompt does so itself, but call this before cutting text."""

    def room(self, share: float) -> int:
        """How many characters fit this share of the prompt."""


class SubModelHandle(Protocol):
    """The model that answers sub-calls. Each method raises `InputError` if it cannot be opened."""

    async def info(self) -> ModelInfo: ...

    async def require_room(self, text: str) -> None:
        """Raises `InputError` for a prompt that is too long, since none is ever cut."""

    async def call(self, role: str, text: str, *, key: str = "", shared: str = "") -> Completion:
        """Makes one call, which is journalled and counted against the limits.

        `shared` is the start of `text`, which other prompts have too and the provider should cache.
        """


class KernelHandle(Protocol):
    """The kernel that holds the session's variables."""

    running_step: int | None
    sandbox: Sandbox | None

    async def ready(self) -> None:
        """Waits until the last step is committed and a kernel is up."""

    async def invoke(self, function: str, /, **arguments: object) -> Any:
        """Calls `module:function` in the kernel, between cells, with JSON arguments."""

    async def assign(self, values: Mapping[str, object]) -> None:
        """Binds plain variables between steps, durably."""

    async def execute(self, code: str, seconds: float | None, *, helper: bool = False) -> StepReport:
        """Runs a cell that is no step: a person's, or a stored `helper`. It is journalled and replayed."""

    async def fetch(self, path: str, target: Path) -> None:
        """Copies a file from below the kernel's `state` folder to the host."""

    async def interrupt(self) -> None:
        """Interrupts the cell that is running, which keeps the variables that it has set."""


class ChildrenHandle(Protocol):
    """Other agents and kernels, which spend from this run's budget."""

    async def run(
        self,
        settings: Settings,
        task: str,
        inputs: Inputs | InputsAdded | None = None,
        *,
        role: str = "child",
        copy_state: bool = False,
    ) -> Result:
        """Has a child agent answer `task`.

        `inputs` are values on the host, or the event of those that this run's kernel packed. With
        `copy_state`, which works only between steps, the child starts from a copy of all the variables.
        """

    def copy_kernel(self, settings: Settings) -> AbstractAsyncContextManager[KernelHandle]:
        """Starts a kernel with a copy of the variables, and no run. It works only between steps."""


class BudgetHandle(Protocol):
    """What the run may still spend. A `limit` is a field of `Limits`, such as "tokens" or "seconds"."""

    slots: asyncio.Semaphore
    """Hold one for each sub-call in flight."""

    def most(self, limit: str) -> float:
        """The tightest value of a limit, among this run and those above it."""

    def left(self, limit: str) -> float | None:
        """How much of a limit is left, or None if there is no such limit."""

    def require(self, *limits: str) -> None:
        """Raises `Stop` if one of these limits is used up."""

    def take_sub_call(self) -> None:
        """Counts one sub-call, or raises `Stop` if none is left."""

    def waiting(self) -> AbstractContextManager[None]:
        """Stops the clocks while a person is being asked."""
