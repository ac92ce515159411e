"""Ways to look at the data and at earlier steps."""

from collections.abc import Iterator, Mapping
from typing import Any

from rlm.abilities.ability import Ability, Function, origin
from rlm.events import InputsAdded, Status, StepFinished
from rlm.prompts import prompt
from rlm.views import session_state
from rlm.views.code.cell_graph import cell_graph_of
from rlm.views.steps import steps_of


class Inspection(Ability):
    def section(self) -> str:
        """Describes the functions that look at data.

        `history` is not among them: the prompt mentions it where something is left out.
        """
        return prompt("data") if self.run.journal.of(InputsAdded) else ""

    def briefing(self) -> str:
        """Repeats which inputs were changed, since their old summaries stay in the prompt."""
        return "\n".join(note for _, _, note in self._changed_inputs())

    async def finish(self, status: Status) -> None:
        for name, step, _ in self._changed_inputs() if status in ("completed", "uncertain") else ():
            is_used = any(name in finished.report.reads for finished in self.run.of(StepFinished))
            if is_used and step.run < self.run.number:
                self.run.warn(
                    f"This answer used `{name}` as step {step.step}, of an earlier question, changed it."
                )

    def _changed_inputs(self) -> Iterator[tuple[str, StepFinished, str]]:
        """Yields each changed input, with the step that last changed it and the kernel's note on that."""
        for name in session_state.stored_inputs(self.run.journal):
            step = cell_graph_of(self.run.journal).producers.get(name)
            if isinstance(step, StepFinished) and name in step.report.changed_inputs:
                yield name, step, step.report.changed_inputs[name]

    def functions(self) -> Mapping[str, Function]:
        describe = "describe_without_samples" if self.run.prompt.withholding.is_on else "describe"
        return {
            "describe": Function(doc="describe(value) profiles a value.", guest=f"rlm.guest.data:{describe}"),
            "sql": Function(
                doc="sql(query) queries the tables by name, with DuckDB.", guest="rlm.guest.data:sql"
            ),
            "source": Function(
                doc="source(rows) gives their file, sheet and line.", guest="rlm.guest.files:source"
            ),
            "history": Function(self.history, guest_object="rlm.guest.history:history"),
        }

    async def history(self, wanted: list[int] | None = None) -> int | list[dict[str, Any]]:
        if wanted is None:
            return (origin().step or session_state.next_step(self.run.journal)) - 1
        steps = steps_of(self.run.journal)
        fields = ("reply", "code", "output", "error", "status")
        items = [{"step": at + 1, **{name: getattr(steps[at], name) for name in fields}} for at in wanted]
        reports = {finished.step: finished.report for finished in self.run.journal.of(StepFinished)}
        for item in items:
            if item["status"] == "error" and item["step"] in reports:
                item["error"] = self.run.prompt.withholding.error(reports[item["step"]])
        return items
