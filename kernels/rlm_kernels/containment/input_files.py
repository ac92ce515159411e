"""The files of a session's inputs, which a sandbox holds one by one."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from contextfields.errors import InputError

_PARQUET_INDEXES = ("_metadata", "_common_metadata")
"""Files that Dask reads in a folder of Parquet files, though the loader does not list them."""


@dataclass(frozen=True)
class InputFiles:
    """The files of a session's inputs, which a sandbox must show.

    Paths are text, since `Path` is too slow for many thousands of them.

    Attributes:
        folders: The inputs that are folders. Only those of their files that are in `files` can be read.
        files: Each file's inode number. Both mechanisms hold a file by its inode, so one that was saved
            again by rename is another file.
        outward_links: Links that lead out of their folder, and are not followed.
    """

    folders: frozenset[str] = frozenset()
    files: Mapping[str, int] = field(default_factory=dict)
    outward_links: frozenset[str] = field(default=frozenset(), compare=False)

    @classmethod
    def at(cls, paths: Iterable[Path]) -> InputFiles:
        """These files, and those that the loader would now list in these folders."""
        return cls.union(cls._of(path, _list(path) if path.is_dir() else ()) for path in paths)

    @classmethod
    def as_loaded(cls, root: str | None, listed: Iterable[str], reads: Iterable[str]) -> InputFiles:
        """The files that were `listed` when `root` was loaded, and what its value `reads` at query time."""
        held = cls._of(Path(root), listed) if root else cls()
        queried = [path for path in reads if path not in held.files and path not in held.folders]
        indexes = [Path(path, name) for path in queried for name in _PARQUET_INDEXES]
        return cls.union([held, cls.at([*map(Path, queried), *indexes])])

    @classmethod
    def union(cls, parts: Iterable[InputFiles]) -> InputFiles:
        """The files of all the parts.

        Where parts have the same path, the last one says which file that is.
        """
        folders, files, links = set[str](), dict[str, int](), set[str]()
        for part in parts:
            folders |= part.folders
            files |= part.files
            links |= part.outward_links
        return cls(frozenset(folders), files, frozenset(links - files.keys()))

    @classmethod
    def _of(cls, root: Path, listed: Iterable[str]) -> InputFiles:
        if not root.is_dir():
            return cls(files={str(root): root.stat().st_ino} if root.is_file() else {})
        real, prefix = root.resolve(), as_prefix(root)
        spellings = {prefix, as_prefix(real)}  # A lazy value names its files by their real paths.
        files, links = dict[str, int](), set[str]()
        for path in (path for path in listed if path.startswith(prefix)):
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                if stat.S_ISLNK(status.st_mode) and Path(path).resolve().is_relative_to(real):
                    status = Path(path).stat()
                if stat.S_ISREG(status.st_mode):
                    files |= {start + path.removeprefix(prefix): status.st_ino for start in spellings}
                elif stat.S_ISLNK(status.st_mode):
                    links.add(path)
        return cls(frozenset({str(root), str(real)}), files, frozenset(links))


def as_prefix(folder: str | Path) -> str:
    """What the path of everything in a folder starts with."""
    return f"{str(folder).rstrip('/')}/"


def _list(folder: Path) -> list[str]:
    from contextfields.loading import files_in

    try:
        return [str(file) for file in files_in(folder)]
    except InputError:  # Loading it reports the cause.
        return []
