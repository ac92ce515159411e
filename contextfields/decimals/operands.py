"""Whatever a decimal column is combined with, as exact decimals or else as floats."""

from __future__ import annotations

from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_numeric_dtype

from contextfields.decimals import scaled
from contextfields.decimals.scalar import NUMBERS, as_decimal
from contextfields.decimals.scaled import Scaled, TooManyDigitsError


def exactly(values: Any) -> Scaled | None:
    """The values as exact decimals.

    It is None unless each is missing, an integer, a decimal or a float as it was written.
    """
    values = values if hasattr(values, "dtype") else np.array(list(values), object)
    if values.dtype.name == "decimal":
        return scaled.from_arrow(values.__arrow_array__())
    if values.dtype.kind == "f":
        return scaled.from_floats(as_floats(values))
    if values.dtype.kind in "iub":
        missing = np.asarray(pd.isna(values))
        filled = values.fillna(values.dtype.type(0)) if missing.any() else values
        return scaled.from_integers(np.asarray(filled), missing)
    present = (value for value in values if not pd.isna(value))
    if all(isinstance(value, NUMBERS) and as_decimal(value) is not None for value in present):
        with suppress(TooManyDigitsError):
            return scaled.from_objects(values)
    return None


def as_floats(value: Any) -> Any:
    """Numbers as floats. Anything else is left as it is, for numpy to refuse."""
    if isinstance(value, Decimal):
        return float(value)
    if not is_list_like(value):
        return value
    cells = pd.Series(value, dtype=getattr(value, "dtype", object), copy=False)
    if is_numeric_dtype(cells) or all(isinstance(cell, NUMBERS) for cell in cells.dropna()):
        return cells.to_numpy(float, na_value=np.nan)
    return value
