"""A folder of documents, read only when asked."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from contextfields.errors import InputError
from contextfields.notes import Notes, cause_of, unread_warning
from contextfields.support.kinds import LazyValue
from contextfields.values import deferred

if TYPE_CHECKING:
    import pandas as pd


class Corpus(Mapping[str, str], LazyValue):
    """Each file's text, by its path within the folder. A document's also has its `pages` and `tables`."""

    _kind = "corpus"

    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self.root = root
        self._paths = dict.fromkeys(paths)

    def __getitem__(self, path: str) -> str:
        text = deferred.fetcher.text(self._file(path), notes := Notes())
        deferred.fetcher.warn(path, notes.texts(warnings_only=True))
        return text

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def __repr__(self) -> str:
        return f"Corpus({self.root!r}, {len(self):,} files)"

    def glob(self, pattern: str) -> list[str]:
        """The paths that match, such as "*.py". A star also crosses folders."""
        pattern = pattern.replace("**/", "*")
        return [path for path in self if fnmatchcase(path, pattern) or fnmatchcase(Path(path).name, pattern)]

    def search(self, pattern: str, files: str = "*", *, ignore_case: bool = True) -> pd.DataFrame:
        """Every line that matches a regular expression, with its file, line number and page."""
        import pandas as pd

        matches = re.compile(pattern, re.IGNORECASE if ignore_case else 0).search
        notes, unread, found = Notes(), dict[str, str](), list[tuple[str, int, str, int]]()
        for path in self.glob(files):
            try:
                lines = enumerate(self._lines(path, notes.about(path)), 1)
                found += [(path, number, line, page) for number, (page, line) in lines if matches(line)]
            except InputError as error:
                unread[path] = cause_of(error, self._file(path))
        if unread:
            notes.warn_first(unread_warning(unread))
        deferred.fetcher.warn(Path(self.root).name, notes.texts(warnings_only=True))
        return pd.DataFrame(found, columns=["file", "line", "text", "page"])

    def lines(self, path: str, first: int = 1, last: int | None = None) -> Iterator[str]:
        """A file's lines from `first` to `last`, without holding the whole of a text file."""
        return (line for _, line in islice(self._lines(path, Notes()), first - 1, last))

    def _lines(self, path: str, notes: Notes) -> Iterator[tuple[int, str]]:
        """Each line of a file, with its page."""
        return deferred.fetcher.lines(self._file(path), notes)

    def _file(self, path: str) -> Path:
        if path not in self._paths:
            near = self.glob(f"*{Path(str(path)).name}*")[:5]
            raise KeyError(
                f"There is no file {path!r}. " + (f"Similar: {near}" if near else "See list(corpus).")
            )
        return Path(self.root, path)
