"""A SQLite or DuckDB file, read-only."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from contextfields.errors import InputError
from contextfields.query import connection
from contextfields.query.connection import identifier
from contextfields.query.querying import sql
from contextfields.query.relations import fetch
from contextfields.query.sqlite_names import require_known_names, tables_of
from contextfields.query.sqlite_wal import Copy, needs_copy
from contextfields.support.kinds import LazyValue

_EVERYTHING = "SELECT * FROM "


class DatabaseTables(Mapping[str, Any], LazyValue):
    """Tables by name: a DataFrame from SQLite, read when asked for, or a lazy relation from DuckDB."""

    _kind = "database"
    _copy: Copy | None = None

    def __init__(self, path: str, dialect: str) -> None:
        self.path, self.dialect = path, dialect
        if dialect == "sqlite":
            with self._sqlite() as database:
                readable, self._unreadable = tables_of(database)
            self._tables = {name: identifier(name) for name in readable}
            return
        alias = connection.attach(path)
        listing = f"SELECT schema, name FROM (SHOW ALL TABLES) WHERE database = '{alias}' ORDER BY ALL"
        self._tables = {}
        for schema, name in fetch(connection.relation(listing)).itertuples(index=False):
            key = name if schema == "main" else f"{schema}.{name}"
            self._tables[key] = f"{alias}.{identifier(schema)}.{identifier(name)}"
        self._unreadable = {}
        for name, quoted in list(self._tables.items()):
            try:
                connection.relation(_EVERYTHING + quoted)
            except (duckdb.CatalogException, duckdb.BinderException) as error:
                self._unreadable[name] = str(error).splitlines()[0]
                del self._tables[name]

    def __getitem__(self, name: str) -> Any:
        if name not in self._tables:
            raise KeyError(f"There is no table {name!r}. There are: {list(self._tables)[:30]}")
        everything = _EVERYTHING + self._tables[name]
        return self.query(everything) if self.dialect == "sqlite" else connection.relation(everything)

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __repr__(self) -> str:
        return f"Database({self.path!r}, tables={list(self._tables)[:30]})"

    def __reduce__(self) -> tuple[object, ...]:
        return DatabaseTables, (self.path, self.dialect)

    def query(self, text: str) -> pd.DataFrame:
        """Run SQL in the database's own dialect. Only the result is held in memory."""
        if self.dialect != "sqlite":
            return sql(text, {"_": self})
        with self._sqlite() as database:
            if (
                not text.startswith(_EVERYTHING)
                or text.removeprefix(_EVERYTHING) not in self._tables.values()
            ):
                require_known_names(database, text)
            cursor = database.execute(text)
            names = [column[0] for column in cursor.description or ()]
            columns = list(zip(*cursor.fetchall(), strict=True)) or [()] * len(names)
        return pd.DataFrame(dict(enumerate(map(_series, columns)))).set_axis(names, axis="columns")

    @contextmanager
    def _sqlite(self) -> Iterator[sqlite3.Connection]:
        path = Path(self.path)
        if self._copy is None and needs_copy(path):
            self._copy = Copy(path)
        uri = (self._copy.path if self._copy else path).as_uri()
        try:
            with closing(sqlite3.connect(f"{uri}?mode=ro", uri=True)) as database:
                yield database
        except sqlite3.Error as error:
            raise InputError(f"{path}: {error}.") from error


def left_out(unreadable: Mapping[str, str]) -> list[str]:
    """A note for each table or view that cannot be read, from its name and the database's reason."""
    return [f"{name!r} was left out, since it cannot be read: {cause}" for name, cause in unreadable.items()]


def _series(values: tuple[object, ...]) -> pd.Series[Any]:
    is_gapped_integers = set(map(type, values)) == {int, type(None)}  # As floats, long ids would lose digits.
    return pd.Series(values, dtype="Int64" if is_gapped_integers else None)
