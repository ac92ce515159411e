"""Repeats the runs of releases that read some files otherwise than this one does.

Each stored input has the value that `contextfields.loading.READING` had when it was loaded.
"""

from pathlib import Path

from contextfields import migrations
from contextfields.identity.profiles import Profile
from contextfields.loaded import Loaded, SourceFile
from contextfields.loading import READING
from contextfields.options import Table, given_options
from rlm.events import StoredInput
from rlm.support.files import identity_of

_LISTS_OTHER_FILES = 2
"""The first reading that recorded those of a folder's files that are no tables."""


def comparable_files(stored: StoredInput, loaded: Loaded) -> tuple[SourceFile, ...]:
    """The files of `loaded` that the release which stored the input would have recorded."""
    return (*loaded.files, *loaded.others) if stored.reading >= _LISTS_OTHER_FILES else loaded.files


def named_as_then(stored: StoredInput, source: object, loaded: Loaded) -> Loaded:
    """The input with the keys that the stored steps use, if an earlier release gave its parts other names."""
    return migrations.with_released_names(source, loaded) if _is_released(stored) else loaded


def joined_as_then(stored: StoredInput, source: object, loaded: Loaded) -> Loaded | None:
    """A folder as an earlier release joined it, if today's rules give it another shape. Otherwise None."""
    return migrations.joined_as_released(source, loaded) if _is_released(stored) else None


def stacked_as_then(stored: StoredInput, source: object, old: Profile | None) -> object:
    """The source for a rerun, as a `Table` if it is a folder whose forerunner was read as one table.

    An earlier release made one table of any folder of like files. Today that has to be asked for.
    """
    was_one_table = _is_released(stored) and "" in (old or {})
    return Table(source) if was_one_table and isinstance(source, Path) and source.is_dir() else source


def lacks_units(stored: StoredInput) -> bool:
    """Whether the input's stored profile leaves out the currency and scale that its table stated."""
    return _is_released(stored)


def differs_by_release_alone(stored: StoredInput, source: object, loaded: Loaded) -> bool:
    """Whether an earlier release read the input, from the same bytes and with the same options."""
    if stored.reading >= READING or not stored.files:
        return False
    options_then = given_options(Table(**stored.table)) if stored.table else None
    if options_then != (given_options(source) if isinstance(source, Table) else None):
        return False
    was = set(map(identity_of, stored.files))
    now = set(map(identity_of, (*loaded.files, *loaded.others)))
    added = (Path(file.path) for file in loaded.files if identity_of(file) not in was)
    suffixes = {Path(file.path).suffix for file in stored.files}
    return was <= now and all(_was_left_out(file, suffixes) for file in added)


def _is_released(stored: StoredInput) -> bool:
    """Whether commit 79dac95, or a release before it, read the input."""
    return stored.reading <= migrations.RELEASED_READING


def _was_left_out(file: Path, suffixes: set[str]) -> bool:
    """Whether the first release passed over this file, since it recorded only a folder's tables."""
    return file.suffix not in suffixes and not migrations.was_listed_as_table(file)
