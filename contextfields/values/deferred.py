"""How a value gets what it does not hold yet: a file that is read on first use, or a query's rows.

Values ask `fetcher`, and know nothing of readers or kernels. The package starts with a `LocalFetcher`. An
agent's kernel passes its own to `use`, which also tells the host of each reading.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from contextfields.loaded import Loaded
    from contextfields.notes import Notes


@dataclass(frozen=True)
class Request:
    """What to read, as plain data, so that the same value can be read again.

    Attributes:
        options: The options of `Table`. With none, a file is read as a plain path is.
        root: If it is given, `paths` are read together, as the files of that folder.
        is_tables: Whether it asks for a document's tables.
    """

    paths: tuple[str, ...]
    options: Mapping[str, Any]
    root: str | None = None
    is_tables: bool = False

    @property
    def name(self) -> str:
        """What warnings call it."""
        name = Path(self.paths[0]).name
        if self.paths[1:]:
            name += f" and {len(self.paths) - 1:,} more"
        return f"{name} (tables)" if self.is_tables else name


class Fetcher(Protocol):
    """What lazy values need of the process that they live in."""

    def read(self, request: Request, html: str | None = None) -> Loaded:
        """Load files, and report that reading. A web page's tables are read from its `html`."""

    def text(self, file: Path, notes: Notes) -> str:
        """The text of one file of a corpus."""

    def lines(self, file: Path, notes: Notes) -> Iterator[tuple[int, str]]:
        """Each line of that text, with its page."""

    def warn(self, name: str, warnings: tuple[str, ...]) -> None:
        """Report the warnings that came up in reading texts, if there are any."""

    def query(self, database: str, text: str) -> Any:
        """Run SQL on the live database that has this name."""


fetcher: Fetcher


def use(chosen: Fetcher) -> None:
    """Serve every lazy value in this process with `chosen`."""
    global fetcher
    fetcher = chosen
