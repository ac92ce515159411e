"""Where a run stands among the agents above it. The one at the top answers to the user for them all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rlm import events as e
from rlm.delivery.actions import outcomes
from rlm.engine.calls import origin
from rlm.tools import Tool

if TYPE_CHECKING:
    from rlm.engine.run import Run


def chain(run: Run) -> Iterator[Run]:
    yield run
    if run.engine.parent:
        yield from chain(run.engine.parent)


def top(run: Run) -> Run:
    *_, root = chain(run)
    return root


def calling_step(run: Run) -> int | None:
    """The step of the top run from which this host call came, directly or through children."""
    if run.engine.parent is None:
        return origin().step
    return top(run).bench.running_step or _stopped_step(top(run))


def _stopped_step(run: Run) -> int | None:
    """The step for which the host is calling an agent, on an approval that came after that step stopped."""
    settled = outcomes(run.journal)
    for action in run.of(e.ActionSubmitted):
        if action.number not in settled and (tool := tool_at(action.tool, run.settings.tools)) and tool.agent:
            return action.step
    return None


def child_id(run: Run) -> str | None:
    return run.engine.folder.id if run.engine.parent else None


def route_to(tool: Tool, tools: Sequence[Tool]) -> tuple[str, ...]:
    """The names that lead from `tools` to `tool`, through agents that are tools. Empty if none do."""
    if any(one is tool for one in tools):
        return (tool.name,)
    for one in tools:
        if one.agent and (rest := route_to(tool, one.agent._settings.tools)):
            return (one.name, *rest)
    return ()


def tool_at(route: Sequence[str], tools: Sequence[Tool]) -> Tool | None:
    found = next((one for one in tools if one.name == route[0]), None)
    if found is None or len(route) == 1:
        return found
    return tool_at(route[1:], found.agent._settings.tools) if found.agent else None
