"""Halts a model that is going nowhere, before it uses up the run's steps."""

from collections import Counter

from rlm.abilities.ability import Ability, Stop
from rlm.abilities.handle import RunHandle
from rlm.context.wording import tombstone
from rlm.events import ReplyRefused, StepFinished
from rlm.views import session_state

EMPTY_REPLIES = 3
REPEATS = 4
"""One more than it takes for the long-task protocol to ask for a new plan."""
_MORE_OUTPUT = (
    "Raise --max-output-tokens (max_output_tokens=), or lower the effort with --reasoning (reasoning=)."
)


class Stalls(Ability):
    """Counts replies that cannot run, and steps that fail in the same way.

    The counts start again when a run is resumed, since the user has asked for another try.
    """

    def __init__(self, run: RunHandle) -> None:
        super().__init__(run)
        self._without_code = -1
        self._failures: Counter[tuple[str, str | None]] = Counter()
        self._crashed: tuple[int, str] | None = None

    async def before_step(self) -> None:
        self._without_code += 1
        if self._without_code >= EMPTY_REPLIES and (refused := self.run.last(ReplyRefused)):
            last, reply = refused.reason.partition(". ")[0], session_state.last_reply(self.run.journal)
            text = f"The model sent {EMPTY_REPLIES} replies in a row that could not run. {last}."
            raise Stop("halted", f"{text} {_MORE_OUTPUT}" if session_state.is_cut(reply) else text)
        if self._crashed is not None:
            (step, code), self._crashed = self._crashed, None
            was_refused = (refused := self.run.last(ReplyRefused)) and refused.step == step
            self._count(code, None, "it was refused each time" if was_refused else "it never finishes")

    async def before_cell(self, step: int, code: str) -> None:
        self._without_code = -1
        self._crashed = step, code  # Until `after_step` shows otherwise.

    async def after_step(self, step: StepFinished) -> None:
        self._crashed = None
        if step.report.status in ("error", "timeout"):
            self._count(step.code, step.report.error, tombstone(step))
        else:
            self._failures.clear()

    def _count(self, code: str, error: str | None, cause: str) -> None:
        self._failures[code, error] += 1
        if self._failures[code, error] >= REPEATS:
            raise Stop("halted", f"The model repeated the same failing step {REPEATS} times: {cause}")
