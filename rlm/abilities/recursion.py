"""The host's side of `rlm_query`."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Mapping
from typing import Any

from rlm.context.sizes import clip
from rlm.contracts import SchemaContract
from rlm.engine import children
from rlm.engine.ability import Ability, Function
from rlm.engine.inputs import check_names
from rlm.events import InputsAdded, StoredInput
from rlm.prompts import prompt

_AT_ONCE = 4
"""Each child is a process with pandas in it."""


class Recursion(Ability):
    @functools.cached_property
    def _slots(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(_AT_ONCE)

    def section(self) -> str:
        return prompt("children")

    def functions(self) -> Mapping[str, Function]:
        return {
            "rlm_query": Function(self.query, self.section(), guest="rlm.guest.children:rlm_query"),
            "_child_terms": Function(self.terms),
        }

    async def terms(self) -> dict[str, object]:
        """The parent's kernel summarises the child's inputs, since the host cannot open them."""
        await self.run.engine.open_models()
        return {"budget": self.run.engine.prompt.input_chars, "samples": self.run.engine.shows_samples}

    async def query(
        self, task: str, inputs: dict[str, dict[str, Any]], summary: str, schema: dict[str, Any] | None
    ) -> dict[str, object]:
        run = self.run
        settings = children.inherited(run, output=SchemaContract(schema) if schema else None)
        stored = tuple(
            StoredInput(name=name, parcel=inputs[name]["parcel"], shape=inputs[name]["shape"])
            for name in check_names(inputs, settings)
        )
        relayed = (
            InputsAdded(inputs=stored, summary=clip(summary, run.engine.prompt.input_chars))
            if stored
            else None
        )
        async with self._slots:
            run.budget.take_sub_call()
            result = children.answer_of(run, await children.run_child(run, settings, task, relayed=relayed))
        return {"value": result.output, "uncertain": result.reason}
