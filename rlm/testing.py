"""A model that follows a script, for testing agents without a provider."""

import asyncio
import inspect
import textwrap
import threading
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeAlias

from rlm.errors import InputError
from rlm.models.protocol import Completion, ContextOverflow, Message, ModelError, ModelInfo
from rlm.models.replies import fenced
from rlm.models.spec import default_output_tokens
from rlm.models.tokens import estimate_tokens

__all__ = ["Completion", "ContextOverflow", "Message", "ModelError", "ScriptedModel", "step"]

_Reply: TypeAlias = str | Completion | BaseException
_Responder: TypeAlias = Callable[[list[Message]], _Reply | Awaitable[_Reply]]


def step(code: str) -> str:
    """A reply that runs `code`, dedented."""
    return fenced(textwrap.dedent(code).strip("\n"))


class ScriptedModel:
    """A model for tests, which gives `replies` in order, or answers every call with one function of the
    messages.

        Agent(ScriptedModel([step("final(sum(amounts))")])).run("Total?", {"amounts": [20, 22]})

    A reply is text, a `Completion`, an exception to raise, or a function (sync or async) from the messages
    to one of those. `calls` records each prompt, and `latency` is the seconds that each call takes.
    """

    def __init__(
        self,
        replies: Sequence[_Reply | _Responder] | _Responder,
        *,
        context_window: int | None = None,
        max_output_tokens: int | None = None,
        dollars_per_call: float | None = None,
        latency: float = 0,
        takes_images: bool = False,
    ) -> None:
        if isinstance(replies, str):
            raise InputError("ScriptedModel takes a list of replies: put the one reply in a list.")
        self.calls: list[list[Message]] = []
        """The messages of every call so far."""
        self._replies = replies if callable(replies) else tuple(replies)
        self._dollars = dollars_per_call
        self._latency = latency
        self._lock = threading.Lock()
        self._info = ModelInfo(
            name="scripted",
            context_window=context_window,
            max_output_tokens=max_output_tokens or default_output_tokens(context_window),
            priced=dollars_per_call is not None,
            takes_images=takes_images,
        )

    async def open(self) -> ModelInfo:
        """What the agent may know of the model."""
        return self._info

    def count_tokens(self, text: str) -> int:
        """An estimate of the text's tokens."""
        return estimate_tokens(text)

    async def complete(self, messages: Sequence[Message]) -> Completion:
        """The next reply of the script."""
        entry = self._next(messages)
        await asyncio.sleep(self._latency)
        reply = entry(list(messages)) if callable(entry) else entry
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, BaseException):
            raise reply
        if isinstance(reply, Completion):
            return reply
        if not isinstance(reply, str):
            raise ModelError(f"A scripted reply must be text, a Completion or an exception, not {reply!r}.")
        prompt_tokens = sum(estimate_tokens(message.content) for message in messages)
        return Completion(reply, prompt_tokens, estimate_tokens(reply), dollars=self._dollars)

    async def close(self) -> None:
        """Nothing is held, so the script carries on in the next session."""

    def _next(self, messages: Sequence[Message]) -> _Reply | _Responder:
        with self._lock:
            self.calls.append(list(messages))
            number = len(self.calls)
        if callable(self._replies):
            return self._replies
        if number > len(self._replies):
            raise ModelError(
                f"The script ran out of replies: it has {len(self._replies)}, and this is call {number}."
            )
        return self._replies[number - 1]
