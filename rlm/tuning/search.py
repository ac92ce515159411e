"""The one module that knows gepa: an adapter for its search, and the rule that ends it."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

from rlm.support.threads import LoopThread
from rlm.tuning.trials import Spent, Trials

_TEXT = "instructions"
_IDLE_PASSES = 3
"""How many passes over the training tasks may find no new instructions before the search ends."""

_log = logging.getLogger("rlm")


def search(trials: Trials, loop: LoopThread, batch: int, seed: int) -> str:
    """Runs gepa's loop, and says why it ended. What it found is in the log."""
    setup, adapter = trials.setup, _Adapter(trials, loop, batch)
    try:
        optimize(
            seed_candidate={_TEXT: setup.settings.instructions},
            trainset=list(setup.train),
            valset=list(setup.held_out),
            adapter=adapter,  # type: ignore[arg-type]
            reflection_minibatch_size=batch,
            skip_perfect_score=False,  # gepa would take any score of 1 or more for perfect.
            stop_callbacks=adapter.should_stop,
            logger=adapter,
            seed=seed,
        )
        if adapter.error:
            raise adapter.error
    except Spent as spent:
        return str(spent)
    return adapter.reason


class _Adapter:
    """Presents our trials to gepa. To gepa, a task is its position and a trajectory is its report."""

    def __init__(self, trials: Trials, loop: LoopThread, batch: int) -> None:
        self._trials, self._portal, self._batch = trials, loop, batch
        self.reason = ""
        self.error: Exception | None = None
        self._idle = self._visited = 0

    def evaluate(
        self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[str, None]:
        trials, setup, text = self._trials, self._trials.setup, candidate[_TEXT]
        attempts = self._portal.call(trials.run(text, batch))
        scores = [attempt.score for attempt in attempts]
        whose = "the agent's instructions" if text == setup.settings.instructions else "a proposal"
        if len(trials.visited) > self._visited:
            tasks = f"{len(batch)} {'held-out' if batch[0] in setup.held_out else 'training'} tasks"
            used = f"{len(trials.visited)} of {setup.runs} runs"
            trials.meter.say(f"{whose} scored {sum(scores) / len(scores):.3g} on {tasks} ({used}).")
            self._visited, self._idle = len(trials.visited), 0
        reports = [attempt.report for attempt in attempts]
        return EvaluationBatch([None] * len(batch), scores, reports if capture_traces else None)

    def make_reflective_dataset(
        self, candidate: dict[str, str], evaluated: EvaluationBatch[str, None], components: list[str]
    ) -> dict[str, list[dict[str, str]]]:
        scores = (self._trials.log.attempts[key].score for key in self._trials.visited)
        flawless = min(evaluated.scores) == 1 == max(scores)
        reports = () if flawless else dict.fromkeys(evaluated.trajectories or ())
        return {_TEXT: [{"report": report} for report in reports]}

    def propose_new_texts(
        self,
        candidate: dict[str, str],
        dataset: Mapping[str, Sequence[Mapping[str, str]]],
        components: list[str],
    ) -> dict[str, str]:
        if not (reports := [record["report"] for record in dataset[_TEXT]]):
            return {}
        try:
            proposed = self._portal.call(self._trials.reflect(candidate[_TEXT], reports))
        except Exception as error:  # gepa would swallow it, and ask again for ever.
            self.error, proposed = error, None
        return {_TEXT: proposed} if proposed else {}

    def should_stop(self, gepa_state: Any) -> bool:
        setup = self._trials.setup
        self._idle += 1
        if len(self._trials.visited) + self._batch + len(setup.held_out) > setup.runs:
            self.reason = (
                f"What is left of its budget of {setup.runs:,} runs could not test another proposal."
            )
        elif self._idle > _IDLE_PASSES * math.ceil(len(setup.train) / self._batch):
            self.reason = "It had nothing new to try."
        return bool(self.reason or self.error)

    def log(self, message: str) -> None:
        _log.debug("gepa: %s", message)
