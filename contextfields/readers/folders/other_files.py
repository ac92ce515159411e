"""The files beside a dataset's tables: some belong to a series, and the rest must be accounted for."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from contextfields.notes import Notes
from contextfields.readers.content import inner_suffix
from contextfields.readers.folders.listing import Folder, is_companion
from contextfields.readers.folders.members import Member, Members
from contextfields.readers.folders.series import in_series, label_of, pattern_of, stem_of
from contextfields.readers.registry import is_table, may_be_table

_EXAMINED = 200
_ARCHIVES = (".7z", ".rar", ".tar", ".tgz")


class OtherFiles:
    """The files of a dataset's folder that are not named as tables."""

    def __init__(self, members: Members, series: Sequence[Sequence[Path]]) -> None:
        self._members, self._series = members, series
        self._folder: Folder = members.folder
        self._tables = [file for files in series for file in files]

    def in_series_with(self, files: Sequence[Path], like: Member) -> list[Member]:
        """The members of these series that were saved as text, JSON or a web page."""
        if len(self._tables) == len(self._folder.files):
            return []
        stems = {stem_of(self._folder, file) for file in files}
        patterns = set(map(pattern_of, stems))
        found = []
        for file, stem, pattern in self._rest:
            if pattern in patterns and stem not in stems and may_be_table(file):
                members = self._members.of([file])
                found += [member for member in members if member.is_like(like)][:1]
        return found

    @cached_property
    def _rest(self) -> list[tuple[Path, str, str]]:
        """Each such file, with its stem and the pattern of its name."""
        tables = {*self._tables, *self._folder.outside}
        stems = {file: stem_of(self._folder, file) for file in self._folder.standalone if file not in tables}
        return [(file, stem, pattern_of(stem)) for file, stem in stems.items()]

    def report(self, used: Sequence[Path], notes: Notes) -> list[str]:
        """Note the files that were not loaded, and return the lines that list them in the summary."""
        for file, _, _ in self._rest:
            if (inner_suffix(file) in _ARCHIVES or file.suffix == ".zip") and not is_table(file):
                self._folder.unread.setdefault(file, "an archive. Unpack it into the folder.")
        settled = {*used, *self._folder.unread}
        rest = [file for file, _, _ in self._rest if file not in settled]
        series = in_series(self._folder, rest)
        patterns = {pattern_of(stem_of(self._folder, files[0])) for files in self._series if files[1:]}
        stems = {stem_of(self._folder, file) for file in self._tables}
        gaps = [file for file, stem, pattern in self._rest if pattern in patterns and stem not in stems]
        missed = [file for file in gaps if file not in settled]
        missed += [
            file
            for files in series[:_EXAMINED]
            if not is_companion(files[0])
            and stem_of(self._folder, files[0]) not in stems
            and is_table(files[0])
            for file in files
        ]
        if named := dict.fromkeys(missed):
            notes.warn(
                f"Not loaded, though tables or part of a series: {self._folder.names([*named], 20)}. "
                "If they belong in a total, read them with load()."
            )
        if others := [file for file in rest if file not in named]:
            notes.add(f"Files that are no tables were not loaded: {self._folder.names(others)}.")
        return [f"Not loaded: {label_of(self._folder, files)}" for files in series]
