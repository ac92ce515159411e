"""The one interface through which everything optional joins a run."""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from rlm.abilities.handle import RunHandle
from rlm.events import Answered, Status, StepFinished
from rlm.options.tools import ToolCall

CANCELLED = "It was cancelled."
"""The reason of a run that a person has stopped."""


class Stop(Exception):
    """Ends the run without an accepted answer."""

    def __init__(self, status: Status, reason: str, *, has_advice: bool = False) -> None:
        super().__init__(reason)
        self.status: Status = status
        self.has_advice = has_advice
        """Whether the reason names a command that serves better than `rlm resume`."""


@dataclass(frozen=True)
class Function:
    """A kernel function. One whose name starts with `_` is for guest code only."""

    handler: Callable[..., Awaitable[Any]] | None = None
    """Runs on the host with decoded arguments. An `RLMError` from it is an error in the step."""
    doc: str = ""
    """The text of `help()` in the kernel. The model learns of the function from the ability's `section`."""
    guest: str | None = None
    """`module:name` of a function that runs in the kernel instead, and may call the handler."""
    guest_object: str | None = None
    """`module:name` of an object to bind as it is."""
    agent_only: bool = False
    """A person's cell cannot call it."""
    recorded: bool = True
    """Outcomes are journalled as `HostCalled`, for `verify`. With False, only if the handler did not."""


Proceed = Callable[[ToolCall], Awaitable[Any]]
"""Passes a call on to the next ability, and in the end to the tool."""


@dataclass(frozen=True)
class Origin:
    """Where the host call being served came from."""

    step: int | None = None
    """The calling step. It is None for a person's cell, and for a call that the host makes between steps."""
    key: str = ""
    waiting: tuple[str, ...] = ()
    """The sessions whose kernels wait for it: its own, and those of the agents above it."""


current_origin: ContextVar[Origin | None] = ContextVar("origin", default=None)


def origin() -> Origin:
    return current_origin.get() or Origin()


@dataclass(frozen=True)
class Verdict:
    refusal: str | None = None
    """Sends the run back to work, with this text for the model."""
    cause: str = ""
    """A word that is journalled with the refusal, by which the ability can know its own."""
    gap: str | None = None
    """Lets the answer stand, as `uncertain`."""
    is_advice: bool = False
    """Makes a refusal mere advice: the answer stands if the run fails or halts before another comes."""


class Ability:
    """A feature that joins a run by overriding some of these hooks.

    It is made anew for each run and each resumption, so whatever must last belongs in the journal.

    Any async hook but `finish` may raise `Stop`.
    """

    def __init__(self, run: RunHandle) -> None:
        self.run = run

    def section(self) -> str:
        """Gives this ability's part of the system prompt. Every change to it costs the provider's cache."""
        return ""

    def functions(self) -> Mapping[str, Function]:
        return {}

    def briefing(self) -> str:
        """What the model must still know after a compaction. Say it with `run.prompt.tell` when it is new."""
        return ""

    async def prepare(self) -> None:
        """Called before anything of the run is recorded, so an `InputError` here costs nothing."""

    async def start(self) -> None:
        """Called when the run starts or resumes."""

    async def before_step(self) -> None:
        """Called before the next step is asked for."""

    async def before_cell(self, step: int, code: str) -> str | None:
        """Called before a step runs. To refuse its code, return the reason for the model."""
        return None

    async def around_tool(self, call: ToolCall, proceed: Proceed) -> Any:
        return await proceed(call)

    async def after_step(self, step: StepFinished) -> None:
        """Called when a step has run. Its snapshot may still be on its way to disk."""

    async def judge(self, answer: Answered) -> Verdict:
        """Judges an answer, once the step that called `final` is committed.

        Later abilities are not asked after a refusal.
        """
        return Verdict()

    async def finish(self, status: Status) -> None:
        """Called as the run ends, however it does. The kernel may be down."""


def functions_of(run: RunHandle) -> dict[str, Function]:
    """The run's kernel functions. Where two abilities offer one name, the later has it."""
    return {
        name: function for ability in run.abilities(Ability) for name, function in ability.functions().items()
    }


def briefing_of(run: RunHandle) -> str:
    """All that the model must still know once the steps so far have left its prompt."""
    return "\n\n".join(filter(None, (ability.briefing() for ability in run.abilities(Ability))))
