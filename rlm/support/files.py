"""Files that several processes share, and that must outlast a crash."""

import contextlib
import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any


@contextlib.contextmanager
def replacing(path: Path, mode: int = 0o600, *, durable: bool = True) -> Iterator[Path]:
    """Gives a draft to write, which then takes the place of `path`. No reader ever meets a part of it.

    A file that is already there keeps its own mode. Only a `durable` one also outlasts a power cut.
    """
    draft = path.with_name(f".{secrets.token_hex(8)}.new")
    draft.touch(mode, exist_ok=False)
    try:
        yield draft
        if durable:
            with draft.open("rb") as file:
                os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_text(path: Path, text: str, mode: int = 0o600, *, durable: bool = True) -> None:
    with replacing(path.resolve(), mode, durable=durable) as draft:
        draft.write_text(text, "utf-8", "backslashreplace")


def lock(file: IO[Any] | int, *, wait: bool = False, shared: bool = False) -> None:
    """Locks a file until it is closed or the process dies. Raises `BlockingIOError` if another holds it."""
    fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))


def require_format(found: object, version: int, name: str = "") -> None:
    """Raises `ValueError` unless a stored format is one that we can read.

    `found` is a number, or `NAME/NUMBER` for a format with a name.
    """
    kind, _, number = str(found).rpartition("/")
    if kind != name or not number.isdecimal():
        raise ValueError(f"its format is {found!r:.50}, not {f'{name}/{version}' if name else version!r}")
    if int(number) > version:
        raise ValueError(
            f"it has format {number}, from a later release, and this one reads up to {version}; "
            "upgrade rlm-jupyter"
        )


def identity_of(file: Any) -> tuple[object, int]:
    """What tells one content of an input's file from another: its hash, or else its time, and its size."""
    return file.sha256 or file.mtime_ns, file.size
