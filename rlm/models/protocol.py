"""The one seam between the agent and a chat model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from rlm.errors import RLMError


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str
    images: tuple[bytes, ...] = ()
    """PNG files, for a model that takes images."""
    cache: bool = False
    """The prompt up to and including this message is likely to be sent again."""


@dataclass(frozen=True)
class Completion:
    text: str
    input_tokens: int
    """All prompt tokens, the cached ones included."""
    output_tokens: int
    cached_tokens: int = 0
    dollars: float | None = None
    """None where the price is unknown, which is not the same as free."""
    cut: bool = False
    """The reply reached the output limit."""
    estimated: bool = False
    """The provider reported no usage, so the token counts are ours."""
    cache_write_tokens: int = 0
    """Prompt tokens that the provider wrote to its cache, which may cost extra."""


@dataclass(frozen=True)
class ModelInfo:
    name: str
    context_window: int | None
    """In tokens; None where unknown."""
    max_output_tokens: int
    """What each call reserves for the reply."""
    priced: bool
    takes_images: bool = False
    notices: tuple[str, ...] = ()
    """What the user should be told about this model."""
    address: str | None = None
    """Where prompts go, without any secret. None for the provider's own service, or this process."""
    prices: tuple[float, float] | None = None
    """Dollars for a million tokens in, and out."""
    marks_cache: bool = False
    """Its provider caches a prompt only up to a message that is marked `cache`."""


class ModelError(RLMError):
    """A call failed for good: any retries are already spent."""


class ModelUnusable(ModelError):
    """No other prompt would fare better: the name, the key, the address or the account is at fault."""


class ContextOverflow(ModelError):
    """The provider refused the prompt as too long."""


@runtime_checkable
class ChatModel(Protocol):
    async def open(self) -> ModelInfo:
        """Get ready without calling the model. Raises `InputError` for a missing key or extra."""

    def count_tokens(self, text: str) -> int:
        """Exact where there is a tokenizer, otherwise an estimate that errs high."""

    async def complete(self, messages: Sequence[Message]) -> Completion: ...

    async def close(self) -> None: ...
