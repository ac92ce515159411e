"""List a folder, and tell a dataset from a collection of documents."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from contextfields.errors import InputError
from contextfields.notes import Notes, cause_of, listed, unread_warning
from contextfields.query.sqlite_wal import is_side_file
from contextfields.readers.content import explained, inner_suffix
from contextfields.readers.formats.json_files import starts_with_records
from contextfields.readers.registry import is_named_as_table, open_file

_CLUTTER = {
    "__pycache__",
    "node_modules",
    "__MACOSX",
    "_temporary",
    "_SUCCESS",
    "_metadata",
    "_common_metadata",
    "Thumbs.db",
}
# Files that say what a dataset is, and so do not make the folder a collection of documents.
_COMPANIONS = ("readme", "license", "licence", "notes", "manifest", "metadata", "schema")


@dataclass
class Folder:
    """A folder's files, and what has become of them.

    Attributes:
        outside: The files that are links to somewhere else.
        unread: Those that could not be read, each with the cause.
        is_chosen: The user listed the files, so they belong together whatever their names.
    """

    root: Path
    files: list[Path] = field(default_factory=list)
    outside: set[Path] = field(default_factory=set)
    unread: dict[Path, str] = field(default_factory=dict)
    is_chosen: bool = False

    @classmethod
    def at(cls, root: Path, notes: Notes) -> "Folder":
        """List a folder, leaving out hidden and generated entries."""
        folder, skipped, real = cls(root), list[str](), root.resolve()
        with explained(root):
            os.listdir(root)  # noqa: PTH208
        for place, folders, names in os.walk(root, onerror=folder._cannot_list):
            if "_delta_log" in folders:
                raise InputError(
                    f"{place}: a Delta table, whose files include deleted rows. Export it first."
                )
            here = Path(place)
            walked = [name for name in folders if _is_wanted(name) and not _is_foreign(here / name)]
            found = [path for name in names if _is_wanted(name) and (path := here / name).is_file()]
            left = sorted({*folders, *names} - {*walked, *(path.name for path in found)})
            skipped += [folder.name(here / name) for name in left]
            folder.files += found
            folder.outside |= {
                file for file in found if file.is_symlink() and not file.resolve().is_relative_to(real)
            }
            folders[:] = walked
        if not folder.files:
            but = ", apart from hidden ones" if skipped else ""
            raise InputError(f"{root}: the folder holds no files{but}.")
        if skipped:
            notes.add(f"Hidden, generated or linked entries were left out: {listed(skipped)}.")
        if folder.outside:
            notes.add(
                f"Links that lead elsewhere are not in files(): {folder.names(sorted(folder.outside))}."
            )
        folder.files.sort(key=lambda file: file.parts)
        return folder

    @cached_property
    def standalone(self) -> list[Path]:
        """The files that can be read on their own. A database's side files are part of that database."""
        return [file for file in self.files if not is_side_file(file)]

    def name(self, file: Path) -> str:
        """A file's path within the folder."""
        return str(file)[len(str(self.root)) :].lstrip("/")

    def names(self, files: Sequence[Path], most: int = 5) -> str:
        return listed([self.name(file) for file in files], most)

    def fail(self, file: Path, error: InputError) -> None:
        self.unread[file] = cause_of(error, file)

    def failures(self) -> str:
        """The warning that names each file that could not be read."""
        return unread_warning({self.name(file): cause for file, cause in sorted(self.unread.items())})

    def table_files(self, *, insist: bool) -> list[Path]:
        """The files that make up a dataset, or none if the folder is better read as documents."""
        if insist and self.is_chosen:
            return self.files
        named_as_tables = set(tables := list(filter(is_named_as_table, self.standalone)))
        main = [file for file in self.standalone if file in named_as_tables or not is_companion(file)]
        if not tables and (insist or all(map(_is_json_array, main))):
            tables = main
        return tables if insist or len(tables) * 2 > len(main) else []

    def _cannot_list(self, error: OSError) -> None:
        self.unread[Path(error.filename)] = f"a folder that cannot be opened ({error.strerror})."


def is_companion(file: Path) -> bool:
    """Whether a file is named as one that describes a dataset, such as a README."""
    return file.name.lower().startswith(_COMPANIONS)


def _is_wanted(name: str) -> bool:
    return not (name.startswith((".", "~$")) or name in _CLUTTER)


def _is_foreign(folder: Path) -> bool:
    """Whether a folder is a link or a virtual environment, and so holds none of the user's data."""
    return folder.is_symlink() or os.path.exists(folder / "pyvenv.cfg")  # noqa: PTH110


def _is_json_array(file: Path) -> bool:
    try:
        return inner_suffix(file) == ".json" and (
            not file.stat().st_size or starts_with_records(open_file(file))
        )
    except InputError:
        return False
