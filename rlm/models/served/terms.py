"""How a request is put to one server. Servers differ, and say so only by refusing."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from rlm.models.served.failures import Failure

_LEAST_OUTPUT = 512
_THINKING_OUTPUT = 16_384
_ABOUT_OUTPUT = re.compile(r"max_(completion_|output_|new_)?tokens", re.I)
_ABOUT_STREAMS = re.compile(r"\bstream(ing)?\b", re.I)


@dataclass(frozen=True)
class Terms:
    max_tokens: int
    ceiling: int | None
    """How far `max_tokens` may rise. None where the user set it, so that it stays."""
    limit_name: str = "max_tokens"
    streams: bool = True
    asks_usage: bool = True
    proven_tokens: int | None = None
    """What `max_tokens` was before it rose."""

    def arguments(self) -> dict[str, object]:
        usage = {"stream_options": {"include_usage": True}} if self.asks_usage else {}
        return {self.limit_name: self.max_tokens, **({"stream": True, **usage} if self.streams else {})}

    def after_refusal(self, failure: Failure, prompt_tokens: int) -> Terms | None:
        """Other terms on which the same prompt may succeed."""
        refused = failure.status in (400, 422)
        if self.proven_tokens and (failure.overflow or (refused and _ABOUT_OUTPUT.search(failure.text))):
            return replace(
                self, max_tokens=self.proven_tokens, ceiling=self.proven_tokens, proven_tokens=None
            )
        if failure.overflow:
            # Many servers count the room for the reply against their window.
            lower = max(self.max_tokens // 4, _LEAST_OUTPUT)
            helps = self.ceiling and lower < self.max_tokens and prompt_tokens < 2 * self.max_tokens
            return replace(self, max_tokens=lower, ceiling=lower) if helps else None
        # Many servers know only the old name, and OpenAI's reasoning models only the new one.
        if refused and "max_completion_tokens" in failure.text and self.limit_name == "max_tokens":
            return replace(self, limit_name="max_completion_tokens")
        if refused and "stream_options" in failure.text and self.streams and self.asks_usage:
            return replace(self, asks_usage=False)
        cannot_stream = failure.kind == "no_stream" or (refused and _ABOUT_STREAMS.search(failure.text))
        if self.streams and cannot_stream:
            return replace(self, streams=False)
        return None

    def after_thinking_it_all(self) -> Terms:
        """The terms to try after a reply reached `max_tokens` with no text."""
        higher = min(max(2 * self.max_tokens, _THINKING_OUTPUT), self.ceiling or 0)
        if higher <= self.max_tokens:
            return self
        return replace(self, max_tokens=higher, proven_tokens=self.max_tokens)
