"""A private copy of a SQLite file that is in WAL mode and has no log.

Even to read such a file, SQLite makes a log beside it, which a sandbox forbids and the file's owner does not
expect. `immutable=1` would prevent that, but takes no lock, so a writer could tear a result.
"""

import shutil
import tempfile
import weakref
from pathlib import Path

from contextfields.errors import InputError


def needs_copy(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(20)[18:] == b"\x02\x02" and not Path(f"{path}-wal").exists()


class Copy:
    """In the temporary folder, for as long as this object lives."""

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
