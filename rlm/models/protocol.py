"""The one seam between the agent and a chat model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from rlm.errors import RLMError


@dataclass(frozen=True)
class Message:
    """One turn of a prompt.

    Attributes:
        images: PNG files, for a model that takes images.
        cache: The prompt up to and including this message is likely to be sent again.
    """

    role: Literal["system", "user", "assistant"]
    content: str
    images: tuple[bytes, ...] = ()
    cache: bool = False


@dataclass(frozen=True)
class Completion:
    """A model's reply, with what it cost.

    Attributes:
        input_tokens: All prompt tokens, the cached ones included.
        dollars: None where the price is unknown, which is not the same as free.
        cut: The reply reached the output limit.
        estimated: The provider reported no usage, so the token counts are ours.
        cache_write_tokens: Prompt tokens that the provider wrote to its cache, which may cost extra.
        prompt_cut: The server read far fewer tokens than it was sent, so it has probably cut the prompt.
    """

    text: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    dollars: float | None = None
    cut: bool = False
    estimated: bool = False
    cache_write_tokens: int = 0
    prompt_cut: bool = False


@dataclass(frozen=True)
class ModelInfo:
    name: str
    context_window: int | None
    """The size of the window in tokens, or None where it is unknown."""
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
    """Whether its provider caches a prompt only up to a message that is marked `cache`."""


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
        """Counts tokens exactly where there is a tokenizer, and otherwise gives an estimate that
        errs high.
        """

    async def complete(self, messages: Sequence[Message]) -> Completion: ...

    async def close(self) -> None: ...
