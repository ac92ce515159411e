"""Answers the kernel's host calls."""

import hashlib
import inspect
import json
import time
from typing import Any

from contextfields.support.shape import shape
from rlm.abilities.ability import Origin, Stop, current_origin, origin
from rlm.engine.run import Run
from rlm.errors import RLMError, StoreError
from rlm.events import HostCalled
from rlm.schema.contracts import Mismatch
from rlm_kernels import codec
from rlm_kernels.errors import HostCallError, StopStep
from rlm_kernels.kernel import HostCall


def key_of(call: HostCall) -> str:
    """A hash of a call's name and arguments, which is the same for the same call in any run.

    `rlm_query` says what it is known by, since its arguments hold pickles and a summary, which may change.
    """
    if call.name == "rlm_query" and "known_by" in call.kwargs:
        text = json.dumps([call.name, call.kwargs["known_by"], []])
    else:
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
    current_origin.set(Origin(step, key_of(call), run.resources.ancestry))
    known, started = len(run.journal.events), time.perf_counter()

    def record(**outcome: Any) -> None:
        if function.recorded or not _is_recorded(run, call, known):
            seconds = time.perf_counter() - started
            run.journal.append(
                HostCalled(step=step, key=origin().key, name=call.name, seconds=seconds, **outcome)
            )

    try:
        result = codec.encode(await function.handler(*args, **kwargs))
    except StoreError as error:
        run.stop_step(then=Stop("failed", str(error)))
    except Stop as stop:
        run.stop_step(then=stop)
    except RLMError as error:
        record(error=(message := _message(run, error, [*args, *kwargs.values()])))
        raise HostCallError(message) from None
    record(result=result)
    return result


def _message(run: Run, error: RLMError, arguments: list[object]) -> str:
    """An error's text for the step. A type mismatch quotes the value, so it may have to be withheld."""
    withholding = run.prompt.withholding
    if not withholding.is_on or not isinstance(mismatch := error.__context__, Mismatch):
        return str(error)
    return str(error).replace(str(mismatch), f"It got: {withholding.labels(shape(arguments[0]))}.")


def _is_recorded(run: Run, call: HostCall, since: int) -> bool:
    """Whether the call's handler has journalled it."""
    calls = (event for event in run.journal.since(since) if isinstance(event, HostCalled))
    return any((event.name, event.key) == (call.name, origin().key) for event in calls)
