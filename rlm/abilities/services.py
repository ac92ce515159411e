"""The parts of a `RunHandle` that only a few abilities need: the sub-model, kernel, children and budget."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from rlm.events import InputsAdded
from rlm.models.protocol import Completion, ModelInfo
from rlm.options.inputs import Inputs
from rlm.options.settings import Settings
from rlm.views.result import Result
from rlm_kernels.reports import StepReport
from rlm_kernels.sandbox import Sandbox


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
