"""Learns what a cell changed, by pickling each variable that it can have reached and comparing.

A variable is left alone only if the last count showed that nothing but its group's names lead to it, and
the cell used none of them, itself or through a function.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

from contextfields.support.shape import shape
from rlm_kernels.blobs import Blobs
from rlm_kernels.guest import turn, watching
from rlm_kernels.guest.namespace import THROWAWAY, Namespace
from rlm_kernels.guest.snapshots import reach
from rlm_kernels.guest.snapshots.functions import Functions
from rlm_kernels.guest.snapshots.grouping import Group, Packer
from rlm_kernels.guest.snapshots.kinds import Kind, kind_of
from rlm_kernels.guest.snapshots.refcounts import AliasGroup, ReferenceCounts
from rlm_kernels.pickles import Packed

QUICK_SECONDS = 0.05


@dataclass(frozen=True)
class _Seen:
    fingerprint: object
    seconds: float
    constant: object = None
    """An immutable value, held so that its identity proves it unchanged."""


@dataclass(frozen=True)
class Scan:
    changes: dict[str, Any]
    """`reports.Changes` as JSON."""
    groups: list[Group]
    fresh: dict[Group, Packed]
    """The groups that were pickled anew."""
    unsaved: dict[str, str]


class Scanner:
    def __init__(self, namespace: Namespace, blobs: Blobs) -> None:
        self._namespace, self._blobs = namespace, blobs
        self.reset()

    def reset(self) -> None:
        """Forgets the last scan, so that the next one finds every variable new."""
        self._functions = Functions(self._namespace.values)
        self._identities: dict[str, int] = {}
        self._seen: dict[str, _Seen] = {}
        self._groups: dict[str, Group] = {}
        self._fresh: list[Group] = []
        self._closed: dict[str, AliasGroup] = {}
        self._labels: dict[AliasGroup, list[tuple[Any, Any]]] = {}
        self._used: set[str] = set()
        """The names for the next scan: those of the groups that are not closed, and those of the code that
        has run since.
        """

    def doubt(self) -> None:
        """Has the next scan look at everything, because code runs that could change anything."""
        self._used |= reach.ANYTHING

    def expect(self, code: CodeType | None) -> None:
        """Notes the names in a cell's code before it runs. None stands for code that cannot be read."""
        self._functions.before_cell()
        self._used.update(reach.names_of(code) if code else reach.ANYTHING)

    def scan(self, if_slow: Callable[[], object] | None = None) -> Scan:
        try:
            return self._scan(if_slow)
        except BaseException:
            self.doubt()
            raise

    def _scan(self, if_slow: Callable[[], object] | None) -> Scan:
        identities = self._namespace.identities()
        rebound = {name for name, _ in identities.items() ^ self._identities.items()}
        reached = self._reached(rebound, identities)
        names = [
            name for name in filter(reached.__contains__, identities) if not self._is_still_constant(name)
        ]
        gone = rebound.difference(identities)
        deleted = list(filter(gone.__contains__, self._identities)) if gone else []
        if if_slow and sum(self._seen[name].seconds for name in names if name in self._seen) > QUICK_SECONDS:
            if_slow()
        for name in (*names, *deleted):
            self._release(name)
        alias_groups, private = self._counts(names)
        self._used |= self._functions.names_in_use()
        packer = Packer(self._namespace.values, self._blobs, private)
        for alias_group in alias_groups:
            packer.add(alias_group)
        self._used.update(packer.unsaved)
        fresh = packer.groups(names)
        self._groups.update((name, group) for group in fresh for name in group.names)
        self._fresh = list(fresh)
        changes = self._compare(names, deleted, packer)
        self._identities = identities
        groups = dict.fromkeys(filter(None, map(self._groups.get, identities)))
        return Scan(changes, list(groups), fresh, packer.unsaved)

    def _reached(self, rebound: set[str], variables: dict[str, int]) -> set[str]:
        unwritten = (name for group in self._fresh if group.entry is None for name in group.names)
        pending, reached, alias_groups = [*self._used, *rebound, *unwritten], set(), set()
        while pending:
            if (name := pending.pop()) not in reached:
                reached.add(name)
                if (alias_group := self._closed.get(name)) and alias_group not in alias_groups:
                    alias_groups.add(alias_group)
                    pending += (*alias_group.members, *alias_group.names)
        labels = (pair for pairs in self._labels.values() for pair in pairs)
        if reached & reach.ANYTHING or any(array.__arrow_array__() is not was for array, was in labels):
            return {*variables, *reached}
        return reached

    def _is_still_constant(self, name: str) -> bool:
        seen, group = self._seen.get(name), self._groups.get(name)
        value = self._namespace.values.get(name)
        return bool(seen and group and group.entry and value is not None and seen.constant is value)

    def _release(self, name: str) -> None:
        self._groups.pop(name, None)
        if alias_group := self._closed.pop(name, None):
            self._labels.pop(alias_group, None)
            self._functions.loose.update(alias_group.functions)
            alias_group.functions, alias_group.labels = [], []

    def _counts(self, names: list[str]) -> tuple[list[AliasGroup], dict[int, list[bool]]]:
        is_quiet = not turn.has_threads()  # A running thread could move its references during the count.
        counts = ReferenceCounts(self._namespace.values, self._blobs, self._functions)
        for name in names:
            counts.add(name)
        if counts.has_outside_holders():
            counts.excuse(watching.current.held() if watching.current else [], _copies_of_tables())
        alias_groups, self._used = counts.alias_groups(), set()
        for alias_group in alias_groups:
            alias_group.is_closed &= is_quiet
            if alias_group.is_closed:
                self._functions.loose.difference_update(alias_group.functions)
                self._closed.update(dict.fromkeys(alias_group.members, alias_group))
                self._labels.update({alias_group: alias_group.labels} if alias_group.labels else {})
            else:
                self._used.update(alias_group.members, alias_group.names)
        return alias_groups, counts.private if is_quiet else {}

    def _compare(self, names: list[str], deleted: list[str], packer: Packer) -> dict[str, Any]:
        bound, values = {}, self._namespace.values
        for name in names:
            value, was = values.get(name), self._seen.get(name)
            constant = value if kind_of(type(value)) is Kind.CONSTANT else None
            now = self._seen[name] = _Seen(packer.fingerprints[name], packer.seconds[name], constant)
            if was is None or was.fingerprint != now.fingerprint:
                bound[name] = "" if isinstance(value, ModuleType) or name == THROWAWAY else shape(value)
        for name in deleted:
            self._seen.pop(name, None)
        return {
            "bound": bound,
            "functions": [name for name in bound if type(values.get(name)) is FunctionType],
            "deleted": deleted,
            "unsaved": {name: why for name, why in packer.unsaved.items() if name in bound},
        }


def _copies_of_tables() -> list[object]:
    provenance = sys.modules.get("contextfields.provenance.row_sources")
    return list(provenance.copies()) if provenance else []
