"""Probes the private parts of pandas that the row checks and snapshots rely on."""

import functools
import pkgutil
import sys
from collections.abc import Callable

_NAMED = (
    "pandas.core.reshape.merge:_MergeOperation._get_join_info",
    "pandas._libs.internals:BlockValuesRefs.add_reference",
    "pandas._libs.internals:BlockValuesRefs.add_index_reference",
)
_OF_GROUPER = ("ids", "names", "result_index", "groupings")


def missing() -> tuple[str, ...]:
    """Those that the kernel's pandas lacks. It is not imported for this."""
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
