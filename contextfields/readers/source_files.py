"""Records which files a value came from, and that none changed while it was read."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from contextfields.errors import InputError
from contextfields.large_tables import LAZY_BYTES
from contextfields.loaded import Loaded, SourceFile
from contextfields.query.sqlite_wal import changed_at, committed_sha256
from contextfields.readers.content import explained

Read = Callable[[], tuple[Loaded, Sequence[Path]]]
"""A reading, which gives the value and the files that are in it."""


def with_source_files(paths: Sequence[Path], read: Read) -> Loaded:
    """Call `read`, and record the size, time and hash of each file. Another thread hashes them meanwhile."""
    before = {str(path): _stat(path) for path in paths}
    abandoned = threading.Event()
    fits = sum(file.size for file in before.values()) <= LAZY_BYTES
    # Over small files, two threads would spend their time handing the interpreter back and forth.
    hashes = {path: _sha256(path, abandoned) for path, file in before.items() if fits and file.size < 1 << 18}
    large = [path for path in before if fits and path not in hashes]
    with ThreadPoolExecutor(1) as pool:
        hashing = pool.submit(lambda: {path: _sha256(path, abandoned) for path in large})
        try:
            loaded, used = read()
            hashes |= hashing.result()
        finally:
            abandoned.set()
    files = [before.pop(str(path)) for path in used if paths]
    # The bulk may be in files that were not read.
    if not fits and sum(file.size for file in files) <= LAZY_BYTES:
        hashes = {file.path: _sha256(file.path, threading.Event()) for file in files}
    # A live log or database may grow; a table that changes under the reader may be half of each version.
    for file in files if loaded.origins else ():
        if _stat(Path(file.path)) != file:
            raise InputError(
                f"{file.path}: the file changed while it was being read. Try again, or pass a copy."
            )

    def hashed(file: SourceFile) -> SourceFile:
        return SourceFile(file.path, file.size, file.mtime_ns, hashes.get(file.path))

    return replace(loaded, files=tuple(map(hashed, files)), others=tuple(map(hashed, before.values())))


def _stat(path: Path) -> SourceFile:
    with explained(path):
        return SourceFile(str(path), path.stat().st_size, changed_at(path), None)


def _sha256(path: str, abandoned: threading.Event) -> str | None:
    """A file's hash, or None if it cannot be opened, which its reader reports."""
    if committed := committed_sha256(path):
        return committed
    digest = hashlib.sha256()
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            while not abandoned.is_set() and (block := file.read(1 << 20)):
                digest.update(block)
    except OSError:
        return None
    return digest.hexdigest()
