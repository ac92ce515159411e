"""Finds where two values differ, by a rule for equality that the caller gives.

`differences` is the walk. `compare` uses it to tell whether an answer repeats. Second opinions and drafts
have rules of their own.
"""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from rlm.presentation.jsonable import as_json
from rlm.support.text import one_line
from rlm_kernels import codec

_NOISE = 1e-13
"""The relative error that counts as rounding, since a sum taken by several threads varies in its last bits.

It still tells one cent in a hundred billion.
"""


class Parts(NamedTuple):
    """The parts of two containers, under keys that are equal where the parts are to be compared.

    Attributes:
        known_to_differ: Whether the containers differ even if all their parts are equal.
    """

    first: Mapping[Any, Any]
    second: Mapping[Any, Any]
    known_to_differ: bool = False


Rule = Callable[[Any, Any], bool | Parts]
"""Says whether two values are equal, or gives their parts for the walk to compare in turn."""


class Difference(NamedTuple):
    """A place at which two values differ.

    Attributes:
        kind: `value` is for two values that the rule found unequal. `keys` is for two containers that have
            different keys, and comes before the `removed` or `added` of each such key. `arrangement` is for
            two containers that are known to differ, though no part does.
        path: The keys that lead to the place.
        first: What the first value has there. It is None for `added`, as `second` is for `removed`.
    """

    kind: Literal["value", "keys", "removed", "added", "arrangement"]
    path: tuple[Any, ...]
    first: Any
    second: Any

    @property
    def place(self) -> str:
        """The path through JSON data in words, such as `rows[1].amount`. It is empty for the whole value."""
        steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.path)
        return "".join(steps).removeprefix(".")


def differences(first: Any, second: Any, rule: Rule, path: tuple[Any, ...] = ()) -> Iterator[Difference]:
    """Walks two values side by side, and yields each difference when it comes to it."""
    verdict = rule(first, second)
    if not isinstance(verdict, Parts):
        if not verdict:
            yield Difference("value", path, first, second)
        return
    if verdict.first.keys() != verdict.second.keys():
        yield Difference("keys", path, first, second)
    is_explained = False
    for difference in _differences_of_parts(verdict, rule, path):
        is_explained = True
        yield difference
    if verdict.known_to_differ and not is_explained:
        yield Difference("arrangement", path, first, second)


def _differences_of_parts(parts: Parts, rule: Rule, path: tuple[Any, ...]) -> Iterator[Difference]:
    for key in {**parts.first, **parts.second}:
        if key not in parts.second:
            yield Difference("removed", (*path, key), parts.first[key], None)
        elif key not in parts.first:
            yield Difference("added", (*path, key), None, parts.second[key])
        else:
            yield from differences(parts.first[key], parts.second[key], rule, (*path, key))


def compare(recorded: Any, now: Any) -> tuple[bool, str]:
    """Says whether two encoded answers are the same, and in words where they differ or were rounded."""
    if json.dumps(recorded) == json.dumps(now):  # As text, since 1 == True.
        return True, ""
    rounding = ""
    for difference in differences(_plain(codec.decode(recorded)), _plain(codec.decode(now)), _exactly):
        was, became = difference.first, difference.second
        if type(was) is type(became) is float and math.isclose(was, became, rel_tol=_NOISE):
            rounding = rounding or f"Floats differ by rounding alone: {_in_words(difference)}."
        elif all(map(_is_decimal, (was, became))) and Decimal(was) == Decimal(became):
            rounding = rounding or f"Decimals differ by their trailing zeros alone: {_in_words(difference)}."
        else:
            return False, _in_words(difference)
    return True, rounding


def _exactly(was: Any, now: Any) -> bool | Parts:
    """The rule for JSON data that must repeat."""
    if isinstance(was, dict) and isinstance(now, dict):
        return Parts(was, now)
    if isinstance(was, list) and isinstance(now, list):
        return Parts(dict(enumerate(was)), dict(enumerate(now)))
    return bool(was == now) and isinstance(was, bool) == isinstance(now, bool)


def _in_words(difference: Difference) -> str:
    subject, was, now = difference.place, difference.first, difference.second
    if difference.kind == "keys":
        of_place = f" of {subject}" if subject else ""
        if isinstance(was, dict):
            subject, was, now = f"the set of keys{of_place}", list(was), list(now)
        else:
            subject, was, now = f"the length{of_place}", len(was), len(now)
    return f"{subject or 'it'} was {one_line(repr(was), 200)} and is now {one_line(repr(now), 200)}"


def _is_decimal(plain: Any) -> bool:
    """Whether this could be a `Decimal`, which `as_json` gives as text."""
    return isinstance(plain, str) and bool(re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?(E[+-]\d+)?", plain))


def _plain(value: Any) -> Any:
    """The value as JSON data, with a table's row numbers and columns, which `as_json` may leave out."""
    if type(value).__name__ == "DataFrame":
        return as_json({"columns": list(value.columns), "rows": value, "index": value.index.tolist()})
    return as_json(value)
