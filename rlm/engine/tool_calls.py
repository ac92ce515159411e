"""Calls the user's tools, and the agents among them."""

import functools
import time
from typing import Any

from rlm.abilities import ancestry
from rlm.abilities.ability import Ability, Stop, origin
from rlm.abilities.handle import RunHandle
from rlm.events import ToolCalled
from rlm.options.inputs import Inputs
from rlm.options.settings import Settings
from rlm.options.tools import ToolCall
from rlm.support.threads import call_users
from rlm_kernels import codec
from rlm_kernels.errors import CodecError, HostCallError


async def call_tool(run: RunHandle, call: ToolCall) -> Any:
    """Calls a tool through every ability's `around_tool`, the first of them outermost."""
    proceed = functools.partial(_invoke, run)
    for ability in reversed(run.abilities(Ability)):
        proceed = functools.partial(ability.around_tool, proceed=proceed)
    return await proceed(call)


async def _invoke(run: RunHandle, call: ToolCall) -> Any:
    tool, started = call.tool, time.perf_counter()
    details: dict[str, Any] = {
        "name": tool.name,
        "arguments": codec.encode(call.arguments),
        "effect": tool.effect,
    }

    def record(**outcome: Any) -> None:
        seconds = time.perf_counter() - started
        run.journal.append(
            ToolCalled(step=origin().step, key=origin().key, seconds=seconds, **details, **outcome)
        )

    try:
        if isinstance(tool.agent, Settings):
            value = await _delegate(run, tool.agent, **call.arguments)
        else:
            args, kwargs = tool.spread(call.arguments)
            value = await call_users(tool.function, *args, **kwargs)
    except Stop:
        raise
    except Exception as error:
        kind = type(error).__name__
        record(error=(message := f"{tool.name}() raised {kind}: {error}"), error_type=kind)
        raise HostCallError(message) from error
    try:
        record(result=codec.encode(value))
    except CodecError as error:
        record(error=(message := f"{tool.name}() ran, but its result cannot reach the kernel. {error}"))
        raise HostCallError(message) from error
    return value


async def _delegate(run: RunHandle, agent: Settings, task: str, inputs: Inputs | None = None) -> Any:
    if ancestry.depth(run) >= run.settings.limits.depth:
        raise HostCallError(f"Agents are nested to the limit depth={run.settings.limits.depth}.")
    run.budget.take_sub_call()
    return ancestry.answer_of(run, await run.children.run(agent, task, inputs)).output
