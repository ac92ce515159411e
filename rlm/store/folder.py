"""A session's folder: finding it, and making sure that only one process drives it."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import shutil
import socket
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import platformdirs

from rlm.errors import InputError, StoreError
from rlm.store.journal import Journal
from rlm.support import files
from rlm_kernels.link import Folders

_ID = re.compile(r"[0-9a-f]{1,12}")


class SessionInUse(InputError):
    """Another process is driving the session."""


def home() -> Path:
    folder = os.environ.get("RLM_HOME") or platformdirs.user_data_dir("rlm-jupyter")
    return Path(folder).expanduser().resolve()


@dataclass(frozen=True)
class SessionFolder:
    path: Path

    @classmethod
    def create(cls, parent: Path | None = None) -> SessionFolder:
        """In the store, or in `parent`."""
        parent = parent or home() / "sessions"
        path = parent / secrets.token_hex(6)
        try:
            parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            parent.mkdir(mode=0o700, exist_ok=True)
            path.mkdir(mode=0o700)
            Folders.under(path).create()
        except OSError as error:
            if not isinstance(error, FileExistsError):
                shutil.rmtree(path, ignore_errors=True)
            raise StoreError(
                f"No session can be stored: {error}. Set RLM_HOME to a writable folder."
            ) from error
        return cls(path)

    @classmethod
    def temporary(cls) -> SessionFolder:
        """Outside the store. The caller deletes its parent folder."""
        return cls.create(Path(tempfile.mkdtemp(prefix="rlm-session-")).resolve())

    @classmethod
    def find(cls, session_id: str) -> SessionFolder:
        """By its id, or by the start of it. Children's sessions are found too."""
        if not isinstance(session_id, str) or not _ID.fullmatch(session_id):
            raise InputError(f"{session_id!r} is not a session id. `rlm ls` lists them.")
        level = list((home() / "sessions").glob("*"))
        while level:
            named = (path for path in level if path.name.startswith(session_id))
            found = [cls(path) for path in named if (path / "journal.sqlite").exists()]
            if len(found) > 1:
                raise InputError(f"{session_id!r} could be {' or '.join(folder.id for folder in found[:5])}.")
            if found:
                return found[0]
            level = [child for path in level for child in path.glob("children/*")]
        raise InputError(f"There is no session {session_id!r} in {home()}. `rlm ls` lists them.")

    @classmethod
    def all(cls) -> list[SessionFolder]:
        """The most recently started or reopened first."""
        opened = {}
        for journal in (home() / "sessions").glob("*/journal.sqlite"):
            with contextlib.suppress(OSError):
                lock = journal.with_name("lock")
                opened[cls(journal.parent)] = (lock if lock.exists() else journal).stat().st_mtime
        return sorted(opened, key=opened.__getitem__, reverse=True)

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def kernel(self) -> Folders:
        return Folders.under(self.path)

    def journal(self, *, write: bool = False) -> Journal:
        return Journal(self.path / "journal.sqlite", write=write)

    def read(self) -> Journal:
        """The journal as it is now, holding nothing open."""
        with contextlib.closing(self.journal()) as journal:
            return journal

    def lock(self) -> BinaryIO:
        """The right to drive the session, until the file is closed or this process dies."""
        file = os.fdopen(os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0)
        for _ in range(10):  # `is_driven` in another process holds the lock for an instant.
            with contextlib.suppress(BlockingIOError):
                files.lock(file)
                with contextlib.suppress(OSError):
                    file.truncate()
                    file.write(str(os.getpid()).encode())
                return file
            time.sleep(0.02)
        with file:
            holder = file.read().decode()
        raise SessionInUse(
            f"Session {self.id} is being driven by process {holder}. Only one process can at a time."
        )

    def is_driven(self) -> bool:
        try:
            with (self.path / "lock").open("rb") as file:
                files.lock(file, shared=True)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def advertise(self, connection_file: Path | None) -> None:
        files.replace_text(self.path / "connection", str(connection_file or ""), durable=False)

    def live_kernel(self) -> Path | None:
        """The connection file of the session's kernel, if it is up."""
        try:
            connection_file = Path((self.path / "connection").read_text())
            if connection_file.is_absolute() and connection_file.stat().st_uid == os.getuid():
                with socket.socket(socket.AF_UNIX) as probe:  # A reboot leaves files, but no listener.
                    probe.settimeout(2)
                    probe.connect(str(connection_file.parent / "k" / "ipc-1"))
                return connection_file
        except OSError:
            pass
        return None
