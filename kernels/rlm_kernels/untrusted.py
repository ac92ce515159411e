"""Reads files in folders that a kernel can write, where any name may be a link, a pipe or a device."""

import contextlib
import os
import stat
from pathlib import Path
from typing import BinaryIO


def open_within(root: Path, *parts: str) -> BinaryIO:
    """Open the regular file `root/parts...`, following no link below `root`. Raises `OSError`."""
    if any(part in ("", ".", "..") or "/" in part for part in parts):
        raise PermissionError(f"{'/'.join(parts)!r} is not a plain path inside {root.name}")
    with contextlib.ExitStack() as opened:
        descriptor = os.open(root, os.O_RDONLY)
        for part in parts:
            opened.callback(os.close, descriptor)
            descriptor = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise PermissionError(f"{'/'.join(parts)!r} is not a regular file")
    return os.fdopen(descriptor, "rb")
