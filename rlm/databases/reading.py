"""Runs one query on a connection of its own, in a read-only transaction."""

from __future__ import annotations

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy

from contextfields.extras import require_extra
from contextfields.sqlite_names import require_known_names
from rlm.databases import columns
from rlm.databases.address import Database
from rlm.errors import InputError
from rlm.support.text import one_line

_BATCH_ROWS, _FIRST_ROWS = 50_000, 100
_CONNECT_SECONDS = 15
_TEXT_OID = 25


class Query:
    """Any thread may `stop` it. No error names the server, since a model reads them."""

    def __init__(self, database: Database, text: str) -> None:
        self._database, self._text = database, text
        self._url = database._resolved()
        self._is_postgres = self._url.get_backend_name() == "postgresql"
        self._driver: Any = None
        self._stopped = False

    def run(self) -> pd.DataFrame:
        timer = threading.Timer(self._database.seconds, self.stop)
        try:
            with self._connected() as connection:
                timer.start()
                if not self._is_postgres:
                    require_known_names(self._driver, self._text)
                return self._fetch(connection)
        except sqlalchemy.exc.DBAPIError as error:
            raise InputError(self._explained(error.orig, is_lost=error.connection_invalidated)) from None
        except sqlite3.Error as error:
            raise InputError(self._explained(error, is_lost=False)) from None
        finally:
            timer.cancel()

    def stop(self) -> None:
        self._stopped = True
        with contextlib.suppress(Exception):  # It may have ended meanwhile.
            self._driver.cancel() if self._is_postgres else self._driver.interrupt()

    @contextlib.contextmanager
    def _connected(self) -> Iterator[sqlalchemy.Connection]:
        with self._engine().connect() as connection:
            self._driver = connection.connection.driver_connection
            if self._is_postgres:
                milliseconds = int(self._database.seconds * 1000) + 1000  # In case this process dies.
                settings = (
                    f"statement_timeout = {milliseconds}",
                    "DateStyle = 'ISO'",
                    "standard_conforming_strings = on",
                )
                for statement in ("SET TRANSACTION READ ONLY", *(f"SET LOCAL {one}" for one in settings)):
                    connection.exec_driver_sql(statement)
                self._leave_as_text()
            yield connection

    def _leave_as_text(self) -> None:
        """Arrow parses these far faster than Python makes objects of them."""
        if self._url.get_driver_name() == "psycopg":
            for name in ("numeric", "date", "timestamp", "timestamptz"):
                self._driver.adapters.register_loader(name, self._driver.adapters.get_loader(_TEXT_OID, 0))

    def _engine(self) -> sqlalchemy.Engine:
        if self._is_postgres:
            require_extra("database", "A PostgreSQL database", self._url.get_driver_name())
            waits = {"connect_timeout": _CONNECT_SECONDS, "keepalives_idle": 30}
            waits = {name: value for name, value in waits.items() if name not in self._url.query}
            return sqlalchemy.create_engine(self._url, poolclass=sqlalchemy.NullPool, connect_args=waits)
        uri = f"{Path(self._url.database or '').as_uri()}?mode=ro"
        return sqlalchemy.create_engine(
            "sqlite://", poolclass=sqlalchemy.NullPool, creator=lambda: sqlite3.connect(uri, uri=True)
        )

    def _fetch(self, connection: sqlalchemy.Connection) -> pd.DataFrame:
        """Through a cursor on the server, so that a result over the cap never arrives whole."""
        options = {"stream_results": True, "no_parameters": True, "max_row_buffer": _BATCH_ROWS}
        with connection.exec_driver_sql(self._text, execution_options=options) as result:
            gathered = columns.Gathered(
                list(result.keys()), result.cursor.description if self._is_postgres else None
            )
            most, wanted = self._database.max_mb * 2**20, _FIRST_ROWS
            while rows := result.fetchmany(wanted):
                gathered.add(rows)
                if self._stopped:
                    raise InputError(self._explained(None, is_lost=False))
                if gathered.size > most:
                    raise InputError(
                        f"The result is over {self._database.max_mb:g} MB. "
                        "Aggregate it, filter it, or add a LIMIT."
                    )
                wanted = int(min(_BATCH_ROWS, 1 + most / 4 * gathered.rows / max(gathered.size, 1)))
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
        advice = " No password is stored: set PGPASSWORD, or give NAME=URL again." * ("no password" in cause)
        return f"The database cannot be reached: {one_line(cause, 300)}{advice and '.'}{advice}"
