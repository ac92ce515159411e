"""What all the runs of an open session share: its journal, its kernel, its models and its prompt."""

from collections.abc import Iterable
from dataclasses import dataclass

from rlm import events as e
from rlm.context.prompt import INPUT_CHARS, INPUT_SHARE, Prompt
from rlm.context.sizes import Size, bound
from rlm.databases.registry import Registry
from rlm.engine import kernel_placement
from rlm.engine.listeners import Listeners
from rlm.engine.models import Models, OpenModel, declared_info
from rlm.engine.session_kernel import SessionKernel
from rlm.options.settings import Settings
from rlm.store.folder import SessionFolder
from rlm.store.journal import Journal
from rlm.views.input_files import readable


@dataclass(eq=False)
class Resources:
    """The parts of a session that outlast a run.

    A child agent's session has the models, databases and listeners of its parent.

    Attributes:
        ancestry: The ids of the sessions from the top one down to this one.
        prompt: None until a model has been opened to write steps.
    """

    folder: SessionFolder
    journal: Journal
    kernel: SessionKernel
    models: Models
    databases: Registry
    listeners: Listeners
    ancestry: tuple[str, ...]
    prompt: Prompt | None = None

    async def open_model(self, spec: object) -> OpenModel:
        """Opens a model, unless it is open. What the user should know about it becomes a warning, once."""
        model = await self.models.open(spec)
        for notice in model.info.notices if len(self.ancestry) == 1 else ():
            if all(warned.text != notice for warned in self.journal.of(e.Warned)):
                self.journal.append(e.Warned(text=notice, lasting=True))
        return model

    def prompt_bound(self, settings: Settings) -> Size:
        """The largest prompt that may be sent. Until the model is open, only the settings can say."""
        if self.prompt:
            return self.prompt.bound
        return bound(declared_info(settings.model), settings.context_policy.budget_chars)

    def input_chars(self, settings: Settings) -> int:
        """How long a summary of inputs may be."""
        return min(INPUT_CHARS, (self.prompt_bound(settings) * INPUT_SHARE).safe_chars)

    async def adapt_kernel(self, settings: Settings, inputs: Iterable[e.StoredInput] = ()) -> None:
        """Restarts the kernel if it cannot read these inputs, or has another memory limit."""
        if kernel_placement.widen(self.kernel.link, readable(inputs), settings.limits.memory_mb):
            await self.kernel.restart("it needed access to a new input, or another memory limit")
