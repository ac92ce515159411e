"""Shortening text, with a sign of what was left out."""

from collections.abc import Iterable


def one_line(text: str, chars: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= chars else text[: chars - 1] + "…"


def without(text: str, sentences: Iterable[str]) -> str:
    """The text without the sentences that the reader gets elsewhere."""
    for sentence in sentences:
        text = text.replace(sentence, "")
    return " ".join(text.split())


def clip(text: str, chars: int, where: str = "") -> str:
    """Shortens text to `chars`: its head and its tail, around the amount left out and `where` to read it."""
    if len(text) <= chars:
        return text
    for advice in (f"; {where}" if where else "", ""):
        keep = chars - len(_gap(len(text), advice))
        if keep >= 0:
            head, tail = keep - keep // 2, keep // 2
            return text[:head] + _gap(len(text) - keep, advice) + text[len(text) - tail :]
    return "…"[:chars]


def _gap(omitted: int, advice: str) -> str:
    return f"\n[… {omitted:,} characters left out{advice} …]\n"
