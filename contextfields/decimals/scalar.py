"""The value of one cell or total of a decimal column."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

FLOAT_DIGITS = 15
"""Any number of this many digits comes back from a float64 as it was written."""
NUMBERS = (Decimal, int, float, np.integer, np.floating)
OPERATORS: dict[np.ufunc, Callable[[Any, Any], Any]] = {
    np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul, np.divide: operator.truediv,
    np.floor_divide: operator.floordiv, np.remainder: operator.mod, np.power: operator.pow,
    np.equal: operator.eq, np.not_equal: operator.ne, np.less: operator.lt, np.less_equal: operator.le,
    np.greater: operator.gt, np.greater_equal: operator.ge, np.maximum: max, np.minimum: min,
}  # fmt: skip
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)


def as_decimal(number: Any) -> Decimal | None:
    """A number as the decimal that it was written as, such as 0.175. None for a computed float like 1 / 3."""
    if not isinstance(number, float | np.floating):
        return Decimal(number if isinstance(number, Decimal) else int(number))
    is_short = math.isfinite(number := float(number)) and float(f"{number:.{FLOAT_DIGITS}g}") == number
    return Decimal(repr(number).removesuffix(".0")) if is_short else None


def _floored(dividend: Decimal, divisor: Decimal) -> tuple[Decimal, Decimal]:
    """`divmod` as ints and floats do it. A plain Decimal rounds towards zero."""
    whole, rest = divmod(dividend, divisor)
    return (whole - 1, rest + divisor) if rest and (rest < 0) != (divisor < 0) else (whole, rest)


def _binary(
    operation: Callable[[Any, Any], Any], on_decimals: Callable[[Decimal, Decimal], Any] | None = None
) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """The methods for an operator, with the scalar on its left and on its right."""

    def apply(left: Any, right: Any) -> Any:
        if not isinstance(left, NUMBERS) or not isinstance(right, NUMBERS):
            return NotImplemented
        first, second = as_decimal(left), as_decimal(right)
        if first is None or second is None:
            return operation(float(left), float(right))
        if not second and operation in _DIVISIONS:  # Infinity or NaN, as for a total of floats.
            return operation(np.float64(left), 0.0)
        result = (on_decimals or operation)(first, second)
        return DecimalScalar(result) if isinstance(result, Decimal) else result

    return apply, lambda right, left: apply(left, right)


def _comparison(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    with_number, with_other = _binary(operation)[0], getattr(Decimal, f"__{operation.__name__}__")

    def compare(self: Decimal, other: Any) -> Any:
        return (with_number if isinstance(other, float | np.number) else with_other)(self, other)

    return compare


def _keeping_type(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: Decimal, *args: Any, **kwargs: Any) -> Any:
        result = method(self, *args, **kwargs)
        return DecimalScalar(result) if isinstance(result, Decimal) else result

    return call


def _is_column_of_integers(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "iu"


class DecimalScalar(Decimal):
    """A `Decimal` that takes a float for the number that it was written as.

    A plain Decimal refuses `total * 1.2`, and finds that 0.10 is less than 0.1.
    """

    __slots__ = ()
    __hash__ = Decimal.__hash__

    __add__, __radd__ = _binary(operator.add)
    __sub__, __rsub__ = _binary(operator.sub)
    __mul__, __rmul__ = _binary(operator.mul)
    __truediv__, __rtruediv__ = _binary(operator.truediv)
    __floordiv__, __rfloordiv__ = _binary(operator.floordiv, lambda a, b: _floored(a, b)[0])
    __mod__, __rmod__ = _binary(operator.mod, lambda a, b: _floored(a, b)[1])
    __pow__, __rpow__ = _binary(operator.pow)  # type: ignore[assignment]
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __neg__, __pos__ = _keeping_type(Decimal.__neg__), _keeping_type(Decimal.__pos__)
    __abs__, __round__ = _keeping_type(Decimal.__abs__), _keeping_type(Decimal.__round__)
    quantize = _keeping_type(Decimal.quantize)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __index__(self) -> int:
        """The value as an integer, so that a count from a column with no places will do for `range`."""
        if self.as_tuple().exponent != 0:
            raise TypeError(f"The decimal {self} cannot be interpreted as an integer")
        return int(self)

    def __format__(self, spec: str, /) -> str:  # type: ignore[override]
        if spec.endswith("d") and self.is_integer():
            return format(int(self), spec)
        return super().__format__(spec)

    def is_integer(self) -> bool:
        return bool(self == self.to_integral_value())

    def rint(self) -> DecimalScalar:
        """Round to a whole number. numpy calls this to round an array of objects."""
        return DecimalScalar(self.to_integral_value())

    def round(self, decimals: int = 0, out: None = None) -> Any:
        """Round as numpy's numbers do, so that `column.sum().round(2)` works."""
        return round(self, decimals)

    def item(self) -> DecimalScalar:
        """The value as a Python object, as `item` gives for numpy's numbers."""
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        """Apply one of numpy's functions.

        It gets a float, but arithmetic with anything but floats stays exact.
        """
        if any(hasattr(value, "__pandas_priority__") for value in inputs):
            return NotImplemented
        if method == "__call__" and not kwargs:
            if ufunc in (np.absolute, np.negative):
                return abs(self) if ufunc is np.absolute else -self
            if ufunc in OPERATORS and all(isinstance(value, NUMBERS) for value in inputs):
                return OPERATORS[ufunc](*(v.item() if isinstance(v, np.generic) else v for v in inputs))
            if ufunc in OPERATORS and any(map(_is_column_of_integers, inputs)):
                return ufunc(*(v if v is self else pd.Series(v, dtype="decimal").array for v in inputs))
        is_exact = ufunc in OPERATORS and not any(np.asarray(value).dtype.kind == "f" for value in inputs)
        kind = object if is_exact else float
        given = (np.array(value, kind) if isinstance(value, Decimal) else value for value in inputs)
        return getattr(ufunc, method)(*given, **kwargs)
