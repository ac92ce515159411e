"""Tasks with known answers, and what a metric gets to score."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any

from rlm import events as e
from rlm.errors import InputError
from rlm.options.inputs import check_names
from rlm.options.settings import Settings
from rlm.options.tools import AgentSettings
from rlm.schema.contracts import contract_for
from rlm.views.result import Result
from rlm_kernels import codec


@dataclass(frozen=True, eq=False)
class Task:
    """A question for `evaluate` or `optimize`. A dict with these keys serves as well.

    Attributes:
        expected: For the metric. The agent never sees it.
        output: The type of the answer, where it is not the agent's.
        answer: What the user would say to `ask_user`.
        tool_results: What each external action returns, since none is made. The default is None.
    """

    task: str
    inputs: Mapping[str, object] = field(default_factory=dict, repr=False)
    expected: Any = None
    _: KW_ONLY
    output: Any = None
    answer: str | Callable[[str], str] | None = None
    tool_results: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.task, str) or not self.task.strip():
            raise InputError(f"A task is a question, as text, not {self.task!r:.100}.")
        for name in ("inputs", "tool_results"):
            if getattr(self, name) is None:
                object.__setattr__(self, name, {})
            elif not isinstance(getattr(self, name), Mapping):
                raise InputError(f"The {name} of the task {self.task!r:.100} must map names to values.")
        if not (isinstance(self.answer, str | None) or callable(self.answer)):
            raise InputError(
                f"The answer of the task {self.task!r:.100} is what the user says to ask_user, as text or a "
                "function. The right result goes in `expected`."
            )


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial(Result):
    """A result, with how the agent went about it."""

    @property
    def tool_calls(self) -> list[tuple[str, dict[str, Any]]]:
        """The names and arguments of its tool calls in order, the external actions included."""
        events = self._events.of(e.Event, self._run)
        calls = (event for event in events if isinstance(event, e.ToolCalled | e.ToolRehearsed))
        return [(call.name, codec.decode(call.arguments)) for call in calls]

    @property
    def questions(self) -> list[str]:
        """The questions that it put to `ask_user`."""
        return [asked.question for asked in self._events.of(e.QuestionRehearsed, self._run)]

    @property
    def delegations(self) -> list[str]:
        """The tasks that it gave to other agents."""
        return [child.task for child in self._events.of(e.ChildStarted, self._run) if child.role == "child"]


def as_tasks(given: object, what: str) -> list[Task]:
    if hasattr(given, "columns"):  # Its column names would pass for questions.
        raise InputError(f'{what} must be a list. For a table of tasks, pass frame.to_dict("records").')
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else []
    if not items:
        raise InputError(f"{what} must be a list with at least one Task(question, inputs, expected).")
    return [_as_task(item, f"{what}[{at}]") for at, item in enumerate(items)]


def require_runnable(tasks: Sequence[Task], settings: Settings) -> None:
    """Refuses now whatever would stop a late task, once the earlier ones had been paid for."""
    actions = _actions(settings)
    for task in tasks:
        check_names(task.inputs, settings)
        if task.output is not None:
            contract_for(task.output)
        if actions is not None and (unknown := task.tool_results.keys() - actions):
            raise InputError(
                f"The task {task.task!r:.100} has tool_results for {min(map(repr, unknown))}, which is not "
                f"one of the agent's external actions: {', '.join(sorted(actions)) or 'it has none'}."
            )


def _actions(settings: AgentSettings) -> set[str] | None:
    """The tools that a rehearsal stands in for. None where a server has yet to name its own."""
    names = {tool.name for tool in settings.tools if tool.effect or tool.approval}
    inner = [_actions(tool.agent) for tool in settings.tools if tool.agent]
    return None if settings.mcp or None in inner else names.union(*filter(None, inner))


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
        hint = f"Did you mean {near[0]!r}?" if near else f"Use {known}."
        raise InputError(f"{where} has the key {key!r}. {hint}")
    return Task(**given)
