"""Watches over the loop: its deadline, a cancel, and how each kind of ending is recorded."""

import asyncio
import logging

from rlm.abilities.ability import CANCELLED, Ability, Stop
from rlm.engine.loop import drive
from rlm.engine.run import Run
from rlm.errors import RLMError
from rlm.events import Answered, AnswerRefused, Cancelled, RunFinished, Status
from rlm.store.inbox import CANCEL, Inbox
from rlm.views import pending

_POLL_SECONDS = 0.05
"""How often the deadline is checked. A timer would not do, since the clock stops while a person is asked."""
_log = logging.getLogger("rlm")


async def conduct(run: Run) -> None:
    """Drives the run until it ends. If the caller is cancelled, the run is still recorded as `halted`."""
    halt = run.halt_request = asyncio.get_running_loop().create_future()
    driving, listening = asyncio.create_task(drive(run)), asyncio.create_task(_halt_on_cancel(run))
    try:
        while not (driving.done() or halt.done()):
            if _is_past_deadline(run):
                run.halt(str(run.budget.reached("seconds")))
            timeout = None if run.budget.left("seconds") is None else _POLL_SECONDS
            await asyncio.wait([driving, halt], timeout=timeout, return_when="FIRST_COMPLETED")
    finally:
        listening.cancel()
        driving.cancel()
        try:
            await _outlast(driving)
        finally:
            if driving.cancelled():
                run.halt(CANCELLED)
            ending = _ending(driving, run.halt_reason or "")
            is_cancelled = driving.cancelled() and not _is_past_deadline(run)
            is_cancelled |= pending.is_cancelled(run.journal)  # An interrupted step halts the run by itself.
            await _finish(run, ending if is_cancelled else _with_held_answer(run, ending))


def _is_past_deadline(run: Run) -> bool:
    return (left := run.budget.left("seconds")) is not None and left <= 0


async def _halt_on_cancel(run: Run) -> None:
    """Waits for a cancel from another process. A child agent is stopped through its parent."""
    if run.parent is None:
        await Inbox(run.journal.folder).signalled(CANCEL)
        run.journal.append(Cancelled())
        run.halt(CANCELLED)


async def _outlast(task: asyncio.Task[RunFinished]) -> None:
    """Waits for the task to end, however often the caller is cancelled meanwhile."""
    try:
        await asyncio.wait([task])
    finally:
        if not task.done():
            await _outlast(task)


def _ending(driving: asyncio.Task[RunFinished], halt_reason: str) -> RunFinished:
    if driving.cancelled():
        return RunFinished(status="halted", reason=halt_reason)
    match driving.exception():
        case None:
            return driving.result()
        case Stop() as stop:
            return RunFinished(status=stop.status, reason=str(stop), has_advice=stop.has_advice)
        case RLMError() as error:
            return RunFinished(status="failed", reason=str(error))
        case error:
            _log.error("The run failed unexpectedly.", exc_info=error)
            return RunFinished(status="failed", reason=f"{type(error).__name__}: {error}")


def _with_held_answer(run: Run, ending: RunFinished) -> RunFinished:
    """Lets an answer stand that was only sent back with advice, if the run then ends without another."""
    refused, answer = run.last(AnswerRefused), run.last(Answered)
    if ending.status not in ("halted", "failed") or not (refused and answer) or refused.gap is None:
        return ending
    if answer.step != refused.step:
        return ending
    run.warn(
        f"The answer of step {answer.step} was sent back, and stands because no other came. {ending.reason}"
    )
    return RunFinished(
        status="uncertain" if refused.gap else "completed", reason=refused.gap, answer=answer.seq
    )


async def _finish(run: Run, finished: RunFinished) -> None:
    try:
        await _wind_up(run, finished.status)
    finally:  # Even if it is cancelled here.
        run.budget.clock.pause()  # People's cells go on using this budget.
        run.journal.append(finished.model_copy(update={"seconds": run.budget.clock.elapsed}), durable=True)


async def _wind_up(run: Run, status: Status) -> None:
    try:
        await run.kernel.committed()
    except RLMError as error:
        run.warn(str(error))
    for ability in run.abilities(Ability):
        try:
            await ability.finish(status)
        except Exception as error:
            run.warn(f"After the run, {type(ability).__name__} failed: {error}")
    if failure := run.resources.listeners.failure:
        run.warn(failure)
