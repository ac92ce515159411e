"""Tasks with known answers, and what a metric gets to score."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any

from rlm import events as e
from rlm.errors import InputError
from rlm.result import Result
from rlm_kernels import codec


@dataclass(frozen=True, eq=False)
class Task:
    """A question for `evaluate` or `optimize`. A dict with these keys serves as well."""

    task: str
    inputs: Mapping[str, object] = field(default_factory=dict, repr=False)
    expected: Any = None
    """For the metric. The agent never sees it."""
    _: KW_ONLY
    output: Any = None
    """The type of the answer, where it is not the agent's."""
    answer: str | Callable[[str], str] | None = None
    """What the user would say to `ask_user`."""
    tool_results: Mapping[str, Any] = field(default_factory=dict)
    """What each external action returns, since none is made. The default is None."""

    def __post_init__(self) -> None:
        if not isinstance(self.task, str) or not self.task.strip():
            raise InputError(f"A task is a question, as text, not {self.task!r:.100}.")
        if not isinstance(self.inputs, Mapping):
            raise InputError(f"The inputs of the task {self.task!r:.100} must map names to values.")


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial(Result):
    """A result, with how the agent went about it."""

    @property
    def tool_calls(self) -> list[tuple[str, dict[str, Any]]]:
        """Names and arguments in order, the external actions included."""
        events = self._events.of(e.Event, self._run)
        calls = (event for event in events if isinstance(event, e.ToolCalled | e.ToolRehearsed))
        return [(call.name, codec.decode(call.arguments)) for call in calls]

    @property
    def questions(self) -> list[str]:
        return [asked.question for asked in self._events.of(e.QuestionRehearsed, self._run)]

    @property
    def delegations(self) -> list[str]:
        """The tasks that it gave to other agents."""
        return [child.task for child in self._events.of(e.ChildStarted, self._run) if child.role == "child"]


def as_tasks(given: object, what: str) -> list[Task]:
    listed = not isinstance(given, str | Mapping) and isinstance(given, Iterable)
    tasks = [_as_task(one, f"{what}[{at}]") for at, one in enumerate(given)] if listed else []  # type: ignore[arg-type, var-annotated]
    if not tasks:
        raise InputError(f"{what} must be a list with at least one Task(question, inputs, expected).")
    return tasks


def _as_task(given: object, where: str) -> Task:
    if isinstance(given, Task):
        return given
    if isinstance(given, str):
        return Task(given)
    if not isinstance(given, Mapping) or "task" not in given:
        raise InputError(f'{where} must be a Task, or a dict with the key "task".')
    known = [spec.name for spec in fields(Task)]
    for key in given.keys() - known:
        near = difflib.get_close_matches(str(key), known, n=1)
        raise InputError(
            f"{where} has the key {key!r}. " + (f"Did you mean {near[0]!r}?" if near else f"Use {known}.")
        )
    return Task(**given)
