"""Ways to look at the data and at earlier steps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rlm.engine import positions
from rlm.engine.ability import Ability, Function
from rlm.engine.calls import origin
from rlm.events import InputsAdded, StepFinished
from rlm.prompts import prompt
from rlm.steps import steps_of


class Looking(Ability):
    def section(self) -> str:
        """`history` is mentioned where something is left out, which is when it is needed."""
        return prompt("data") if self.run.journal.of(InputsAdded) else ""

    def briefing(self) -> str:
        """An input's summary stays in the prompt, so the news that it no longer holds must stay too."""
        producers = self.run.engine.prompt.lineage.producers
        return "\n".join(
            note
            for name in positions.stored_inputs(self.run.journal)
            if isinstance(step := producers.get(name), StepFinished)
            for note in step.report.notes
            if f"`inputs.{name}`" in note
        )

    def functions(self) -> Mapping[str, Function]:
        describe = "describe" if self.run.engine.shows_samples else "describe_without_samples"
        return {
            "describe": Function(doc="describe(value) profiles a value.", guest=f"rlm.guest.data:{describe}"),
            "sql": Function(
                doc="sql(query) queries the tables by name, with DuckDB.", guest="rlm.guest.data:sql"
            ),
            "source": Function(
                doc="source(rows) gives their file, sheet and line.", guest="contextfields:source"
            ),
            "history": Function(self.history, guest_object="rlm.guest.history:history"),
        }

    async def history(self, wanted: list[int] | None = None) -> int | list[dict[str, Any]]:
        if wanted is None:
            return (origin().step or positions.next_step(self.run.journal)) - 1
        steps = steps_of(self.run.journal)
        fields = ("reply", "code", "output", "error", "status")
        return [{"step": at + 1, **{name: getattr(steps[at], name) for name in fields}} for at in wanted]
