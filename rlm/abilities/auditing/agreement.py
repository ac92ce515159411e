"""Whether two solvers' answers say the same, though they may be put differently."""

import decimal
import functools
import json
import re
from typing import Any, NamedTuple

from contextfields.support.kinds import is_frame
from rlm.comparing import Difference, Parts, differences
from rlm.presentation.jsonable import as_json
from rlm.support.text import one_line

_NOISE = decimal.Decimal("1e-12")
_CENTS = 2
_MOST_ROUNDED = decimal.Decimal("0.0101")
"""The largest share of a number that rounding may change: 0.33 is a third, but 0.05 is not 0.0545."""
_PROSE_WORDS = 4
_CURRENCY = re.compile("[£$€¥]")
_WORD = re.compile(r"[^\W\d_]+(?:['’]t)?")
_NEGATION = re.compile(r"\b(?:not|no|never|none|cannot|\w+n['’]t)\b", re.IGNORECASE)
_FIGURE = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?")
_ASKS_FOR_ORDER = re.compile(
    r"\b(top|rank\w*|sort\w*|ordered|in order|order of|[ad]e?scending|first|last|chronological\w*"
    r"|\w+est to|to \w+est|and then|respectively)\b",
    re.IGNORECASE,
)


class Prose(NamedTuple):
    """Two texts in other words, in which code finds no other figure or name."""

    ours: str
    theirs: str


def compared(ours: Any, theirs: Any, task: str) -> tuple[str, list[Prose]]:
    """Compares two answers, and gives their first difference or else the texts that a model must judge.

    The order of a list counts if the task speaks of one.
    """
    prose = []
    rule = functools.partial(_says_the_same, is_ordered=bool(_ASKS_FOR_ORDER.search(task)))
    for found in differences(_plain(ours), _plain(theirs), rule):
        pair = found.first, found.second
        if not (all(isinstance(side, str) for side in pair) and _may_agree(*pair)):
            return (f"{found.place}: " if found.place else "") + _in_words(found), []
        prose.append(Prose(*pair))
    return "", prose


def shown(value: Any, width: int = 300) -> str:
    return one_line(json.dumps(as_json(value), ensure_ascii=False), width)


def _plain(value: Any) -> Any:
    """The answer as JSON data, less a table's row numbers, which are no part of what it says."""
    if is_frame(value) and value.index.names == [None] and value.index.dtype.kind in "iu":
        value = value.reset_index(drop=True)
    return as_json(value)


