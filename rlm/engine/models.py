"""The models of a session, each opened when it is first needed and shared with child agents."""

import asyncio
from dataclasses import dataclass
from typing import NamedTuple

from rlm.context.sizes import Ruler
from rlm.models.connect import connect
from rlm.models.protocol import ChatModel, ModelInfo
from rlm.models.served.served_model import ServedModel
from rlm.models.spec import Model, output_tokens


@dataclass(frozen=True)
class OpenModel:
    chat: ChatModel
    info: ModelInfo

    @property
    def ruler(self) -> Ruler:
        return Ruler(self.chat.count_tokens)


class _Connection(NamedTuple):
    spec: object
    chat: ChatModel
    opening: asyncio.Task[ModelInfo]

    @property
    def has_failed(self) -> bool:
        return self.opening.done() and self.opening.exception() is not None


class Models:
    """Connects each distinct model once, so that all its callers back off together."""

    def __init__(self) -> None:
        self._connections: list[_Connection] = []

    async def open(self, spec: object) -> OpenModel:
        """Opens a value of `model=`. One that failed to open, perhaps for want of a key, is tried again."""
        self._connections = [known for known in self._connections if not known.has_failed]
        connection = next((known for known in self._connections if known.spec == spec), None)
        if connection is None:
            chat = connect(spec)  # type: ignore[arg-type]
            self._connections.append(connection := _Connection(spec, chat, asyncio.create_task(chat.open())))
        return OpenModel(connection.chat, await asyncio.shield(connection.opening))

    async def close(self) -> None:
        while self._connections:
            _, chat, opening = self._connections.pop()
            opening.cancel()
            await asyncio.gather(opening, return_exceptions=True)
            await chat.close()


async def check_name(spec: object) -> None:
    """Raises `InputError` for a name of no known provider. It needs no key, and loads no weights."""
    if isinstance(chat := connect(spec), ServedModel):  # type: ignore[arg-type]
        await chat.check_name()


def declared_info(spec: object) -> ModelInfo:
    """What is known of a model without opening it: the window that the user gave, if any."""
    if isinstance(spec, Model) and (window := spec.context_window):
        return ModelInfo(spec.name, window, output_tokens(spec, window, None), priced=False)
    return ModelInfo("", context_window=None, max_output_tokens=1, priced=False)
