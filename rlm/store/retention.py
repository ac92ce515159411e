"""Caps what finished sessions keep of their variables. Journals and artifacts are never touched."""

import contextlib
import os
import shutil
import time
from pathlib import Path

from rlm.errors import InputError
from rlm.store.folder import SessionFolder, home

KEPT_BYTES = 5 * 2**30
KEPT_DAYS = 14


def retain(folder: SessionFolder) -> None:
    """Put a finished session's variables under the cap, and apply it, oldest first."""
    with contextlib.suppress(OSError):
        index = home() / "retained"
        index.mkdir(mode=0o700, exist_ok=True)
        # The size is in the name, so that applying the cap reads one folder and opens no file.
        (index / f"{folder.id}.{size_of(folder.kernel.inputs) + size_of(folder.kernel.state)}").touch()
        total = 0
        for entry in sorted(os.scandir(index), key=lambda entry: entry.stat().st_mtime, reverse=True):
            session_id, _, digits = entry.name.partition(".")
            size = int(digits) if digits.isdigit() else 0
            total += size if size <= KEPT_BYTES else 0  # One that can never fit pushes no other out.
            if max(total, size) > KEPT_BYTES or time.time() - entry.stat().st_mtime > KEPT_DAYS * 86_400:
                expire(SessionFolder(home() / "sessions" / session_id))


def release(folder: SessionFolder) -> None:
    """Take a session out from under the cap, as when it is reopened."""
    for marker in (home() / "retained").glob(f"{folder.id}.*"):
        marker.unlink(missing_ok=True)


def expire(folder: SessionFolder) -> bool:
    """Delete a session's stored inputs and snapshots, unless it is in use."""
    if folder.path.exists():
        if folder.is_driven() or folder.live_kernel():
            return False
        with contextlib.suppress(InputError), folder.lock():
            drop_variables(folder)
    release(folder)
    return True


def drop_variables(folder: SessionFolder) -> None:
    (folder.path / "expired").touch()
    for part in (folder.kernel.inputs, folder.kernel.state):
        shutil.rmtree(part, ignore_errors=True)


def is_expired(folder: SessionFolder) -> bool:
    return (folder.path / "expired").exists()


def size_of(path: Path) -> int:
    return sum(Path(root, name).lstat().st_size for root, _, names in os.walk(path) for name in names)
