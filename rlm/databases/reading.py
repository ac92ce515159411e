"""Runs one query on a connection of its own, in a read-only transaction."""

from __future__ import annotations

import contextlib
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from contextfields.extras import require_extra
from contextfields.query.sqlite_names import require_known_names
from rlm.databases import columns
from rlm.databases.address import Database
from rlm.errors import InputError
from rlm.support.text import one_line

_CONNECTING: dict[str, Any] = {"connect_timeout": 15, "keepalives_idle": 30, "client_encoding": "utf8"}
_BATCH_BYTES = 16 << 20


def open_sqlite(database: Database) -> sqlite3.Connection:
    return sqlite3.connect(f"{Path(database._parsed().database or '').as_uri()}?mode=ro", uri=True)


class Query:
    """One query on a live database, which any thread may `stop`.

    No error names the server, since a model reads them.
    """

    def __init__(self, database: Database, text: str) -> None:
        self._database, self._text = database, text
        self._url = database._resolved()
        self._is_postgres = self._url.get_backend_name() == "postgresql"
        self._driver: Any = None
        self._stopped = False

    def run(self) -> pd.DataFrame:
        timer = threading.Timer(self._database.seconds, self.stop)
        try:
            return self._from_postgres(timer) if self._is_postgres else self._from_sqlite(timer)
        finally:
            timer.cancel()

    def stop(self) -> None:
        self._stopped = True
        with contextlib.suppress(Exception):  # It may have ended meanwhile.
            self._driver.cancel() if self._is_postgres else self._driver.interrupt()

    def _from_postgres(self, timer: threading.Timer) -> pd.DataFrame:
        require_extra("database", "A PostgreSQL database", "psycopg")
        import psycopg

        from rlm.databases import postgres

        _, options = self._url.get_dialect()().create_connect_args(self._url)
        try:
            with contextlib.closing(psycopg.connect(**(_CONNECTING | dict(options)))) as self._driver:
                timer.start()
                postgres.prepare(self._driver, self._database.seconds)
                description, rows = postgres.rows_of(self._driver, self._text)
                with contextlib.closing(rows):
                    return self._gather(description, rows)
        except psycopg.Error as error:
            is_lost = self._driver is not None and self._driver.broken
            raise InputError(self._explained(error, is_lost=is_lost)) from None

    def _from_sqlite(self, timer: threading.Timer) -> pd.DataFrame:
        try:
            with contextlib.closing(open_sqlite(self._database)) as self._driver:
                timer.start()
                require_known_names(self._driver, self._text)
                rows = self._driver.execute(self._text)
                return self._gather(rows.description, rows)
        except sqlite3.Error as error:
            raise InputError(self._explained(error, is_lost=False)) from None

    def _gather(self, description: Sequence[Any], rows: Iterator[Any]) -> pd.DataFrame:
        """Collects the rows into a DataFrame.

        Each row is weighed as it arrives, so that a result over the cap is never held.
        """
        gathered, most = columns.Gathered(description), self._database.max_mb * 2**20
        while batch := gathered.next_batch(rows, min(most / 2, _BATCH_BYTES)):
            gathered.add(batch)
            if self._stopped:
                raise InputError(self._explained(None, is_lost=False))
            if gathered.size > most:
                raise InputError(
                    f"The result is over {self._database.max_mb:g} MB. "
                    "Aggregate it, filter it, or add a LIMIT."
                )
        return gathered.frame()

    def _explained(self, error: object, *, is_lost: bool) -> str:
        if self._stopped:
            return f"The query passed its limit of {self._database.seconds:g} s, and was cancelled."
        if is_lost:
            return "The connection to the database was lost in mid-query, so there is no result. Ask again."
        text, url = str(error), self._url
        if self._driver is not None:
            return f"The database refused the query: {one_line(text, 600)}"
        cause = text.partition("\n")[0].rpartition("failed: ")[2]
        for secret in filter(None, (url.password, url.host, url.username, url.database)):
            cause = cause.replace(f'"{secret}"', "…").replace(f"'{secret}'", "…")
        if "no password" in cause:
            cause += ". No password is stored: set PGPASSWORD, or give NAME=URL again."
        return f"The database cannot be reached: {one_line(cause, 400)}"
