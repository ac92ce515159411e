"""Whether two solvers' answers say the same, though they may be put differently."""

import decimal
import json
import re
from collections.abc import Iterator
from typing import Any

from contextfields.kinds import is_frame
from rlm.support.plain import as_json
from rlm.support.text import one_line

_NOISE = decimal.Decimal("1e-12")
_CENTS = 2
_PROSE_WORDS = 8
_FIGURE = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?")
_ASKS_FOR_ORDER = re.compile(
    r"\b(top|rank\w*|sort\w*|ordered|in order|order of|[ad]e?scending|first|last|chronological\w*)\b",
    re.IGNORECASE,
)


def difference(ours: Any, theirs: Any, task: str) -> str:
    """Where they first part, or nothing. The order of a list counts if the task speaks of one."""
    found = _differences(_plain(ours), _plain(theirs), "", is_ordered=bool(_ASKS_FOR_ORDER.search(task)))
    return next(found, "")


def shown(value: Any, width: int = 300) -> str:
    return one_line(json.dumps(as_json(value), ensure_ascii=False), width)


def _plain(value: Any) -> Any:
    """A table's row numbers are no part of what it says."""
    if is_frame(value) and value.index.names == [None] and value.index.dtype.kind in "iu":
        value = value.reset_index(drop=True)
    return as_json(value)


def _differences(ours: Any, theirs: Any, place: str, *, is_ordered: bool) -> Iterator[str]:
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
        if not is_ordered:
            ours, theirs = (sorted(one, key=_rank) for one in (ours, theirs))
        for number, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from _differences(*pair, f"{place}[{number}]", is_ordered=is_ordered)
    elif not _are_equal(ours, theirs):
        yield f"{at}{shown(ours, 150)} against {shown(theirs, 150)}"


def _are_equal(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, bool) != isinstance(theirs, bool):
        return False
    if (mine := _number(ours)) is not None and (other := _number(theirs)) is not None:
        return _are_close(mine, other)
    if not (isinstance(ours, str) and isinstance(theirs, str)):
        return bool(ours == theirs)
    if min(len(ours.split()), len(theirs.split())) >= _PROSE_WORDS and _FIGURE.search(ours):
        figures = (
            {decimal.Decimal(one.replace(",", "")) for one in _FIGURE.findall(text)}
            for text in (ours, theirs)
        )
        return next(figures) == next(figures)  # Code can compare no more of two sentences.
    return _folded(ours) == _folded(theirs)


def _number(value: Any) -> decimal.Decimal | None:
    """Text with a leading zero is a code."""
    is_text = isinstance(value, str) and _FIGURE.fullmatch(value.strip()) and not re.match(r"\s*0\d", value)
    if is_text or (isinstance(value, int | float) and not isinstance(value, bool)):
        return decimal.Decimal(str(value).strip().replace(",", ""))
    return None


def _are_close(one: decimal.Decimal, other: decimal.Decimal) -> bool:
    """One may be the other rounded, but to no fewer places than cents have."""
    places = min(-int(number.normalize().as_tuple().exponent) for number in (one, other))
    if one == one.to_integral() and other == other.to_integral():
        return one == other
    half = decimal.Decimal("0.5").scaleb(-max(places, _CENTS))
    is_rounded = abs(one - other) <= half and (places >= _CENTS or min(abs(one), abs(other)) >= 1)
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
