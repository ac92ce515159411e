"""Keeps the kernel connected to the cluster, and takes back the work of a step that timed out."""

from __future__ import annotations

from rlm.engine.ability import Ability
from rlm.engine.run import Run
from rlm.events import StepFinished
from rlm_kernels.errors import KernelError

_GUEST = "rlm.guest.cluster"


class Cluster(Ability):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        run.bench.setups[f"{_GUEST}:connect"] = {"address": run.settings.cluster}

    async def before_cell(self, step: int, code: str) -> None:
        await self._ask("begin_step")

    async def after_step(self, step: StepFinished) -> None:
        if step.report.status == "timeout" and await self._ask("cancel_step"):
            self.run.tell("The step's unfinished work on the cluster was cancelled.")

    async def _ask(self, function: str) -> bool:
        try:
            await self.run.bench.kernel.invoke(f"{_GUEST}:{function}")
        except KernelError:  # A scheduler drops the work of a client that died.
            return False
        return True
