"""A column of decimals as whole numbers of its last decimal place, and the ways to and from that form."""

from __future__ import annotations

import decimal
import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from contextfields.decimals.scalar import FLOAT_DIGITS, DecimalScalar

MOST_DIGITS = 38
"""What Arrow's decimal128, Parquet's readers and DuckDB hold."""
_PLACES_KEPT = 18
"""A value that is put into a column is never rounded to fewer places than this."""
_UNROUNDED = decimal.Context(decimal.MAX_PREC, decimal.ROUND_HALF_EVEN)

Units = NDArray[Any]
"""int64, or Python's own ints where those could overflow."""


class TooManyDigitsError(ValueError):
    def __init__(self) -> None:
        super().__init__(
            f"A decimal column holds finite numbers of up to {MOST_DIGITS} digits. "
            "Use .astype(float), or .astype(object) to keep every digit."
        )


@dataclass(frozen=True)
class Scaled:
    """A column of decimals as whole numbers: 12.50 is 1250 `units` at 2 `places`.

    A missing value has 0 units.
    """

    units: Units
    places: int
    missing: NDArray[np.bool_]

    @property
    def largest(self) -> int:
        """The most units that any value is away from zero."""
        return max(int(self.units.max(initial=0)), -int(self.units.min(initial=0)))

    def with_room(self, largest_result: int) -> Units:
        """The units, in a type in which a result of that size cannot overflow."""
        fits = max(largest_result, self.largest) < 2**62
        return self.units.astype(np.int64 if fits else object, copy=False)

    def at(self, places: int) -> Scaled:
        """The same values with more places, or rounded half to even to fewer."""
        if places == self.places:
            return self
        factor = 10 ** abs(places - self.places)
        if places > self.places:
            return Scaled(self.with_room(max(self.largest, 1) * factor) * factor, places, self.missing)
        units = self.with_room(2 * factor)
        whole, twice_rest = units // factor, units % factor * 2
        goes_up = (twice_rest > factor) | ((twice_rest == factor) & (whole % 2 == 1))
        return Scaled(whole + goes_up.astype(np.int64), places, self.missing)

    def trimmed(self, fewest_places: int) -> Scaled:
        """The same values without the trailing zeros that they all have."""
        if self.places <= fewest_places or (self.units % 10).any():
            return self
        return Scaled(self.units // 10, self.places - 1, self.missing).trimmed(fewest_places)

    def take(self, positions: NDArray[Any]) -> Scaled:
        return Scaled(self.units[positions], self.places, self.missing[positions])

    def floats(self) -> NDArray[np.float64]:
        """The nearest floats, which are those that the same figures in a CSV file are read as."""
        factor = 10**self.places
        are_floats_already = self.largest <= 2**53 and self.places <= 22
        quotients = self.units / float(factor) if are_floats_already else self.units.astype(object) / factor
        return np.where(self.missing, np.nan, quotients.astype(np.float64, copy=False))

    def scalar(self, units: int) -> DecimalScalar:
        return DecimalScalar(Decimal(int(units)).scaleb(-self.places, _UNROUNDED))

    def to_arrow(self) -> pa.Array:
        """The values as Arrow's decimals.

        Raises `TooManyDigitsError` rather than drop any digit but a trailing zero.
        """
        if self.places < 0:
            return self.at(0).to_arrow()
        if self.places > MOST_DIGITS or self.largest >= 10**MOST_DIGITS:
            if (shorter := self.trimmed(0)) is self:
                raise TooManyDigitsError
            return shorter.to_arrow()
        words = np.empty((len(self.units), 2), np.int64)  # Arrow stores the low 64 bits, then the high.
        if self.units.dtype == object:
            words[:, 0] = (self.units & (2**64 - 1)).astype(np.uint64).view(np.int64)
            words[:, 1] = self.units >> 64
        else:
            words[:, 0], words[:, 1] = self.units, self.units >> 63
        valid = pa.array(~self.missing).buffers()[1] if self.missing.any() else None
        kind = pa.decimal128(MOST_DIGITS, self.places)
        return pa.Array.from_buffers(kind, len(words), [valid, pa.py_buffer(words)])


def from_arrow(column: pa.ChunkedArray) -> Scaled:
    """The decimals of an Arrow column, which must be of a decimal128 type."""
    pieces = [
        np.frombuffer(chunk.buffers()[1], np.int64, 2 * len(chunk), 16 * chunk.offset)
        for chunk in column.chunks
        if len(chunk)
    ]
    words = pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0, np.int64), *pieces])
    low, high, missing = words[::2], words[1::2], np.zeros(len(column), bool)
    if column.null_count:
        missing = column.is_null().to_numpy()
        low, high = np.where(missing, 0, low), np.where(missing, 0, high)
    if (high != low >> 63).any():
        low = (high.astype(object) << 64) | low.view(np.uint64).astype(object)
    return Scaled(low, column.type.scale, missing)


