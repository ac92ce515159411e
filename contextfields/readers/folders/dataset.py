"""A folder of tables as a value: one for each series or other file, or all in one if that is asked for."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from contextfields.errors import InputError
from contextfields.large_tables import is_lazy, summed_elsewhere
from contextfields.loaded import Loaded
from contextfields.notes import Notes, listed, quoted
from contextfields.options import Table, given_options
from contextfields.readers.content import LIKELY_EXPANSION, inner_suffix
from contextfields.readers.folders.listing import Folder
from contextfields.readers.folders.members import Member, Members, alike, by_units
from contextfields.readers.folders.other_files import OtherFiles
from contextfields.readers.folders.series import (
    Keys,
    in_series,
    label_of,
    note_oddities,
    pattern_of,
    short_name,
    stem_of,
    without_version,
)
from contextfields.readers.folders.stacking import with_origins
from contextfields.readers.formats.columnar import Columnar
from contextfields.readers.registry import by_name
from contextfields.readers.tables.building import keyed, together
from contextfields.support.shape import counted
from contextfields.values.table_set import TableSet

EAGER_FILES = 100
"""Up to this many are all read at once."""
_PREVIEW_FILES = 12


class Dataset:
    """Reads a folder's tables. Like tables that are no series become one only if `stacks` is set."""

    def __init__(
        self, folder: Folder, tables: list[Path], options: Table, notes: Notes, *, stacks: bool
    ) -> None:
        self._stacks = stacks
        self._folder, self._tables, self._options, self._notes = folder, tables, options, notes
        size = sum(_likely_size(file) for file in tables if not isinstance(by_name(file), Columnar))
        self._members = Members(folder, options, is_lazy(size, options))
        self._read: dict[str, Loaded] = {}
        self._files: dict[str, list[Path]] = {}
        self._contents: list[str] = []
        self._series = in_series(folder, tables)
        self._keys, self._others = Keys(folder, self._series), OtherFiles(self._members, self._series)
        self._has_junk = False
        self._columns: dict[str, Member] = {}

    @property
    def used(self) -> list[Path]:
        """The files whose rows are in the value, or will be on first use."""
        return sorted({file for files in self._files.values() for file in files}, key=lambda file: file.parts)

    def read(self) -> Loaded:
        if self._is_one_table():
            self._add_whole()
        elif len(self._tables) > EAGER_FILES and self._can_wait():
            self._add_some()
        else:
            for files in self._series:
                self._add_series(files)
        if not self._files:
            raise InputError(f"{self._folder.root}: {self._folder.failures()}")
        self._note_strays()
        self._note_like_tables()
        self._contents += self._others.report(self.used, self._notes)
        self._members.notes_on(self.used, self._notes)  # Last, since there may be thousands.
        if self._folder.unread:
            self._notes.warn_first(self._folder.failures())
        return replace(self._value(), contents=tuple(self._contents))

    def _is_one_table(self) -> bool:
        """Whether all the tables belong together, and are alike in their columns and units."""
        if (len(self._series) > 1 and not self._stacks) or not self._are_all_alike():
            return False
        members = self._whole()
        belong_together = self._stacks or len(set(map(self._kind, members))) == 1
        return belong_together and len(self._unit_groups(members)) == 1

    def _are_all_alike(self) -> bool:
        # One file of each series is tried first, so that a mixed folder shows itself early.
        first = None
        for file in (file for files in zip_longest(*self._series) for file in files if file):
            members = self._members.of([file])
            first = first or next(iter(members), None)
            if self._folder.unread or not all(first and member.is_like(first) for member in members):
                return False
        return True

    def _unit_groups(self, members: list[Member]) -> dict[str, list[Member]]:
        return by_units(members)

    def _whole(self) -> list[Member]:
        """Every table in the folder, in the order of the files' names."""
        members = self._members.of(self._tables)
        members += self._others.in_series_with(self._tables, members[0])
        return sorted(members, key=lambda member: member.file.parts)

    @property
    def _can_skip_checks(self) -> bool:
        return not {"expect_rows", "expect_total", "dtypes"} & given_options(self._options).keys()

    def _can_wait(self) -> bool:
        """Whether tables may be read on first use.

        A control total or a misspelt column must be refused now, and Dask needs every table now.
        """
        is_elsewhere = self._members.lazy or summed_elsewhere.get() or self._folder.outside & {*self._tables}
        is_mixed = len(self._series) > 1 or not self._is_even(self._tables)
        return self._can_skip_checks and not is_elsewhere and is_mixed

    def _add_whole(self) -> None:
        members = self._whole()
        key = self._add(members, several=False)
        kept = set(files := self._files.get(key, []))
        members = [member for member in members if member.file in kept]
        is_series = len(set(map(self._kind, members))) <= 1 and len(in_series(self._folder, files)) <= 1
        if self._stacks and not (is_series or self._folder.is_chosen):
            sheets = len(members) > len(files)
            self._read[key] = with_origins(self._read[key], self._folder, files, self._notes, sheets=sheets)
        elif files[1:]:
            self._notes.add(
                f"{len(files):,} files were joined into one table; source(rows) gives a row's file."
            )

    def _add_series(self, files: list[Path]) -> None:
        members = self._members.of(files)
        members += self._others.in_series_with(files, members[0]) if members else []
        kinds: dict[tuple[str, str], list[Member]] = {}
        for member in sorted(members, key=lambda member: member.file.parts):
            kinds.setdefault(self._kind(member), []).append(member)
        for groups in map(alike, kinds.values()):
            groups = self._without_junk(groups)
            keys = [key for group in groups for key in self._add_by_units(group)]
            if len(groups) > 1 and any(len(group) > 1 for group in groups):
                self._notes.warn(
                    f"One series is split by its columns or formats into {', '.join(map(repr, keys))}. "
                    "A total over the series needs them all."
                )

    def _add_by_units(self, members: list[Member]) -> list[str]:
        """Add a table for each currency and scale that the members state, since no sum could span them."""
        groups = self._unit_groups(members)
        keys = [self._add(group, several=True) for group in groups.values()]
        if len(groups) > 1:
            parts = [f"{key!r} in {quoted(units)}" for key, units in zip(keys, groups, strict=True)]
            self._notes.warn(
                f"One series is split, since its files state different units: {listed(parts, 12)}. "
                "A total over the series needs them all, converted to one unit."
            )
        return keys

    def _note_like_tables(self) -> None:
        keys = {id(member): key for key, member in self._columns.items()}
        for group in alike(self._columns.values()):
            if len(set(map(self._kind, group))) > 1:
                is_all = len(group) == len(self._files) and len(by_units(group)) == 1
                advice = " Table(folder), or --stack, makes them one table." if is_all else ""
                self._notes.add(
                    f"Alike in their columns, and kept apart: "
                    f"{listed([repr(keys[id(member)]) for member in group], 12)}.{advice}"
                )

    def _without_junk(self, groups: list[list[Member]]) -> list[list[Member]]:
        """Leave out each file of one line that is nothing like its series, as a failed download is."""
        junk = [
            group for group in groups if all(member.part and not len(member.part.first) for member in group)
        ]
        if len(junk) == len(groups):
            return groups
        for member in chain.from_iterable(junk):
            if len(self._members.of([member.file])) == 1:
                self._folder.unread[member.file] = "it has no rows, and not the columns of its series."
                self._has_junk = True
        return [group for group in groups if group[0].file not in self._folder.unread]

    def _note_strays(self) -> None:
        """Warn of a file such as "spend-04 final", which has its own key and may belong in a series."""
        patterns = {key: pattern_of(stem_of(self._folder, self._files[key][0])) for key in self._read}
        words = {key: set(pattern.split()) for key, pattern in patterns.items()}
        unversioned = {key: without_version(pattern) for key, pattern in patterns.items()}

        def is_stray(other: str, key: str) -> bool:
            is_version = patterns[key] != patterns[other] and unversioned[key] == unversioned[other]
            return is_version or (not self._files[other][1:] and words[key] < words[other])

        for key, like in self._columns.items():
            strays = [
                repr(other)
                for other, member in self._columns.items()
                if is_stray(other, key) and member.is_like(like)
            ]
            if strays and self._files[key][1:] and "#" in words[key]:
                self._notes.warn(
                    f"Like the series {key!r} in name and columns, and not in it: {listed(strays)}. "
                    "If that is part of it, a total needs both."
                )

    def _add_some(self) -> None:
        """Read small series until a summary has enough, and leave the rest for their first use.

        A series that is not read gets one key if a sample of its files is alike.
        """
        room = _PREVIEW_FILES
        largest = sorted(self._series, key=len, reverse=True)[:_PREVIEW_FILES]
        for files in self._series:
            is_split = (
                len(files) > 1 and any(files is large for large in largest) and not self._is_even(files)
            )
            for own in [[file] for file in files] if is_split else [files]:
                if len(own) <= room:
                    room -= len(own)
                    self._add_series(own)
                elif own := [file for file in own if file not in self._folder.unread]:
                    self._files[key := self._keys.new(own)] = own
                    self._contents.append(f"{key!r}: {label_of(self._folder, own)}, not read yet")

    def _is_even(self, files: Sequence[Path]) -> bool:
        """Whether the first, the middle and the last of these files are alike."""
        sample = (self._members.of([files[at]]) for at in (0, len(files) // 2, -1))
        return len(alike(members[0] for members in sample if members)) <= 1

    def _add(self, group: Sequence[Member], *, several: bool) -> str:
        """Join a group into one table, and return its key. `several` says that there may be other tables."""
        key = self._new_key(group)
        is_named = several and (len(self._series) > 1 or len(group) < len(self._members.of(self._tables)))
        about = self._notes.about(f"table {key!r}" if is_named else "")
        kept, table = self._members.join(group, about)
        if table is not None:
            self._read[key], self._files[key] = table, list(dict.fromkeys(member.file for member in kept))
            self._columns[key] = kept[0]
            if len(in_series(self._folder, self._files[key])) == 1:
                note_oddities(self._folder, self._files[key], self._notes)
            line = self._describe(table, kept, self._files[key])
            self._contents.append(f"{key!r}: {line}" if is_named else line)
        return key

    def _new_key(self, group: Sequence[Member]) -> str:
        """A key that names the sheet too, if the group's files have other sheets."""
        files = [member.file for member in group]
        if len(group) == len(self._members.of(set(files))) or not all(member.sheet for member in group):
            return self._keys.new(files, group[0].sheet)
        first, last = group[0].sheet, group[-1].sheet
        return self._keys.new(files, first if first == last else f"{first} to {last}", names_sheet=True)

    def _describe(self, table: Loaded, members: Sequence[Member], files: Sequence[Path]) -> str:
        """The summary's line for a table: its files, its sheets and its rows."""
        line = label_of(self._folder, files)
        if sheets := dict.fromkeys(repr(member.sheet) for member in members if self._kind(member)[1]):
            line += f", sheet {listed([*sheets])}"
        if table.origins:
            line += f", {counted(sum(map(len, table.origins[None])), 'row')}"
        return line

    def _kind(self, member: Member) -> tuple[str, str]:
        """The patterns of a member's file name and sheet name. A file's only sheet has no say."""
        has_several = len(self._members.of([member.file])) > 1
        sheet = pattern_of(member.sheet or "") if has_several else ""
        return pattern_of(stem_of(self._folder, member.file)), sheet

    def _value(self) -> Loaded:
        is_whole = len(self._read) == len(self._files)
        stays_a_dict = not is_whole or (self._has_junk and self._can_skip_checks)
        loaded = keyed(self._read) if stays_a_dict else together(self._read, self._options, self._notes)
        if not isinstance(tables := loaded.value, dict):
            return loaded
        self._notes.add(f"The files form {counted(len(self._files), 'separate table')}.")
        in_a_series = (file for files in self._files.values() if files[1:] for file in files)
        alone = {
            name: [file]
            for file in in_a_series
            for name in (self._folder.name(file), short_name(file))
            if name not in self._files and self._keys.stems[name] < 2
        }
        if is_whole and not alone:
            return loaded
        waiting = {key: files for key, files in self._files.items() if key not in tables}
        plan = {
            "root": str(self._folder.root),
            "options": given_options(self._options),
            "files": {name: [*map(str, files)] for name, files in (alone | waiting).items()},
            "alone": list(alone),
        }
        value = TableSet({key: tables.get(key) for key in self._files}, plan)
        reads = (*loaded.reads, str(self._folder.root)) if waiting else loaded.reads
        return replace(loaded, value=value, reads=reads)


def _likely_size(file: Path) -> int:
    """About a file's size once it is unpacked, judging by its name."""
    is_compressed = inner_suffix(file) != file.suffix.lower()
    return file.stat().st_size * (LIKELY_EXPANSION if is_compressed else 1)
