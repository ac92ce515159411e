"""Files that are read on first use, when the input's own notes have long been given."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contextfields.loaded import Loaded
from contextfields.options import Table
from contextfields.provenance import row_sources


@dataclass(frozen=True)
class Request:
    """Enough to read the same value again.

    Attributes:
        options: Those of `Table`. With none, a file is read as a plain path is.
        root: With it, `paths` are read together, as the files of that folder.
        is_tables: It asks for a document's tables.
    """

    paths: tuple[str, ...]
    options: Mapping[str, Any]
    root: str | None = None
    is_tables: bool = False

    @property
    def name(self) -> str:
        more = f" and {len(self.paths) - 1:,} more" if self.paths[1:] else ""
        return Path(self.paths[0]).name + more + " (tables)" * self.is_tables

    def load(self, html: str | None = None) -> Loaded:
        """`source` then knows its rows."""
        from contextfields import loading

        path = Path(self.root or self.paths[0])
        given = Table(path, **self.options) if self.options else path
        if self.is_tables:
            loaded = loading.load_tables(Table(path, **self.options), html)
        else:
            loaded = loading.load_files([*map(Path, self.paths)], given) if self.root else loading.load(given)
        row_sources.track_recent(repr(self), loaded)
        return loaded


def warn(name: str, loaded: Loaded, request: Request | None) -> None:
    for warning in loaded.warnings:
        warnings.warn(f"{name}: {warning}", stacklevel=4)


listener: Callable[[str, Loaded, Request | None], None] = warn
"""Hears of each such reading. An agent's kernel puts its own here, which tells the host."""
ask_database: Callable[[str, str], Any] | None = None
"""Runs a query on the live database of that name. An agent's kernel puts one here, which asks the host."""


def read(request: Request, html: str | None = None) -> Loaded:
    loaded = request.load(html)
    listener(request.name, loaded, request)
    return loaded


def report(name: str, found: tuple[str, ...]) -> None:
    """Warnings that came up in reading many files, such as a search meets."""
    if found:
        listener(name, Loaded(None, notes=found, warnings=found), None)
