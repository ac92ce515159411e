"""A folder of documents, read only when asked."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from contextfields.notes import Notes
from contextfields.readers.content import Content
from contextfields.readers.decoding import read_text, utf8_blocks

if TYPE_CHECKING:
    import pandas as pd


class Corpus(Mapping[str, str]):
    """Each file's text, by its path within the folder."""

    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self.root = root
        self._paths = dict.fromkeys(paths)

    def __getitem__(self, path: str) -> str:
        return read_text(self._content(path), None, Notes())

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
        """Every line that matches a regular expression, with its file and line number."""
        import pandas as pd

        matches = re.compile(pattern, re.IGNORECASE if ignore_case else 0).search
        found = [
            (path, number, line)
            for path in self.glob(files)
            for number, line in enumerate(self.lines(path), 1)
            if matches(line)
        ]
        return pd.DataFrame(found, columns=["file", "line", "text"])

    def lines(self, path: str, first: int = 1, last: int | None = None) -> Iterator[str]:
        """A file's lines from `first` to `last`, without holding the whole file."""
        return islice(self._lines(path), first - 1, last)

    def _lines(self, path: str) -> Iterator[str]:
        rest = b""
        for block in utf8_blocks(self._content(path), None, Notes()):
            *whole, rest = (rest + block).splitlines(keepends=True) or [b""]
            yield from (line.rstrip(b"\r\n").decode() for line in whole)
        if rest:
            yield rest.rstrip(b"\r\n").decode()

    def _content(self, path: str) -> Content:
        if path not in self._paths:
            near = self.glob(f"*{Path(str(path)).name}*")[:5]
            raise KeyError(
                f"There is no file {path!r}. " + (f"Similar: {near}" if near else "See list(corpus).")
            )
        return Content.of(Path(self.root, path))
