"""Finds a run's place among the agents above it. The top run deals with the user for them all."""

from collections.abc import Iterator, Sequence
from typing import Any

from rlm import events as e
from rlm.abilities.ability import Stop, origin
from rlm.abilities.handle import RunHandle
from rlm.options.tools import Tool
from rlm.views.actions import outcomes
from rlm.views.result import Result
from rlm_kernels import codec
from rlm_kernels.errors import HostCallError


def chain(run: RunHandle) -> Iterator[RunHandle]:
    yield run
    if run.parent:
        yield from chain(run.parent)


def top(run: RunHandle) -> RunHandle:
    *_, root = chain(run)
    return root


def recorded_result(run: RunHandle, key: str) -> Any:
    """Gives what the earlier run got for this same call, if this is a rerun and there was such a call."""
    plans = run.journal.of(e.RerunPlanned) if run.settings.replay else ()
    return codec.decode(plans[-1].results.get(key)) if plans else None


def depth(run: RunHandle) -> int:
    return len(list(chain(run))) - 1


def answer_of(parent: RunHandle, result: Result) -> Result:
    """Returns a child agent's result if it has an answer, and passes its doubts to the parent."""
    if result.status == "waiting":  # Its request is the top run's, and no `except` may get past it.
        raise Stop("waiting", result.reason)
    if not result.answered:
        parent.budget.require("tokens", "dollars", "seconds")
        parent.warn(f"A child agent ({result.session_id}) gave no answer: {result.reason}")
        raise HostCallError(
            f"The child agent is {result.status}: {parent.prompt.withholding.text(result.reason)}"
        )
    for warning in result.warnings:
        parent.warn(f"A child agent ({result.session_id}): {warning}")
    take_over_doubt(parent, f"A child agent ({result.session_id})", result.reason)
    return result


def take_over_doubt(parent: RunHandle, child: str, reason: str) -> None:
    """Records a child agent's doubt, so that an answer which builds on its answer is uncertain too."""
    if reason:
        step = calling_step(parent) if parent.parent is None else origin().step
        parent.warn(f"{child}: {reason}", e.Doubt(step=step) if step else None)


def approves_steps(run: RunHandle) -> bool:
    return any(level.settings.approve_steps for level in chain(run))


def calling_step(run: RunHandle) -> int | None:
    """The step of the top run from which this host call came, directly or through children."""
    if run.parent is None:
        return origin().step
    return top(run).kernel.running_step or _stopped_step(top(run))


def _stopped_step(run: RunHandle) -> int | None:
    """The step for which the host is calling an agent, on an approval that came after that step stopped."""
    settled = outcomes(run.journal)
    for action in run.of(e.ActionSubmitted):
        if action.number not in settled and (tool := tool_at(action.tool, run.settings.tools)) and tool.agent:
            return action.step
    return None


def child_id(run: RunHandle) -> str | None:
    return run.journal.session_id if run.parent else None


def route_to(tool: Tool, tools: Sequence[Tool]) -> tuple[str, ...]:
    """The names that lead from `tools` to `tool`, through agents that are tools. Empty if none do."""
    if any(known is tool for known in tools):
        return (tool.name,)
    for outer in tools:
        if outer.agent and (rest := route_to(tool, outer.agent.tools)):
            return (outer.name, *rest)
    return ()


def tool_at(route: Sequence[str], tools: Sequence[Tool]) -> Tool | None:
    found = next((tool for tool in tools if tool.name == route[0]), None)
    if found is None or len(route) == 1:
        return found
    return tool_at(route[1:], found.agent.tools) if found.agent else None
