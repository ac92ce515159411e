"""All that an ability sees of the engine. What can be read from the journal is in `rlm.views` instead."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeVar

from rlm.context.withholding import Withholding
from rlm.databases.registry import Registry
from rlm.events import Doubt, Event, InputsAdded
from rlm.models.protocol import Completion, ModelInfo
from rlm.options.inputs import Inputs
from rlm.options.settings import Settings
from rlm.store.journal import Journal
from rlm.views.result import Result
from rlm_kernels.reports import StepReport
from rlm_kernels.sandbox import Sandbox

if TYPE_CHECKING:
    from rlm.abilities.ability import Ability, Function, Stop, ToolCall

E = TypeVar("E", bound=Event)


class RunHandle(Protocol):
    """One question in progress."""

    number: int
    task: str
    settings: Settings
    journal: Journal
    """The whole session's."""
    abilities: list[Ability]
    functions: dict[str, Function]
    shows_samples: bool
    """False where an input hides its values. A derived value may come from any input, so then all are."""
    withholding: Withholding
    """For a text about the data that goes to a model by another way than `tell` or a refusal."""
    stopped_step: int | None
    halt_reason: str | None
    databases: Registry

    @property
    def parent(self) -> RunHandle | None: ...

    @property
    def budget(self) -> BudgetHandle: ...

    @property
    def kernel(self) -> KernelHandle: ...

    # The journal.

    def of(self, kind: type[E]) -> Sequence[E]:
        """This run's events of one type."""

    def last(self, kind: type[E]) -> E | None: ...

    def warn(self, text: str, doubt: Doubt | None = None) -> None:
        """Add to the result's warnings, once. With `doubt`, an answer that it bears on is `uncertain`."""

    # The prompt.

    def tell(self, text: str) -> None:
        """Add to the model's next prompt."""

    async def instruct(self, text: str, inputs: Inputs) -> None:
        """Add the user's own words and data, for good. Raises `InputError` if they cannot be taken."""

    def redact(self, text: str) -> str:
        """Through the user's hooks. The prompt does this itself; call it before cutting text short."""

    def room(self, share: float) -> int:
        """How many characters fit this share of the prompt."""

    def start_afresh(self) -> None:
        """Drop every step so far from the prompt, and leave the abilities' briefings."""

    # Models, tools and other agents. All of it is counted against the limits, and journalled.

    async def ask_for_step(self) -> None: ...

    async def sub_model(self) -> ModelInfo: ...

    def require_sub_prompt(self, text: str) -> None:
        """Raises `InputError` for text that is too long for the sub-model. It is never cut."""

    async def call_sub_model(self, role: str, text: str, *, key: str = "", shared: str = "") -> Completion:
        """`shared` is the start of `text`, which other prompts have too and the provider should cache."""

    async def call_tool(self, call: ToolCall) -> Any:
        """Through every ability's `around_tool`."""

    async def run_child(
        self,
        settings: Settings,
        task: str,
        inputs: Inputs | InputsAdded | None = None,
        *,
        role: str = "child",
        copy_state: bool = False,
    ) -> Result:
        """`inputs` are values on the host, or the event of those that this run's kernel packed.

        With `copy_state`, between steps, the child starts from a copy of all the variables.
        """

    def copy_kernel(self, settings: Settings) -> AbstractAsyncContextManager[KernelHandle]:
        """Between steps: a new kernel with a copy of the variables, and no run."""

    # Stopping.

    def stop_step(self, then: Stop | None = None) -> NoReturn:
        """From a kernel function: stop the step where it is, and with `then` the run as well."""

    def halt(self, reason: str) -> None:
        """From a background task: end the run as `halted`. A step in flight is rolled back."""


class KernelHandle(Protocol):
    running_step: int | None
    setups: dict[str, Mapping[str, object]]
    """Guest functions, with their arguments, that each new kernel runs before its variables return."""
    sandbox: Sandbox | None

    async def ready(self) -> None:
        """Wait until the last step is committed and a kernel is up."""

    async def invoke(self, function: str, /, **arguments: object) -> Any:
        """Call `module:function` in the kernel, between cells, with JSON arguments."""

    async def assign(self, values: Mapping[str, object]) -> None:
        """Bind plain variables between steps, durably."""

    async def execute(self, code: str, seconds: float | None, *, helper: bool = False) -> StepReport:
        """Run a cell that is no step: a person's, or a stored `helper`. It is journalled and replayed."""

    async def fetch(self, path: str, target: Path) -> None:
        """Copy a file from below the kernel's `state` folder to the host."""

    async def interrupt(self) -> None: ...


class BudgetHandle(Protocol):
    """A `limit` is tokens, dollars, seconds or sub_calls, and the tightest of this run's and its parents'."""

    steps: int
    slots: asyncio.Semaphore
    """Hold one for each sub-call in flight."""

    def most(self, limit: str) -> float: ...

    def left(self, limit: str) -> float | None: ...

    def require(self, *limits: str) -> None:
        """Raises `Stop` if one is used up."""

    def take_sub_call(self) -> None: ...

    def waiting(self) -> AbstractContextManager[None]:
        """No clock runs while a person is being asked."""
