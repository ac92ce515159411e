"""A session's folder on the server."""

import contextlib
import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from rlm_kernels import blobs
from rlm_kernels.link import Folders
from rlm_kernels.untrusted import open_within

KEPT_DAYS = 14
_MARKER = "rlm-last-used"
"""The file that marks a folder as ours. Only a folder that holds it is ever swept away."""


class RemoteFolder:
    def __init__(self, folder: str | None, session: str, parent: str | None) -> None:
        default = platformdirs.user_data_path("rlm-jupyter") / "remote"
        sessions = Path(folder).expanduser().absolute() if folder else default
        self.root = sessions / session
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folders = Folders.under(self.root)
        self.folders.create()
        self.touch()
        _sweep(sessions)
        for blob in (sessions / parent).glob("inputs/[0-9a-f]*") if parent else ():
            with contextlib.suppress(OSError):
                os.link(blob, self.folders.inputs / blob.name)

    def touch(self) -> None:
        with contextlib.suppress(OSError):
            (self.root / _MARKER).touch()

    def remains(self) -> dict[str, str]:
        """What the last kernel had printed in its step, and why it ended, if it knew."""
        found = {}
        for name in ("output", "cause"):
            path = self.folders.state / name
            found[name] = path.read_text(errors="replace") if path.exists() else ""
            path.unlink(missing_ok=True)
        return found

    def leave_cause(self, cause: str) -> None:
        with contextlib.suppress(OSError):
            (self.folders.state / "cause").write_text(cause)

    def lacking(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if not (self.folders.inputs / name).exists()]

    def write(self, data: bytes, path: str, at: int, last: bool) -> str:
        """Writes one part of a file, which appears only when it is whole."""
        target = self.root / path
        draft = self.root / f".{blobs.digest(path.encode(errors='replace'))}"
        with draft.open("r+b" if at else "wb") as file:
            file.seek(at)
            file.write(data)
        if last:
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
        return str(target)

    def read(self, path: str, at: int, size: int) -> bytes:
        root, parts = self.folders.state, path.split("/")
        if blobs.NAME.fullmatch(parts[-1]) and (self.folders.inputs / parts[-1]).exists():
            root, parts = self.folders.inputs, parts[-1:]  # Loaded here, and so unknown to the host.
        with open_within(root, *parts) as file:
            file.seek(at)
            return file.read(size)

    def clean_up(self, uploads: Sequence[str], stored: bool) -> None:
        """Deletes what a closed session no longer needs.

        The host can send its uploads again, so they take no room in the meantime.
        """
        for name in uploads:
            (self.folders.inputs / name).unlink(missing_ok=True)
        if not stored:
            shutil.rmtree(self.root, ignore_errors=True)


def _sweep(sessions: Path) -> None:
    for marker in sessions.glob(f"*/{_MARKER}"):
        with contextlib.suppress(OSError):
            if time.time() - marker.stat().st_mtime > KEPT_DAYS * 86_400:
                shutil.rmtree(marker.parent)
