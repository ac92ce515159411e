"""The embedded memory store: facts in one SQLite file, searched with FTS5."""

import contextlib
import os
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rlm.errors import InputError, StoreError
from rlm.store.search import TOKENIZER, match_expression, words
from rlm.support.files import require_format

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"rlmM")
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS facts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL UNIQUE,
    origin TEXT NOT NULL DEFAULT '', added TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
CREATE VIRTUAL TABLE IF NOT EXISTS search
    USING fts5(text, content=facts, content_rowid=id, tokenize='{TOKENIZER}');
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON facts BEGIN
    INSERT INTO search (rowid, text) VALUES (new.id, new.text); END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON facts BEGIN
    INSERT INTO search (search, rowid, text) VALUES ('delete', old.id, old.text); END;
CREATE TRIGGER IF NOT EXISTS edited AFTER UPDATE ON facts BEGIN
    INSERT INTO search (search, rowid, text) VALUES ('delete', old.id, old.text);
    INSERT INTO search (rowid, text) VALUES (new.id, new.text); END;
PRAGMA application_id={_APPLICATION_ID};
PRAGMA user_version={FORMAT};
COMMIT;
"""
_COLUMNS = "'f' || id, text, origin, added"
_SEARCH = f"""
SELECT {_COLUMNS} FROM facts
JOIN (SELECT rowid, rank FROM search WHERE search MATCH ? ORDER BY rank LIMIT ?) hits
ON id = hits.rowid ORDER BY hits.rank, id DESC
"""
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
"""Scripts written without spaces, in which FTS5 takes a whole phrase for one word."""
_BUSY_SECONDS = 30


@dataclass(frozen=True)
class Fact:
    """One entry of a `Memory`.

    Attributes:
        origin: Where it came from: your own words, or a session and a step.
        added: When, in UTC.
    """

    id: str
    text: str
    origin: str = ""
    added: str = ""


class Memory:
    """Facts that last across runs, in the SQLite file at `path`. Pass it as `Agent(memory=)`.

    Any number of threads and processes may share the file. It is made if it is not there.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Memory takes the path of a file, not {path!r:.100}.")
        self.path = Path(path).expanduser().absolute()
        self._lock = threading.Lock()
        try:
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch(mode=0o600)
            self._db = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, check_same_thread=False)
            self._prepare()
        except (sqlite3.Error, OSError, ValueError) as error:
            raise InputError(
                f"The memory {self.path} cannot be opened: {error}. It is left as it is."
            ) from None

    def _prepare(self) -> None:
        owner, version, tables = self._db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not tables:
            self._db.executescript(_SCHEMA)
        elif owner != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it is a database of another program")
        require_format(version, FORMAT)

    def add(self, text: str, origin: str = "") -> Fact:
        """A fact that is already there keeps its id and its first origin."""
        self.add_many([text], origin)
        with self._using("read") as db:
            row = db.execute(f"SELECT {_COLUMNS} FROM facts WHERE text = ?", [_checked(text)]).fetchone()
        return Fact(*row)

    def add_many(self, texts: Iterable[str], origin: str = "") -> None:
        """All of them or none."""
        if isinstance(texts, str) or not isinstance(texts, Iterable):
            raise InputError("add_many takes a list of facts. For one fact, use add.")
        if not isinstance(origin, str):  # OR IGNORE would pass over a row whose origin is NULL.
            raise InputError(f"The origin of a fact is text, not {origin!r:.100}.")
        with self._using("written") as db, db:
            rows = ((_checked(text), origin) for text in texts)
            db.executemany("INSERT OR IGNORE INTO facts (text, origin) VALUES (?, ?)", rows)

    def search(self, query: str, limit: int = 5) -> list[Fact]:
        """Facts that share a word with the query, the best first by BM25."""
        if not isinstance(query, str):
            raise InputError(f"A query is text, not {query!r:.100}.")
        if not isinstance(limit, int) or limit < 1:
            raise InputError(f"limit must be a positive whole number, not {limit!r:.100}.")
        with self._using("read") as db:
            rows = db.execute(_SEARCH, (match_expression(query), limit)).fetchall()
            for word in filter(_UNSPACED.search, () if query.isascii() else words(query)):
                scan = f"SELECT {_COLUMNS} FROM facts WHERE instr(text, ?) ORDER BY id DESC LIMIT ?"
                rows += db.execute(scan, (word, limit))
        return [Fact(*row) for row in dict.fromkeys(rows)][:limit]

    def forget(self, id: str) -> None:
        """Remove the fact with this `Fact.id`."""
        with self._using("written") as db, db:
            if not db.execute("DELETE FROM facts WHERE id = ?", [str(id).removeprefix("f")]).rowcount:
                raise InputError(f"The memory {self.path} has no fact {id!r}.")

    def count(self) -> int:
        """How many facts there are."""
        with self._using("read") as db:
            return int(db.execute("SELECT count(*) FROM facts").fetchone()[0])

    def close(self) -> None:
        """Let go of the file."""
        if hasattr(self, "_db"):
            self._db.close()

    __del__ = close

    @contextlib.contextmanager
    def _using(self, verb: str) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                yield self._db
        except sqlite3.Error as error:
            raise StoreError(f"The memory {self.path} cannot be {verb}: {error}.") from error


def _checked(text: object) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"A fact is some text, not {text!r:.100}.")
    return text.strip().encode(errors="backslashreplace").decode()
