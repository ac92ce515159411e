"""What a run needs when its work or its data is elsewhere."""

from rlm.abilities.ability import Ability, Stop
from rlm.events import StepFinished
from rlm.views import session_state
from rlm_kernels.errors import KernelError

_GUEST = "rlm.guest.cluster"


class Cluster(Ability):
    """Takes back the work that a step left on the cluster when it timed out."""

    async def before_cell(self, step: int, code: str) -> None:
        await self._ask("begin_step")

    async def after_step(self, step: StepFinished) -> None:
        if step.report.status == "timeout" and await self._ask("cancel_step"):
            self.run.prompt.tell("The step's unfinished work on the cluster was cancelled.")

    async def _ask(self, function: str) -> bool:
        try:
            await self.run.kernel.invoke(f"{_GUEST}:{function}")
        except KernelError:  # A scheduler drops the work of a client that died.
            return False
        return True


class RemoteFiles(Ability):
    """Fails a run if a lazy input has changed on the Jupyter Server. Only the kernel can see those files."""

    async def start(self) -> None:
        stored = session_state.stored_inputs(self.run.journal)
        if not (far := {name: given.parcel for name, given in stored.items() if given.by_kernel}):
            return
        await self.run.kernel.ready()
        if changed := await self.run.kernel.invoke(f"{_GUEST}_inputs:changed_files", inputs=far):
            raise Stop(
                "failed",
                f"On the Jupyter Server, {changed[0]} has changed or gone since this session loaded it. "
                "It is read at query time, so old and new figures would mix. Start a new session.",
            )
