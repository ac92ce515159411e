"""Pickles variables for a snapshot, keeping functions tied to the live namespace."""

import functools
import itertools
import pickle
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

from contextfields import portable
from contextfields.kinds import is_a
from rlm_kernels.guest.failed import Failed
from rlm_kernels.pickles import BUILDERS, Pickler, rebuild

_FUNCTION_STATE = ("__defaults__", "__kwdefaults__", "__dict__", "__annotations__", "__qualname__", "__doc__")


class SnapshotPickler(Pickler):
    """Plain cloudpickle would freeze a copy of every global that a function names."""

    def __init__(
        self, namespace: dict[str, Any], arrays: Mapping[int, Any], *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._namespace, self._arrays = namespace, arrays

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is types.FunctionType and value.__globals__ is self._namespace:
            state = {name: getattr(value, name) for name in _FUNCTION_STATE}
            parts = ("function", value.__code__, value.__name__, value.__closure__)
            return rebuild, parts, state, None, None, _SET_STATE
        if kind is types.CellType:  # One by one, so that closures which share a cell still do.
            return rebuild, ("cell",), _cell_state(value), None, None, _SET_STATE
        if kind is functools._lru_cache_wrapper and value.__module__ == "__main__":
            return rebuild, ("cached", value.__wrapped__, value.cache_parameters())
        if self._arrays and kind is sys.modules["numpy"].ndarray:
            whole = self._arrays.get(id(_owner(value)))
            if whole is not None and (view := _reduce_view(value, whole)):
                return view
        if "dask" in sys.modules and (graph := _reduce_dask(value)):
            return graph
        if kind.__name__ == "CallbackRegistry" and is_a(value, "matplotlib.cbook", "CallbackRegistry"):
            return _reduce_callbacks(value)
        if (recipe := portable.recipe(value)) is not None:
            return rebuild, ("lazy", recipe)
        return super().reducer_override(value)


def _reduce_dask(value: Any) -> Any:
    """A graph is kept without what Dask has cached on it, or computing it would pass for a change."""
    if is_a(value, "distributed", "Future"):
        raise pickle.PicklingError("it refers to data that the cluster holds only for this kernel")
    if not is_a(value, "dask._expr", "Expr"):
        return None
    build, (*parts, _) = value.__reduce__()
    return build, (*parts, {})


def _reduce_callbacks(registry: Any) -> Any:
    """matplotlib reads its counter by advancing it, so that a figure would differ at every look."""
    reduced = registry.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    if isinstance(count := reduced[2].get("_cid_gen"), int):
        registry._cid_gen = itertools.count(count)
    return reduced


def _cell_state(cell: types.CellType) -> dict[str, Any]:
    try:
        return {"cell_contents": cell.cell_contents}
    except ValueError:
        return {}


def whole_arrays(variables: Iterable[Any]) -> dict[int, Any]:
    """For each piece of memory, the largest array variable in it. Views come back as views of that one."""
    numpy = sys.modules.get("numpy")
    arrays = [value for value in variables if numpy and type(value) is numpy.ndarray]
    usable = (
        one for one in arrays if one.flags.c_contiguous and one.flags.writeable and not one.dtype.hasobject
    )
    return {id(_owner(array)): array for array in sorted(usable, key=lambda array: array.nbytes)}


def _owner(array: Any) -> Any:
    while type(array.base) is type(array):
        array = array.base
    return array


def _reduce_view(view: Any, whole: Any) -> Any:
    from numpy.lib.array_utils import byte_bounds

    (start, end), (low, high) = byte_bounds(whole), byte_bounds(view)
    stands_for_dates = whole.dtype.kind in "mM" and view.dtype.kind == "i"  # As parcels store them.
    if view is whole or view.size == 0 or low < start or high > end or stands_for_dates:
        return None
    offset = view.__array_interface__["data"][0] - start
    return rebuild, ("view", whole, view.shape, view.dtype, offset, view.strides)


def _build_view(base: Any, shape: Any, dtype: Any, offset: int, strides: Any) -> Any:
    import numpy as np

    return np.ndarray(shape, dtype, base, offset, strides)


def _set_state(target: object, state: dict[str, Any]) -> None:
    for name, value in state.items():
        setattr(target, name, value)


_SET_STATE = functools.partial(rebuild, "state")


def register_builders(namespace: dict[str, Any]) -> None:
    BUILDERS.update(
        function=lambda code, name, closure: types.FunctionType(code, namespace, name, None, closure),
        cell=types.CellType,
        cached=lambda function, parameters: functools.lru_cache(**parameters)(function),
        state=_set_state,
        view=_build_view,
        lazy=portable.revive,
        failed=Failed,
    )
