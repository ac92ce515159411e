"""What an ability sees of the engine, as `self.run`.

Most abilities need only this file: they read the settings and the journal, warn the user, and tell the model.
The few that call a model, work in the kernel, start a child agent or watch a limit use `services.py` too.
Whatever can be read from the journal is in `rlm.views` instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn, Protocol, TypeVar

from rlm.abilities.services import BudgetHandle, ChildrenHandle, KernelHandle, SubModelHandle
from rlm.context.withholding import Withholding
from rlm.events import Doubt, Event
from rlm.options.inputs import Inputs
from rlm.options.settings import Settings
from rlm.options.tools import ToolCall
from rlm.store.journal import Journal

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
