"""Calls the user's tools, and the agents among them."""

from __future__ import annotations

import functools
import time
from typing import TYPE_CHECKING, Any

from rlm.abilities import ancestry
from rlm.abilities.ability import Stop, ToolCall
from rlm.engine.host_calls import record_call
from rlm.events import ToolCalled
from rlm.options.inputs import Inputs
from rlm.options.settings import Settings
from rlm.support.threads import call_users
from rlm_kernels import codec
from rlm_kernels.errors import CodecError, HostCallError

if TYPE_CHECKING:
    from rlm.engine.run import Run


async def call_tool(run: Run, call: ToolCall) -> Any:
    """Through every ability's `around_tool`, the first of them outermost."""
    proceed = functools.partial(_invoke, run)
    for ability in reversed(run.abilities):
        proceed = functools.partial(ability.around_tool, proceed=proceed)
    return await proceed(call)


async def _invoke(run: Run, call: ToolCall) -> Any:
    tool = call.tool
    details = {"arguments": codec.encode(call.arguments), "effect": tool.effect}
    record = functools.partial(record_call, run, ToolCalled, tool.name, time.perf_counter(), **details)
    try:
        if tool.agent:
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


async def _delegate(run: Run, agent: Settings, task: str, inputs: Inputs | None = None) -> Any:
    if ancestry.depth(run) >= run.settings.limits.depth:
        raise HostCallError(f"Agents are nested to the limit depth={run.settings.limits.depth}.")
    run.budget.take_sub_call()
    return ancestry.answer_of(run, await run.run_child(agent, task, inputs)).output
