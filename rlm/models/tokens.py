"""A token count for models whose tokenizer we do not have."""

from __future__ import annotations

import math
import string


def _kind(byte: int) -> str:
    char = chr(byte)
    if byte >= 0x80:
        return "^"
    if char in string.ascii_letters:
        return "a" if char.islower() else "A"
    return "0" if char.isdigit() else " " if char == " " else "."


_KINDS = "".join(map(_kind, range(256))).encode()


def estimate_tokens(text: str) -> int:
    """Errs high. "Four characters a token" holds for prose, but a ledger can take three times that."""
    kinds = text.encode("utf-8", "replace").translate(_KINDS)
    count = kinds.count
    alone = count(b"0") + count(b".") + count(b"^") + count(b" 0")
    words = count(b" a") + count(b".a") + count(b"0a") + count(b"^a")
    return math.ceil(alone + 0.5 * words + 0.25 * count(b"a") + 0.8 * count(b"A") + 0.5 * count(b"  "))
