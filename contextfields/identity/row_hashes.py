"""Hashes of a frame's rows, for finding the rows that repeat."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(frame: pd.DataFrame) -> NDArray[np.uint64] | None:
    """A hash for each row, equal for equal rows. None if some cells cannot be compared."""
    hashes = np.zeros(len(frame), np.uint64)
    for _, column in frame.items():
        if (codes := codes_of(column)) is None:
            return None
        mix_into(hashes, codes)
    return hashes


def is_plain_dtype(dtype: object) -> bool:
    """Whether each value is eight bytes that can serve as its code."""
    return isinstance(dtype, np.dtype) and dtype.kind in "iufmM" and dtype.itemsize == 8


def codes_of(column: pd.Series[Any]) -> NDArray[np.uint64] | None:
    """A number for each cell, equal for equal cells."""
    if is_plain_dtype(column.dtype):
        values = column.to_numpy()
        return np.ascontiguousarray(values + 0.0 if values.dtype.kind == "f" else values).view(np.uint64)
    try:
        return pd.factorize(column)[0].astype(np.uint64)
    except (TypeError, NotImplementedError, UnicodeError):
        return None


def mix_into(hashes: NDArray[np.uint64], codes: NDArray[np.uint64]) -> None:
    hashes ^= codes
    for _ in range(2):
        hashes *= _MIXER
        hashes ^= hashes >> np.uint64(32)
