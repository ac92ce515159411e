"""A model on a server: all that is the same whichever route carries the call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from rlm.models.protocol import Completion, ContextOverflow, Message, ModelError, ModelInfo
from rlm.models.retry import GaveUp, Retrier
from rlm.models.secrets import public_url, scrub
from rlm.models.spec import Model, output_tokens
from rlm.models.tokens import estimate_tokens
from rlm.models.wire import without_images
from rlm.threads import in_thread

_LONGEST_ERROR = 1000
_ADVICE = {
    401: "Check the key: api_key=, or the provider's environment variable.",
    403: "Check that the key may use this model.",
    404: "Check the model's name, and the api_base if there is one (it often ends in /v1).",
}


@dataclass(frozen=True)
class Listing:
    """What a route knows about a model before the user's own settings apply."""

    context_window: int | None = None
    output_limit: int | None = None
    priced: bool = False
    takes_images: bool = False


class Route(Protocol):
    def prepare(self) -> Listing:
        """Do the slow imports and check the key, on a worker thread."""

    async def send(self, messages: Sequence[Message], max_tokens: int) -> Completion:
        """Make one attempt. Raises `Failure`."""

    async def close(self) -> None: ...


class ServedModel:
    def __init__(self, model: Model, route: Route) -> None:
        self._model = model
        self._route = route
        self._retrier = Retrier(model)
        self._info: ModelInfo | None = None

    async def open(self) -> ModelInfo:
        if self._info is None:
            self._info = self._describe(await in_thread(self._route.prepare))
        return self._info

    def count_tokens(self, text: str) -> int:
        return estimate_tokens(text)

    async def complete(self, messages: Sequence[Message]) -> Completion:
        info = await self.open()
        sent = messages if info.takes_images else [without_images(message) for message in messages]
        try:
            return self._priced(
                await self._retrier.call(lambda: self._route.send(sent, info.max_output_tokens))
            )
        except GaveUp as gave_up:
            error = self._explain(gave_up)
        # Raised out here so that it is not chained to the provider's error, which may hold the key.
        raise error

    async def close(self) -> None:
        await self._route.close()

    def _describe(self, listing: Listing) -> ModelInfo:
        model = self._model
        window = model.context_window or listing.context_window
        return ModelInfo(
            name=model.name,
            context_window=window,
            max_output_tokens=output_tokens(model, window, listing.output_limit),
            priced=listing.priced or model.input_price is not None,
            takes_images=listing.takes_images if model.takes_images is None else model.takes_images,
        )

    def _priced(self, completion: Completion) -> Completion:
        model = self._model
        if model.input_price is None or model.output_price is None:
            return completion
        cached_price = model.input_price if model.cached_price is None else model.cached_price
        millionths = (
            (completion.input_tokens - completion.cached_tokens) * model.input_price
            + completion.cached_tokens * cached_price
            + completion.output_tokens * model.output_price
        )
        return replace(completion, dollars=millionths / 1e6)

    def _explain(self, gave_up: GaveUp) -> ModelError:
        model, failure = self._model, gave_up.failure
        detail = " ".join(scrub(failure.describe(), vars(model)).split()).removesuffix(".")
        if len(detail) > _LONGEST_ERROR:
            detail = f"{detail[:_LONGEST_ERROR]} [{len(detail) - _LONGEST_ERROR:,} more characters]"
        who = f"{model.name} at {public_url(model.api_base)}" if model.api_base else model.name
        if failure.overflow:
            return ContextOverflow(f"The prompt is too long for {who}: {detail}.")
        tries = f" after {gave_up.attempts} attempts" if gave_up.attempts > 1 else ""
        advice = _ADVICE.get(failure.status or 0, "")
        if failure.retry_after:
            advice = f"The server asks for a wait of {failure.retry_after:,.0f} s."
        return ModelError(f"The call to {who} failed{tries}: {detail}. {advice}".rstrip())
