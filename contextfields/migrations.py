"""Reads an input as earlier releases did, so that their sessions' steps still find what they expect.

`values/migrations.py` has the forms in which they stored values, and `readers/folders/migrations.py` has
their rules for folders.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from contextfields.loaded import Loaded
from contextfields.loading import options_of, read_folder
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.folders.listing import Folder
from contextfields.readers.registry import by_name
from contextfields.support.shape import shape
from contextfields.values.migrations import with_html_source

RELEASED_READING = 2
"""The last `READING` in which a web page's string was its source, and a first sheet had its file's key."""


@dataclass(frozen=True)
class ForReleasedSteps:
    """Marks a new input for an earlier release's steps, so that it is given `with_released_names`."""

    source: Path | Table


def for_steps_of(reading: int, given: object) -> object:
    """The input to give to steps that were written under this `READING`."""
    if reading <= RELEASED_READING and isinstance(given, Path | Table):
        return ForReleasedSteps(given)
    return given


def with_released_names(given: object, today: Loaded) -> Loaded:
    """An input with its web pages' source as their text, and its sheets under the keys that they had.

    It is `today` itself if that changes nothing.
    """
    if (value := with_html_source(today.value)) is not today.value:
        return replace(today, value=value)
    has_sheets = any(rows.sheet for spans in today.origins.values() for rows in spans)
    if not (has_sheets and isinstance(today.value, dict)):
        return today
    then = _read_tables(given, joins_any=False)
    return then if then and then.origins.keys() != today.origins.keys() else today


def joined_as_released(given: object, today: Loaded) -> Loaded | None:
    """A folder with all its like tables joined, if that gives it another shape than it has today."""
    joined = _read_tables(given, joins_any=True)
    return joined if joined and shape(joined.value) != shape(today.value) else None


def was_listed_as_table(file: Path) -> bool:
    """Whether the first release read a file of this name with a folder's tables. It recorded no others."""
    return by_name(file).kind == "table"


def _read_tables(given: object, *, joins_any: bool) -> Loaded | None:
    """A folder of tables under its released keys, or None for any other input."""
    if not isinstance(given, Path | Table):
        return None
    options, notes = options_of(given), Notes()
    if not Path(options.path).is_dir():
        return None
    folder = Folder.at(Path(options.path), notes)
    if not (tables := folder.table_files(insist=isinstance(given, Table))):
        return None
    from contextfields.readers.folders.migrations import ReleasedJoining, ReleasedKeys  # They need pandas.

    stacks = isinstance(given, Table) and given.stack is not False and not joins_any
    dataset = (ReleasedJoining if joins_any else ReleasedKeys)(folder, tables, options, notes, stacks=stacks)
    return read_folder(folder, lambda: (dataset.read(), dataset.used), notes)
