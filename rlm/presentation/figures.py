"""How a column of values is shown: the same in the terminal, a notebook, the report and saved files."""

from __future__ import annotations

import datetime as dt
import enum
import json
import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from contextfields.column_names import is_amount, is_count, is_identifier, is_rate
from rlm.presentation.amounts import Scale, without_noise
from rlm.presentation.jsonable import as_json

_WHOLE_PLACES = 8
"""A number with more decimal places than this is taken for a quotient, and is rounded."""
_DIGITS, _LEAST_DIGITS, _MOST_PLACES = 6, 3, 12
_YEARS = range(1900, 2101)

Number = int | float | Decimal


@dataclass(frozen=True)
class Style:
    places: int | None = 0
    """The decimal places to show, or None where the numbers are too large or too small to line up."""
    grouped: bool = False
    rounded: bool = False
    timed: bool = False
    """Whether some date in the column has a time of day."""


class Column:
    """A named column of values, and how they are shown.

    `values` are plain Python, with None for what is missing, and sums without their float noise.
    """

    def __init__(
        self, name: str, values: Iterable[Any], scales: Sequence[Scale] = (), *, about: str | None = None
    ) -> None:
        """Hold the values. `about` is a word for what they are, such as "total", if `name` does not say."""
        self.name, self._scales, self._about = name, scales, name if about is None else about
        self.values = without_noise(map(_plain, values), scales)

    @cached_property
    def style(self) -> Style:
        numbers = [value for value in self.values if is_number(value) and _is_finite(value)]
        timed = any(isinstance(value, dt.datetime) and _has_time(value) for value in self.values)
        if all(number == int(number) for number in numbers) and not self._is_money(numbers):
            return Style(grouped=self._groups_whole(numbers), timed=timed)
        usual = self._usual_places()
        if (needed := _places_needed(numbers)) <= _WHOLE_PLACES:
            is_money = is_amount(self._about) and not is_rate(self._about)
            places = max(needed, usual, 2 if is_money and needed else 0)
            return Style(places, grouped=not is_identifier(self._about), timed=timed)
        sizes = [Decimal(number).adjusted() + 1 for number in numbers if number]
        places = max(usual, 2, _DIGITS - max(sizes), _LEAST_DIGITS - min(sizes))
        if places > _MOST_PLACES:
            return Style(None, timed=timed)
        return Style(places, grouped=True, rounded=True, timed=timed)

    @cached_property
    def texts(self) -> list[str]:
        return [text_of(value, self.style) for value in self.values]

    @cached_property
    def is_numeric(self) -> bool:
        given = [value for value in self.values if value is not None]
        return bool(given) and all(map(is_number, given))

    def only(self, at: int) -> Column:
        """One of its values, in the style of them all."""
        part = Column(self.name, self.values[at : at + 1])
        part.style = self.style
        return part

    def _is_money(self, whole: Sequence[Number]) -> bool:
        """Whether whole numbers are amounts. Ids, years and counts with a gap are floats in pandas too."""
        if (
            all(type(number) is int for number in whole)
            or is_identifier(self._about)
            or is_count(self._about)
        ):
            return False
        return is_amount(self._about) or not _look_like_labels(whole)

    def _groups_whole(self, whole: Sequence[Number]) -> bool:
        """Whether whole numbers get thousands separators. In doubt they do not, since those spoil an id."""
        return not is_identifier(self._about) and (is_amount(self._about) or is_count(self._about))

    def _usual_places(self) -> int:
        """The decimal places of the inputs' amounts. A column whose cents all end in 0 still has cents."""
        places = [max(scale.places, 2) for scale in self._scales]
        return min(places) if places and min(places) <= 4 and not is_rate(self._about) else 0


def cells_of(series: Any) -> list[Any]:
    """The values of a Series as a list. `tolist` would give a float32 digits that it does not have."""
    return list(series.array) if series.dtype == "float32" else list(series.tolist())


def is_number(value: object) -> bool:
    return type(value) in (int, float, Decimal)


def text_of(value: Any, style: Style) -> str:
    if value is None:
        return ""
    if type(value) is str:
        return value
    if is_number(value):
        return _figure(value, style)
    if isinstance(value, dt.datetime):
        return value.isoformat(" ") if style.timed else value.date().isoformat()
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_inner(item, str(key))}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return "; ".join(_inner(item, "") for item in value)
    plain = as_json(value)
    return text_of(plain, style) if isinstance(plain, dict | list) else str(plain)


def _inner(value: Any, name: str) -> str:
    """The text of an item of a list or a dict. Brackets keep a nested list apart from its neighbours."""
    text = Column(name, [value]).texts[0]
    if isinstance(value, str) and ";" in value:
        return json.dumps(value, ensure_ascii=False)
    return f"[{text}]" if isinstance(value, dict | list | tuple) else text


def _figure(number: Number, style: Style) -> str:
    if style.places is None or not _is_finite(number) or (type(number) is float and abs(number) >= 1e16):
        return str(number)
    figure = Decimal(repr(number)) if type(number) is float else Decimal(number)
    return f"{figure:z{',' if style.grouped else ''}.{style.places}f}"


def _plain(value: Any) -> Any:
    if type(value) in (str, int, bool, type(None)):
        return value
    pandas, numpy = sys.modules.get("pandas"), sys.modules.get("numpy")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if numpy and isinstance(value, numpy.datetime64):
        return value.astype("M8[us]").item()
    if numpy and isinstance(value, numpy.floating):
        value = float(str(value))  # A float32 keeps its own digits.
    elif numpy and isinstance(value, numpy.integer | numpy.bool_) and value.dtype.kind != "m":
        return value.item()
    elif isinstance(value, Decimal):
        return Decimal(value)  # A decimal column's cells are of a subclass.
    elif isinstance(value, enum.Enum):
        return _plain(value.value)
    return None if type(value) is float and math.isnan(value) else value


def _places_needed(numbers: Sequence[Number]) -> int:
    needed = 0
    for number in numbers:
        if type(number) is Decimal:
            needed = max(needed, -int(number.as_tuple().exponent))
        while type(number) is float and needed <= _WHOLE_PLACES and round(number, needed) != number:
            needed += 1
    return needed


def _look_like_labels(whole: Sequence[Number]) -> bool:
    """Whether they are years, or long numbers of one length."""
    lengths = {len(str(int(number))) for number in whole}
    is_serial = len(whole) > 2 and len(lengths) == 1 and min(lengths) >= 5
    return is_serial or all(int(number) in _YEARS for number in whole)


def _is_finite(number: Number) -> bool:
    return number.is_finite() if isinstance(number, Decimal) else type(number) is int or math.isfinite(number)


def _has_time(moment: dt.datetime) -> bool:
    return moment.tzinfo is not None or moment.time() != dt.time()
