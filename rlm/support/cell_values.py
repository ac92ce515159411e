"""Finds what may be a cell's value in a text that the runtime wrote, and puts it between « and ».

It errs towards marking. A name passes only if its words are known to be no values, and a number only where
it plainly counts something. So a new message cannot give a value away by being worded in a new way.
"""

import re
from collections.abc import Container

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
_PANDAS_WORDS = frozenset(
    {"index", "level", "values", "value", "variable", "count", "size", "merge", "x", "y"}
)
_NOUNS = r"row|column|value|negative\ value|key|item|character|byte|line|page|file|table|group|sum|decimal"
_COUNTED = f"(?:{_NOUNS})s?|null|distinct|more"
_PARTS = re.compile(
    rf"""
    (?P<plain>«[^»]*»
      | \b\d[\d,]*\ (?:{_COUNTED})\b
      | \b(?:[Ss]tep|lines?|absent\ in)\ \d+(?:(?:,\ ?|–)\d+)*
      | \ into\ \d[\d,]*(?=,\ because|;) | \bshape\ \([\d, ]*\) | \ at\ 00:00,
      | \bgave\ 0\b(?![.,]\d))
    | (?P<name>`[^`\n]*` | (?<!\w)'(?:[^'\\\n]|\\.)*' | (?<!\w)"(?:[^"\\\n]|\\.)*")
    | (?P<number>(?<![\w.])-?\d+(?:[.,]\d+)*(?:e[+-]?\d+)?)
    """,
    re.VERBOSE,
)


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text))


def marked(text: str, known: Container[str], *, has_figures: bool = False) -> str:
    """The text with each possible cell value between « and ».

    `known` holds words that are no values. With `has_figures`, no number passes as a known label.
    """

    def mark(part: re.Match[str]) -> str:
        is_known = all(word in known or word in _PANDAS_WORDS for word in words_in(part[0]))
        if part["plain"] or (is_known and not (has_figures and part["number"])):
            return part[0]
        return f"«{part[0].replace('»', '>')}»"

    return _PARTS.sub(mark, text)
