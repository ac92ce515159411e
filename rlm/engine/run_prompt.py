"""A run's side of the prompt: what abilities add to it, and what must be kept out of it."""

from rlm import events as e
from rlm.abilities.ability import Ability
from rlm.abilities.handle import RunHandle
from rlm.context.withholding import withholding_of
from rlm.engine.inputs.add_inputs import add_inputs
from rlm.engine.resources import Resources
from rlm.errors import InputError
from rlm.options.inputs import Inputs
from rlm.prompts import prompt


class RunPrompt:
    """The `PromptHandle` of a run. That protocol describes most of its methods."""

    def __init__(self, run: RunHandle, resources: Resources) -> None:
        self._run, self._resources = run, resources
        above = run.parent.prompt.withholding if run.parent else None
        hides_values = not all(policy.samples for policy in run.settings.context_fields.values())
        self.withholding = withholding_of(run.journal)
        self.withholding.is_on |= hides_values or bool(above and above.is_on)
        self.withholding.parent = above

    def system(self) -> str:
        """The system prompt."""
        sections = "\n".join(filter(None, (ability.section() for ability in self._run.abilities(Ability))))
        return "\n\n".join(filter(None, (prompt("system"), sections, self._run.settings.instructions)))

    def require_room(self, text: str, *, new_run: bool = False) -> None:
        """Refuses a task or an instruction that would have to be cut. With no model, nothing is cut."""
        if self._resources.prompt:
            self._resources.prompt.require_room(self.system(), text, new_run=new_run)

    def tell(self, text: str) -> None:
        self._run.journal.append(e.Told(text=text))

    async def instruct(self, text: str, inputs: Inputs) -> None:
        self.require_room(text)
        await add_inputs(self._resources, self._run.settings, inputs)
        self.require_room(text)
        self._run.journal.append(e.Told(text=text, by_user=True))

    def redact(self, text: str) -> str:
        hook, parent = self._run.settings.redact, self._run.parent
        if hook and not (parent and hook is parent.settings.redact):
            text = hook(text)
            if not isinstance(text, str):
                raise InputError(f"redact must return text, not {type(text).__name__}.")
        return parent.prompt.redact(text) if parent else text

    def room(self, share: float) -> int:
        return (self._resources.prompt_bound(self._run.settings) * share).safe_chars
