"""Makes one model call for a run, and journals whatever comes of it."""

import contextlib
import time
from collections.abc import Sequence
from typing import Any

from rlm import events as e
from rlm.abilities.handle import RunHandle
from rlm.engine.budget import Budget
from rlm.engine.models import OpenModel
from rlm.errors import StoreError
from rlm.models.protocol import Completion, Message, ModelError
from rlm.models.watching import Activity, FailedAttempt, Watcher, watcher


class ModelCall(Watcher):
    """One call to a model. While it lasts, the model's route reports its attempts and its activity here."""

    def __init__(self, run: RunHandle, budget: Budget, model: OpenModel, role: str, step: int | None) -> None:
        self._run, self._budget, self._model, self._role = run, budget, model, role
        self._about: dict[str, Any] = {"role": role, "model": model.info.name, "step": step}
        self._activity: Activity | None = None
        self._ended = False
        self.wants_step = role == "actor"

    async def make(self, messages: Sequence[Message], key: str = "") -> Completion:
        async with self._budget.call():
            started, outer = time.perf_counter(), watcher.set(self)
            try:
                reply = await self._model.chat.complete(messages)
            except ModelError as error:
                if not self._ended:  # Only a model on a server reports its own attempts.
                    seconds = time.perf_counter() - started
                    self.failed(FailedAttempt(str(error), type(error).__name__, seconds))
                raise
            finally:
                self._ended = True
                watcher.reset(outer)
            chars, seconds = sum(len(message.content) for message in messages), time.perf_counter() - started
            self._record(
                e.ModelCalled(**self._about, **vars(reply), prompt_chars=chars, seconds=seconds, key=key)
            )
        return reply

    def active(self, activity: Activity) -> None:
        if self._role == "actor" and activity != self._activity and not self._ended:
            self._activity = activity
            self._run.journal.append(e.ModelActive(activity=activity))

    def failed(self, attempt: FailedAttempt) -> None:
        self._activity, self._ended = None, not attempt.retried
        failure = e.ModelFailed(
            **self._about,
            **vars(attempt.spent or Completion("", 0, 0, dollars=0.0)),
            outcome="retried" if attempt.retried else "failed",
            error=attempt.error,
            error_type=attempt.error_type,
            seconds=attempt.seconds,
        )
        with contextlib.suppress(StoreError):  # Closing a session stops its calls, and its journal too.
            self._record(failure)
        if attempt.retried:
            self._budget.require("tokens", "dollars")

    def warn(self, text: str) -> None:
        self._run.warn(text)

    def _record(self, call: e.Spending) -> None:
        self._run.journal.append(call)
        is_unpriced = call.dollars is None and call.outcome == "answered"
        if is_unpriced and self._budget.left("dollars") is not None:
            self.warn(
                f"The price of {call.model} is unknown, so the dollar limit cannot apply to it. "
                "Give --input-price and --output-price, or Model(input_price=, output_price=)."
            )
