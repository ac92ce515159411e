"""SQLite files in WAL mode, whose latest commits may lie in a log beside them."""

import hashlib
import shutil
import sqlite3
import tempfile
import weakref
from contextlib import closing, suppress
from pathlib import Path

from contextfields.errors import InputError

SIDE_FILES = ("-wal", "-shm")


def is_side_file(path: Path) -> bool:
    """Whether a file is the log, or the log's index, of the database beside it."""
    return path.name.endswith(SIDE_FILES) and Path(str(path).rpartition("-")[0]).is_file()


def changed_at(path: Path) -> int:
    """A file's time of change in nanoseconds, or its log's if that holds later commits."""
    own = path.stat().st_mtime_ns
    with suppress(OSError):
        if (log := Path(f"{path.resolve()}-wal").stat()).st_size:
            return max(own, log.st_mtime_ns)
    return own


def committed_sha256(file: str) -> str | None:
    """The hash that the file will have once its log is merged into it. None if it has no log."""
    with suppress(OSError, sqlite3.Error):
        if Path(f"{(path := Path(file).resolve())}-wal").stat().st_size:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
                return hashlib.sha256(database.serialize()).hexdigest()
    return None


def needs_copy(path: Path) -> bool:
    """Whether a database must be read from a copy, because it is in WAL mode and has no log.

    SQLite would make a log even to read it, which a sandbox forbids and no owner expects.
    `immutable=1` would prevent that, but takes no lock, so a writer could tear a result.
    """
    with path.open("rb") as file:
        return file.read(20)[18:] == b"\x02\x02" and not Path(f"{path}-wal").exists()


class Copy:
    """A copy of a database in the temporary folder, which lasts as long as this object."""

    def __init__(self, original: Path) -> None:
        before = _version(original)
        try:
            folder = tempfile.mkdtemp(prefix="contextfields-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self.path = shutil.copyfile(original, Path(folder, "copy.sqlite"))
        except OSError as error:
            raise InputError(
                f"{original}: a database in WAL mode is read from a copy, which could not be written "
                f"({error}). Set TMPDIR to a folder with room, or run PRAGMA journal_mode=DELETE on it."
            ) from error
        if _version(original) != before:
            raise InputError(f"{original}: the file changed while it was being read. Try again.")


def _version(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
