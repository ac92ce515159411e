"""List a folder, and tell a dataset from a collection of documents."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from contextfields.errors import InputError
from contextfields.notes import Notes, listed
from contextfields.query.sqlite_wal import is_side_file
from contextfields.readers.content import Content, explained, inner_suffix
from contextfields.readers.registry import by_suffix
from contextfields.support.shape import counted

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
    """Its files, and what has become of them.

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
                one for one in found if one.is_symlink() and not one.resolve().is_relative_to(real)
            }
            folders[:] = walked
        if not folder.files:
            raise InputError(
                f"{root}: the folder holds no files{', apart from hidden ones' * bool(skipped)}."
            )
        if skipped:
            notes.add(f"Hidden, generated or linked entries were left out: {listed(skipped)}.")
        if folder.outside:
            notes.add(
                f"Links that lead elsewhere are not in files(): {folder.names(sorted(folder.outside))}."
            )
        folder.files.sort(key=lambda file: file.parts)
        return folder

    def name(self, file: Path) -> str:
        return str(file)[len(str(self.root)) :].lstrip("/")

    def names(self, files: Sequence[Path], most: int = 5) -> str:
        return listed([self.name(file) for file in files], most)

    def fail(self, file: Path, error: InputError) -> None:
        self.unread[file] = str(error).removeprefix(str(file)).lstrip(":, ")

    def failures(self) -> str:
        by_cause: dict[str, list[Path]] = {}
        for file, cause in sorted(self.unread.items()):
            by_cause.setdefault(cause, []).append(file)
        causes = (f"{self.names(files, 200)}: {cause}" for cause, files in by_cause.items())
        return (
            f"{counted(len(self.unread), 'file')} could not be read, so no total has them. {' '.join(causes)}"
        )

    def table_files(self, *, insist: bool) -> list[Path]:
        """The files that make up a dataset, or none if the folder is better read as documents."""
        if insist and self.is_chosen:
            return self.files
        main = [file for file in self.files if _is_table(file) or not is_companion(file)]
        tables = [file for file in main if _is_table(file)]
        if not tables and (insist or all(map(_is_json_array, main))):
            tables = main
        return tables if insist or len(tables) * 2 > len(main) else []

    def _cannot_list(self, error: OSError) -> None:
        self.unread[Path(error.filename)] = f"a folder that cannot be opened ({error.strerror})."


def is_companion(file: Path) -> bool:
    return file.name.lower().startswith(_COMPANIONS) or is_side_file(file)


def _is_table(file: Path) -> bool:
    return by_suffix(inner_suffix(file)).kind == "table"


def _is_wanted(name: str) -> bool:
    return not (name.startswith((".", "~$")) or name in _CLUTTER)


def _is_foreign(folder: Path) -> bool:
    return folder.is_symlink() or os.path.exists(folder / "pyvenv.cfg")  # noqa: PTH110


def _is_json_array(file: Path) -> bool:
    try:
        return inner_suffix(file) == ".json" and (
            not file.stat().st_size or Content.of(file).starts_with_records
        )
    except InputError:
        return False
