"""Recovers the exact figure from a sum that was taken in floats."""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from contextfields.query.relations import first_rows
from contextfields.support.kinds import is_frame, is_relation
from contextfields.values.table_set import so_far

_MOST_PLACES = 8
_SAMPLE_ROWS, _MOST_COLUMNS, _LAZY_ROWS = 1000, 100, 10**7
_LOST_BITS, _FEW_LOST_BITS = 2**24, 2**8
_NOISY_LENGTH, _FEW_QUOTIENTS = 15, 20


class Scale(NamedTuple):
    """The decimal places and the size of a column of amounts. Journals store it as a list."""

    places: int
    rows: int
    magnitude: float
    """Roughly the sum of the column's values without their signs."""


CENTS = Scale(2, 10_000, 1e9)
"""Stands for amounts that no input shows as numbers, such as those that a step takes out of text."""


def exact(number: float, scales: Sequence[Scale] = ()) -> Decimal | None:
    """The figure with a column's decimal places that is within summation error of `number`, if any."""
    if not math.isfinite(number):
        return None
    for scale in (*sorted(scales), *([] if any(known.places >= 2 for known in scales) else [CENTS])):
        if scale.places > 4 and abs(number) > 2 * scale.magnitude:
            continue  # It is no sum of these, and so fine a grid has a point near any large number.
        if abs(round(number, scale.places) - number) <= _summation_error(number, scale):
            return Decimal(f"{number:z.{scale.places}f}")
    return None


def without_noise(values: Iterable[Any], scales: Sequence[Scale] = ()) -> list[Any]:
    """A column's values, with each float that is a sum or a product of amounts made that figure.

    A column that is mostly quotients or measurements is left whole, since a few lie near a figure by chance.
    """
    given = list(values)
    cleaned, hits, misses = list(given), 0, 0
    for at, number in enumerate(given):
        if type(number) is float and math.isfinite(number) and len(repr(number)) >= _NOISY_LENGTH:
            if (figure := _figure_near(number, scales)) is not None:
                cleaned[at], hits = figure, hits + 1
            elif (misses := misses + 1) > _FEW_QUOTIENTS + hits:
                return given
    return cleaned


def _figure_near(number: float, scales: Sequence[Scale]) -> float | None:
    if round(number, 2) == number:
        return number
    if (figure := exact(number, scales)) is not None:
        return float(figure)
    short = float(f"{number:.15g}")  # A product of amounts has more places, and noise in its last bits.
    return short if abs(number) < 1e6 and round(short, 6) == short else None


def scales_in(value: Any) -> list[Scale]:
    """The scales of an input's tables, from a sample of rows. The largest is kept for each precision."""
    found: dict[int, Scale] = {}
    for _, scale in zip(range(_MOST_COLUMNS), _scales(so_far(value)), strict=False):
        if scale:
            known = found.setdefault(scale.places, scale)
            found[scale.places] = Scale(
                scale.places, max(known.rows, scale.rows), max(known.magnitude, scale.magnitude)
            )
    return sorted(found.values())


def _summation_error(number: float, scale: Scale) -> float:
    """How far a float sum of such a column may lie from its exact total.

    Each addition may be out by the last bit of the running total. Where credits cancel debits, that total
    was far larger than the result. Such a result ends in zero bits, which a ratio does not, so only it is
    allowed the larger error. Ratios crowd near 1 and near 100, so less is allowed there.
    """
    epsilon, (whole, divisor) = sys.float_info.epsilon, number.as_integer_ratio()
    lowest_bit = (whole & -whole) / divisor
    lost = _FEW_LOST_BITS if round(abs(number), 2) in (1, 100) else _LOST_BITS
    cancelled = min(epsilon * math.sqrt(scale.rows) * scale.magnitude, lowest_bit * lost)
    terms = min(scale.rows, abs(number) * 10**scale.places + 1)
    return min(epsilon * terms * abs(number) + cancelled, 0.1 ** (scale.places + 1))


def _scales(value: Any) -> Iterator[Scale | None]:
    for table in value.values() if type(value) is dict else [value]:
        if is_relation(table):
            sample, rows = first_rows(table, _SAMPLE_ROWS), _LAZY_ROWS
        elif is_frame(table):
            sample, rows = table.iloc[:: max(len(table) // _SAMPLE_ROWS, 1)], len(table)
        else:
            continue
        for at, dtype in enumerate(sample.dtypes):
            if dtype.kind == "f" or "decimal" in str(dtype):
                yield _scale_of(sample.iloc[:, at].to_numpy(float, na_value=0), rows)


def _scale_of(values: Any, rows: int) -> Scale | None:
    values = abs(values[abs(values) < 1e15])
    places = next((count for count in range(_MOST_PLACES + 1) if (values.round(count) == values).all()), None)
    return Scale(places, rows, float(values.mean()) * rows) if places else None
