"""Exact arithmetic on two columns, either of which may be a single value.

Each function gives None where its result is no finite decimal.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from contextfields.decimals.scaled import MOST_DIGITS, Scaled, Units

_FIRST_LOOK = 64


def aligned(left: Scaled, right: Scaled) -> tuple[Units, Units, int]:
    """The units of two columns at the same decimal places, with room for their sum, and those places."""
    places = max(left.places, right.places)
    left, right = left.at(places), right.at(places)
    room = left.largest + right.largest
    return left.with_room(room), right.with_room(room), places


def _result(units: Units, places: int, left: Scaled, right: Scaled) -> Scaled:
    missing = left.missing | right.missing
    return Scaled(np.where(missing, 0, units) if missing.any() else units, places, missing)


def _termwise(operation: Callable[[Any, Any], Any], left: Scaled, right: Scaled) -> Scaled:
    first, second, places = aligned(left, right)
    return _result(operation(first, second), places, left, right)


add, subtract = partial(_termwise, operator.add), partial(_termwise, operator.sub)


def multiply(left: Scaled, right: Scaled) -> Scaled:
    room = left.largest * right.largest
    return _result(left.with_room(room) * right.with_room(room), left.places + right.places, left, right)


def _divisor(left: Scaled, right: Scaled) -> Scaled | None:
    """The divisor, with a harmless 1 where the result will be missing anyway. None if it holds a zero."""
    units = np.where(left.missing | right.missing, 1, right.units)
    return Scaled(units, right.places, right.missing) if (units != 0).all() else None


def floor_divide(left: Scaled, right: Scaled) -> Scaled | None:
    if (divisor := _divisor(left, right)) is None:
        return None
    first, second, _ = aligned(left, divisor)
    return _result(first // second, 0, left, right)


def remainder(left: Scaled, right: Scaled) -> Scaled | None:
    divisor = _divisor(left, right)
    return divisor and _termwise(operator.mod, left, divisor)


def divide(left: Scaled, right: Scaled) -> Scaled | None:
    """The exact quotients, which have the dividend's decimal places and as many more as they need."""
    if (divisor := _divisor(left, right)) is None:
        return None
    dividend = left.at(left.places + divisor.places)
    units, divisors = np.broadcast_arrays(dividend.units, divisor.units)
    if _places_to_end(units[:_FIRST_LOOK], divisors[:_FIRST_LOOK]) is None:  # As with most shares.
        return None
    if (more := _places_to_end(units, divisors)) is None:
        return None
    return _result(dividend.at(dividend.places + more).units // divisors, left.places + more, left, right)


def _places_to_end(dividends: Units, divisors: Units) -> int | None:
    """The decimal places that the quotients need, or None if one of them never ends.

    A fraction in its lowest terms ends where the twos and fives of its denominator run out.
    """
    denominators = np.abs(divisors) // np.gcd(dividends, divisors)
    for places in range(MOST_DIGITS + 1):
        if not len(denominators := denominators[denominators != 1]):
            return places
        factors = np.gcd(denominators, 10)
        if (factors == 1).any():
            break
        denominators = denominators // factors
    return None


def power(left: Scaled, right: Scaled) -> Scaled | None:
    if len(right.units) != 1 or right.places or not 1 <= right.units[0] <= MOST_DIGITS:
        return None
    return reduce(multiply, [left] * int(right.units[0]))


EXACT: dict[Callable[[Any, Any], Any], Callable[[Scaled, Scaled], Scaled | None]] = {
    operator.add: add,
    operator.sub: subtract,
    operator.mul: multiply,
    operator.truediv: divide,
    operator.floordiv: floor_divide,
    operator.mod: remainder,
    operator.pow: power,
    np.maximum: partial(_termwise, np.maximum),
    np.minimum: partial(_termwise, np.minimum),
}
