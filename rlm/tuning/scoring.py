"""Calls a metric, and the metric that is used where none is given."""

import functools
import hashlib
import inspect
import math
import numbers
import types
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from rlm.errors import InputError, RunIncomplete
from rlm.presentation.jsonable import as_json
from rlm.support.threads import call_users
from rlm.tuning.tasks import Task, Trial
from rlm_kernels.codec import record_fields

Metric = Callable[[Task, Trial], Any]
"""Gives a number, higher being better, or that and a sentence of feedback."""


def checked_metric(metric: Metric | None, tasks: Sequence[Task]) -> Metric:
    if metric is None and (bare := [task for task in tasks if task.expected is None]):
        raise InputError(f"The task {bare[0].task!r:.100} has no `expected`. Give one, or pass metric=.")
    if not (metric is None or callable(metric)):
        raise InputError(f"metric must be a function of (task, result), not {metric!r}.")
    return metric or matches_expected


def code_hash(metric: Metric) -> str:
    """A hash of the code, constants and defaults of a user's metric. Its place and comments play no part."""
    function = inspect.unwrap(metric.func if isinstance(metric, functools.partial) else metric)
    if function is matches_expected or not (code := getattr(function, "__code__", None)):
        return ""
    given = (*(function.__defaults__ or ()), *getattr(metric, "keywords", {}).values())
    plain = [value for value in given if isinstance(value, numbers.Number | str)]
    return hashlib.sha256(ascii((_meaning(code), plain)).encode()).hexdigest()


def _meaning(constant: object) -> object:
    if isinstance(constant, types.CodeType):
        return constant.co_code, constant.co_names, [_meaning(inner) for inner in constant.co_consts]
    return sorted(map(ascii, constant)) if isinstance(constant, frozenset) else constant


def matches_expected(task: Task, result: Trial) -> bool:
    return _same(result.output, task.expected)


async def score(metric: Metric, task: Task, trial: Trial) -> tuple[float, str]:
    try:
        given = await call_users(metric, task, trial)
    except RunIncomplete:
        return 0.0, f"The run gave no answer: it is {trial.status}."
    except Exception as error:
        raise InputError(f"The metric raised {error!r} on the task {task.task!r:.100}.") from error
    value, feedback = given if isinstance(given, tuple) and len(given) == 2 else (given, "")
    if isinstance(value, str) or not hasattr(value, "__float__") or getattr(value, "ndim", None):
        raise InputError(f"The metric must give a number or (number, feedback), not {given!r:.100}.")
    if not math.isfinite(value):
        raise InputError(f"The metric gave {value} on the task {task.task!r:.100}.")
    return float(value), str(feedback or "")


def _same(got: Any, wanted: Any) -> bool:
    """Whether two answers are equal but for the noise of floating-point sums.

    A cent in ten billion still differs.
    """
    got, wanted = _parts(got), _parts(wanted)
    if isinstance(got, dict) and isinstance(wanted, dict):
        return got.keys() == wanted.keys() and all(_same(got[key], wanted[key]) for key in got)
    if isinstance(got, list | tuple) and isinstance(wanted, list | tuple):
        return len(got) == len(wanted) and all(map(_same, got, wanted))
    if isinstance(got, bool) != isinstance(wanted, bool):
        return False
    if all(isinstance(value, numbers.Real | Decimal) for value in (got, wanted)):
        if isinstance(got, float) or isinstance(wanted, float):
            return math.isclose(got, wanted, rel_tol=1e-13, abs_tol=1e-9)
        return bool(got == wanted)
    return bool(as_json(got) == as_json(wanted))


def _parts(value: Any) -> Any:
    return as_json(value) if hasattr(value, "ndim") else record_fields(value) or value
