"""A folder that is mostly documents and text, as a corpus."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from contextfields.errors import InputError
from contextfields.loaded import Loaded
from contextfields.notes import Notes, listed
from contextfields.options import Table
from contextfields.readers.content import inner_suffix
from contextfields.readers.file import read_file
from contextfields.readers.folders.listing import Folder
from contextfields.readers.folders.series import in_series, label_of
from contextfields.readers.formats.text import Text
from contextfields.readers.registry import by_content, by_name, open_file
from contextfields.support.kinds import is_frame
from contextfields.support.shape import counted
from contextfields.values.corpus import Corpus
from contextfields.values.document import Document

_OPENED_FILES = 200
_TRUSTED = (".txt", ".md", ".csv", ".tsv", ".json", ".html", ".htm", ".pdf", ".docx")
_PREVIEW_FILES = 40
_PREVIEW_BYTES = 8 << 20


class Collection:
    """Reads a folder as a corpus. A table in it is there as text, or is left for `load`."""

    def __init__(self, folder: Folder, notes: Notes) -> None:
        self._folder, self._notes = folder, notes
        self._files, self._bytes = _PREVIEW_FILES, _PREVIEW_BYTES
        self._unsearched_tables: list[Path] = []
        self._texts = [
            file for file in folder.standalone if file not in folder.outside and self._is_text(file)
        ]

    @property
    def used(self) -> list[Path]:
        """The files that the corpus holds."""
        return [file for file in self._texts if file not in self._folder.unread]

    def read(self) -> Loaded:
        folder = self._folder
        kinds: dict[str, list[Path]] = {}
        for file in (*self._texts, *self._unsearched_tables):
            kinds.setdefault(inner_suffix(file), []).append(file)
        tables_first = sorted(kinds.values(), key=lambda files: by_name(files[0]).kind != "table")
        contents = [self._describe(series) for files in tables_first for series in in_series(folder, files)]
        if not (self.used or self._unsearched_tables):
            cause = folder.failures() if folder.unread else "it holds only links that lead elsewhere."
            raise InputError(f"{folder.root}: {cause}")
        if tables := [file for file in self._unsearched_tables if file not in folder.unread]:
            self._notes.add(
                f"search() does not look in these tables, which load() reads: {folder.names(tables)}."
            )
        if folder.unread:
            self._notes.warn_first(folder.failures())
        root = str(folder.root.resolve())
        corpus = Corpus(root, map(folder.name, self.used))
        return Loaded(corpus, reads=(root,), contents=tuple(filter(None, contents)))

    def _is_text(self, file: Path) -> bool:
        """Whether a file belongs in the corpus. One that does not is noted as a table, or as unread."""
        if len(self._folder.files) > _OPENED_FILES and inner_suffix(file) in _TRUSTED:
            return True  # One that is not warns on first use.
        try:
            found = by_content(content := open_file(file))
        except InputError as error:
            self._folder.fail(file, error)
            return False
        if found.kind in ("text", "document") if found else not content.is_binary:
            return True
        named = by_name(file)
        if found is None:
            cause = "binary data in no format that can be read." if isinstance(named, Text) else "damaged."
            self._folder.unread[file] = cause
        elif found.kind == "table" and named.kind != "document":
            self._unsearched_tables.append(file)
        else:
            self._try(file)
        return False

    def _describe(self, files: Sequence[Path]) -> str:
        """The summary's line for a series of files.

        Tables and documents are read now while there are few, so that their faults are known at once.
        """
        is_table = by_name(files[0]).kind == "table" or files[0] in self._unsearched_tables[:_PREVIEW_FILES]
        if not (is_table or _has_pages(files[0])):
            return label_of(self._folder, files)
        size = sum(file.stat().st_size for file in files) if len(files) <= self._files else None
        if size is None or size > self._bytes:
            return f"{label_of(self._folder, files)}: {'tables, ' if is_table else ''}not read yet"
        self._files, self._bytes = self._files - len(files), self._bytes - size
        read = {file: value for file in files if (value := self._try(file)) is not None}
        return f"{label_of(self._folder, [*read])}: {_extent([*read.values()])}" if read else ""

    def _try(self, file: Path) -> object:
        """A file's value, or None if it cannot be read, which the folder then notes."""
        notes = Notes()
        try:
            value = read_file(open_file(file), Table(file), notes, insist=False).value
        except InputError as error:
            self._folder.fail(file, error)
            return None
        if _has_pages(file):  # A table's warnings come when it is loaded.
            self._notes.about(self._folder.name(file)).absorb(notes, warnings_only=True)
        return value


def _has_pages(file: Path) -> bool:
    """Whether it is named as a document whose pages are worth counting. A web page always has one."""
    return (named := by_name(file)).kind == "document" and named.name != "HTML"


def _extent(values: Sequence[Any]) -> str:
    if all(isinstance(value, Document) for value in values):
        return counted(sum(len(value.pages) for value in values), "page")
    if not all(map(is_frame, values)):
        return "tables"
    columns = listed([*map(repr, dict.fromkeys(name for value in values for name in value.columns))], 12)
    return f"table of {counted(sum(map(len, values)), 'row')}: {columns}"
