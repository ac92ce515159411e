"""Says where two answers part."""

import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from rlm.presentation.jsonable import as_json
from rlm.support.text import one_line
from rlm_kernels import codec

_NOISE = 1e-13
"""A sum taken by several threads varies in its last bits. This tells one cent in a hundred billion."""


def compare(recorded: Any, now: Any) -> tuple[bool, str]:
    """Of two encoded values: whether they are the same, and what there is to say about it."""
    if json.dumps(recorded) == json.dumps(now):  # As text, since 1 == True.
        return True, ""
    rounding = ""
    for place, was, became in _differences(_plain(codec.decode(recorded)), _plain(codec.decode(now)), ""):
        said = f"{place or 'it'} was {one_line(repr(was), 200)} and is now {one_line(repr(became), 200)}"
        if type(was) is type(became) is float and math.isclose(was, became, rel_tol=_NOISE):
            rounding = rounding or f"Floats differ by rounding alone: {said}."
        elif all(map(_is_decimal, (was, became))) and Decimal(was) == Decimal(became):
            rounding = rounding or f"Decimals differ by their trailing zeros alone: {said}."
        else:
            return False, said
    return True, rounding


def _is_decimal(plain: Any) -> bool:
    """`as_json` gives a `Decimal` as text."""
    return isinstance(plain, str) and bool(re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?(E[+-]\d+)?", plain))


def _plain(value: Any) -> Any:
    """`as_json` leaves out a frame's row numbers and an empty frame's columns, which are part of it."""
    if type(value).__name__ == "DataFrame":
        return as_json({"columns": list(value.columns), "rows": value, "index": value.index.tolist()})
    return as_json(value)


def _differences(was: Any, now: Any, place: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(was, dict) and isinstance(now, dict):
        if was.keys() != now.keys():
            yield f"the set of keys{place and ' of '}{place}", list(was), list(now)
        for key in (key for key in was if key in now):
            yield from _differences(was[key], now[key], f"{place}.{key}" if place else key)
    elif isinstance(was, list) and isinstance(now, list):
        if len(was) != len(now):
            yield f"the length{place and ' of '}{place}", len(was), len(now)
        for at, pair in enumerate(zip(was, now, strict=False)):
            yield from _differences(*pair, f"{place}[{at}]")
    elif was != now or isinstance(was, bool) != isinstance(now, bool):
        yield place, was, now
