"""The private parts of pandas that the row checks and snapshots rely on."""

import functools
import pkgutil
import sys
import threading
from collections.abc import Callable
from typing import Any

_NAMED = (
    "pandas.core.reshape.merge:_MergeOperation._get_join_info",
    "pandas._libs.internals:BlockValuesRefs.add_reference",
    "pandas._libs.internals:BlockValuesRefs.add_index_reference",
)
_OF_GROUPER = ("ids", "names", "result_index", "groupings")


def missing() -> tuple[str, ...]:
    """The private parts that this pandas lacks. It does not import pandas to find out."""
    return _probed() if "pandas" in sys.modules else ()


@functools.cache
def _probed() -> tuple[str, ...]:
    def of_grouper(name: str) -> object:
        return getattr(sys.modules["pandas"].Series([0]).groupby([0])._grouper, name)

    gone = [name.partition(":")[2] for name in _NAMED if not _is_found(pkgutil.resolve_name, name)]
    return (*gone, *(f"GroupBy._grouper.{name}" for name in _OF_GROUPER if not _is_found(of_grouper, name)))


def _is_found(find: Callable[[str], object], name: str) -> bool:
    try:
        find(name)
    except Exception:  # A part that has changed may fail in any way.
        return False
    return True


class MergeListener:
    """Hears which rows a merge pairs, during that one call. pandas works that out and does not tell."""

    def __init__(self) -> None:
        self._wrapped: tuple[Any, Any] | None = None

    def start(self, heard: list[Any]) -> None:
        self.stop()
        merge = pkgutil.resolve_name("pandas.core.reshape.merge:_MergeOperation")
        original, thread = merge._get_join_info, threading.get_ident()

        def _get_join_info(operation: Any) -> Any:
            found = original(operation)
            if threading.get_ident() == thread:
                heard.append((operation, *found[1:]))
            return found

        merge._get_join_info, self._wrapped = _get_join_info, (merge, original)

    def stop(self) -> None:
        if self._wrapped:
            merge, original = self._wrapped
            merge._get_join_info, self._wrapped = original, None
