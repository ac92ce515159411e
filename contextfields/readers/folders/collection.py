"""A folder that is mostly documents and text, as a corpus."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from contextfields.errors import InputError
from contextfields.loaded import Loaded
from contextfields.notes import Notes, listed
from contextfields.options import Table
from contextfields.query.sqlite_wal import is_side_file
from contextfields.readers.content import Content, inner_suffix
from contextfields.readers.decoding import is_binary
from contextfields.readers.file import read_file
from contextfields.readers.folders.listing import Folder
from contextfields.readers.folders.series import in_series, label_of
from contextfields.readers.registry import TEXT, by_suffix
from contextfields.support.kinds import is_frame
from contextfields.support.shape import counted
from contextfields.values.corpus import Corpus, has_pages
from contextfields.values.document import Document

_OPENED_FILES = 200
_TRUSTED = (".txt", ".md", ".csv", ".tsv", ".json", ".html", ".htm", ".pdf", ".docx")
_PREVIEW_FILES = 40
_PREVIEW_BYTES = 8 << 20


class Collection:
    """`used` are the files that the corpus holds. Its tables are there as text, or not at all."""

    def __init__(self, folder: Folder, notes: Notes) -> None:
        self._folder, self._notes = folder, notes
        self._files, self._bytes = _PREVIEW_FILES, _PREVIEW_BYTES
        self._binary_tables: list[Path] = []
        self._texts = [file for file in folder.files if file not in folder.outside and self._is_text(file)]

    @property
    def used(self) -> list[Path]:
        return [file for file in self._texts if file not in self._folder.unread]

    def read(self) -> Loaded:
        folder = self._folder
        kinds: dict[str, list[Path]] = {}
        for file in (*self._texts, *self._binary_tables):
            kinds.setdefault(inner_suffix(file), []).append(file)
        order = sorted(kinds, key=lambda suffix: by_suffix(suffix).kind != "table")
        contents = [self._describe(files) for suffix in order for files in in_series(folder, kinds[suffix])]
        if not (self.used or self._binary_tables):
            cause = folder.failures() if folder.unread else "it holds only links that lead elsewhere."
            raise InputError(f"{folder.root}: {cause}")
        if tables := [file for file in self._binary_tables if file not in folder.unread]:
            self._notes.add(
                f"search() does not look in these tables, which load() reads: {folder.names(tables)}."
            )
        if folder.unread:
            self._notes.warn_first(folder.failures())
        root = str(folder.root.resolve())
        corpus = Corpus(root, map(folder.name, self.used))
        return Loaded(corpus, reads=(root,), contents=tuple(filter(None, contents)))

    def _is_text(self, file: Path) -> bool:
        if is_side_file(file):
            return False
        if len(self._folder.files) > _OPENED_FILES and inner_suffix(file) in _TRUSTED:
            return True  # One that is not warns on first use.
        try:
            content = Content.of(file)
        except InputError as error:
            self._folder.fail(file, error)
            return False
        found, named = content.format, by_suffix(content.suffix)
        if found.kind == "document" or (found is TEXT and not is_binary(content.head)):
            return True
        if (found.parts or found.read) and found is not TEXT and named.kind != "document":
            self._binary_tables.append(file)
        elif found is TEXT:
            cause = "binary data in no format that can be read." if named is TEXT else "damaged."
            self._folder.unread[file] = cause
        else:
            self._try(file)
        return False

    def _describe(self, files: Sequence[Path]) -> str:
        """Tables and documents are read now while there are few, so that their faults are known at once."""
        named = by_suffix(inner_suffix(files[0]))
        is_table = named.kind == "table" or files[0] in self._binary_tables[:_PREVIEW_FILES]
        if not (is_table or has_pages(files[0].name)):
            return label_of(self._folder, files)
        size = sum(file.stat().st_size for file in files) if len(files) <= self._files else None
        if size is None or size > self._bytes:
            return f"{label_of(self._folder, files)}: {'tables, ' * is_table}not read yet"
        self._files, self._bytes = self._files - len(files), self._bytes - size
        read = {file: value for file in files if (value := self._try(file)) is not None}
        return f"{label_of(self._folder, [*read])}: {_extent([*read.values()])}" if read else ""

    def _try(self, file: Path) -> object:
        notes = Notes()
        try:
            value = read_file(Content.of(file), Table(file), notes, insist=False).value
        except InputError as error:
            self._folder.fail(file, error)
            return None
        if has_pages(file.name):  # A table's warnings come when it is loaded.
            self._notes.about(self._folder.name(file)).absorb(notes, warnings_only=True)
        return value


def _extent(values: Sequence[Any]) -> str:
    if all(isinstance(value, Document) for value in values):
        return counted(sum(len(value.pages) for value in values), "page")
    if not all(map(is_frame, values)):
        return "tables"
    columns = listed([*map(repr, dict.fromkeys(name for value in values for name in value.columns))], 12)
    return f"table of {counted(sum(map(len, values)), 'row')}: {columns}"
