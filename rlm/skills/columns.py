"""Reads the amounts, dates and references in a table's columns, for the built-in skills.

Amounts are compared and summed as whole numbers of *units*, so no sum has a rounding error.
"""

import math
import re
from decimal import Decimal
from typing import Any

import pandas as pd

_PLACES = 4  # No currency has more.
UNITS_IN_ONE: int = 10**_PLACES
_NUMBER_KINDS = ("integer", "floating", "decimal", "mixed-integer-float")
_NO_REFERENCE = {"", "0", "n a", "na", "none", "null", "unknown"}


def column_of(table: pd.DataFrame, name: str, called: str = "table") -> pd.Series:
    """The table's only column of this name. `called` is the word for the table in an error."""
    if list(table.columns).count(name) != 1:
        raise ValueError(f"The {called} must have one column {name!r}, but there are: {list(table.columns)}")
    return table[name]


def require_numbers(column: pd.Series) -> None:
    """Refuses a column that holds anything besides numbers and missing values."""
    kind = pd.api.types.infer_dtype(given := column.dropna())
    if len(given) and kind not in _NUMBER_KINDS:
        raise TypeError(f"{column.name!r} holds {kind} values. Convert it to numbers first.")


def amounts_in_units(column: pd.Series) -> dict[int, int]:
    """The amount of each row that has one, in units, by the row's position."""
    require_numbers(column)
    given = column.reset_index(drop=True).dropna()
    values = given.tolist()
    if not all(map(math.isfinite, values)):
        raise ValueError(f"{column.name!r} holds an infinite amount.")
    if finer := sum(not math.isclose(value, round(value, _PLACES), abs_tol=1e-8) for value in values):
        print(f"{finer:,} values of {column.name!r} were rounded to {_PLACES} decimal places.")
    return dict(zip(given.index, map(to_units, values), strict=True))


def to_units(amount: object) -> int:
    """The nearest whole number of units to an amount."""
    return round(Decimal(str(amount)).scaleb(_PLACES))


def from_units(units: int) -> Decimal:
    """The exact amount that a number of units stands for."""
    return Decimal(units) / Decimal(UNITS_IN_ONE)


def day_numbers(dates: pd.Series) -> pd.Series:
    """Each date as the number of days since 1970 began, and NaN where it is missing."""
    if pd.api.types.is_numeric_dtype(dates) and dates.notna().any():
        raise TypeError(f"{dates.name!r} holds numbers. Convert it to dates first.")
    try:
        stamps = pd.to_datetime(dates, format="ISO8601")  # Other text could be day first or month first.
    except ValueError:
        raise ValueError(f"{dates.name!r} holds text that is not year first. Convert it to dates.") from None
    return (stamps.dt.tz_localize(None).dt.normalize() - pd.Timestamp(0)).dt.days.astype(float)


def text_of(value: Any) -> str:
    """A cell as text. A missing one is empty, and a whole number that pandas holds as a float has no `.0`."""
    if pd.isna(value):
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def reference_words(value: Any) -> tuple[str, ...]:
    """A reference as its words and numbers, less case and leading zeros. One such as `n/a` has none."""
    found = re.findall(r"[^\W\d_]+|\d+", text_of(value).casefold())
    words = tuple(word.lstrip("0") or "0" for word in found)
    return () if " ".join(words) in _NO_REFERENCE else words