def _says_the_same(ours: Any, theirs: Any, *, is_ordered: bool) -> bool | Parts:
    """The rule for two solvers' answers, which overlooks case, spacing, rounding and needless order."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        spellings = _spellings(theirs) | _spellings(ours)
        mine, others = (
            {spellings[_folded(key)]: value for key, value in side.items()} for side in (ours, theirs)
        )
        return Parts(mine, others)
    if isinstance(ours, list) and isinstance(theirs, list):
        are_numbers = all(_number(item) is not None for item in ours)
        are_amounts = are_numbers and any("." in str(item) for item in ours)
        if not (is_ordered or are_amounts):
            ours, theirs = sorted(ours, key=_rank), sorted(theirs, key=_rank)
        return Parts(dict(enumerate(ours)), dict(enumerate(theirs)))
    return _are_equal(ours, theirs)


def _in_words(found: Difference) -> str:
    ours, theirs = found.first, found.second
    if found.kind == "value":
        return f"{shown(ours, 150)} against {shown(theirs, 150)}"
    if isinstance(ours, list):
        return f"{len(ours):,} items against {len(theirs):,}"
    mine, others = _spellings(ours), _spellings(theirs)
    odd = [(mine | others)[key] for key in sorted(mine.keys() ^ others.keys())]
    return f"only one of them has {shown(odd, 150)}"


def _spellings(answer: dict[str, Any]) -> dict[str, str]:
    """Each key as the answer writes it, by its folded form."""
    return {_folded(key): key for key in answer}


def _are_equal(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, bool) != isinstance(theirs, bool):
        return False
    signs = _CURRENCY.findall(f"{ours} {theirs}")
    if len(signs) == 1:  # One gives the sign, and the other does not.
        ours, theirs = (
            side.replace(signs[0], "") if isinstance(side, str) else side for side in (ours, theirs)
        )
    if (mine := _number(ours)) is not None and (other := _number(theirs)) is not None:
        return _are_close(mine, other)
    if not (isinstance(ours, str) and isinstance(theirs, str)):
        return bool(ours == theirs)
    if min(len(ours.split()), len(theirs.split())) < _PROSE_WORDS:
        return _folded(ours) == _folded(theirs)
    return _wording(ours) == _wording(theirs) and _are_all_close(_figures(ours), _figures(theirs))


def _may_agree(ours: str, theirs: str) -> bool:
    """Whether two texts that are not equal could be one statement in other words."""
    if min(len(ours.split()), len(theirs.split())) < _PROSE_WORDS or _wording(ours) == _wording(theirs):
        return False
    if not _are_all_close(sorted(set(_figures(ours))), sorted(set(_figures(theirs)))):
        return False
    mine, others = _words_not_in(ours, theirs), _words_not_in(theirs, ours)
    is_otherwise_alike = all(word[0].isupper() or _NEGATION.fullmatch(word) for word in (*mine, *others))
    if is_otherwise_alike and len(_NEGATION.findall(ours)) != len(_NEGATION.findall(theirs)):
        return False
    names = [
        [
            word
            for word in odd
            if word[0].isupper() and (is_otherwise_alike or not _starts_sentence(word, text))
        ]
        for odd, text in ((mine, ours), (others, theirs))
    ]
    return not all(names)


def _figures(text: str) -> list[decimal.Decimal]:
    return [decimal.Decimal(figure.replace(",", "")) for figure in _FIGURE.findall(text)]


def _wording(text: str) -> str:
    """The text with case and spacing folded, and a mark in place of each figure."""
    return _folded(_FIGURE.sub("#", text)).removesuffix(".")


def _words_not_in(text: str, other: str) -> list[str]:
    known = set(_WORD.findall(other.casefold()))
    return [word for word in _WORD.findall(text) if word.casefold() not in known]


def _starts_sentence(word: str, text: str) -> bool:
    return bool(re.search(rf"(?:^|[.!?:\n])\W*{re.escape(word)}\b", text))


def _are_all_close(ours: list[decimal.Decimal], theirs: list[decimal.Decimal]) -> bool:
    return len(ours) == len(theirs) and all(map(_are_close, ours, theirs))


def _number(value: Any) -> decimal.Decimal | None:
    """The number that a value stands for, or None. Text with a leading zero is a code, and no number."""
    is_text = isinstance(value, str) and _FIGURE.fullmatch(value.strip()) and not re.match(r"\s*0\d", value)
    if is_text or (isinstance(value, int | float) and not isinstance(value, bool)):
        return decimal.Decimal(str(value).strip().replace(",", ""))
    return None


def _are_close(one: decimal.Decimal, other: decimal.Decimal) -> bool:
    """Whether two numbers agree.

    One may be the other rounded to cents or finer, if that moves it by about 1% at most.
    """
    places = min(-int(number.normalize().as_tuple().exponent) for number in (one, other))
    if one == one.to_integral() and other == other.to_integral():
        return one == other
    half = decimal.Decimal("0.5").scaleb(-max(places, _CENTS))
    is_rounded = abs(one - other) <= min(half, _MOST_ROUNDED * max(abs(one), abs(other)))
    return is_rounded or abs(one - other) <= _NOISE * max(abs(one), abs(other), decimal.Decimal(1))


def _folded(text: str) -> str:
    return " ".join(text.casefold().split()).removesuffix("t00:00:00")


def _rank(item: Any) -> str:
    """A key by which items that agree sort alike."""
    if isinstance(item, dict):
        pairs = sorted(
            (_number(value) is not None, _folded(key), _rank(value)) for key, value in item.items()
        )
        return str(pairs)
    if isinstance(item, list):
        return str([_rank(part) for part in item])
    number = _number(item)
    return _folded(str(item)) if number is None else f"{number:040.6f}"
