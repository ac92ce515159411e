"""A session's two models, opened once and shared with its children."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from rlm.context.sizes import Ruler
from rlm.models.connect import connect
from rlm.models.protocol import ChatModel, Completion, Message, ModelInfo, ModelUnusable
from rlm.options.settings import Settings


@dataclass(frozen=True)
class OpenModel:
    chat: ChatModel
    info: ModelInfo

    @property
    def ruler(self) -> Ruler:
        return Ruler(self.chat.count_tokens)


class _NoModel:
    """For a rerun, which must need no key and load no weights."""

    async def open(self) -> ModelInfo:
        return ModelInfo("none", context_window=None, max_output_tokens=1, priced=True)

    def count_tokens(self, text: str) -> int:
        return len(text) // 3

    async def complete(self, messages: Sequence[Message]) -> Completion:
        raise ModelUnusable("A rerun has no model. Pass --model, or model=.")

    async def close(self) -> None:
        pass


class Models:
    """Connects each distinct model once, so that all its callers back off together."""

    def __init__(self) -> None:
        self._known: list[tuple[object, ChatModel, asyncio.Task[ModelInfo]]] = []

    async def open(self, settings: Settings) -> tuple[OpenModel, OpenModel]:
        """`model` and `sub_model`."""
        if settings.replay:
            none = OpenModel(chat := _NoModel(), await chat.open())
            return none, none if settings.replay == "alone" else await self._open(
                settings.sub_model or settings.model
            )
        return await self._open(settings.model), await self._open(settings.sub_model or settings.model)

    async def _open(self, spec: object) -> OpenModel:
        # One that failed to open, for want of a key perhaps, gets another try.
        self._known = [one for one in self._known if not (one[2].done() and one[2].exception())]
        if not any(known == spec for known, _, _ in self._known):
            chat = connect(spec)  # type: ignore[arg-type]
            self._known.append((spec, chat, asyncio.create_task(chat.open())))
        chat, opening = next((chat, opening) for known, chat, opening in self._known if known == spec)
        return OpenModel(chat, await asyncio.shield(opening))

    async def close(self) -> None:
        while self._known:
            _, chat, opening = self._known.pop()
            opening.cancel()
            await asyncio.gather(opening, return_exceptions=True)
            await chat.close()
