"""Looks at every variable after a cell, to learn what changed.

Nothing is assumed from the code that ran: each mutable variable is pickled, without copying its
large buffers, and compared. Variables that share an object are then pickled together.
"""

import datetime as dt
import decimal
import enum
import functools
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from contextfields.shape import shape
from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs
from rlm_kernels.guest.namespace import Namespace
from rlm_kernels.guest.output import shorten
from rlm_kernels.guest.pickling import SnapshotPickler, whole_arrays
from rlm_kernels.pickles import Packed, Parcel

_IMMUTABLE = frozenset(
    {str, bytes, int, float, bool, complex, type(None), decimal.Decimal, dt.date, dt.datetime}
)
_NOT_SHARED = frozenset({*_IMMUTABLE, tuple, frozenset, types.CodeType, types.BuiltinFunctionType})


@dataclass(frozen=True)
class _Seen:
    parcel: Parcel | None
    """None where the value cannot be pickled."""
    identity: int
    constant: object = None
    """An immutable value, held so that its identity proves it unchanged."""


@dataclass(frozen=True)
class Scan:
    changes: dict[str, Any]
    """`reports.Changes` as JSON."""
    groups: list[tuple[list[str], Packed]]
    """One name with its value, or several with the list of their values."""
    unsaved: dict[str, str]


class Scanner:
    def __init__(self, namespace: Namespace, blobs: Blobs) -> None:
        self._namespace, self._blobs = namespace, blobs
        self._seen: dict[str, _Seen] = {}

    def forget_unwritten(self) -> None:
        """After a scan that was not saved, immutable values must be pickled again."""
        self._seen = {name: _Seen(seen.parcel, seen.identity) for name, seen in self._seen.items()}

    def scan(self) -> Scan:
        variables = self._namespace.variables()
        pack, sharing = self._packer(variables), _Sharing(self._namespace.values)
        packed: dict[str, Packed] = {}
        unsaved: dict[str, str] = {}
        for name, value in variables.items():
            before = self._seen.get(name)
            if before and before.parcel and value is not None and before.constant is value:
                packed[name] = Packed(before.parcel, {})
                continue
            try:
                packed[name] = pack(value, visit=functools.partial(sharing.add, name))
            except Exception as error:
                unsaved[name] = shorten(str(error) or type(error).__name__, 100)
        groups = [
            (names, packed[names[0]] if len(names) == 1 else pack([variables[name] for name in names]))
            for names in sharing.groups(packed)
        ]
        return Scan(self._compare(variables, packed, unsaved), groups, unsaved)

    def _packer(self, variables: dict[str, Any]) -> Callable[..., Packed]:
        arrays = whole_arrays(variables.values())
        pickler = functools.partial(SnapshotPickler, self._namespace.values, arrays)
        return functools.partial(pickles.pack, namer=self._blobs.namer(), pickler=pickler)

    def _compare(
        self, variables: dict[str, Any], packed: dict[str, Packed], unsaved: dict[str, str]
    ) -> dict[str, Any]:
        before, self._seen, bound = self._seen, {}, {}
        for name, value in variables.items():
            parcel = packed[name].parcel if name in packed else None
            self._seen[name] = _Seen(parcel, id(value), value if type(value) in _IMMUTABLE else None)
            was = before.get(name)
            if was is None or was.parcel != parcel or (parcel is None and was.identity != id(value)):
                bound[name] = "" if isinstance(value, types.ModuleType) else shape(value)
        return {
            "bound": bound,
            "functions": [name for name in bound if type(variables[name]) is types.FunctionType],
            "deleted": [name for name in before if name not in variables],
            "unsaved": {name: why for name, why in unsaved.items() if name in bound},
        }


class _Sharing:
    """Finds the variables that hold one mutable object between them."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._holders: dict[int, str] = {}
        self._held: list[object] = []  # Pickling makes temporary objects, whose ids must stay taken.
        self._leaders: dict[str, str] = {}

    def add(self, name: str, objects: Iterable[object]) -> None:
        for held in objects:
            if type(held) in _NOT_SHARED:
                continue
            self._held.append(held)
            other = self._holders.setdefault(id(held), name)
            if other != name and self._has_identity(held):
                self._leaders[self._leader(name)] = self._leader(other)

    def _has_identity(self, held: Any) -> bool:
        """False for what comes back as the same object, or an equal constant, however it is grouped."""
        if isinstance(held, types.FunctionType):
            return held.__globals__ is self._namespace
        if isinstance(held, type | types.ModuleType | enum.Enum | dt.tzinfo | functools.partial):
            return False
        return not type(held).__name__.endswith(("DType", "Dtype", "DataType"))

    def _leader(self, name: str) -> str:
        while self._leaders.get(name, name) != name:
            name = self._leaders[name]
        return name

    def groups(self, names: Iterable[str]) -> list[list[str]]:
        groups: dict[str, list[str]] = {}
        for name in names:
            groups.setdefault(self._leader(name), []).append(name)
        return list(groups.values())
