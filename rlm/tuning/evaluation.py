"""`Agent.evaluate`: runs each task without any external action, and scores it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contextfields.loading import load
from rlm.errors import InputError
from rlm.options.settings import DryRun, Settings
from rlm.sessions import opening
from rlm.support.threads import LoopThread, each
from rlm.tuning.progress import Meter
from rlm.tuning.scoring import Metric, checked_metric, score
from rlm.tuning.tasks import Task, Trial, as_tasks, require_runnable
from rlm.views.result import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Scored:
    trial: Trial
    score: float
    feedback: str
    seconds: float


def evaluate(
    settings: Settings, tasks: object, metric: Metric | None, concurrency: int, progress: bool
) -> pd.DataFrame:
    import pandas as pd

    given = as_tasks(tasks, "tasks")
    scorer = checked_metric(metric, given)
    require_count("concurrency", concurrency)
    require_runnable(given, settings)
    if not (settings.cluster or settings.kernel):  # There, a file may not be for this machine to read.
        _require_readable(given)

    async def row(task: Task) -> dict[str, Any]:
        scored = await attempt(settings, task, scorer)
        meter.advance()
        return _row(task, scored)

    with Meter("evaluate", len(given), shown=progress) as meter, LoopThread() as loop:
        frame = pd.DataFrame(loop.call(each(row, given, concurrency)), dtype=object)
    own_types = [name for name in frame.columns if name not in ("output", "expected")]
    return frame.assign(**frame[own_types].infer_objects()).astype({"dollars": float})


async def attempt(settings: Settings, task: Task, metric: Metric) -> Scored:
    settings = DryRun(task.tool_results, task.answer).applied(settings)
    settings = settings if task.output is None else settings.updated(output=task.output)
    started = time.perf_counter()
    result = await opening.run_once(settings, task.task, task.inputs)
    seconds = time.perf_counter() - started
    trial = Trial(**{spec.name: getattr(result, spec.name) for spec in fields(Result)})
    return Scored(trial, *await score(metric, task, trial), seconds)


def require_count(name: str, value: object) -> None:
    if type(value) is not int or value < 1:
        raise InputError(f"{name} must be a positive whole number, not {value!r}.")


def _require_readable(tasks: Sequence[Task]) -> None:
    values = (value for task in tasks for value in task.inputs.values())
    for value in {value if isinstance(value, Path) else id(value): value for value in values}.values():
        load(value)


def _row(task: Task, scored: Scored) -> dict[str, Any]:
    trial = scored.trial
    return {
        "task": task.task,
        "score": scored.score,
        "feedback": scored.feedback,
        "status": trial.status,
        "reason": trial.reason,
        "output": trial.candidate if trial.answered else None,
        "expected": task.expected,
        "steps": len(trial.steps),
        "errors": sum(bool(step.error) for step in trial.steps),
        "tool_calls": len(trial.tool_calls),
        "questions": len(trial.questions),
        "delegations": len(trial.delegations),
        "tokens": trial.usage.tokens,
        "dollars": trial.usage.dollars,
        "seconds": scored.seconds,
        "warnings": trial.warnings,
        "session_id": trial.session_id,
    }
