"""Steps that the caller supplies, one at a time, in place of a model."""

import asyncio

from rlm.engine.run import Run
from rlm.errors import InputError
from rlm.events import StepSupplied
from rlm.models.replies import fenced
from rlm.views import session_state
from rlm.views.result import Result


class CallerSteps:
    """Makes a run wait for its caller's code. The run's clock stands still while it waits.

    Start the question as a task, with `OpenSession.ask(task, source=steps)` or `OpenSession.resume`, and
    then call `supply` for each step.
    """

    uses_model = False

    def __init__(self) -> None:
        self._codes: asyncio.Queue[str] = asyncio.Queue()
        self._is_idle = asyncio.Event()
        """Set while the run waits for code, and has dealt with all that it was given."""

    async def next_step(self, run: Run) -> None:
        if self._codes.empty():
            self._is_idle.set()
        with run.budget.waiting():
            code = await self._codes.get()
        run.journal.append(StepSupplied(step=session_state.next_step(run.journal), text=fenced(code)))

    async def supply(self, code: str, question: asyncio.Task[Result]) -> Result | None:
        """Gives the run a step, and waits until the journal has all that came of it.

        Returns the result if the question has ended, or None if it wants another step, as it does after
        an answer was sent back. Whatever the question raises is raised here.
        """
        if question.done():
            raise InputError("This question has ended, so it takes no more steps.")
        self._is_idle.clear()
        self._codes.put_nowait(code)
        idle = asyncio.create_task(self._is_idle.wait())
        try:
            await asyncio.wait([idle, question], return_when=asyncio.FIRST_COMPLETED)
        finally:
            idle.cancel()
        return question.result() if question.done() else None
