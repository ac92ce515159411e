"""`final`: checks the value against the caller's type and stops the step."""

from collections.abc import Mapping
from typing import Any

from rlm.abilities.ability import Ability, Function, origin
from rlm.abilities.core.typed_figures import setters, typed_figures, warnings_of
from rlm.events import Answered, StepFinished, StepStarted
from rlm.schema.contracts import Mismatch
from rlm.schema.type_text import type_text
from rlm.support.text import one_line
from rlm.support.threads import in_thread
from rlm.views.session_state import scales_of
from rlm_kernels import codec
from rlm_kernels.errors import HostCallError


class Answering(Ability):
    def functions(self) -> Mapping[str, Function]:
        doc = "final(value, uncertain=None, intended=None) ends the run with this answer."
        return {"final": Function(self.final, doc, agent_only=True, recorded=False)}

    async def final(self, value: Any, uncertain: object = None, *, intended: object = None) -> None:
        contract, step = self.run.settings.contract, origin().step
        assert step
        if not isinstance(uncertain, str | bool | None):
            raise HostCallError(
                "final() takes one value. Put several in a dict or a list; `uncertain` is text."
            )
        if not isinstance(intended, str | None):
            raise HostCallError('final() takes the reason as text: final(value, intended="why").')
        try:
            checked = await in_thread(contract.check, value, scales_of(self.run.journal))
        except Mismatch as error:
            raise HostCallError(f"final() needs {type_text(contract.schema)}. {error}") from None
        warnings = [*checked.doubts, *self._typed_figure_warnings()]
        if value is None and contract.schema is None:
            warnings.append("The answer is None.")
        answer = Answered(
            step=step,
            value=codec.encode(value),
            uncertain="The model gave no reason for its doubt." if uncertain is True else uncertain or None,
            warnings=tuple(warnings),
            intended=one_line(intended or "", 500) or None,
        )
        self.run.stop_step(answer)

    def _typed_figure_warnings(self) -> list[str]:
        started, earlier = self.run.last(StepStarted), self.run.journal.of(StepFinished)
        assert started
        figures = typed_figures(started.code, setters(self.run.journal.events))
        return warnings_of(figures, earlier, "its answer")
