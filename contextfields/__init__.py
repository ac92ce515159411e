"""Read data as its owner meant it, and describe it within a budget.

Names are imported on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from contextfields.errors import InputError
from contextfields.fetching import LocalFetcher
from contextfields.options import ContextField, Table
from contextfields.values import deferred

if TYPE_CHECKING:
    from contextfields.loading import load
    from contextfields.provenance.row_sources import source
    from contextfields.query.querying import sql
    from contextfields.summary.inputs import describe, register_summary, summarize

__all__ = [
    "ContextField",
    "InputError",
    "Table",
    "describe",
    "load",
    "register_summary",
    "source",
    "sql",
    "summarize",
]

deferred.use(LocalFetcher())

_HOMES = {
    "describe": "summary.inputs",
    "load": "loading",
    "register_summary": "summary.inputs",
    "source": "provenance.row_sources",
    "sql": "query.querying",
    "summarize": "summary.inputs",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
