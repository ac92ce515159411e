"""Finds the variables that hold objects between them, and whether anything else holds those too.

It counts references as the garbage collector does. If those from the variables are all that an object has,
then no module, thread or library holds it, and only code that names one of the variables can change it.
A miscount can only make a group look open, which costs time.
"""

from __future__ import annotations

import builtins
import gc
import itertools
import mmap
import sys
import types
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from contextfields.support.kinds import is_a
from rlm_kernels.blobs import Blobs
from rlm_kernels.guest.snapshots import reach
from rlm_kernels.guest.snapshots.functions import Functions
from rlm_kernels.guest.snapshots.kinds import Kind, is_constant, kind_of

PIECE = 20_000
"""A longer list is counted and pickled in pieces of this many items."""

_BUILT_IN = frozenset({list, tuple, dict, set, frozenset})
_ARROW_TEXT = ("string", "large_string", "binary", "large_binary", "decimal")
"""Arrow's text types, which cannot change.

Its other types can be views of a numpy array, and change with it.
"""


@dataclass(eq=False)
class AliasGroup:
    """Variables that hold a mutable object between them, directly or through one another."""

    members: list[str]
    is_closed: bool = True
    """Whether all that they hold could be counted, and nothing but variables holds any of it."""
    names: set[str] = field(default_factory=set)
    """The global names that the group's functions use."""
    functions: list[int] = field(default_factory=list)
    """The ids of the group's functions."""
    labels: list[tuple[Any, Any]] = field(default_factory=list)
    """pandas shares text labels between tables that share nothing else: each array, with its Arrow data."""


class _Shared:
    __slots__ = ("alias_group", "references", "value")

    def __init__(self, value: object, alias_group: AliasGroup | None) -> None:
        self.value, self.alias_group, self.references = value, alias_group, 1


def is_long(value: object) -> bool:
    return type(value) is list and len(value) > PIECE


