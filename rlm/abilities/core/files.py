"""`files` and `load`: an input's files within a step's reach, and the account of what a step reads."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from contextfields.notes import without_values
from rlm.abilities.ability import Ability, Function, origin
from rlm.errors import InputError
from rlm.events import FilesLoaded, StepFinished
from rlm.prompts import prompt
from rlm.support.text import clip
from rlm.views import session_state

_SHARE_OF_PROMPT = 0.06


class Files(Ability):
    _told = 0

    def section(self) -> str:
        """Describes `files` and `load`, if an input is a folder or has a warning that a step could act on."""
        inputs = session_state.stored_inputs(self.run.journal).values()
        useful = any(
            stored.others or len(stored.files) > 1 or (stored.files and stored.warnings) for stored in inputs
        )
        return prompt("files") if useful and not self._taken() else ""

    def functions(self) -> Mapping[str, Function]:
        names = sorted({"files", "load"} - self._taken())
        offered = {name: Function(guest_object=f"rlm.guest.files:{name}") for name in names}
        return offered | {"_loaded": Function(self._loaded)}

    async def start(self) -> None:
        self._told = len(self.run.of(FilesLoaded))

    async def after_step(self, step: StepFinished) -> None:
        new = self.run.of(FilesLoaded)[self._told :]
        self._told += len(new)
        warnings = [f"Warning, {loaded.name}: {text}" for loaded in new for text in loaded.warnings]
        notes = [
            f"Note, {loaded.name}: {text}"
            for loaded in new
            for text in loaded.notes
            if text not in loaded.warnings
        ]
        if text := self.run.prompt.redact("\n".join(dict.fromkeys(warnings + notes))):
            text = without_values(text) if self.run.prompt.withholding.is_on else text
            self.run.prompt.tell(
                clip(text, self.run.prompt.room(_SHARE_OF_PROMPT), "describe(x) has them all")
            )

    async def _loaded(self, identity: dict[str, str], **account: Any) -> dict[str, str]:
        """Journals a file that a step has loaded.

        It returns `identity` so that this is recorded, and a replay can compare its own with it.
        """
        try:
            self.run.journal.append(FilesLoaded(step=origin().step, name=identity["name"], **account))
        except (ValidationError, TypeError, KeyError) as error:
            raise InputError(f"That is no account of a file: {error}") from None
        return identity

    def _taken(self) -> set[str]:
        """The names among `files` and `load` that an input or a tool has, and so keeps."""
        names = {
            *session_state.stored_inputs(self.run.journal),
            *(tool.name for tool in self.run.settings.tools),
        }
        return names & {"files", "load"}
