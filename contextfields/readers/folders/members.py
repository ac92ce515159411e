"""The tables in a folder's files, and how several become one."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from contextfields.errors import InputError
from contextfields.inference.cells import Cells
from contextfields.loaded import Loaded
from contextfields.notes import Notes, listed
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.file import read_parts
from contextfields.readers.folders.listing import Folder
from contextfields.readers.formats.columnar import Columnar
from contextfields.readers.formats.columnar_tables import NULL_PARTITION, column_names, read_columnar
from contextfields.readers.registry import by_content, open_file
from contextfields.readers.tables.building import from_parts
from contextfields.readers.tables.parts import Part
from contextfields.units import distinctions

_LIKENESS = 0.6


@dataclass(frozen=True, eq=False)
class Member:
    """One table in a folder: a file, or one sheet of it. A file with types of its own has no `part`."""

    content: Content
    columns: frozenset[str]
    part: Part | None = None

    @property
    def file(self) -> Path:
        return self.content.path

    @property
    def sheet(self) -> str | None:
        return self.part.first.sheet if self.part else None

    def is_like(self, other: "Member") -> bool:
        """Whether the two share most of their column names, and can be read together."""
        shared, either = self.columns & other.columns, self.columns | other.columns
        return (self.part is None) == (other.part is None) and len(shared) >= _LIKENESS * len(either)


@dataclass
class Members:
    """Finds the tables in a folder's files, reading each file once. One that fails is noted in the folder."""

    folder: Folder
    options: Table
    lazy: bool
    _found: dict[Path, list[Member]] = field(default_factory=dict)
    _notes: dict[Path, Notes] = field(default_factory=dict)

    def of(self, files: Iterable[Path]) -> list[Member]:
        members = []
        for file in files:
            if file not in self._found:
                try:
                    self._found[file] = self._read(open_file(file, self.options.encoding))
                except InputError as error:
                    self._found[file] = []
                    self.folder.fail(file, error)
            members += self._found[file]
        return members

    def notes_on(self, files: Iterable[Path], notes: Notes) -> None:
        """Add what was noted in reading these files."""
        for file in files:
            notes.absorb(self._notes.get(file, Notes()))

    def join(self, group: Sequence[Member], notes: Notes) -> tuple[list[Member], Loaded | None]:
        """Make one table of a group, without copies and unreadable files. Returns its members too."""
        kept = self._without_copies(group, notes)
        while kept:
            attempt = Notes()
            try:
                table = self._join(kept, attempt)
            except InputError as error:  # A large file is read to its end only now.
                named = (member.file for member in kept if str(error).startswith(str(member.file)))
                if (bad := next(named, None)) is None:
                    raise
                self.folder.fail(bad, error)
                kept = [member for member in kept if member.file != bad]
            else:
                notes.absorb(attempt)
                return kept, table
        return [], None

    def _read(self, content: Content) -> list[Member]:
        if isinstance(by_content(content), Columnar):
            return [Member(content, _folded(column_names(content)))]
        self._notes[content.path] = notes = Notes()
        about = notes.about(self.folder.name(content.path))
        parts = read_parts(content, replace(self.options, lazy=self.lazy), about)
        parts = [part.with_constants(self._partition(content.path)) for part in parts]
        return [Member(content, _folded(_named_columns(part)), part) for part in parts]

    def _join(self, group: Sequence[Member], notes: Notes) -> Loaded:
        for member in group:
            if differing := [repr(name) for name in sorted(member.columns ^ group[0].columns)]:
                notes.about(member.file.name).warn(
                    f"Its columns differ from {group[0].file.name}'s in {listed(differing)}, "
                    "null where absent. If one was renamed, a total needs both."
                )
        if parts := [member.part for member in group if member.part]:
            return from_parts(parts, self.options, notes, lazy=self.lazy)
        constants = {member.file: self._partition(member.file) for member in group}
        return read_columnar([member.content for member in group], constants, self.options, notes)

    def _without_copies(self, group: Sequence[Member], notes: Notes) -> list[Member]:
        """Leave out each file that repeats another's bytes.

        Equal files without dates stay, since they may be two months of one payroll.
        """
        sizes = Counter(member.content.size for member in group)
        first: dict[object, Member] = {}
        copies = set()
        for member in sorted(group, key=lambda member: len(member.file.name)):
            if sizes[member.content.size] < 2 or not _is_dated(member):
                continue
            with member.file.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").digest()
            original = first.setdefault(
                (digest, member.sheet, *self._partition(member.file).values()), member
            )
            if original is not member:
                copies.add(member)
                notes.about(self.folder.name(member.file)).warn(
                    f"Left out, as a copy of {self.folder.name(original.file)!r}, byte for byte. "
                    "If it should hold other rows, those are missing."
                )
        return [member for member in group if member not in copies]

    def _partition(self, file: Path) -> dict[str, str]:
        """The columns that a file's folders imply, such as year for year=2025/."""
        pairs = (place.partition("=") for place in self.folder.name(file).split("/")[:-1])
        values = {name: unquote(value) for name, equals, value in pairs if name and equals}
        return {name: "" if value == NULL_PARTITION else value for name, value in values.items()}


def alike(members: Iterable[Member]) -> list[list[Member]]:
    """Groups that share most of their column names."""
    groups: list[list[Member]] = []
    for member in members:
        if (group := next((group for group in groups if member.is_like(group[0])), None)) is None:
            groups.append(group := [])
        group.append(member)
    return groups


def by_units(members: Sequence[Member]) -> dict[str, list[Member]]:
    """Groups whose figures can be added up, each under words for its units.

    A member with no figures, such as a month without rows, stays with the first.
    """
    stated = {member: member.part.units for member in members if member.part and len(member.part.first)}
    words = dict(zip(stated, distinctions(list(stated.values())), strict=True))
    groups: dict[str, list[Member]] = {}
    for member in members:
        groups.setdefault(words.get(member, next(iter(words.values()), "")), []).append(member)
    return groups


def _folded(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name.casefold() for name in names)


def _named_columns(part: Part) -> list[str]:
    return [name for name in part.first.names if name not in part.first.unnamed] or list(part.first.names)


def _is_dated(member: Member) -> bool:
    grid = member.part.first if member.part else None
    return grid is not None and any(Cells(grid, at).mostly == "date" for at in range(len(grid.columns)))
