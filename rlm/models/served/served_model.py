"""A model on a server: all that is the same whichever route carries the call."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from rlm.models.protocol import Completion, Message, ModelInfo
from rlm.models.replies import without_thinking
from rlm.models.secrets import public_url
from rlm.models.served import cut_prompts, ollama
from rlm.models.served.catalogue import Listing
from rlm.models.served.explaining import explain, plainly
from rlm.models.served.failures import Failure
from rlm.models.served.incoming import Incoming
from rlm.models.served.retry import GaveUp, Retrier
from rlm.models.served.terms import Terms
from rlm.models.spec import Model, output_tokens
from rlm.models.tokens import estimate_tokens
from rlm.models.watching import FailedAttempt, watcher
from rlm.models.wire import without_images
from rlm.support.threads import in_thread

_UNLISTED_OUTPUT_LIMIT = 32_768
_CLAUDE_CACHE_WRITE = 1.25


class Route(Protocol):
    def check_name(self) -> None:
        """Refuse a name that this route cannot serve, on a worker thread."""

    def prepare(self) -> Listing:
        """Do the slow imports and check the key, on a worker thread."""

    async def send(self, messages: Sequence[Message], terms: Terms, reply: Incoming) -> None:
        """Make one request, and add what arrives to `reply`. Raises `Failure`, on silence too."""

    def price(self, completion: Completion, reply: Incoming) -> float | None:
        """The call's price by the catalogue, if it has one."""

    async def close(self) -> None: ...


class ServedModel:
    def __init__(self, model: Model, route: Route) -> None:
        self._model = model
        self._route = route
        self._retrier = Retrier(model)
        self._info: ModelInfo | None = None
        self._unfinished = 0
        self._states_endings = False
        """Whether the server has been seen to end a stream with a finish reason."""

    async def check_name(self) -> None:
        """Raises `InputError` if the name has no known provider. Unlike `open`, it needs no key."""
        await in_thread(self._route.check_name)

    async def open(self) -> ModelInfo:
        if self._info is None:
            self._listing = await in_thread(self._route.prepare)
            self._info = info = self._describe(self._listing)
            room = (info.context_window or 2 * _UNLISTED_OUTPUT_LIMIT) // 2
            ceiling = min(room, self._listing.output_limit or _UNLISTED_OUTPUT_LIMIT)
            self._terms = Terms(info.max_output_tokens, None if self._model.max_output_tokens else ceiling)
        return self._info

    def count_tokens(self, text: str) -> int:
        return estimate_tokens(text)

    async def complete(self, messages: Sequence[Message]) -> Completion:
        info = await self.open()
        sent = messages if info.takes_images else [without_images(message) for message in messages]
        attempts: list[Incoming] = []
        try:
            completion = await self._retrier.call(
                lambda: self._negotiate(sent, attempts),
                retrying=lambda failure: self._report(attempts[-1], failure, retried=True),
            )
        except GaveUp as gave_up:
            self._report(attempts[-1], gave_up.failure, retried=False)
            error = explain(self._model, self._listing, gave_up)
        else:
            if completion.cut and not without_thinking(completion.text):
                self._terms = self._terms.after_thinking_it_all()
            if cut_prompts.is_cut(self._model, sent, completion):
                watcher.get().warn(cut_prompts.warning(self._model))
                return replace(completion, prompt_cut=True)
            return completion
        # Raised out here so that it is not chained to the provider's error, which may hold the key.
        raise error

    async def close(self) -> None:
        await self._route.close()

    async def _negotiate(self, messages: Sequence[Message], attempts: list[Incoming]) -> Completion:
        """Send the prompt, again on other terms if the server refuses these. Those that work are kept."""
        terms = first = self._terms
        while True:
            reply = Incoming(
                messages,
                watcher.get().active,
                max_tokens=terms.max_tokens,
                trusting=self._model.trust_endings,
            )
            attempts.append(reply)
            try:
                completion = await self._send(messages, terms, reply)
            except Failure as failure:
                prompt_tokens = sum(estimate_tokens(message.content) for message in messages)
                other = terms.after_refusal(failure, prompt_tokens) or self._after_no_ending(failure, terms)
                if other is None:
                    raise
                self._report(reply, failure, retried=True)
                terms = other
            else:
                if terms is not first:
                    self._terms = terms
                return completion

    def _after_no_ending(self, failure: Failure, terms: Terms) -> Terms | None:
        """Other terms to try after a stream with no finish reason.

        Some servers never give a stream a finish reason. A reply in one body needs none.
        """
        if failure.kind != "unfinished" or self._states_endings:
            return None
        self._unfinished += 1
        if not terms.streams:
            failure.final = self._unfinished > 1  # It streams whatever it is asked, and would do so again.
            return None
        may_be_chance = self._unfinished == 1 and self._model.retries
        return None if may_be_chance else replace(terms, streams=False)

    async def _send(self, messages: Sequence[Message], terms: Terms, reply: Incoming) -> Completion:
        seconds = self._model.timeout
        try:
            async with asyncio.timeout(seconds):
                await self._route.send(messages, terms, reply)
        except TimeoutError:
            raise Failure(f"no whole reply within the timeout of {seconds:g} s", kind="timeout") from None
        except asyncio.CancelledError:
            spent = self._priced(reply.so_far(), reply)
            seconds = time.perf_counter() - reply.asked_at
            watcher.get().failed(FailedAttempt("the call was stopped", "cancelled", seconds, spent))
            raise
        finally:
            self._states_endings |= terms.streams and bool(reply.ending)
        return self._priced(reply.completion(), reply)

    def _report(self, reply: Incoming, failure: Failure, *, retried: bool) -> None:
        billable = reply.started or failure.kind in ("timeout", "no_stream")
        watcher.get().failed(
            FailedAttempt(
                plainly(self._model, failure),
                str(failure.status or failure.kind),
                time.perf_counter() - reply.asked_at,
                self._priced(reply.so_far(), reply) if billable else None,
                retried,
            )
        )

    def _describe(self, listing: Listing) -> ModelInfo:
        model = self._model
        window = model.context_window or listing.context_window
        if ollama.serves(model):  # The route has settled it with the user's wishes.
            window = listing.context_window
        address = model.api_base or listing.address
        prices = listing.prices if model.input_price is None else (model.input_price, model.output_price or 0)
        return ModelInfo(
            name=model.name,
            context_window=window,
            max_output_tokens=output_tokens(model, window, listing.output_limit, reasons=listing.reasons),
            priced=bool(prices),
            prices=prices,
            takes_images=listing.takes_images if model.takes_images is None else model.takes_images,
            notices=(listing.retirement,) if listing.retirement else (),
            address=address and public_url(address),
            marks_cache=listing.marks_cache,
        )

    def _priced(self, completion: Completion, reply: Incoming) -> Completion:
        """The completion with its cost: by the user's prices, or else the server's own figure, or else the
        catalogue.
        """
        model = self._model
        if model.input_price is None or model.output_price is None:
            if completion.dollars is not None:
                return completion
            return replace(completion, dollars=self._route.price(completion, reply))
        usual_write = model.input_price * (_CLAUDE_CACHE_WRITE if "claude" in model.name.lower() else 1)
        read, written = completion.cached_tokens, completion.cache_write_tokens
        millionths = (
            (completion.input_tokens - read - written) * model.input_price
            + read * (model.input_price if model.cached_price is None else model.cached_price)
            + written * (usual_write if model.cache_write_price is None else model.cache_write_price)
            + completion.output_tokens * model.output_price
        )
        return replace(completion, dollars=millionths / 1e6)
