"""Rounding, equality and text for the figures of a formula, where a float's last bits would decide.

A figure is taken as the decimal that it stands for, so FLOOR(2.3, 0.1) is 2.3. Spreadsheets mostly do the
same, but not always, and not all alike. So each such close call can also be made by the float's own bits,
which shows the results that turn on it.
"""

import math
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_FLOOR, ROUND_HALF_UP, ROUND_UP, Decimal
from functools import partial
from typing import Any

NOISE = 1e-9
"""Sums of amounts leave less than this where they cancel."""
_FINEST_STEP = 1e-6
"""On a finer one, what looks like noise may be meant."""

Error = dict[str, str]
"""As the library gives it, such as {"type": "Error", "kind": "Div"}."""
_Rule = Callable[[Decimal, Decimal], Decimal | Error]


def meant(figure: float) -> float:
    """The figure without the noise of the arithmetic that gave it."""
    return round(float(f"{figure:.15g}"), 9)


def as_text(figure: float) -> str | None:
    """A figure as a spreadsheet writes it within text. None where a spreadsheet may choose an exponent."""
    if figure and not 1e-6 <= abs(figure) < 1e15:
        return None
    return format(Decimal(f"{figure + 0.0:.15g}"), "f")


class Arithmetic:
    """The functions that stand in for the library's own, for one evaluation of a workbook.

    Attributes:
        by_bits: Close calls go by the float's bits.
        had_close_call: Some result would have been another with the opposite `by_bits`.
    """

    def __init__(self, *, by_bits: bool) -> None:
        self.by_bits, self.had_close_call = by_bits, False

    def functions(self) -> dict[str, Callable[..., Any]]:
        to_places = {
            "ROUND": ROUND_HALF_UP,
            "ROUNDUP": ROUND_UP,
            "ROUNDDOWN": ROUND_DOWN,
            "TRUNC": ROUND_DOWN,
        }
        by_step: dict[str, _Rule] = {
            "FLOOR": partial(_to_multiple, ROUND_FLOOR),
            "CEILING": partial(_to_multiple, ROUND_CEILING),
            "MROUND": _to_nearest_multiple,
            "MOD": _remainder,
        }
        return {
            **{name: partial(self._to_places, rounding) for name, rounding in to_places.items()},
            **{name: partial(self._by_step, rule) for name, rule in by_step.items()},
            "INT": partial(self._to_places, ROUND_FLOOR),
            "IS_NEAR": self._is_near,
        }

    def _is_near(self, left: Any, right: Any) -> bool:
        """Whether two figures are equal but for noise, as 0.1 + 0.2 and 0.3 are. An empty cell is 0."""
        left, right = (0.0 if value is None else value for value in (left, right))
        if not (is_figure(left) and is_figure(right)) or left == right:
            return False
        if not math.isclose(left, right, rel_tol=2e-15, abs_tol=NOISE) or (left % 1 == right % 1 == 0):
            return False
        self.had_close_call = True
        return not self.by_bits

    def _to_places(self, rounding: str, figure: Any, places: Any = 0) -> float | Error:
        if isinstance(places, dict):
            return places
        step = float(f"1e{-int(meant(float(places or 0)))}")
        return self._by_step(partial(_to_multiple, rounding), figure, step, is_power_of_ten=True)

    def _by_step(
        self, rule: _Rule, figure: Any, step: Any, *, is_power_of_ten: bool = False
    ) -> float | Error:
        if errors := [value for value in (figure, step) if isinstance(value, dict)]:
            return errors[0]
        figure, step = float(figure or 0), float(step or 0)
        decimal_step = Decimal(f"{step:.15g}")
        written = repr(meant(figure)) if abs(step) >= _FINEST_STEP else f"{figure:.15g}"
        in_decimals = rule(Decimal(written), decimal_step)
        in_bits = rule(Decimal(figure), decimal_step if is_power_of_ten else Decimal(step))
        if isinstance(in_decimals, dict):
            return in_decimals
        if isinstance(in_bits, dict) or abs(in_decimals - in_bits) * 2 <= abs(decimal_step):
            return float(in_decimals)
        self.had_close_call = True
        return float(in_bits if self.by_bits else in_decimals)


def is_figure(value: Any) -> bool:
    return type(value) in (int, float)


def _to_multiple(rounding: str, figure: Decimal, step: Decimal) -> Decimal | Error:
    if not figure or not step:
        return _error("Div") if figure and rounding == ROUND_FLOOR else Decimal(0)
    if step < 0 < figure:
        return _error("Num")
    return (figure / step).to_integral_value(rounding) * step


def _to_nearest_multiple(figure: Decimal, step: Decimal) -> Decimal | Error:
    return _error("Num") if figure * step < 0 else _to_multiple(ROUND_HALF_UP, figure, step)


def _remainder(figure: Decimal, step: Decimal) -> Decimal | Error:
    return figure - (figure / step).to_integral_value(ROUND_FLOOR) * step if step else _error("Div")


def _error(kind: str) -> Error:
    return {"type": "Error", "kind": kind}
