"""Halts a run in a kernel that lives on, where people may have variables that no snapshot can hold."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from rlm import events as e
from rlm.abilities.ability import CANCELLED, Stop
from rlm.engine.open_session import OpenSession
from rlm.views.result import Result

_POLL_SECONDS = 0.5


async def interrupt(session: OpenSession, run: asyncio.Task[Any]) -> None:
    """Halts `run`, and waits for it.

    A step in flight is interrupted, and keeps the variables that it has set.

    To cancel the task at any moment would replace the kernel, were it starting or running a step.
    """
    is_halting = False
    while not run.done():
        if session.kernel.running_step is not None:
            if not is_halting:
                session.journal.append(e.Cancelled())
                session.run.stopping, is_halting = Stop("halted", CANCELLED), True
            await session.kernel.interrupt_step("a person interrupted it")
        elif not (is_halting or session.kernel.is_working):
            is_halting = run.cancel()
        await asyncio.wait([run], timeout=_POLL_SECONDS)


async def keeping_kernel(session: OpenSession, work: Coroutine[Any, Any, Result]) -> Result:
    """Awaits a run, and leaves alive a kernel that was up. A first cancellation only interrupts its step."""
    if session.folder.live_kernel() and not session.settings.keep_alive:
        session.settings = session.settings.updated(keep_alive=True)  # A notebook may have revived it.
    if not session.settings.keep_alive:
        return await work
    run = asyncio.create_task(work)
    try:
        return await asyncio.shield(run)
    except asyncio.CancelledError:
        try:
            await interrupt(session, run)
        finally:
            run.cancel()
            await asyncio.gather(run, return_exceptions=True)
        raise
