"""What a kernel is doing between steps, in a file for the process that watches over it."""

import contextlib
import os
from pathlib import Path

from rlm_kernels import linux

IDLE, BUSY, SAVING = "", "busy", "saving"
_ROOM_TO_SAVE = 2
"""How many times its memory limit a kernel may take while it saves a snapshot.

Pickling takes memory of its own, and must not cost a step that has finished.
"""


def file_in(state: Path) -> Path:
    return state / "activity"


def mark(state: Path, doing: str) -> None:
    with contextlib.suppress(OSError):
        file_in(state).write_text(doing)


def excess(file: Path, limit_mb: float | None, *, with_self: bool) -> str | None:
    """Why the kernel must be ended, if it has too much memory."""
    if not limit_mb:
        return None
    was_saving, used = _is_saving(file), linux.private_megabytes(with_self=with_self)
    if not (was_saving or _is_saving(file)):
        return (
            f"it used {used:,.0f} MB of memory, past the limit of {limit_mb:,g} MB"
            if used > limit_mb
            else None
        )
    if used > limit_mb * _ROOM_TO_SAVE:
        return f"saving its variables took it to {used:,.0f} MB of memory, with a limit of {limit_mb:,g} MB"
    return None


def _is_saving(file: Path) -> bool:
    """Whether the activity file says that a snapshot is being saved.

    Only its size is read, since the kernel could have put anything in its place.
    """
    with contextlib.suppress(OSError):
        return os.lstat(file).st_size == len(SAVING)
    return False
