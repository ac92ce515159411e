"""Whether two solvers' answers say the same, though they may be put differently."""

import decimal
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from contextfields.support.kinds import is_frame
from rlm.presentation.jsonable import as_json
from rlm.support.text import one_line

_NOISE = decimal.Decimal("1e-12")
_CENTS = 2
_MOST_ROUNDED = decimal.Decimal("0.0101")
"""0.33 is a third, but 0.05 is not 0.0545."""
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
    """Where they first part, or else what a model must judge.

    The order of a list counts if the task speaks of one.
    """
    prose = []
    is_ordered = bool(_ASKS_FOR_ORDER.search(task))
    for found in _differences(_plain(ours), _plain(theirs), "", is_ordered=is_ordered):
        if isinstance(found, str):
            return found, []
        prose.append(found)
    return "", prose


def shown(value: Any, width: int = 300) -> str:
    return one_line(json.dumps(as_json(value), ensure_ascii=False), width)


def _plain(value: Any) -> Any:
    """A table's row numbers are no part of what it says."""
    if is_frame(value) and value.index.names == [None] and value.index.dtype.kind in "iu":
        value = value.reset_index(drop=True)
    return as_json(value)


def _differences(ours: Any, theirs: Any, place: str, *, is_ordered: bool) -> Iterator[str | Prose]:
    at = f"{place}: " if place else ""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        mine, others = ({_folded(key): key for key in one} for one in (ours, theirs))
        if mine.keys() != others.keys():
            odd = [(mine | others)[key] for key in sorted(mine.keys() ^ others.keys())]
            yield f"{at}only one of them has {shown(odd, 150)}"
        for key in (key for key in mine if key in others):
            inner = f"{place}.{mine[key]}" if place else mine[key]
            yield from _differences(ours[mine[key]], theirs[others[key]], inner, is_ordered=is_ordered)
    elif isinstance(ours, list) and isinstance(theirs, list):
        if len(ours) != len(theirs):
            yield f"{at}{len(ours):,} items against {len(theirs):,}"
            return
        are_amounts = all(_number(item) is not None for item in ours) and any(
            "." in str(item) for item in ours
        )
        if not (is_ordered or are_amounts):
            ours, theirs = (sorted(one, key=_rank) for one in (ours, theirs))
        for number, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from _differences(*pair, f"{place}[{number}]", is_ordered=is_ordered)
    elif not _are_equal(ours, theirs):
        is_open = isinstance(ours, str) and isinstance(theirs, str) and _may_agree(ours, theirs)
        yield Prose(ours, theirs) if is_open else f"{at}{shown(ours, 150)} against {shown(theirs, 150)}"


def _are_equal(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, bool) != isinstance(theirs, bool):
        return False
    if (
        len(signs := _CURRENCY.findall(f"{ours} {theirs}")) == 1
    ):  # One gives the sign, and the other does not.
        ours, theirs = (one.replace(signs[0], "") if isinstance(one, str) else one for one in (ours, theirs))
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
    """With a mark in place of each figure."""
    return _folded(_FIGURE.sub("#", text)).removesuffix(".")


def _words_not_in(text: str, other: str) -> list[str]:
    known = set(_WORD.findall(other.casefold()))
    return [word for word in _WORD.findall(text) if word.casefold() not in known]


def _starts_sentence(word: str, text: str) -> bool:
    return bool(re.search(rf"(?:^|[.!?:\n])\W*{re.escape(word)}\b", text))


def _are_all_close(ours: list[decimal.Decimal], theirs: list[decimal.Decimal]) -> bool:
    return len(ours) == len(theirs) and all(map(_are_close, ours, theirs))


def _number(value: Any) -> decimal.Decimal | None:
    """Text with a leading zero is a code."""
    is_text = isinstance(value, str) and _FIGURE.fullmatch(value.strip()) and not re.match(r"\s*0\d", value)
    if is_text or (isinstance(value, int | float) and not isinstance(value, bool)):
        return decimal.Decimal(str(value).strip().replace(",", ""))
    return None


def _are_close(one: decimal.Decimal, other: decimal.Decimal) -> bool:
    """One may be the other rounded to cents or finer, if that moves it by about 1% at most."""
    places = min(-int(number.normalize().as_tuple().exponent) for number in (one, other))
    if one == one.to_integral() and other == other.to_integral():
        return one == other
    half = decimal.Decimal("0.5").scaleb(-max(places, _CENTS))
    is_rounded = abs(one - other) <= min(half, _MOST_ROUNDED * max(abs(one), abs(other)))
    return is_rounded or abs(one - other) <= _NOISE * max(abs(one), abs(other), decimal.Decimal(1))


def _folded(text: str) -> str:
    return " ".join(text.casefold().split()).removesuffix("t00:00:00")


def _rank(item: Any) -> str:
    """Items that agree sort alike."""
    if isinstance(item, dict):
        pairs = sorted(
            (_number(value) is not None, _folded(key), _rank(value)) for key, value in item.items()
        )
        return str(pairs)
    if isinstance(item, list):
        return str([_rank(one) for one in item])
    number = _number(item)
    return _folded(str(item)) if number is None else f"{number:040.6f}"