def from_integers(values: NDArray[Any], missing: NDArray[np.bool_]) -> Scaled:
    return Scaled(values.astype(object if values.dtype == np.uint64 else np.int64), 0, missing)


def from_floats(values: NDArray[np.float64]) -> Scaled | None:
    """The decimals that the floats were written as. None if any was computed, such as 1 / 3."""
    missing = np.isnan(values)
    values = np.where(missing, 0, values)
    largest = np.abs(values).max(initial=0)
    for places in range(FLOAT_DIGITS + 1):
        if largest >= 10.0 ** (FLOAT_DIGITS - places):
            break
        units = np.rint(values * 10.0**places)
        if (units / 10.0**places == values).all():
            return Scaled(units.astype(np.int64), places, missing)
    return None


def from_objects(values: Iterable[Any]) -> Scaled:
    """Decimals from numbers or their text. A float counts as the digits that it prints as."""
    numbers = [None if pd.isna(value) else _decimal(value) for value in values]
    present = [number for number in numbers if number is not None]
    if not all(number.is_finite() and abs(number.adjusted()) < 400 for number in present):
        raise TooManyDigitsError
    places = max([0, *(-int(number.as_tuple().exponent) for number in present)])
    units = [0 if number is None else int(number.scaleb(places, _UNROUNDED)) for number in numbers]
    scaled = Scaled(np.array(units, object), places, np.array([number is None for number in numbers], bool))
    return Scaled(scaled.with_room(0), places, scaled.missing)


def _decimal(value: Any) -> Decimal:
    if isinstance(value, Decimal):
        return Decimal(value)
    if isinstance(value, int | np.integer | np.bool_):
        return Decimal(int(value))
    try:
        return _UNROUNDED.create_decimal(str(value).strip().removesuffix(".0"))
    except decimal.InvalidOperation:
        raise TypeError(f"Invalid value {value!r} for a decimal column") from None


def joined(parts: Iterable[Scaled]) -> Scaled:
    """The parts end to end, to be stored as one column.

    A mean has 28 digits, so a column that is filled with one can need more than 38. Its last places then go.
    """
    parts = list(parts)
    places = max(part.places for part in parts)
    whole_digits = max(len(str(part.largest)) - part.places for part in parts)
    places = min(places, max(MOST_DIGITS - max(whole_digits, 0), _PLACES_KEPT))
    units = np.concatenate([part.at(places).units for part in parts])
    return Scaled(units, places, np.concatenate([part.missing for part in parts]))


def floats_could_lose_a_cent(size: float, count: int) -> bool:
    """Whether the worst-case rounding of a pairwise float64 sum of `count` values reaches half a cent.

    `size` is the sum of their absolute values.
    """
    return bool(math.isfinite(size) and size * np.finfo(float).epsneg * math.log2(4 * count + 4) >= 0.005)
