"""Pickles variables for a snapshot, keeping functions tied to the live namespace."""

import array as arrays
import copyreg
import enum
import functools
import itertools
import pickle
import sys
import types
from collections import Counter
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from contextfields.support.kinds import is_a
from contextfields.values import portable
from rlm_kernels.guest.failed import Failed
from rlm_kernels.guest.snapshots import array_views, attributes, migrations, singletons
from rlm_kernels.guest.snapshots.identities import Met, persistent_ids
from rlm_kernels.guest.snapshots.kinds import Kind, kind_of
from rlm_kernels.pickles import BUILDERS, Pickler, rebuild

_NUMEROUS = frozenset({"Timestamp", "Decimal", "datetime", "date", "float64", "int64"})
REORDERED = "may go through a set in another order"
_FUNCTION_STATE = ("__defaults__", "__kwdefaults__", "__dict__", "__annotations__", "__qualname__", "__doc__")


class SnapshotPickler(Pickler):
    """Pickles variables so that they behave the same after a restore.

    Plain cloudpickle would freeze a copy of every global that a function names.
    """

    def __init__(
        self,
        namespace: dict[str, Any],
        *args: Any,
        met: Met | None = None,
        windows: array_views.Windows | None = None,
        together: Collection[object] = (),
        **kwargs: Any,
    ) -> None:
        """The arrays of `windows` go on sharing their memory. `together` are a joint pickle's values."""
        # cloudpickle's is a chain of dicts, which costs Python calls for each object.
        self.dispatch_table = {k: v for table in Pickler.dispatch_table.maps[::-1] for k, v in table.items()}
        super().__init__(*args, **kwargs)
        self._namespace, self._met, self._windows = namespace, met or Met(), windows
        self._is_joint = bool(together)
        self._dicts = {id(value) for value in together if type(value) is dict}
        self._lent: set[int] = set()
        self.persistent_id = persistent_ids(self._met)

    def reducer_override(self, value: Any) -> Any:
        if (kind := type(value)).__name__ in _NUMEROUS and kind_of(kind) is Kind.CONSTANT:
            is_nan = value.is_nan() if kind is Decimal else kind.__name__ == "float64" and value != value
            return self._reduce_nan(value) if is_nan else NotImplemented
        if array_views.is_array(value):
            return self._reduce_array(value)
        if kind.__name__.endswith("Block") and is_a(value, "pandas._libs.internals", "Block"):
            return self._reduce_block(value)
        if kind.__name__ in singletons.CLASS_NAMES and (name := singletons.name_of(value)):
            return rebuild, ("singleton", name)
        if kind is types.FunctionType and value.__globals__ is self._namespace:
            state = {name: getattr(value, name) for name in _FUNCTION_STATE}
            parts = ("function", value.__code__, value.__name__, value.__closure__)
            return rebuild, parts, state, None, None, _SET_STATE
        if kind is types.CellType:  # One by one, so that closures which share a cell still do.
            return rebuild, ("cell",), _cell_state(value), None, None, _SET_STATE
        if kind is functools._lru_cache_wrapper and value.__module__ == "__main__":
            self._met.losses.update(["starts with an empty cache"] if value.cache_info().currsize else ())
            own = {name: held for name, held in vars(value).items() if name != "cache_parameters"}
            return rebuild, ("cached", value.__wrapped__, value.cache_parameters()), own
        if kind is functools.cached_property:  # Before Python 3.12 it holds a lock.
            return kind, (value.func,), {"attrname": value.attrname}
        if isinstance(value, type) and value.__module__ == "__main__":
            return self._reduce_class(value)
        if "dask" in sys.modules and (graph := _reduce_dask(value)):
            return graph
        if kind.__name__ == "CallbackRegistry" and is_a(value, "matplotlib.cbook", "CallbackRegistry"):
            return _reduce_callbacks(value)
        if (recipe := portable.recipe(value)) is not None:
            return rebuild, ("lazy", recipe)
        return self._reduce_live(value) or super().reducer_override(value)

    def _reduce_live(self, value: Any) -> Any:
        """How to pickle an object whose usual pickle loses an attribute or a link to another.

        Gives None for the rest.
        """
        kind: Any = type(value)
        if kind.__module__ == "__main__" or kind is types.SimpleNamespace:
            if self._dicts and id(getattr(value, "__dict__", None)) in self._dicts:
                self._met.losses.add("no longer has an object and its vars() tied together")
            is_usual = kind.__reduce__ is object.__reduce__ or isinstance(
                value, enum.Enum | types.SimpleNamespace
            )
            return None if is_usual else self._with_attributes(value)
        if kind in attributes.LIVE_VIEWS:
            return attributes.reduce_view(value)
        if kind.__name__ in ("DataFrame", "Series") and is_a(value, "pandas", "DataFrame", "Series"):
            return attributes.reduce_table(value, shares_attrs=self._is_joint)
        if kind is Counter or (kind.__name__.endswith("Index") and is_a(value, "pandas", "Index")):
            return self._with_attributes(value)
        if kind is arrays.array:
            self._met.buffers.append(value)
        elif kind is memoryview:
            self._met.losses.add("has bytes in place of a memoryview")
        elif kind.__name__ in ("void", "record") and is_a(value, "numpy", "void") and value.base is not None:
            self._met.losses.add("has a copy of a record, which no longer follows its array")
        return None

    def _with_attributes(self, value: Any) -> Any:
        if isinstance(value, set | frozenset) and len(value) > 1:
            self._met.losses.add(REORDERED)
        return attributes.reduce_with_attributes(value)

    def _reduce_nan(self, nan: Any) -> Any:
        """How to pickle a Decimal or numpy NaN so that it keeps its identity, as a float NaN does."""
        if id(nan) in self._lent:
            return NotImplemented
        self._lent.add(id(copy := type(nan)(str(nan))))
        return rebuild, ("nan", id(nan), copy)

    def _reduce_class(self, cls: type) -> Any:
        copyreg._slotnames(cls)  # type: ignore[attr-defined]  # Else its first instance's pickle would change it.
        reduced = super().reducer_override(cls)
        if not issubclass(cls, enum.Enum) or reduced is NotImplemented:
            return reduced
        build, parts, state, *_, set_state = reduced  # cloudpickle keeps only the members' values.
        own = {
            name: {key: held for key, held in vars(member).items() if not key.endswith("_")}
            for name, member in cls.__members__.items()
        }
        return build, parts, (set_state, state, own), None, None, functools.partial(rebuild, "enum")

    def _reduce_block(self, block: Any) -> Any:
        """How to pickle a pandas block that is a strided view. pandas would copy it, which would part it from
        its frame.
        """
        if not array_views.is_array(array := block.values) or array.flags.forc:
            return NotImplemented
        self._met.arrays.append(array)
        return block.__reduce__() if self._windows and self._windows.reduce(array) else NotImplemented

    def _reduce_array(self, array: Any) -> Any:
        if id(array) in self._lent:
            return NotImplemented
        self._met.arrays += array_views.parts_of(array)
        if getattr(array, "mode", "") in ("r+", "w+") and is_a(array, "numpy", "memmap"):
            self._met.losses.add("has a copy of a memmap, which no longer writes to its file")
        if self._windows and (window := self._windows.reduce(array)):
            return window
        if type(array) is getattr(sys.modules.get("numpy.ma"), "MaskedArray", None):
            self._lent.add(id(data := array.view(sys.modules["numpy"].ndarray)))
            return array_views.reduce_masked(array, data)
        if (reduced := super().reducer_override(array)) is not NotImplemented:
            self._lent.add(id(reduced[1][0]))  # Dates as integers: a view, but none of the user's.
        return reduced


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


def _set_state(target: object, state: dict[str, Any]) -> None:
    for name, value in state.items():
        setattr(target, name, value)


def _set_enum(cls: Any, stored: tuple[Any, Any, dict[str, dict[str, Any]]]) -> None:
    set_state, state, members = stored
    set_state(cls, state)
    for name, own in members.items():
        vars(cls[name]).update(own)


_SET_STATE = functools.partial(rebuild, "state")


def register_builders(namespace: dict[str, Any]) -> None:
    BUILDERS.update(
        function=lambda code, name, closure: types.FunctionType(code, namespace, name, None, closure),
        cell=types.CellType,
        cached=lambda function, parameters: functools.lru_cache(**parameters)(function),
        state=_set_state,
        enum=_set_enum,
        view=migrations.build_view,
        window=array_views.build_window,
        objects=array_views.build_objects,
        items=array_views.set_items,
        masked=array_views.build_masked,
        singleton=singletons.find,
        lazy=portable.revive,
        failed=Failed,
    )
