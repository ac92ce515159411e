"""Importing this has pandas treat our decimals as numbers where an extension type has no say.

Each wrapper passes a call on as it is, unless that call holds a `DecimalScalar` or a decimal column.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal, getcontext
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd
from pandas._libs import lib
from pandas.api.types import is_float_dtype, is_list_like
from pandas.core import algorithms
from pandas.core.dtypes import cast
from pandas.core.internals import blocks, managers  # type: ignore[import-not-found]

from contextfields.decimals import operands, scaled
from contextfields.decimals.array import DecimalArray, DecimalDtype
from contextfields.decimals.scalar import NUMBERS, DecimalScalar

_CELLS = (*NUMBERS, NoneType, type(pd.NA))


def _wraps(name: str, *holders: Any) -> Callable[[Callable[..., Any]], None]:
    """Put the decorated function in the place of pandas' own, which becomes its first argument."""

    def install(wrapper: Callable[..., Any]) -> None:
        original = getattr(holders[0], name)

        @functools.wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        for holder in holders:
            setattr(holder, name, wrapped)

    return install


def _are_decimals(values: Any) -> bool:
    """Whether these are loose cells that hold nothing but numbers, and at least one of ours."""
    is_vector = isinstance(values, np.ndarray) and values.dtype == object and values.ndim == 1
    if not (is_vector or isinstance(values, list | tuple)) or not len(values):
        return False
    kinds = set(map(type, values)) if isinstance(values[0], _CELLS) else set()
    return DecimalScalar in kinds and bool not in kinds and all(issubclass(kind, _CELLS) for kind in kinds)


def _is_cut_short(cell: Any) -> bool:
    """Whether it is a quotient that does not end, as most means are."""
    return isinstance(cell, Decimal) and len(cell.as_tuple().digits) == getcontext().prec


def _floats(values: Any) -> Any:
    """The values as floats, or None if a sum of those could lose a cent."""
    floats = operands.as_floats(values)
    size = np.abs(floats).sum(where=np.isfinite(floats))
    return None if scaled.floats_could_lose_a_cent(size, np.size(floats)) else floats


@_wraps("maybe_convert_objects", lib)
def _infer_column(original: Any, *args: Any, **options: Any) -> Any:
    """Make a decimal column of loose decimals, as in `pd.DataFrame(records)`.

    This applies wherever pandas would make a column of its own `Period`s.
    """
    cells = original(*args, **options)
    if not options.get("convert_non_numeric") or not _are_decimals(cells):
        return cells
    if not any(map(_is_cut_short, cells)) and (exact := operands.exactly(cells)):
        with suppress(scaled.TooManyDigitsError):
            return DecimalArray(exact.to_arrow())
    if (floats := _floats(cells)) is not None:
        return floats.copy()
    column = DecimalArray._from_sequence(cells)
    return column if isinstance(column, DecimalArray) else cells


@_wraps("convert", blocks.Block)
def _infer_columns(original: Any, block: Any) -> Any:
    """Infer decimal columns in `apply(axis=1)` and `infer_objects`.

    Left alone, they give up when no column gains one of numpy's types.
    """
    if (
        block.is_object
        and block.ndim == 2
        and len(block.values) > 1
        and any(map(_are_decimals, block.values))
    ):
        return block.split_and_operate(original)
    return original(block)


@_wraps("infer_dtype_from_scalar", cast)
def _infer_scalar(original: Any, value: Any) -> Any:
    """Give a decimal its own dtype where it fills a column, as in `frame["total"] = total`."""
    if not isinstance(value, DecimalScalar):
        return original(value)
    column = pd.Series([value])
    return column.dtype, column[0]


@_wraps("np_can_hold_element", cast, blocks, managers)
def _store_among_numbers(original: Any, dtype: np.dtype[Any], value: Any) -> Any:
    """Let decimals be stored in a column of floats or integers, as in `frame.loc[rows, "fee"] = decimals`."""
    is_ours = dtype.kind in "fiu" and (
        isinstance(value, DecimalScalar | DecimalArray) or _are_decimals(value)
    )
    floats = _floats(value) if is_ours else None
    return original(dtype, value if floats is None else floats)


@_wraps("isin", algorithms)
def _find_among_floats(original: Any, comps: Any, values: Any) -> Any:
    """Let `floats.isin(cells)` find decimals. A hash table would miss 19.99, whose float is a little less."""
    if is_float_dtype(getattr(comps, "dtype", object)) and is_list_like(values):
        if isinstance(getattr(values, "dtype", None), DecimalDtype):
            values = operands.as_floats(values)
        elif getattr(values, "dtype", np.dtype(object)) == np.dtype(object):
            values = values if hasattr(values, "__len__") else list(values)
            if DecimalScalar in map(type, values):
                values = [float(value) if isinstance(value, Decimal) else value for value in values]
    return original(comps, values)


@_wraps("select_dtypes", pd.DataFrame)
def _select_with_floats(original: Any, frame: pd.DataFrame, include: Any = None, exclude: Any = None) -> Any:
    """Select decimal columns along with float64 ones, unless the call names the decimal dtype itself."""
    if not any(isinstance(dtype, DecimalDtype) for dtype in frame.dtypes):
        return original(frame, include, exclude)
    wanted, unwanted = (
        list(kinds) if is_list_like(kinds) else [] if kinds is None else [kinds]
        for kinds in (include, exclude)
    )
    if not any(kind is DecimalDtype or DecimalDtype() == kind for kind in (*wanted, *unwanted)):
        for kinds in (unwanted, wanted):
            if kinds and not original(pd.DataFrame([0.0]), kinds).empty:
                kinds.append(DecimalDtype())
                break
    return original(frame, wanted, unwanted)
