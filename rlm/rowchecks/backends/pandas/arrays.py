"""Lets the rules for a Series serve for an index, and for an array that holds a column."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rlm.rowchecks.backends.pandas.columns import is_vector
from rlm.rowchecks.calls import Call
from rlm.rowchecks.traces import TracedValue

_REORDERING = ("[]", "unique", "sort", "argsort", "sort_values", "take", "flip", "roll", "permutation")


def with_series(call: Call) -> Call:
    index = next((given.value.index for given in call.operands if is_vector(given.value)), None)
    on, args, result = (
        call.on and _wrapped(call.on, index),
        [_wrapped(given, index) for given in call.args],
        call.result,
    )
    if on is None and args and is_vector(args[0].value):
        on, args = args[0], args[1:]
    if on and is_vector(on.value) and _is_flat(result, len(on.value)) and call.name not in _REORDERING:
        result = _series(result, on.value.index)
    if call.name == "[]" and on and call.on and on.value is not call.on.value:
        on = replace(on, via="iloc")  # An array is indexed by place.
    return replace(call, on=on, args=args, result=result)


def _wrapped(traced: TracedValue, index: pd.Index[Any] | None) -> TracedValue:
    if not traced.trace.rows or not _is_flat(traced.value, traced.trace.rows.count):
        return traced
    return replace(traced, value=_series(traced.value, index))


def _is_flat(value: object, length: int) -> bool:
    return isinstance(value, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray) and value.shape == (
        length,
    )


def _series(values: Any, index: pd.Index[Any] | None) -> pd.Series[Any]:
    flat = values.to_flat_index() if isinstance(values, pd.Index) else values
    series: pd.Series[Any] = pd.Series(
        flat, index if index is not None and len(index) == len(flat) else None, copy=False
    )
    return series
