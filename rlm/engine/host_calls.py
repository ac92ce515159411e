"""Answers the kernel's host calls."""

from __future__ import annotations

import functools
import hashlib
import inspect
import json
import time
from typing import TYPE_CHECKING, Any

from contextfields.support.shape import shape
from rlm.abilities.ability import Origin, Stop, current_origin, origin
from rlm.errors import RLMError, StoreError
from rlm.events import HostCalled
from rlm.schema.contracts import Mismatch
from rlm_kernels import codec
from rlm_kernels.errors import HostCallError, StopStep
from rlm_kernels.kernel import HostCall

if TYPE_CHECKING:
    from rlm.engine.run import Run


def key_of(call: HostCall) -> str:
    """The same for the same call in any run."""
    text = json.dumps([call.name, call.args, sorted(call.kwargs.items())])
    return hashlib.sha256(text.encode()).hexdigest()


async def serve(run: Run, call: HostCall) -> Any:
    function = run.functions.get(call.name)
    if function is None or function.handler is None:
        raise HostCallError(f"{call.name}() is not available in this run.")
    step = None if call.by_person else run.kernel.running_step
    if step is None and function.agent_only:
        raise HostCallError(f"Only a step of the agent can call {call.name}().")
    if not call.by_person and run.stopped_step and run.stopped_step == run.kernel.last_step:
        raise StopStep("the step has been stopped")  # Its threads too, which may have work queued.
    args, kwargs = codec.decode(call.args), {name: codec.decode(value) for name, value in call.kwargs.items()}
    try:
        inspect.signature(function.handler).bind(*args, **kwargs)
    except TypeError as error:
        raise HostCallError(f"{call.name}(): {error}") from None
    current_origin.set(Origin(step, key_of(call), run.session.ancestry))
    known = len(run.journal.events)
    record = functools.partial(record_call, run, HostCalled, call.name, time.perf_counter())
    try:
        result = codec.encode(await function.handler(*args, **kwargs))
    except StoreError as error:
        run.stop_step(Stop("failed", str(error)))
    except Stop as stop:
        run.stop_step(stop)
    except RLMError as error:
        message = _message(run, error, [*args, *kwargs.values()])
        if function.recorded or not _is_recorded(run, call, known):
            record(error=message)
        raise HostCallError(message) from None
    if function.recorded or not _is_recorded(run, call, known):
        record(result=result)
    return result


def _message(run: Run, error: RLMError, arguments: list[object]) -> str:
    """The account of why a value does not fit its type quotes that value, so it may have to be withheld."""
    if run.shows_samples or not isinstance(mismatch := error.__context__, Mismatch):
        return str(error)
    return str(error).replace(str(mismatch), f"It got: {run.withholding.labels(shape(arguments[0]))}.")


def _is_recorded(run: Run, call: HostCall, since: int) -> bool:
    own = (call.name, origin().key)
    return any(isinstance(one, HostCalled) and (one.name, one.key) == own for one in run.journal.since(since))


def record_call(run: Run, kind: type[HostCalled], name: str, started: float, **details: Any) -> None:
    seconds = time.perf_counter() - started
    run.journal.append(kind(step=origin().step, key=origin().key, name=name, seconds=seconds, **details))
