"""The functions that cells have defined, wherever they are held. Each can reach the variables."""

import gc
import sys
import types
import weakref
from collections.abc import Iterable
from typing import Any

from rlm_kernels.guest import reach


class Functions:
    """Each holds one reference to the namespace, so its count tells when there is one that we do not know."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self.known: weakref.WeakSet[types.FunctionType] = weakref.WeakSet()
        self._loose: weakref.WeakSet[types.FunctionType] = weakref.WeakSet()
        self._usual: int | None = None
        """How many other references it had before the cell."""
        self._searched_at = 0
        self._search()

    def before_cell(self) -> None:
        if self._usual is None:
            self._usual = self._others()

    def add(self, functions: Iterable[types.FunctionType]) -> None:
        for function in functions:
            if function.__globals__ is self._namespace:
                self.known.add(function)
                self._loose.add(function)

    def confine(self, functions: Iterable[types.FunctionType]) -> None:
        """These can now be called only through their variables."""
        self._loose.difference_update(functions)

    def names_in_use(self) -> set[str]:
        """Those that can be reached with no variable named: by a thread, a callback or a generator."""
        usual = self._usual or 0
        if self._usual and self._others() > usual:
            gc.collect(1)
        if self._usual and usual < self._others() != self._searched_at:
            self._search()
        if self._usual and self._others() > usual:
            self._searched_at = self._others()
            return {"globals"}  # Something other than a function has been given the namespace, and holds it.
        self._usual, self._searched_at = None, 0
        return {name for function in self._loose for name in reach.names_of(function.__code__)}

    def _search(self) -> None:
        """It takes a walk of the whole heap."""
        holders = gc.get_referrers(self._namespace)
        self.add(one for one in holders if type(one) is types.FunctionType and one not in self.known)

    def _others(self) -> int:
        return sys.getrefcount(self._namespace) - len(self.known)
