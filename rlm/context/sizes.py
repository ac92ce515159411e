"""Sizes in characters and tokens at once, and cutting text to one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rlm.models.protocol import ModelInfo
from rlm.support.text import clip

_WINDOW_SHARE = 0.9
_FRAMING_TOKENS = 8
"""What a chat template adds around a message, or a blank line between two parts of one."""


@dataclass(frozen=True)
class Size:
    chars: float = 0
    tokens: float = 0

    def __add__(self, other: Size) -> Size:
        return Size(self.chars + other.chars, self.tokens + other.tokens)

    def __sub__(self, other: Size) -> Size:
        return Size(self.chars - other.chars, self.tokens - other.tokens)

    def __mul__(self, share: float) -> Size:
        return Size(self.chars * share, self.tokens * share)

    def holds(self, other: Size) -> bool:
        return other.chars <= self.chars and other.tokens <= self.tokens

    def capped(self, chars: float = math.inf, tokens: float = math.inf) -> Size:
        return Size(min(self.chars, chars), min(self.tokens, tokens))

    @property
    def safe_chars(self) -> int:
        """As many characters as should fit, even of dense figures."""
        return int(min(self.chars, self.tokens * 2, 10**9))


def total(sizes: Iterable[Size]) -> Size:
    chars = tokens = 0.0
    for size in sizes:
        chars += size.chars
        tokens += size.tokens
    return Size(chars, tokens)


def bound(info: ModelInfo, chars: int | None) -> Size:
    window = info.context_window
    tokens = math.inf if window is None else _WINDOW_SHARE * (window - info.max_output_tokens)
    return Size(chars or math.inf, tokens)


@dataclass(frozen=True)
class Ruler:
    """Measures text as one model counts it."""

    count_tokens: Callable[[str], int]

    def size(self, text: str) -> Size:
        return Size(len(text) + 2, self.count_tokens(text) + _FRAMING_TOKENS) if text else Size()

    def fit(self, text: str, room: Size, where: str = "") -> str:
        fitted = text
        while fitted and not room.holds(size := self.size(fitted)):
            share = min(room.chars / size.chars, room.tokens / size.tokens, 0.98)
            fitted = clip(text, max(int(len(fitted) * share) - 2, 0), where)
        return fitted
