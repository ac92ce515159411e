"""A folder of documents, read only when asked."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from contextfields.errors import InputError
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content, inner_suffix
from contextfields.readers.decoding import read_text, utf8_blocks
from contextfields.readers.file import read_file
from contextfields.readers.folders.listing import Folder
from contextfields.readers.registry import HTML, by_suffix
from contextfields.values import deferred
from contextfields.values.document import Document

if TYPE_CHECKING:
    import pandas as pd


class Corpus(Mapping[str, str]):
    """Each file's text, by its path within the folder. A document's also has its `pages` and `tables`."""

    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self.root = root
        self._paths = dict.fromkeys(paths)

    def __getitem__(self, path: str) -> str:
        content, notes = self._content(path), Notes()
        text = self._read(content, notes)
        deferred.report(path, notes.texts(warnings_only=True))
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
        folder, notes, found = Folder(Path(self.root)), Notes(), list[tuple[str, int, str, int]]()
        for path in self.glob(files):
            try:
                lines = enumerate(self._lines(path, notes.about(path)), 1)
                found += [(path, number, line, page) for number, (page, line) in lines if matches(line)]
            except InputError as error:
                folder.fail(folder.root / path, error)
        if folder.unread:
            notes.warn_first(folder.failures())
        deferred.report(folder.root.name, notes.texts(warnings_only=True))
        return pd.DataFrame(found, columns=["file", "line", "text", "page"])

    def lines(self, path: str, first: int = 1, last: int | None = None) -> Iterator[str]:
        """A file's lines from `first` to `last`, without holding the whole of a text file."""
        return (line for _, line in islice(self._lines(path, Notes()), first - 1, last))

    def _lines(self, path: str, notes: Notes) -> Iterator[tuple[int, str]]:
        """Each with its page."""
        content, rest = self._content(path), b""
        if _is_extracted(content):
            document = self._read(content, notes)
            for number, page in enumerate(
                document.pages if isinstance(document, Document) else [document], 1
            ):
                yield from ((number, line) for line in page.split("\n"))
            return
        for block in utf8_blocks(content, None, notes):
            *whole, rest = (rest + block).splitlines(keepends=True) or [b""]
            yield from ((1, line.rstrip(b"\r\n").decode()) for line in whole)
        if rest:
            yield 1, rest.rstrip(b"\r\n").decode()

    def _read(self, content: Content, notes: Notes) -> str:
        if _is_extracted(content):
            value = read_file(content, Table(content.path), notes, insist=False).value
            if isinstance(value, str):
                return value
        text = read_text(content, None, notes)
        return Document._of(text, str(content.path), {}, None) if content.suffix in HTML.suffixes else text

    def _content(self, path: str) -> Content:
        if path not in self._paths:
            near = self.glob(f"*{Path(str(path)).name}*")[:5]
            raise KeyError(
                f"There is no file {path!r}. " + (f"Similar: {near}" if near else "See list(corpus).")
            )
        return Content.of(Path(self.root, path))


def _is_extracted(content: Content) -> bool:
    return content.format.kind == "document" or has_pages(content.path.name)


def has_pages(name: str) -> bool:
    """Whether it is named as a document whose text must be extracted."""
    named = by_suffix(inner_suffix(Path(name)))
    return named.kind == "document" and named is not HTML
