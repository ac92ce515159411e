"""What a plain pickle forgets of built-in values: the order of a set, and which NaN is which.

The pickler hands neither to `reducer_override`, so they are stored as persistent ids: a module's name for its
own NaN, an integer for any other, and a tuple for a set. These forms are part of the stored format.
"""

import functools
import io
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs

_WATCHED = frozenset({float, set, frozenset, bytearray})
_TRIES, _MOST_INSERTIONS = 60, 3_000_000
"""Bounds on the search for a set's order."""


@dataclass
class Met:
    """What a pickler has met, and the pickle's own memo does not show."""

    arrays: list[Any] = field(default_factory=list)
    sets: list[object] = field(default_factory=list)
    buffers: list[object] = field(default_factory=list)
    """The writable buffers that are not arrays."""
    losses: set[str] = field(default_factory=set)
    """How the value will differ once it is restored, each in words that follow its name."""


def persistent_ids(met: Met) -> Callable[[Any], object]:
    """A `persistent_id` for one pickle."""
    own_nans = {id(getattr(sys.modules.get("numpy"), "nan", math.nan)): "numpy", id(math.nan): "math"}
    numbers: dict[int, int] = {}

    def persistent_id(value: Any) -> object:
        if (kind := type(value)) not in _WATCHED:
            return None
        if kind is float:  # A NaN equals nothing, so a dict or a list finds only the very same one.
            return None if value == value else own_nans.get(id(value)) or int(math.copysign(id(value), value))
        if kind is bytearray:
            met.buffers.append(value)
            return None
        if len(value) < 2:
            return None
        if id(value) in numbers:
            return numbers[id(value)], kind is frozenset
        numbers[id(value)] = number = len(numbers)
        met.sets.append(value)
        return number, kind is frozenset, *value

    return persistent_id


class Loader:
    """Loads the parcels of one snapshot, which have their NaNs in common."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._nans: dict[int, object] = {}
        self.has_reordered = False
        """Whether a set of the last parcel could not be given its order back."""
        pickles.BUILDERS.update(nan=self.same_nan, pieces=self._joined)

    def load(self, parcel: pickles.Parcel) -> Any:
        self.has_reordered = False
        return pickles.unpack(parcel, self._blobs, verify=True, kind=functools.partial(_Unpickler, self))

    def same_nan(self, identity: int, copy: object) -> object:
        """Gives the first copy of a NaN for all that were that one object."""
        return self._nans.setdefault(identity, copy)

    def _joined(self, *pieces: Any) -> list[Any]:
        lists = (part if type(part) is list else _Unpickler(self, io.BytesIO(part)).load() for part in pieces)
        return [item for items in lists for item in items]


class _Unpickler(pickles.Unpickler):
    def __init__(self, loader: Loader, stream: Any, buffers: Any = None) -> None:
        super().__init__(stream, buffers=buffers)
        self._loader = loader
        self._sets: dict[int, Any] = {}

    def persistent_load(self, stored: Any) -> Any:
        if isinstance(stored, str):
            return super().persistent_load(stored)
        if isinstance(stored, int):
            return self._loader.same_nan(stored, math.copysign(math.nan, stored))
        number, is_frozen, *items = stored
        if not items:  # A further reference, which comes first if it is from one of the set's own items.
            return self._sets[number] if is_frozen else self._sets.setdefault(number, set())
        kind = frozenset if is_frozen else set
        found = kind(items) if self._loader.has_reordered else _in_order(kind, items)
        if (restored := self._sets.setdefault(number, found)) is not found:
            restored.update(found)
        self._loader.has_reordered |= bool(_first_difference(restored, items))
        return restored


def _in_order(kind: Callable[[Any], Any], items: list[Any]) -> Any:
    """A set that goes through `items` in their order, if one is found.

    The order depends on the size of the set's table, and on which of two colliding items came first. So
    both sizes that Python usually picks are tried, and an item that is out of place is inserted last.
    """
    orders = [list(items), list(items)]
    sources: tuple[Callable[[Any], Any], ...] = (iter, dict.fromkeys)
    for attempt in range(max(1, min(_TRIES, _MOST_INSERTIONS // (2 * len(items))))):
        for order, source in zip(orders, sources, strict=True):
            found = kind(source(order))
            if not (pair := _first_difference(found, items)):
                return found
            late = pair[attempt % 2]
            order[:] = [*(item for item in order if item is not late), late]
    return found


def _first_difference(found: Any, items: list[Any]) -> tuple[Any, Any] | None:
    return next((pair for pair in zip(found, items, strict=False) if pair[0] is not pair[1]), None)
