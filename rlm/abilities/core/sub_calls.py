"""The host's side of `llm_query` and `llm_map`."""

import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rlm.abilities import ancestry
from rlm.abilities.ability import Ability, Function, origin
from rlm.errors import InputError
from rlm.events import Doubt, ModelCalled, Progress, RerunPlanned
from rlm.models.protocol import ModelError, ModelUnusable
from rlm.models.replies import without_thinking
from rlm.prompts import prompt
from rlm.support.threads import each
from rlm.views import session_state
from rlm_kernels.errors import HostCallError

Reply = str | dict[str, str]
"""The text, or `{"error": why}`."""

_PROGRESS_SECONDS = 1.0
_CACHED_CHARS = 3000
"""Providers cache no start much shorter than this."""


@dataclass
class _Batch:
    """The prompts of one request from the kernel."""

    shared: str
    error: ModelUnusable | None = None


class SubCalls(Ability):
    _paid: dict[str, list[str]] | None = None
    _paid_for: frozenset[int] = frozenset()

    def section(self) -> str:
        return prompt("sub_calls")

    def functions(self) -> Mapping[str, Function]:
        return {
            "llm_query": Function(self.ask, self.section(), guest="rlm.guest.sub_calls:llm_query"),
            "llm_map": Function(self.ask, self.section(), guest="rlm.guest.sub_calls:llm_map"),
            "_sub_calls_failed": Function(self.failed),
        }

    async def failed(self, notice: str, function: str, prompts: list[str]) -> None:
        doubt = Doubt(step=origin().step, function=function, prompts=tuple(map(_key, prompts)))
        self.run.warn(f"{notice[:300]}.", doubt if doubt.step else None)

    async def ask(self, prompts: list[str], optional: bool = False) -> list[Reply]:
        """Gets the sub-model's reply to each prompt.

        `optional` calls are refused at a limit, and do not halt the run.
        """
        recorded = ancestry.recorded_result(self.run, origin().key)
        if recorded and all(isinstance(reply, str) for reply in recorded):
            return list(recorded)
        has_model = self.run.settings.replay != "alone"
        if has_model:
            await self._require_room(prompts)
        replies: dict[int, Reply] = dict(self._recover(prompts))
        unpaid = [at for at in range(len(prompts)) if at not in replies]
        if not unpaid:
            return [replies[at] for at in range(len(prompts))]
        if not has_model:
            refusal = (
                f"{len(unpaid):,} of {len(prompts):,} prompts are not the earlier run's, so they need a model"
            )
            self.run.warn(f"Sub-calls were refused: {refusal}.")
            raise HostCallError(f"{refusal}. Pass --model, or model=.")
        model = await self.run.sub_model.info()
        if len(prompts) > 1 or optional:
            self._require_budget(model.name, [prompts[at] for at in unpaid])
        batch = _Batch(_shared_start([prompts[at] for at in unpaid]) if model.marks_cache else "")
        # The budget must learn their cost, and the provider cache their start, before many fly at once.
        if len(unpaid) > 1 and (self._is_capped() or batch.shared):
            first = unpaid.pop(0)
            replies[first] = await self._ask_one(prompts[first], batch)
        await self._ask_all(prompts, unpaid, replies, batch)
        if batch.error:
            self.run.warn(f"Sub-calls were stopped. {batch.error}")
        return [replies[at] for at in range(len(prompts))]

    async def _require_room(self, prompts: list[str]) -> None:
        await self.run.sub_model.info()  # A model that cannot be opened is no fault of a prompt.
        for at, text in enumerate(prompts):
            try:
                await self.run.sub_model.require_room(text)
            except InputError as error:
                which = f" (prompt {at})" if len(prompts) > 1 else ""
                raise HostCallError(
                    f"Nothing was sent{which}. {error} Split it, or narrow it by code."
                ) from None

    def _is_capped(self) -> bool:
        return any(self.run.budget.left(limit) is not None for limit in ("tokens", "dollars"))

    def _require_budget(self, model: str, prompts: list[str]) -> None:
        budget = self.run.budget
        needs: dict[str, float] = {"sub_calls": len(prompts)}
        if self._is_capped():
            needs["tokens"] = sum(map(len, prompts)) // 4  # On the low side: only a hopeless map is refused.
            priced = [c for c in self.run.of(ModelCalled) if c.model == model and c.dollars]
            rates = [(c.dollars or 0) / max(c.input_tokens + c.output_tokens, 1) for c in priced]
            needs["dollars"] = needs["tokens"] * min(rates, default=0) / 2
        for limit, need in needs.items():
            if (left := budget.left(limit)) is not None and need > left:
                refusal = f"it needs about {need:,.6g} {limit}, and {max(left, 0):,.6g} are left"
                self.run.warn(f"A map was refused: {refusal}.")
                raise HostCallError(
                    f"Nothing was sent: {refusal}. Ask about fewer items, or several in one prompt."
                )

    async def _ask_all(
        self, prompts: list[str], unpaid: list[int], replies: dict[int, Reply], batch: _Batch
    ) -> None:
        reported = [time.monotonic()]

        def report() -> None:
            failed = sum(not isinstance(reply, str) for reply in replies.values())
            self.run.journal.append(
                Progress(label="llm_map", done=len(replies), total=len(prompts), failed=failed)
            )
            reported.append(time.monotonic())

        async def ask(at: int) -> None:
            replies[at] = await self._ask_one(prompts[at], batch)
            if time.monotonic() - reported[-1] > _PROGRESS_SECONDS and len(replies) < len(prompts):
                report()

        await each(ask, unpaid, self.run.settings.limits.concurrency)
        if len(reported) > 1:
            report()

    async def _ask_one(self, text: str, batch: _Batch) -> Reply:
        async with self.run.budget.slots:
            if batch.error:
                return {"error": f"it was not sent, because of an earlier failure. {batch.error}"[:500]}
            self.run.budget.take_sub_call()
            try:
                completion = await self.run.sub_model.call("sub", text, key=_key(text), shared=batch.shared)
            except (ModelError, InputError) as error:
                if isinstance(error, ModelUnusable):
                    batch.error = error
                return {"error": str(error)[:500]}
        if completion.cut:
            return {"error": "the reply was cut off at the length limit"}
        return without_thinking(completion.text) or {"error": "the reply was empty"}

    def _recover(self, prompts: list[str]) -> Iterator[tuple[int, str]]:
        """Replies that a rolled-back or halted step never used, and in a rerun the earlier run's."""
        lost = frozenset(session_state.lost_steps(self.run.journal))
        if self._paid is None or lost != self._paid_for:
            self._paid, self._paid_for = defaultdict(list), lost
            for call in self.run.of(ModelCalled):
                if call.step in lost and call.key and not call.cut and (text := without_thinking(call.text)):
                    self._paid[call.key].append(text)
        plans = self.run.journal.of(RerunPlanned) if self.run.settings.replay else ()
        for at, text in enumerate(prompts if self._paid or plans else ()):
            if paid := self._paid.get(_key(text)):
                yield at, paid.pop(0)
            elif plans and (earlier := without_thinking(plans[-1].replies.get(_key(text), ""))):
                yield at, earlier


def _shared_start(prompts: list[str]) -> str:
    start = os.path.commonprefix(prompts) if len(prompts) > 1 else ""
    return start if len(start) >= _CACHED_CHARS else ""


def _key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
