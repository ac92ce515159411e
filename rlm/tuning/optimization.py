"""`Agent.optimize`: checks the request, runs the search, and picks the winner on the held-out tasks."""

import contextlib
import functools
import hashlib
import os
import random
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from contextfields.extras import require_extra
from contextfields.identity.fingerprint import fingerprint
from contextfields.loaded import Loaded
from contextfields.loading import load
from rlm.errors import InputError
from rlm.models.connect import default_name
from rlm.options.settings import Settings
from rlm.support.threads import LoopThread
from rlm.tuning.evaluation import require_count
from rlm.tuning.log import TuningLog
from rlm.tuning.progress import Meter
from rlm.tuning.scoring import Metric, checked_metric, code_hash
from rlm.tuning.tasks import Task, as_tasks, require_runnable
from rlm.tuning.trials import SearchSetup, Trials
from rlm.tuning.tuned import Tuned

_BATCH = 3
"""Training tasks in one reflection."""


def optimize(
    settings: Settings,
    train: object,
    metric: Metric | None,
    validation: object,
    budget: int,
    dollars: float | None,
    checkpoint: str | os.PathLike[str] | None,
    concurrency: int,
    seed: int,
    progress: bool,
) -> Tuned:
    require_extra("optimize", "optimize", "gepa")
    from rlm.tuning.search import search

    settings = settings.updated(model=settings.model or default_name())
    given = as_tasks(train, "train")
    tasks = given if validation is None else given + as_tasks(validation, "validation")
    require_runnable(tasks, settings)
    identities = _identities(tasks)
    training, held_out = _split(identities, len(given), seed)
    scorer = checked_metric(metric, tasks)
    setup = SearchSetup(settings, tasks, training, held_out, scorer, budget, dollars, concurrency)
    _check_budget(setup, batch := min(_BATCH, len(training)))
    path = None if checkpoint is None else Path(checkpoint).expanduser()
    log = TuningLog(path, _identity_of(setup, identities), code_hash(setup.metric))
    with contextlib.closing(log), Meter("optimize", budget, shown=progress) as meter, LoopThread() as loop:
        meter.advance(len(log.attempts))
        trials = Trials(setup, log, meter)
        try:
            loop.call(trials.require_prices())
            tuned = _winner(setup, log, search(trials, loop, batch, seed))
        finally:
            loop.call(trials.close())
        outcome = f"rose from {tuned.baseline:.3g} to" if tuned.improved else "was not beaten, at"
        meter.say(f"the held-out score {outcome} {tuned.score:.3g}. {tuned.reason}")
    return tuned


def _identities(tasks: Sequence[Task]) -> list[str]:
    """A hash of each question with its data.

    Loading it all now also refuses a bad input before anything is paid.
    """
    values = {id(value): value for task in tasks for value in task.inputs.values()}
    content = functools.cache(lambda key: fingerprint(load(values[key])).content)
    return [
        ascii((task.task, sorted((name, content(id(value))) for name, value in task.inputs.items())))
        for task in tasks
    ]


def _split(identities: Sequence[str], trained: int, seed: int) -> tuple[list[int], list[int]]:
    """Splits the tasks into those to train on and those to hold out.

    Without validation tasks, a third of the distinct training tasks is held out.
    """
    held = set(identities[trained:])
    if held and (both := [at for at in range(trained) if identities[at] in held]):
        raise InputError(f"train[{both[0]}] is in validation too, so that task would not be held out.")
    if not held:
        if len(distinct := list(dict.fromkeys(identities))) < 2:
            raise InputError(
                "optimize needs at least two different tasks: one to learn from and one to hold out."
            )
        held = set(random.Random(seed).sample(distinct, max(len(distinct) // 3, 1)))
    training = [at for at, identity in enumerate(identities) if identity not in held]
    return training, [at for at, identity in enumerate(identities) if identity in held]


def _check_budget(setup: SearchSetup, batch: int) -> None:
    require_count("budget", setup.runs)
    require_count("concurrency", setup.concurrency)
    if setup.dollars is not None and not (isinstance(setup.dollars, int | float) and setup.dollars > 0):
        raise InputError(f"dollars must be a positive number, not {setup.dollars!r}.")
    if setup.runs < (least := 2 * (len(setup.held_out) + batch)):
        raise InputError(
            f"budget={setup.runs} is too few runs to test one proposal on these tasks. It takes {least}."
        )


def _identity_of(setup: SearchSetup, identities: Sequence[str]) -> str:
    """A hash of the setup, since scores from another setup cannot be compared with new ones."""
    settings = setup.settings
    parts = (
        identities,
        list(setup.held_out),
        [fingerprint(Loaded(task.expected)).content for task in setup.tasks],
        settings.instructions,
        settings.model if isinstance(settings.model, str) else getattr(settings.model, "name", ""),
        [tool.name for tool in settings.tools],
        getattr(setup.metric, "__qualname__", ""),
    )
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _winner(setup: SearchSetup, log: TuningLog, reason: str) -> Tuned:
    own, attempts = setup.settings.instructions, log.attempts
    means = {
        text: fmean(attempts[text, at].score for at in setup.held_out)
        for text in dict.fromkeys([own, *(text for text, _ in attempts)])
        if all((text, at) in attempts for at in setup.held_out)
    }
    if own not in means:
        raise InputError(f"{reason} The agent's own instructions were not yet scored, so raise the budget.")
    best = max(means, key=lambda text: round(means[text], 12))  # Of equals the first, the agent's own.
    prices = log.prices
    return Tuned(
        instructions=best,
        baseline=means[own],
        score=means[best],
        held_out=len(setup.held_out),
        runs=len(attempts),
        dollars=None if None in prices else float(sum(filter(None, prices))),
        reason=reason,
        candidates=means,
    )
