"""Exact sums, running sums and quantiles of the groups of a column.

`ids` gives each row's group, from 0 to `count` - 1, or -1 for a row in no group.
"""

from __future__ import annotations

from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contextfields.decimals import arithmetic
from contextfields.decimals.scaled import Scaled, from_objects

Ids = NDArray[np.intp]


def ordinals(column: Scaled) -> NDArray[np.float64]:
    """Floats that are ordered and equal exactly as the values are, and NaN where one is missing."""
    units = column.units if column.largest <= 2**53 else np.unique(column.units, return_inverse=True)[1]
    return np.where(column.missing, np.nan, units.astype(np.float64))


def sizes(wanted: NDArray[np.bool_], ids: Ids, count: int) -> NDArray[np.intp]:
    """How many of the wanted rows each group has."""
    return np.bincount(ids[wanted & (ids >= 0)], minlength=count)


def without(column: Scaled, missing: NDArray[np.bool_]) -> Scaled:
    return Scaled(np.where(missing, 0, column.units), column.places, column.missing | missing)


def sums(column: Scaled, ids: Ids, count: int) -> Scaled:
    units = column.with_room(column.largest * len(ids))
    totals = np.zeros(count + 1, units.dtype)  # The last takes the rows that are in no group.
    np.add.at(totals, ids, units)
    return Scaled(totals[:count], column.places, np.zeros(count, bool))


def running_sums(column: Scaled, ids: Ids, *, skipna: bool) -> Scaled:
    missing = column.missing if skipna else _running(column.missing.astype(np.int64), ids) > 0
    totals = _running(column.with_room(column.largest * len(ids)), ids)
    return without(Scaled(totals, column.places, missing), missing | (ids < 0))


def _running(units: NDArray[Any], ids: Ids) -> NDArray[Any]:
    order = np.argsort(ids, kind="stable")
    in_order, groups = units[order], ids[order]
    totals = np.cumsum(in_order)
    running = np.empty_like(totals)
    running[order] = totals - (totals - in_order)[np.searchsorted(groups, groups)]
    return running


def quantiles(column: Scaled, ids: Ids, count: int, share: float, interpolation: str = "linear") -> Scaled:
    """Each group's value at that `share` of the way from its least to its greatest."""
    rows = np.flatnonzero(~column.missing & (ids >= 0))
    if not len(rows):
        return Scaled(np.zeros(count, np.int64), column.places, np.ones(count, bool))
    rows = rows[np.lexsort((ordinals(column)[rows], ids[rows]))]
    size = sizes(~column.missing, ids, count)
    last = Scaled(np.maximum(size - 1, 0), 0, size == 0)
    position = arithmetic.multiply(last, from_objects([Decimal(f"{share:.15g}")]))
    step = 10**position.places
    below, past = position.units // step, position.units % step
    if interpolation != "linear":
        nearest = position.at(0).units - below
        halves = {"lower": 0 * past, "higher": 2 * (past > 0), "midpoint": past > 0, "nearest": 2 * nearest}
        past, position = halves[interpolation] * 5, Scaled(position.units, 1, position.missing)
    first = np.minimum(np.cumsum(size) - size + below.astype(np.intp), len(rows) - 1)
    low, high = column.take(rows[first]), column.take(rows[first + (past > 0)])
    part = arithmetic.multiply(arithmetic.subtract(high, low), Scaled(past, position.places, size == 0))
    return arithmetic.add(low, part).trimmed(column.places)
