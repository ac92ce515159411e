"""The append-only record of a session. Everything else about a run is a reading of it."""

import contextlib
import json
import sqlite3
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from rlm.errors import InputError, StoreError
from rlm.events import Event, RunStarted
from rlm.events.base import KINDS
from rlm.migrations.journal_events import upgrade
from rlm.support.files import require_format

FORMAT = 2
"""Of the session folder as a whole. A release that adds an event type raises it."""

E = TypeVar("E", bound=Event)
Listener = Callable[[Event], None]


class Events:
    """Events in order, indexed by type and by run."""

    def __init__(self, session_id: str) -> None:
        self.session_id = session_id
        self.events: list[Event] = []
        self.run = 0
        """The latest run's number."""
        self._index: defaultdict[tuple[type, int | None], list[Event]] = defaultdict(list)

    def add(self, event: Event) -> None:
        self.events.append(event)
        self.run = event.run
        for kind in type(event).__mro__[:-2]:
            self._index[kind, None].append(event)
            self._index[kind, event.run].append(event)

    def of(self, kind: type[E], run: int | None = None) -> Sequence[E]:
        """Events of this type or a subtype, in one run or in all."""
        return self._index.get((kind, run), ())  # type: ignore[return-value]

    def last(self, kind: type[E], run: int | None = None) -> E | None:
        found = self.of(kind, run)
        return found[-1] if found else None

    def run_numbered(self, run: int | None) -> int:
        """`run` if the session has it, and for None the latest."""
        if run is not None and not 1 <= run <= self.run:
            raise InputError(f"Session {self.session_id} has no run {run}. It has {self.run}.")
        return run or self.run

    def since(self, seq: int) -> Sequence[Event]:
        return self.events[seq:]


class Journal(Events):
    def __init__(self, path: Path, *, write: bool = False) -> None:
        super().__init__(path.parent.name)
        self._path, self.folder = path, path.parent
        self._listeners: list[Listener] = []
        with self._errors("opened"):
            if write:
                path.touch(mode=0o600)
            self._db = sqlite3.connect(
                f"{path.as_uri()}?mode=rw", uri=True, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare(write)
            self.refresh()
        except StoreError:
            self.close()
            raise

    def _prepare(self, write: bool) -> None:
        with self._errors("opened"):
            require_format(self._db.execute("PRAGMA user_version").fetchone()[0], FORMAT)
            if write:
                self._db.executescript(
                    "PRAGMA synchronous=OFF; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; BEGIN;"
                    "CREATE TABLE IF NOT EXISTS events (seq INTEGER PRIMARY KEY, data TEXT, crc INTEGER);"
                    f"PRAGMA user_version={FORMAT}; COMMIT;"
                )

    def refresh(self) -> Sequence[Event]:
        """Read what another process has appended."""
        known = len(self.events)
        with self._errors("read"):
            for seq, data, crc in self._db.execute(
                "SELECT * FROM events WHERE seq > ? ORDER BY seq", [known]
            ):
                if seq != len(self.events) + 1 or zlib.crc32(str(data).encode()) != crc:
                    raise ValueError(f"event {len(self.events) + 1} is damaged")
                fields = json.loads(data)
                if (kind := KINDS.get(fields.pop("type"))) is None:
                    raise ValueError(f"event {seq} is of a type from a later release; upgrade rlm-jupyter")
                upgrade(kind.type, fields)
                self.add(kind.model_validate(fields))
        return self.since(known)

    def append(self, event: E, *, durable: bool = False) -> E:
        """Every event survives a killed process. A `durable` one, and all before it, also a power cut."""
        run = self.run + isinstance(event, RunStarted)
        stamp = {"seq": len(self.events) + 1, "time": time.time(), "session_id": self.session_id, "run": run}
        event = event.model_copy(update=stamp)
        data = json.dumps(event.to_dict(), separators=(",", ":"))
        with self._errors("written"):
            if durable:
                self._db.execute("PRAGMA synchronous=FULL")
            self._db.execute(
                "INSERT INTO events VALUES (?, ?, ?)", (event.seq, data, zlib.crc32(data.encode()))
            )
            if durable:
                self._db.execute("PRAGMA synchronous=NORMAL")
        self.add(event)
        for listener in tuple(self._listeners):
            listener(event)
        return event

    def listen(self, listener: Listener) -> Callable[[], None]:
        """Call `listener` with each event appended from now on. Returns the way to stop."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def close(self) -> None:
        """The events stay readable."""
        self._listeners.clear()
        self._db.close()

    @contextlib.contextmanager
    def _errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, ValueError) as error:
            raise StoreError(
                f"The journal of session {self.session_id} cannot be {verb}: {error} ({self._path})"
            ) from error
