"""The functions that cells have defined, wherever they are held. Each can reach the variables."""

import gc
import sys
import types
import weakref
from typing import Any

from rlm_kernels.guest.snapshots import reach


class Functions:
    """The functions that cells have defined.

    Each holds one reference to the namespace, so the namespace's count of references tells when there is one
    that we do not know.
    """

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._known: dict[int, weakref.ref[types.FunctionType]] = {}
        self.loose: set[int] = set()
        """The ids of the functions that can be called with no variable named, as by a thread or a library."""
        self._usual: int | None = None
        """The namespace's other references before the cell. None between cells."""
        self._searched_at = 0
        self._search()

    def add(self, function: types.FunctionType) -> None:
        """Starts to follow a function. It gains one weak reference, however often it is added."""
        if (key := id(function)) not in self._known:
            self._known[key] = weakref.ref(function, lambda _: self._forget(key))
        self.loose.add(key)

    def before_cell(self) -> None:
        if self._usual is None:
            self._usual = self._others()

    def names_in_use(self) -> set[str]:
        """The names that loose functions use.

        Any name can be reached while unknown code holds the namespace.
        """
        if self._has_more_holders():
            gc.collect(1)
        if self._has_more_holders() and self._others() != self._searched_at:
            self._search()
        if self._has_more_holders():
            self._searched_at = self._others()
            return set(reach.ANYTHING)
        self._usual, self._searched_at = None, 0
        alive = filter(None, (ref() for ref in filter(None, map(self._known.get, list(self.loose)))))
        return {name for function in alive for name in reach.names_of(function.__code__)}

    def _forget(self, key: int) -> None:
        del self._known[key]
        self.loose.discard(key)

    def _search(self) -> None:
        """Finds the functions that are not yet known, which takes a walk of the whole heap."""
        for referrer in gc.get_referrers(self._namespace):
            is_ours = type(referrer) is types.FunctionType and referrer.__globals__ is self._namespace
            if is_ours and id(referrer) not in self._known:
                self.add(referrer)

    def _has_more_holders(self) -> bool:
        return self._usual is not None and self._others() > self._usual

    def _others(self) -> int:
        return sys.getrefcount(self._namespace) - len(self._known)
