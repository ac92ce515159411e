"""Arrays that share memory. A pickle would give each its own, so they are stored as windows on one."""

import functools
from collections.abc import Iterable
from typing import Any

from contextfields.support.kinds import is_a
from rlm_kernels.copy_on_write import owner_of
from rlm_kernels.pickles import rebuild


def is_array(value: object) -> bool:
    return is_a(value, "numpy", "ndarray")


def parts_of(array: Any) -> list[Any]:
    """An array, and its mask if it has one, since a mask can be a view too."""
    has_mask = is_a(array, "numpy.ma", "MaskedArray") and is_array(array._mask)
    return [array, array._mask] if has_mask else [array]


def buffer_under(array: Any) -> object:
    """The buffer that `np.frombuffer` made this array from, or None."""
    base = owner_of(array).base
    return base.obj if isinstance(base, memoryview) else base


class Windows:
    def __init__(self, arrays: Iterable[Any]) -> None:
        by_owner: dict[int, dict[int, Any]] = {}
        for array in arrays:
            by_owner.setdefault(id(owner_of(array)), {})[id(array)] = array
        shared = [list(some.values()) for some in by_owner.values() if len(some) > 1]
        self._memory = {id(owner_of(some[0])): _flat(owner_of(some[0])) for some in shared}
        self.detached = [array for some in shared for array in some if not self._fits(array)]
        """The arrays that share memory now, and will not after a restore."""

    def __bool__(self) -> bool:
        return bool(self._memory)

    def reduce(self, array: Any) -> Any:
        """How to pickle an array as a window on shared memory, or None for one that is pickled as usual."""
        if not self._fits(array):
            return None
        if array is (memory := self._memory[id(owner_of(array))]):
            return _reduce_objects(memory) if memory.dtype.kind == "O" else None
        offset = _address(array) - _address(memory)
        window = (memory, array.shape, array.dtype, offset, array.strides, array.flags.writeable)
        if is_a(array, "numpy.ma", "MaskedArray"):
            return reduce_masked(array, window)
        return rebuild, ("window", *window, type(array))

    def _fits(self, array: Any) -> bool:
        memory = self._memory.get(id(owner_of(array)))
        if memory is None or not type(array).__module__.startswith("numpy") or is_a(array, "numpy", "memmap"):
            return False
        has_same_objects = memory.dtype.kind == array.dtype.kind == "O"
        is_plain = not (memory.dtype.hasobject or array.dtype.hasobject)
        return (is_plain or has_same_objects) and (memory.flags.writeable or not array.flags.writeable)


def reduce_masked(array: Any, data: Any) -> Any:
    """How to pickle a masked array, whose `data` is an array or a window. numpy's own pickle would copy the
    mask, and make a hard one soft.
    """
    return rebuild, ("masked", data, array._mask, array._fill_value, array._hardmask, array._sharedmask)


def _flat(owner: Any) -> Any:
    """All of an array's memory, as a flat array. Bytes stay as they lie, so a mapped blob keeps its name."""
    import numpy as np

    flat = np.asarray(owner).ravel("K").view()
    if not flat.size or _address(flat) != _address(owner):
        return None
    return flat if flat.dtype.hasobject else flat.view(np.uint8)


def _reduce_objects(memory: Any) -> Any:
    """How to pickle an array of objects.

    It is made first and filled later, since one of its items may be a window on it.
    """
    return rebuild, ("objects", len(memory)), memory.tolist(), None, None, functools.partial(rebuild, "items")


def build_objects(count: int) -> Any:
    import numpy as np

    return np.empty(count, object)


def set_items(memory: Any, items: list[object]) -> None:
    import numpy as np

    memory[:] = np.fromiter(items, object, len(items))


def _address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def build_window(
    memory: Any, shape: Any, dtype: Any, offset: int, strides: Any, writeable: bool, cls: Any = None
) -> Any:
    import numpy as np

    if dtype.hasobject:
        array = np.lib.stride_tricks.as_strided(memory[offset // dtype.itemsize :], shape, strides)
    else:
        array = np.ndarray(shape, dtype, memory, offset, strides)
    if not writeable:
        array.flags.writeable = False
    return array if cls in (None, np.ndarray) else array.view(cls)


def build_masked(data: Any, mask: Any, fill_value: Any, is_hard: bool, is_shared: bool) -> Any:
    import numpy as np

    data = data if is_array(data) else build_window(*data)
    array: Any = np.ma.MaskedArray(data, fill_value=fill_value, hard_mask=is_hard)
    array._mask, array._sharedmask = mask if is_array(mask) else np.ma.nomask, is_shared
    return array
