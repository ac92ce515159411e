"""Finds a figure or a name in what a step printed, or in a task."""

import hashlib
import re
from decimal import Decimal

FIGURE = re.compile(r"(?<![\w.-])-?\d+(?:,\d{3})*(?:\.\d+)?(?![\w-])")
_STEM = 6
"""So that a question about consulting names the category Consultancy."""
_IN_WORDS = {
    "1": "one|first|second", "2": "two|second|third|twice|half", "3": "three|third|fourth",
    "4": "four|fourth|fifth", "5": "five|fifth", "7": "seven|week", "10": "ten", "12": "twelve|month",
    "30": "month", "365": "year",
}  # fmt: skip
"""A position counts from 0, so that the third is at 2."""


def number(figure: str) -> Decimal:
    return Decimal(figure.replace(",", ""))


def shows_figure(output: str, figure: str) -> bool:
    """The output may have more decimal places, if the figure has cents."""
    typed = number(figure)
    half = Decimal(5).scaleb(-max(-int(typed.as_tuple().exponent), 2) - 1)
    return any(abs(number(match[0]) - typed) <= half for match in FIGURE.finditer(output))


def shows_text(output: str, text: str) -> bool:
    return text in output and bool(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", output))


def is_named(text: str, task: str) -> bool:
    """Whether the user's own words hold this text or figure, so that it is part of the question."""
    if not FIGURE.fullmatch(text):
        stems = [word.removesuffix("s")[:_STEM] for word in re.findall(r"\w+", text.casefold())]
        return all(
            re.search(rf"\b{stem}" if len(stem) > 2 and stem.isalpha() else rf"\b{stem}\b", task.casefold())
            for stem in stems
        )
    size = abs(number(text))
    given = (abs(number(figure)) for figure in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", task))
    if any(
        size in (figure, figure / 100, 1 + figure / 100, 1 - figure / 100, figure * 1000) for figure in given
    ):
        return True
    return text in _IN_WORDS and bool(re.search(rf"\b(?:{_IN_WORDS[text]})", task, re.IGNORECASE))


def place_in(output: str, text: str, role: str) -> str:
    """A digest of the numbers of the lines that show it, and with the role `text`, of those lines too."""
    shows = shows_figure if role == "figure" else shows_text
    lines = [(at, line.split()) for at, line in enumerate(output.split("\n")) if shows(line, text)]
    place = lines if role == "text" else [at for at, _ in lines]
    return hashlib.sha256(ascii(place).encode()).hexdigest()[:16]
