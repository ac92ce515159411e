"""Keeps pandas objects independent once they are unpickled.

pandas lets `t` and `t.dropna()` share an array, and copies it at the first write because it knows who else
holds it. A pickle keeps the sharing but not that knowledge, so a write to one would reach the other.
"""

from collections.abc import Iterable, Iterator
from typing import Any

_INNER_ARRAYS = ("_ndarray", "_data", "_mask", "_left", "_right", "_sparse_values")
"""Where pandas' extension arrays keep what a write changes."""


def track_sharing(objects: Iterable[object]) -> None:
    """Tell pandas which of the frames, series and indexes among `objects` share memory."""
    import pandas as pd
    from pandas._libs.internals import BlockValuesRefs  # type: ignore[import-not-found]

    holders: dict[int, Any] = {}
    for held in objects:
        if isinstance(held, pd.DataFrame | pd.Series):
            holders.update((id(block), block) for block in held._mgr.blocks)
        elif isinstance(held, pd.Index) and not isinstance(held, pd.RangeIndex | pd.MultiIndex):
            holders[id(held)] = held
    for group in _groups(holders.values()):
        references = BlockValuesRefs()
        for holder in group:
            if isinstance(holder, pd.Index):
                holder._references = references  # type: ignore[attr-defined]
                references.add_index_reference(holder)
            else:
                holder.refs = references
                references.add_reference(holder)


def _groups(holders: Iterable[Any]) -> list[list[Any]]:
    """Groups the objects that share an array, directly or through one another."""
    by_array: dict[int, list[Any]] = {}
    arrays_of: dict[int, list[int]] = {}
    for holder in holders:
        values = holder.values if hasattr(holder, "refs") else holder._data
        arrays_of[id(holder)] = arrays = [id(array) for array in _arrays(values)]
        group, *others = {
            id(known): known for array in arrays if (known := by_array.get(array))
        }.values() or [[]]
        for member in (holder, *(member for other in others for member in other)):
            group.append(member)
            by_array.update(dict.fromkeys(arrays_of[id(member)], group))
    return [group for group in {id(group): group for group in by_array.values()}.values() if len(group) > 1]


def owner_of(array: Any) -> Any:
    """The array in whose memory this one lies."""
    import numpy as np

    while True:
        base = array.base
        base = base.base if type(base).__name__ == "DummyArray" else base  # As `as_strided` leaves it.
        if not isinstance(base, np.ndarray):
            return array
        array = base


def _arrays(values: Any) -> Iterator[Any]:
    import numpy as np

    yield owner_of(values) if isinstance(values, np.ndarray) else values
    for name in () if isinstance(values, np.ndarray) else _INNER_ARRAYS:
        if (inner := getattr(values, name, None)) is not None:
            yield from _arrays(inner)
