"""Calls to the sub-model, which is opened by the first of them."""

import os

from rlm.abilities.ability import origin
from rlm.abilities.handle import RunHandle
from rlm.context.sizes import bound
from rlm.engine.budget import Budget
from rlm.engine.model_calls import ModelCall
from rlm.engine.models import OpenModel
from rlm.engine.resources import Resources
from rlm.errors import InputError
from rlm.models.protocol import Completion, Message, ModelInfo


class SubModel:
    """The `SubModelHandle` of a run. That protocol describes its methods."""

    def __init__(self, run: RunHandle, resources: Resources, budget: Budget) -> None:
        self._run, self._resources, self._budget = run, resources, budget
        self._model: OpenModel | None = None

    async def open(self) -> OpenModel:
        if self._model is None:
            settings = self._run.settings
            self._model = await self._resources.open_model(settings.sub_model or settings.model)
        return self._model

    async def info(self) -> ModelInfo:
        return (await self.open()).info

    async def require_room(self, text: str) -> None:
        model = await self.open()
        has_window = model.info.context_window is not None
        chars = None if has_window else self._run.settings.context_policy.budget_chars or 400_000
        most = bound(model.info, chars)
        if len(text) > min(most.chars, most.tokens * 10) or not most.holds(model.ruler.size(text)):
            limit = f"{most.tokens:,.0f} tokens" if has_window else f"{most.chars:,.0f} characters"
            raise InputError(f"The prompt has {len(text):,} characters, which is over the limit of {limit}.")

    async def call(self, role: str, text: str, *, key: str = "", shared: str = "") -> Completion:
        redact = self._run.prompt.redact
        await self.require_room(text := redact(text))
        cut = len(os.path.commonprefix([redact(shared), text.rstrip()[:-1]])) if shared else 0
        start = [Message("user", text[:cut], cache=True)] if text[:cut].strip() else []
        messages = [*start, Message("user", text[cut:] if start else text)]
        call = ModelCall(self._run, self._budget, await self.open(), role, origin().step)
        return await call.make(messages, key)
