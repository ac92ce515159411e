"""Serves lazy values in an ordinary process. Readers are imported only once a value asks for something."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import warn

from contextfields.errors import InputError
from contextfields.options import Table

if TYPE_CHECKING:
    from contextfields.loaded import Loaded
    from contextfields.notes import Notes
    from contextfields.values.deferred import Request


class LocalFetcher:
    """A `Fetcher` that reads files here, and raises their warnings as Python's own."""

    def read(self, request: Request, html: str | None = None) -> Loaded:
        loaded = self.load(request, html)
        self.report(request.name, loaded, request)
        return loaded

    def text(self, file: Path, notes: Notes) -> str:
        from contextfields.readers.corpus_files import text_of

        return text_of(file, notes)

    def lines(self, file: Path, notes: Notes) -> Iterator[tuple[int, str]]:
        from contextfields.readers.corpus_files import lines_of

        return lines_of(file, notes)

    def warn(self, name: str, warnings: tuple[str, ...]) -> None:
        from contextfields.loaded import Loaded

        if warnings:
            self.report(name, Loaded(None, notes=warnings, warnings=warnings), None)

    def query(self, database: str, text: str) -> Any:
        raise InputError(f"The database {database!r} can be queried only from the kernel of its session.")

    def load(self, request: Request, html: str | None = None) -> Loaded:
        """Read what a request names, without reporting it. `source` then knows its rows."""
        from contextfields import loading
        from contextfields.provenance import row_sources

        path = Path(request.root or request.paths[0])
        given = Table(path, **request.options) if request.options else path
        if request.is_tables:
            loaded = loading.load_tables(Table(path, **request.options), html)
        elif request.root:
            loaded = loading.load_files([*map(Path, request.paths)], given)
        else:
            loaded = loading.load(given)
        row_sources.track_recent(repr(request), loaded)
        return loaded

    def report(self, name: str, loaded: Loaded, request: Request | None) -> None:
        """Tell the user of a reading. One that has no request, such as a search, has only warnings."""
        for warning in loaded.warnings:
            warn(f"{name}: {warning}", stacklevel=4)
