"""Which encoding some bytes are in."""

import re

_NOT_PLAIN = re.compile(rb"[^\x01-\x7f]")
_PRIOR = {"cp1252": 2}
"""Where £ is a ledger's only such character, chardet cannot tell it from Polish Ł, and picks either."""


def encoding_of(data: bytes) -> str:
    """The likeliest encoding. chardet is slow, so it is not even imported for plain ASCII."""
    if is_plain(data):
        return "utf-8"
    import chardet

    first = next(_NOT_PLAIN.finditer(data)).start()
    guesses = chardet.detect_all(
        data[data.rfind(b"\n", 0, first) + 1 :],
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=1 << 16,
        prefer_superset=True,
        compat_names=False,
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * _PRIOR.get(guess["encoding"] or "", 1))
    return best["encoding"] or "utf-8"


def is_plain(data: bytes) -> bool:
    """Whether it is ASCII. Text with NULs is not, since UTF-16 looks like that."""
    return data.isascii() and b"\0" not in data
