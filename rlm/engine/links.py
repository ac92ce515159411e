"""Chooses where a session's kernel runs, and how it is contained."""

from __future__ import annotations

import dataclasses
import functools
import warnings
from collections.abc import Iterable
from pathlib import Path

from rlm.errors import InputError
from rlm.settings import Settings
from rlm.store.folder import SessionFolder, home
from rlm_kernels.link import Link
from rlm_kernels.local.launch import Launch
from rlm_kernels.local.link import LocalLink
from rlm_kernels.sandbox import Sandbox, obstacle

UNCONTAINED = "The model's code runs without a sandbox, with your own access to files and the network"


def choose_sandbox(settings: Settings) -> tuple[Sandbox | None, str | None]:
    """For a new session: its sandbox, and a warning where one was wanted and cannot be had."""
    if settings.sandbox == "off":
        return None, None
    if (why := obstacle()) is None:
        return settings.sandbox if isinstance(settings.sandbox, Sandbox) else Sandbox(), None
    if settings.sandbox != "auto":
        raise InputError(f"A sandbox is required, but {why}. Install bubblewrap, or pass sandbox='off'.")
    _warn_once(warning := f"{UNCONTAINED}: {why}.")
    return None, warning


def keep_sandbox(stored: dict[str, object] | None, settings: Settings) -> Sandbox | None:
    """For a stored session. Its snapshots can run code, so they load only where they were written."""
    if stored is None:
        if settings.sandbox not in ("auto", "off"):
            raise InputError("This session ran without a sandbox, and cannot be moved into one.")
        return None
    if why := obstacle():
        raise InputError(f"This session ran in a sandbox, so its snapshots load only in one, but {why}.")
    return Sandbox(**stored)  # type: ignore[arg-type]


def open_link(
    folder: SessionFolder, settings: Settings, sandbox: Sandbox | None, read: Iterable[Path]
) -> Link:
    launch = Launch(folder.kernel, sandbox, tuple(sorted(set(read))), (home(),), settings.limits.memory_mb)
    remove = () if settings.persist or folder.path.parent.name == "children" else (folder.path.parent,)
    return LocalLink(launch, join=folder.live_kernel(), keep_seconds=settings.keep_seconds, remove=remove)


def widen(link: Link, read: Iterable[Path], memory_mb: float | None) -> bool:
    """Let the next kernel read more, or use another amount of memory. True if that needs a restart."""
    if not isinstance(link, LocalLink):
        return False
    before = link.launch
    read = {*before.read, *read} if link.contained else before.read
    link.launch = dataclasses.replace(before, read=tuple(sorted(read)), memory_mb=memory_mb)
    return link.launch != before


@functools.cache
def _warn_once(text: str) -> None:
    warnings.warn(text, RuntimeWarning, stacklevel=2)
