"""Finds a figure or a name in what a step printed, or in a task."""

import hashlib
import re
from decimal import Decimal

FIGURE = re.compile(r"(?<![\w.-])-?\d+(?:,\d{3})*(?:\.\d+)?(?![\w-])")
_ROUNDED_DIGITS = 4
"""A figure with this many digits that count stands for any that rounds to it."""
_STEM = 6
"""How many first letters make two words the same, so that a question about consulting names Consultancy."""
_NO_PART_OF_A_NAME = {"the", "of", "and", "ltd", "limited", "plc", "inc", "llc", "llp", "co", "gmbh", "corp"}
_IN_WORDS = {
    "1": "one|first|second", "2": "two|second|third|twice|half", "3": "three|third|fourth",
    "4": "four|fourth|fifth", "5": "five|fifth", "7": "seven|week", "10": "ten", "12": "twelve|month",
    "30": "month", "365": "year",
}  # fmt: skip
"""The words for small numbers. A position counts from 0, so that the third is at 2."""


def number(figure: str) -> Decimal:
    return Decimal(figure.replace(",", ""))


def significant_digits(figure: str) -> int:
    return len(number(figure).normalize().as_tuple().digits)


def shows_figure(output: str, figure: str) -> bool:
    """Whether an output shows a figure.

    The output may have more digits, if the figure has cents or several digits of its own.
    """
    typed = number(figure)
    last_place = min(int(typed.as_tuple().exponent), -2)
    if significant_digits(figure) >= _ROUNDED_DIGITS:
        last_place = max(last_place, int(typed.normalize().as_tuple().exponent))
    return shows_about(output, typed, last_place)


def shows_about(output: str, figure: Decimal, last_place: int) -> bool:
    """Whether it has a figure that rounds to this one at that power of ten."""
    half = Decimal(5).scaleb(last_place - 1)
    return any(abs(number(match[0]) - figure) <= half for match in FIGURE.finditer(output))


def shows_text(output: str, text: str) -> bool:
    """Whether an output shows a text, as whole words and in any case."""
    return bool(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", output, re.IGNORECASE))


def is_named(text: str, task: str) -> bool:
    """Whether the user's own words hold this text or figure, so that it is part of the question."""
    return _is_figure_named(text, task) if FIGURE.fullmatch(text) else _is_name_given(text, task)


def place_in(output: str, text: str, role: str) -> str:
    """A digest of the numbers of the lines that show it, and with the role `text`, of those lines too.

    A verdict rests on the whole output.
    """
    shows = shows_figure if role == "figure" else shows_text
    numbered = enumerate(output.strip("\n").split("\n"))
    lines = [(at, line.split()) for at, line in numbered if role == "verdict" or shows(line, text)]
    place = lines if role in ("text", "verdict") else [at for at, _ in lines]
    return hashlib.sha256(ascii(place).encode()).hexdigest()[:16]


def _is_figure_named(figure: str, task: str) -> bool:
    size = abs(number(figure))
    for given in map(number, re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", task)):
        if size in (given, given / 100, 1 + given / 100, 1 - given / 100, given * 1000, given * 10**6):
            return True
    return figure in _IN_WORDS and bool(re.search(rf"\b(?:{_IN_WORDS[figure]})", task, re.IGNORECASE))


def _is_name_given(name: str, task: str) -> bool:
    """Whether the task gives a name, by each of its words or by its first: "Mapeley" for Mapeley
    Steps Ltd.
    """
    words = [word for word in re.findall(r"\w+", name) if word.casefold() not in _NO_PART_OF_A_NAME]
    stems = [word.casefold().removesuffix("s")[:_STEM] or word for word in words]
    patterns = (rf"\b{stem}" if len(stem) > 2 and stem.isalpha() else rf"\b{stem}s?\b" for stem in stems)
    if all(re.search(pattern, task, re.IGNORECASE) for pattern in patterns):
        return True
    is_numbered = not all(word.isalpha() and len(word) > 2 for word in words[:2])  # As in "Vendor B".
    return not is_numbered and bool(re.search(rf"[^\n] (?=[A-Z])(?i:{words[0]})\b", task))
