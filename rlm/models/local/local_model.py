"""A Hugging Face chat model in this process: no key, and no server to start."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

from contextfields.extras import require_extra
from rlm.errors import InputError
from rlm.models.protocol import Completion, Message, ModelError, ModelInfo
from rlm.models.spec import Model, output_tokens
from rlm.models.tokens import estimate_tokens
from rlm.models.watching import from_any_thread, watcher
from rlm.models.wire import without_images
from rlm.support.threads import in_thread

if TYPE_CHECKING:
    from rlm.models.local.generator import Generator

DEFAULT = "ibm-granite/granite-3.3-2b-instruct"
# A small model can repeat itself to the limit, at a few tokens a second.
_DEFAULT_OUTPUT_TOKENS = 512
_DEFAULT_WINDOW = 8192
"""The context window in tokens, unless the user gives one.

The weights allow more, but a CPU takes minutes to read even this much.
"""
_SMALL_PARAMETERS = 4e9

_lock = threading.Lock()
_generators: dict[str, Generator] = {}


def installed() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


class LocalModel:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._source = model.name.partition("/")[2] or DEFAULT
        self._generator: Generator | None = None

    async def open(self) -> ModelInfo:
        return self._describe(await self._loaded())

    def count_tokens(self, text: str) -> int:
        return self._generator.count_tokens(text) if self._generator else estimate_tokens(text)

    async def complete(self, messages: Sequence[Message]) -> Completion:
        generator = await self._loaded()
        from rlm.models.local.generator import Call

        info, effort = self._describe(generator), self._model.reasoning
        call = Call(
            [without_images(message) for message in messages],
            info,
            thinks=None if effort is None else effort != "off",
            active=from_any_thread(watcher.get().active),
            wants_step=watcher.get().wants_step,
        )
        try:
            return await asyncio.wrap_future(generator.submit(call))
        except ModelError:
            raise
        except Exception as error:  # Such as no memory, or a chat template that refuses a system message.
            raise ModelError(f"{info.name} failed: {type(error).__name__}: {error}") from error
        finally:
            call.stop.set()

    async def close(self) -> None:
        """Does nothing, so that the weights stay loaded for the next session."""

    async def _loaded(self) -> Generator:
        if self._generator is None:
            self._generator = await in_thread(_load, self._source)
        return self._generator

    def _describe(self, generator: Generator) -> ModelInfo:
        usual = _DEFAULT_WINDOW if self._source == DEFAULT else generator.context_window
        window = self._model.context_window or usual
        brief = self._source == DEFAULT and self._model.reasoning in (None, "off")
        ceiling = _DEFAULT_OUTPUT_TOKENS if brief else None
        notice = (
            f"{self._source} is a very small model, for trying the tool: its answers are often wrong. "
            "For real work, name a stronger one with --model, model= or RLM_MODEL."
        )
        return ModelInfo(
            name=f"local/{self._source}",
            context_window=window,
            max_output_tokens=output_tokens(self._model, window, ceiling),
            priced=True,
            prices=(0, 0),
            notices=(notice,) if generator.parameters < _SMALL_PARAMETERS else (),
        )


def _load(source: str) -> Generator:
    require_extra("local", "A local model", "torch", "transformers")
    with _lock:
        if source not in _generators:
            try:
                from rlm.models.local.generator import Generator

                _generators[source] = Generator(source)
            except InputError:
                raise
            except Exception as error:  # The hub, the disk and each weight format have errors of their own.
                raise InputError(f"Cannot load the local model {source!r}: {error}") from error
        return _generators[source]
