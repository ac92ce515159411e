"""Reads an input as earlier releases did, so that their sessions' steps still find what they expect.

`values/migrations.py` has the forms in which they stored values.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from contextfields.loaded import Loaded
from contextfields.loading import options_of, read_folder
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.folders.dataset import Dataset
from contextfields.readers.folders.listing import Folder
from contextfields.readers.folders.members import Member
from contextfields.readers.registry import by_name
from contextfields.support.shape import shape
from contextfields.values.migrations import with_html_source

RELEASED_READING = 2
"""The last `READING` in which a web page's string was its source, and a first sheet had its file's key."""


class _ReleasedKeys(Dataset):
    """The first sheet of a workbook has the bare name of its file as its key."""

    def _new_key(self, group: Sequence[Member]) -> str:
        return self._keys.new([member.file for member in group], group[0].sheet)


class _ReleasedJoining(_ReleasedKeys):
    """Like tables are also joined, whatever their names and units."""

    def _is_one_table(self) -> bool:
        return self._are_all_alike()

    def _unit_groups(self, members: list[Member]) -> dict[str, list[Member]]:
        return {"": members}


def with_released_names(given: object, today: Loaded) -> Loaded:
    """An input with its web pages' source as their text, and its sheets under the keys that they had.

    It is `today` itself if that changes nothing.
    """
    if (value := with_html_source(today.value)) is not today.value:
        return replace(today, value=value)
    has_sheets = any(rows.sheet for spans in today.origins.values() for rows in spans)
    if not (has_sheets and isinstance(today.value, dict)):
        return today
    stacks = isinstance(given, Table) and given.stack is not False
    then = _read_tables(given, _ReleasedKeys, stacks=stacks)
    return then if then and then.origins.keys() != today.origins.keys() else today


def joined_as_released(given: object, today: Loaded) -> Loaded | None:
    """A folder with all its like tables joined, if that gives it another shape than it has today."""
    joined = _read_tables(given, _ReleasedJoining, stacks=False)
    return joined if joined and shape(joined.value) != shape(today.value) else None


def was_listed_as_table(file: Path) -> bool:
    """Whether the first release read a file of this name with a folder's tables. It recorded no others."""
    return by_name(file).kind == "table"


def _read_tables(given: object, reader: type[Dataset], *, stacks: bool) -> Loaded | None:
    """A folder of tables, or None for any other input."""
    if not isinstance(given, Path | Table):
        return None
    options, notes = options_of(given), Notes()
    if not Path(options.path).is_dir():
        return None
    folder = Folder.at(Path(options.path), notes)
    if not (tables := folder.table_files(insist=isinstance(given, Table))):
        return None
    dataset = reader(folder, tables, options, notes, stacks=stacks)
    return read_folder(folder, lambda: (dataset.read(), dataset.used), notes)