class ReferenceCounts:
    """Counts the references to what variables hold, and sorts the variables into groups.

    The caller must hold no variable's value meanwhile, or it would count as an outside holder.
    """

    def __init__(self, namespace: dict[str, Any], blobs: Blobs, functions: Functions) -> None:
        self._namespace, self._blobs, self._functions = namespace, blobs, functions
        self._alias_groups: dict[str, AliasGroup] = {}
        self._joined: dict[AliasGroup, AliasGroup] = {}
        self._shared: dict[int, _Shared] = {}
        self._is_plain = True
        """Whether the piece being walked has had only built-in containers, each with one holder."""
        self.private: dict[int, list[bool]] = {}
        """Which pieces of each long list share nothing and are plain data, by the id of a list that only
        names hold.
        """
        self._names_of_long: dict[int, int] = {}

    def add(self, name: str) -> None:
        alias_group = self._alias_groups[name] = AliasGroup([name])
        if type(self._namespace.get(name)) is str:
            alias_group.names.update(reach.names_in_text(self._namespace[name]))
        if is_long(self._namespace.get(name)):
            key = id(self._namespace[name])
            self._names_of_long[key] = self._names_of_long.get(key, 0) + 1
        try:
            self._walk([self._namespace.get(name)], alias_group)
        except Exception:  # Such as from a class that cannot be hashed. What was not counted looks held.
            alias_group.is_closed = False
            self.private.clear()

    def has_outside_holders(self) -> bool:
        return any(map(self._has_outside_holder, self._shared.values()))

    def excuse(self, held: list[object], tables: list[object]) -> None:
        """Discounts the references that our own code holds, since it never changes those values.

        `held` has each object once for each reference, and `tables` has copies of tables.
        """
        for key in map(id, held):
            if shared := self._shared.get(key):
                shared.references += 1
        held.clear()
        self._walk(gc.get_referents(*tables), None)

    def alias_groups(self) -> list[AliasGroup]:
        for key, shared in self._shared.items():
            if shared.alias_group and self._has_outside_holder(shared):
                shared.alias_group.is_closed = False
                self.private.pop(key, None)
        whole: dict[AliasGroup, AliasGroup] = {}
        for alias_group in self._alias_groups.values():
            first = whole.setdefault(self._leader(alias_group), alias_group)
            if first is not alias_group:
                first.members += alias_group.members
                first.is_closed &= alias_group.is_closed
                first.names |= alias_group.names
                first.functions += alias_group.functions
                first.labels += alias_group.labels
        self._shared.clear()
        return list(whole.values())

    def _has_outside_holder(self, shared: _Shared) -> bool:
        is_held = _count([shared.value])[0] - _ALONE - 1 > shared.references  # `shared` has one too.
        return is_held and shared.alias_group is not None and not is_constant(shared.value)

    def _leader(self, alias_group: AliasGroup) -> AliasGroup:
        leader = alias_group
        while leader in self._joined:
            leader = self._joined[leader]
        if leader is not alias_group:
            self._joined[alias_group] = leader
        return leader

    def _walk(self, level: list[Any], alias_group: AliasGroup | None) -> None:
        """Follows references a level at a time, so that the interpreter does the work for a million plain
        records.
        """
        while level:
            kinds = {cls: kind_of(cls) for cls in set(map(type, level))}
            classes = {cls for cls, kind in kinds.items() if kind is not Kind.CONSTANT}
            level[:] = itertools.compress(level, map(classes.__contains__, map(type, level)))
            if Kind.CODE in kinds.values():
                level[:] = [
                    held
                    for held in level
                    if kinds[type(held)] is not Kind.CODE or self._is_own(held, alias_group)
                ]
            counts = _count(level)
            if max(counts, default=0) > _ALONE + 1:
                pairs = zip(level, counts, strict=True)
                level[:] = [
                    held for held, count in pairs if count <= _ALONE + 1 or self._is_new(held, alias_group)
                ]
            self._is_plain &= classes <= _BUILT_IN
            level = self._below(level, kinds, alias_group)

    def _below(self, level: list[Any], kinds: dict[type, Kind], alias_group: AliasGroup | None) -> list[Any]:
        if self._names_of_long and alias_group and len(level) == 1 and id(level[0]) in self._names_of_long:
            self._walk_pieces(level[0], alias_group)
            return []
        if all(kind in (Kind.CONSTANT, Kind.CONTAINER) for kind in kinds.values()):
            return gc.get_referents(*level)
        below = gc.get_referents(*(held for held in level if kinds[type(held)] is Kind.CONTAINER))
        for held in level:
            if kinds[type(held)] is not Kind.CONTAINER:
                below += self._inside(
                    held, kinds[type(held)], alias_group or AliasGroup([]), deep=alias_group is not None
                )
        return below

    def _walk_pieces(self, items: list[Any], alias_group: AliasGroup) -> None:
        private = self.private[id(items)] = []
        for start in range(0, len(items), PIECE):
            self._is_plain = True
            self._walk(items[start : start + PIECE], alias_group)
            private.append(self._is_plain)

    def _is_new(self, value: object, alias_group: AliasGroup | None) -> bool:
        """Count a reference to an object that has several."""
        if type(value) is tuple and len(value) < 100 and is_constant(value):
            return False
        self._is_plain = False
        shared = self._shared.get(id(value))
        if shared is None:
            self._shared[id(value)] = _Shared(value, alias_group)
            return True
        shared.references += 1
        if shared.references > self._names_of_long.get(id(value), sys.maxsize) and alias_group:
            self.private.pop(id(value), None)
        if (
            alias_group
            and shared.alias_group
            and (leader := self._leader(alias_group)) is not self._leader(shared.alias_group)
        ):
            self._joined[leader] = self._leader(shared.alias_group)
        return False

    def _is_own(self, code: Any, alias_group: AliasGroup | None) -> bool:
        if alias_group is None:
            return False
        if isinstance(code, types.FunctionType) and code.__globals__ is self._namespace:
            return True
        if isinstance(code, types.BuiltinFunctionType):
            if not isinstance(code.__self__, types.ModuleType | type | None):
                return True  # Such as `rows.append`.
            alias_group.names.add(getattr(code.__self__, "__name__", ""))
        elif isinstance(code, types.FunctionType) and code.__closure__:
            return True  # Such as a library's wrapper of a cell's function.
        if isinstance(code, type):
            return code.__module__ == "__main__"
        home = {getattr(code, "__module__", None)} - {"__main__"}
        alias_group.names.update(reach.ANYTHING & {code.__name__, *home})
        return False

    def _inside(self, value: Any, kind: Kind, alias_group: AliasGroup, *, deep: bool) -> Iterable[Any]:
        if isinstance(value, types.FunctionType):
            return self._inside_function(value, alias_group)
        if kind is Kind.CODE:
            return gc.get_referents(value)
        if kind is Kind.OPAQUE:
            alias_group.is_closed = False
            alias_group.names.update({"weakref"} if "weakref" in str(type(value).__module__) else ())
        elif type(value).__module__ == "__main__":
            alias_group.is_closed &= not weakref.getweakrefcount(value)
            return gc.get_referents(value)
        elif is_a(value, "numpy", "ndarray"):
            return _inside_array(value, alias_group) if deep else [value.base]
        elif is_a(value, "pandas", "Index"):
            return _inside_index(value, alias_group)
        elif isinstance(value, mmap.mmap):
            alias_group.is_closed &= self._blobs.has_mapped(value)
        elif is_a(value, "pyarrow", "Array", "ChunkedArray"):
            alias_group.is_closed &= str(value.type).startswith(_ARROW_TEXT)
        else:
            alias_group.is_closed &= type(value).__name__ == "PyCapsule" and "arrow" in repr(value)
        return ()

    def _inside_function(self, function: types.FunctionType, alias_group: AliasGroup) -> list[Any]:
        if is_ours := function.__globals__ is self._namespace:
            alias_group.names.update(reach.names_of(function.__code__))
            alias_group.functions.append(id(function))
            self._functions.add(function)
        alias_group.is_closed &= weakref.getweakrefcount(function) == is_ours  # Ours have the one from `add`.
        modules = (id(function.__globals__), id(vars(builtins)))
        return [held for held in gc.get_referents(function) if id(held) not in modules]


def _inside_array(array: Any, alias_group: AliasGroup) -> list[Any]:
    if array.base is not None or not array.dtype.hasobject:
        return [array.base]
    alias_group.is_closed &= array.dtype.kind in "OT"
    return list(array.ravel("K").tolist()) if array.dtype.kind == "O" else []


def _inside_index(index: Any, alias_group: AliasGroup) -> list[Any]:
    """What a pandas index holds, apart from its cache, which is shared with its views and is never
    pickled.
    """
    labels = vars(index).get("_data")
    if is_a(labels, "pandas.arrays", "ArrowStringArray"):
        alias_group.labels.append((labels, labels.__arrow_array__()))
    if is_a(labels, "pandas.arrays", "ArrowStringArray") or is_a(index, "pandas", "RangeIndex"):
        return []
    return [held for name, held in vars(index).items() if name != "_id"]


def _count(values: list[Any]) -> list[int]:
    return list(map(sys.getrefcount, values))


_ALONE = _count([object()])[0]
"""The count of an object that only the list holds."""
