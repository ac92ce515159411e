"""The host's side of `rlm_query`."""

import asyncio
from collections.abc import Mapping
from typing import Any

from rlm.abilities import ancestry
from rlm.abilities.ability import Ability, Function, origin
from rlm.abilities.handle import RunHandle
from rlm.context.prompt import INPUT_CHARS, INPUT_SHARE
from rlm.events import HostCalled, InputsAdded, StoredInput
from rlm.options.inputs import check_names
from rlm.prompts import prompt
from rlm.schema.contracts import SchemaContract
from rlm.support.text import clip
from rlm.views import session_state
from rlm_kernels import codec
from rlm_kernels.errors import HostCallError

_AT_ONCE = 4
"""How many child agents may run at once. Each is a process with pandas in it."""

_TERMS_VERSION = 3
"""Calls are keyed by their inputs' fingerprints. `migrations/child_calls.py` has the two earlier ways."""


class Recursion(Ability):
    def __init__(self, run: RunHandle) -> None:
        super().__init__(run)
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._reused: set[int] = set()

    def section(self) -> str:
        return prompt("children")

    def functions(self) -> Mapping[str, Function]:
        return {
            "rlm_query": Function(self.query, self.section(), guest="rlm.guest.children:rlm_query"),
            "_child_terms": Function(self.terms),
        }

    async def terms(self) -> dict[str, object]:
        """Tells the kernel how to summarise a child's inputs, which the host cannot open."""
        if recorded := ancestry.recorded_result(self.run, origin().key):
            return dict(recorded)  # Their version decides the key of the call that follows.
        samples = not self.run.prompt.withholding.is_on
        if (lost := self._recover()) and (terms := codec.decode(lost.result))["samples"] == samples:
            return dict(terms)
        return {"version": _TERMS_VERSION, "budget": self._input_chars, "samples": samples}

    @property
    def _input_chars(self) -> int:
        return min(INPUT_CHARS, self.run.prompt.room(INPUT_SHARE))

    async def query(
        self,
        task: str,
        inputs: dict[str, dict[str, Any]],
        summary: str,
        schema: dict[str, Any] | None,
        known_by: object = None,
    ) -> dict[str, object]:
        """Runs a child agent, unless its answer is on record. `known_by` is already in the call's key."""
        run, paid = self.run, self._recover()
        if known := codec.decode(paid.result) if paid else ancestry.recorded_result(run, origin().key):
            ancestry.take_over_doubt(run, "A child agent", known["uncertain"])
            return dict(known)
        if run.settings.replay == "alone":
            raise HostCallError(
                "The earlier run made no such call, so it needs a model. Pass --model, or model=."
            )
        settings = run.settings.for_child(output=SchemaContract(schema) if schema else None)
        stored = tuple(
            StoredInput(name=name, parcel=inputs[name]["parcel"], shape=inputs[name]["shape"])
            for name in check_names(inputs, settings)
        )
        summary = clip(run.prompt.withholding.labels(summary), self._input_chars)
        relayed = InputsAdded(inputs=stored, summary=summary) if stored else None
        async with self._slots:
            run.budget.take_sub_call()
            result = ancestry.answer_of(run, await run.children.run(settings, task, relayed))
        return {"value": result.output, "uncertain": run.prompt.withholding.text(result.reason)}

    def _recover(self) -> HostCalled | None:
        """The answer to this same call, in a step that was then rolled back or halted."""
        lost, key = session_state.lost_steps(self.run.journal), origin().key
        for call in self.run.of(HostCalled):
            if call.step in lost and call.key == key and call.error is None and call.seq not in self._reused:
                self._reused.add(call.seq)
                return call
        return None
