"""Tokens and cost, summed from the journal."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from contextfields.support.shape import counted
from rlm.events import Spending


@dataclass(frozen=True)
class Usage:
    """Model calls, tokens and cost.

    Attributes:
        input_tokens: The cached ones included.
        dollars: None if any call's price is unknown.
        estimated: Some call failed or came with no usage, so its tokens are our estimate.
        by_role: The same, for each of actor, sub, summary, child, reviewer and judge.
    """

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    dollars: float | None = 0.0
    estimated: bool = False
    by_role: Mapping[str, Usage] = field(default_factory=dict, repr=False)
    by_model: Mapping[str, Usage] = field(default_factory=dict, repr=False)

    @property
    def tokens(self) -> int:
        """The input and output tokens together."""
        return self.input_tokens + self.output_tokens

    def __str__(self) -> str:
        cost = "cost unknown" if self.dollars is None else f"${self.dollars:,.4f}"
        text = f"{counted(self.calls, 'model call')}, {self.tokens:,} tokens, {cost}"
        return f"{text} (estimated)" if self.estimated else text


def usage_of(calls: Sequence[Spending]) -> Usage:
    calls = [call for call in calls if call.outcome == "answered" or call.input_tokens]
    by_role, by_model = _split(calls, lambda call: call.role), _split(calls, lambda call: call.model)
    return replace(_total(calls), by_role=by_role, by_model=by_model)


def _split(calls: Sequence[Spending], key: Callable[[Spending], str]) -> dict[str, Usage]:
    return {name: _total([c for c in calls if key(c) == name]) for name in dict.fromkeys(map(key, calls))}


def _total(calls: Sequence[Spending]) -> Usage:
    prices = [call.dollars for call in calls if call.dollars is not None]
    return Usage(
        calls=len(calls),
        input_tokens=sum(call.input_tokens for call in calls),
        output_tokens=sum(call.output_tokens for call in calls),
        cached_tokens=sum(call.cached_tokens for call in calls),
        dollars=float(sum(prices)) if len(prices) == len(calls) else None,
        estimated=any(call.estimated for call in calls),
    )
