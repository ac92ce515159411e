"""Answers the kernel's host calls, and makes tool calls."""

from __future__ import annotations

import functools
import hashlib
import inspect
import json
import time
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rlm.engine.ability import Stop, ToolCall
from rlm.errors import RLMError, StoreError
from rlm.events import HostCalled, ToolCalled
from rlm.threads import call_users
from rlm_kernels import codec
from rlm_kernels.errors import CodecError, HostCallError, StopStep
from rlm_kernels.kernel import HostCall

if TYPE_CHECKING:
    from rlm.engine.run import Run


@dataclass(frozen=True)
class Origin:
    """Where the host call being served came from."""

    step: int | None = None
    """None for a person's cell, and for a call that the host makes between steps."""
    key: str = ""
    waiting: tuple[str, ...] = ()
    """The sessions whose kernels wait for it: its own, and those of the agents above it."""


_origin: ContextVar[Origin | None] = ContextVar("origin", default=None)


def origin() -> Origin:
    return _origin.get() or Origin()


def key_of(call: HostCall) -> str:
    """The same for the same call in any run."""
    return hashlib.sha256(
        json.dumps([call.name, call.args, sorted(call.kwargs.items())]).encode()
    ).hexdigest()


async def serve(run: Run, call: HostCall) -> Any:
    function = run.functions.get(call.name)
    if function is None or function.handler is None:
        raise HostCallError(f"{call.name}() is not available in this run.")
    step = None if call.by_person else run.bench.running_step
    if step is None and function.agent_only:
        raise HostCallError(f"Only a step of the agent can call {call.name}().")
    if not call.by_person and run.stopped_step and run.stopped_step == run.bench.last_step:
        raise StopStep("the step has been stopped")  # Its threads too, which may have work queued.
    args, kwargs = codec.decode(call.args), {name: codec.decode(value) for name, value in call.kwargs.items()}
    try:
        inspect.signature(function.handler).bind(*args, **kwargs)
    except TypeError as error:
        raise HostCallError(f"{call.name}(): {error}") from None
    _origin.set(Origin(step, key_of(call), run.engine.ancestry))
    known = len(run.journal.events)
    record = functools.partial(_record, run, HostCalled, call.name, time.perf_counter())
    try:
        result = codec.encode(await function.handler(*args, **kwargs))
    except StoreError as error:
        run.stop_step(Stop("failed", str(error)))
    except Stop as stop:
        run.stop_step(stop)
    except RLMError as error:
        if function.recorded or not _is_recorded(run, call, known):
            record(error=str(error))
        raise HostCallError(str(error)) from None
    if function.recorded or not _is_recorded(run, call, known):
        record(result=result)
    return result


def _is_recorded(run: Run, call: HostCall, since: int) -> bool:
    own = (call.name, origin().key)
    return any(isinstance(one, HostCalled) and (one.name, one.key) == own for one in run.journal.since(since))


async def call_tool(run: Run, call: ToolCall) -> Any:
    """Through every ability's `around_tool`, the first of them outermost."""
    proceed = functools.partial(_invoke, run)
    for ability in reversed(run.abilities):
        proceed = functools.partial(ability.around_tool, proceed=proceed)
    return await proceed(call)


async def _invoke(run: Run, call: ToolCall) -> Any:
    tool = call.tool
    details = {"arguments": codec.encode(call.arguments), "effect": tool.effect}
    record = functools.partial(_record, run, ToolCalled, tool.name, time.perf_counter(), **details)
    try:
        if tool.agent:
            value = await run.delegate(tool.agent._settings, **call.arguments)
        else:
            args, kwargs = tool.spread(call.arguments)
            value = await call_users(tool.function, *args, **kwargs)
    except Stop:
        raise
    except Exception as error:
        record(error=(message := f"{tool.name}() raised {type(error).__name__}: {error}"))
        raise HostCallError(message) from error
    try:
        record(result=codec.encode(value))
    except CodecError as error:
        record(error=(message := f"{tool.name}() ran, but its result cannot reach the kernel. {error}"))
        raise HostCallError(message) from error
    return value


def _record(run: Run, kind: type[HostCalled], name: str, started: float, **details: Any) -> None:
    seconds = time.perf_counter() - started
    run.journal.append(kind(step=origin().step, key=origin().key, name=name, seconds=seconds, **details))
