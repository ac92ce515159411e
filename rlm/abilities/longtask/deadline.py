"""Interrupts a long task's step that would use up the time reserved for the answer."""

import asyncio
import contextlib
from typing import Any

from rlm import events as e
from rlm.abilities.ability import Ability, Proceed
from rlm.abilities.core import reserves
from rlm.abilities.longtask.decisions import is_long
from rlm.options.tools import ToolCall
from rlm_kernels.errors import KernelError

_POLL_SECONDS = 0.05


class Deadline(Ability):
    _watch: asyncio.Task[None] | None = None
    _tool_calls = 0

    async def before_cell(self, step: int, code: str) -> None:
        self._stand_down()
        if (reserves.spare_seconds(self.run) or 0) > 0:  # A step within the reserve is the answer's own.
            self._watch = asyncio.create_task(self._interrupt_at_reserve(step))

    async def around_tool(self, call: ToolCall, proceed: Proceed) -> Any:
        self._tool_calls += 1
        try:
            return await proceed(call)
        finally:
            self._tool_calls -= 1

    async def after_step(self, step: e.StepFinished) -> None:
        self._stand_down()

    async def finish(self, status: e.Status) -> None:
        self._stand_down()

    async def _interrupt_at_reserve(self, step: int) -> None:
        """Interrupts the step once only the reserve is left.

        It waits for any tool call to end, whose outcome would otherwise be unknown.
        """
        while (reserves.spare_seconds(self.run) or 0) > 0 or self._tool_calls:
            await asyncio.sleep(_POLL_SECONDS)
        if self.run.kernel.running_step == step and is_long(self.run):
            with contextlib.suppress(KernelError, OSError):
                await self.run.kernel.interrupt()

    def _stand_down(self) -> None:
        if self._watch:
            self._watch.cancel()
