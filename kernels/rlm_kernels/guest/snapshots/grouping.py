"""Pickles variables: each alone, to tell whether it changed, and together those that share an object."""

import datetime as dt
import enum
import functools
import pickle
import time
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs
from rlm_kernels.copy_on_write import owner_of
from rlm_kernels.guest.output.capture import shorten
from rlm_kernels.guest.snapshots.array_views import Windows, buffer_under
from rlm_kernels.guest.snapshots.identities import Met
from rlm_kernels.guest.snapshots.kinds import Kind, kind_of
from rlm_kernels.guest.snapshots.pickling import SnapshotPickler
from rlm_kernels.guest.snapshots.refcounts import PIECE, AliasGroup, is_long
from rlm_kernels.pickles import Packed


@dataclass(eq=False)
class Group:
    """Variables that are pickled together: one name with its value, or several with the list of
    their values.
    """

    names: list[str]
    detached: list[str] = field(default_factory=list)
    """The variables with an array that will no longer share its memory after a restore."""
    losses: dict[str, list[str]] = field(default_factory=dict)
    """The other ways in which variables will differ after a restore, each with their names."""
    entry: str | None = None
    """The group's part of the manifest, once its blobs are on disk."""
    blobs: list[str] = field(default_factory=list)


class _Pieces:
    """Stands for a long list. One pickle of a million records would take as much memory as they do."""

    def __init__(self, pieces: list[object]) -> None:
        self._pieces = pieces

    def __reduce__(self) -> tuple[Any, ...]:
        return pickles.rebuild, ("pieces", *self._pieces)


class Packer:
    def __init__(self, namespace: dict[str, Any], blobs: Blobs, private: dict[int, list[bool]]) -> None:
        self._namespace, self._namer, self._private = namespace, blobs.namer(), private
        self._sharing = _Sharing(namespace)
        self._values: dict[str, Any] = {}
        self._alone: dict[str, Packed] = {}
        self._met: dict[str, Met] = {}
        self._long: dict[int, tuple[object, object, str]] = {}
        self.fingerprints: dict[str, object] = {}
        self.seconds: dict[str, float] = {}
        self.unsaved: dict[str, str] = {}

    def add(self, alias_group: AliasGroup) -> None:
        for name in alias_group.members:
            started, value = time.perf_counter(), self._namespace.get(name)
            try:
                self.fingerprints[name] = self._look(name, value, alias_group)
            except Exception as error:
                self.fingerprints[name] = id(value)
                self.unsaved[name] = shorten(str(error) or type(error).__name__, 100)
            self.seconds[name] = time.perf_counter() - started
        if alias_group.is_closed:
            for name in alias_group.members:
                self._sharing.join(name, alias_group.members[0])

    def groups(self, names: Iterable[str]) -> dict[Group, Packed]:
        groups = {}
        for members in self._sharing.groups(name for name in names if name not in self.unsaved):
            met = {name: self._met[name] for name in members}
            windows = Windows(array for found in met.values() for array in found.arrays)
            group, joint = Group(members, _detached(met, windows)), Met()
            if len(members) == 1 and members[0] in self._alone and not windows:
                groups[group] = self._alone[members[0]]
            elif len(members) == 1:
                groups[group] = self._pack(self._values[members[0]], windows=windows)
            else:
                values = [self._values[name] for name in members]
                groups[group] = self._pack(values, met=joint, windows=windows, together=values)
            for loss in sorted(joint.losses.union(*(found.losses for found in met.values()))):
                group.losses[loss] = [name for name in members if loss in met[name].losses] or members
        return groups

    def _look(self, name: str, value: Any, alias_group: AliasGroup) -> object:
        """A fingerprint that does not depend on who else holds the value's parts."""
        met = self._met[name] = Met()
        visit = None if alias_group.is_closed else functools.partial(self._sharing.add, name)
        if is_long(value):
            if id(value) not in self._long:
                self._long[id(value)] = (*self._in_pieces(value, met, visit), name)
            fingerprint, self._values[name], first = self._long[id(value)]
            self._sharing.join(name, first)
            self._sharing.add(name, [value])
        else:
            self._values[name], self._alone[name] = value, self._pack(value, visit, met)
            fingerprint = self._alone[name].parcel
        self._sharing.add(name, map(owner_of, met.arrays))
        if visit:
            visit([*met.sets, *map(buffer_under, met.arrays)])
        return fingerprint

    def _in_pieces(
        self, items: list[Any], met: Met, visit: Callable[[Iterable[object]], None] | None
    ) -> tuple[object, object]:
        private, parcels, pieces = self._private.get(id(items), []), [], list[object]()
        for number, start in enumerate(range(0, len(items), PIECE)):
            piece, is_private = items[start : start + PIECE], number < len(private) and private[number]
            packed = self._pack(piece, None if is_private else visit, met)
            parcels.append(packed.parcel)
            is_whole = len(packed.parcel["blobs"]) == (
                packed.parcel["stream"] is None
            )  # No buffers beside it.
            pieces.append(pickle.PickleBuffer(packed.stream) if is_private and is_whole else piece)
        return parcels, _Pieces(pieces) if private else items

    def _pack(
        self,
        value: object,
        visit: Callable[[Iterable[object]], None] | None = None,
        met: Met | None = None,
        **options: Any,
    ) -> Packed:
        pickler = functools.partial(SnapshotPickler, self._namespace, met=met, **options)
        return pickles.pack(value, self._namer, pickler, visit)


def _detached(met: dict[str, Met], windows: Windows) -> list[str]:
    """The variables with an array that shares its memory now, and will not after a restore."""
    apart = set(map(id, windows.detached))
    buffers = {id(buffer) for found in met.values() for buffer in found.buffers}
    return [
        name
        for name, found in met.items()
        if any(
            id(array) in apart or (buffers and id(buffer_under(array)) in buffers) for array in found.arrays
        )
    ]


class _Sharing:
    """Finds the variables whose pickles hold one mutable object between them."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._holders: dict[int, str] = {}
        self._held: list[object] = []  # Pickling makes temporary objects, whose ids must stay taken.
        self._leaders: dict[str, str] = {}

    def add(self, name: str, objects: Iterable[object]) -> None:
        for held in objects:
            if type(held) in (tuple, frozenset) or kind_of(type(held)) is Kind.CONSTANT:
                continue
            self._held.append(held)
            other = self._holders.setdefault(id(held), name)
            if other != name and self._has_identity(held):
                self.join(name, other)

    def join(self, name: str, other: str) -> None:
        self._leaders[self._leader(name)] = self._leader(other)

    def _has_identity(self, held: Any) -> bool:
        """Whether it matters that this object stays one object.

        It does not for what comes back as the same object, or an equal constant, however it is grouped.
        """
        if isinstance(held, types.FunctionType):
            return held.__globals__ is self._namespace
        is_code = isinstance(held, type | types.ModuleType | types.BuiltinFunctionType | functools.partial)
        return not (
            is_code
            or isinstance(held, enum.Enum | dt.tzinfo)
            or type(held).__name__.endswith(("DataType", "Dtype"))
        )

    def _leader(self, name: str) -> str:
        while self._leaders.get(name, name) != name:
            name = self._leaders[name]
        return name

    def groups(self, names: Iterable[str]) -> list[list[str]]:
        groups: dict[str, list[str]] = {}
        for name in names:
            groups.setdefault(self._leader(name), []).append(name)
        return list(groups.values())
