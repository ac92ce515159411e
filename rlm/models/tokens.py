"""A token count for models whose tokenizer we do not have."""

import math
import string


def _sorter(kinds: dict[str, bytes], other: str) -> bytes:
    """A table for `bytes.translate` that turns each byte into its kind, so that counting runs in C."""
    table = {byte: kind for kind, members in kinds.items() for byte in members}
    return "".join(table.get(byte, other) for byte in range(256)).encode()


_LOWER, _UPPER = string.ascii_lowercase.encode(), string.ascii_uppercase.encode()

# Some tokenizers spend a whole token on each digit, each mark and each byte of an unfamiliar script.
# Letters are cheap within a word, and dear where one starts.
_SHAPES = _sorter({"a": _LOWER, "A": _UPPER, "0": string.digits.encode(), " ": b" "}, other=".")
_SHAPE_TOKENS = {
    b"0": 1.0,
    b".": 1.0,
    b"a": 0.2,
    b"A": 0.6,
    b" 0": 1.0,
    b" .": 0.3,
    b"  ": 0.25,
    b" a": 0.2,
    b" A": 0.4,
    b".a": 0.5,
    b"0a": 1.0,
    b"0A": 0.5,
    b"aA": 1.0,
}

# Letters and word endings that English seldom has mark words that split into more pieces, though a run
# such as XXXX does not. Cyrillic and Chinese, known here by their first byte, cost under a token a byte.
_LANGUAGES = _sorter(
    {"k": b"jkqxzJKQXZ", "i": b"aiu", " ": b" ", "C": b"\xd0\xd1", "H": bytes(range(0xE4, 0xEA))}, other="."
)
_LANGUAGE_TOKENS = {b"k": 1.3, b"kk": -2.4, b"i ": 1.3, b"C": -1.0, b"H": -0.5}


def estimate_tokens(text: str) -> int:
    """Estimates a text's tokens, and errs high. "Four characters a token" holds for prose, but a ledger can
    take three times that.
    """
    data = text.encode("utf-8", "replace")
    shapes, languages = data.translate(_SHAPES), data.translate(_LANGUAGES)
    return math.ceil(_weigh(shapes, _SHAPE_TOKENS) + _weigh(languages, _LANGUAGE_TOKENS))


def _weigh(kinds: bytes, tokens: dict[bytes, float]) -> float:
    return sum(each * kinds.count(pattern) for pattern, each in tokens.items())
