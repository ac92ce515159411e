"""A database that another process queries on this one's behalf."""

from __future__ import annotations

from typing import Any

import pandas as pd

from contextfields.query.connection import identifier
from contextfields.values import deferred
from contextfields.values.database import DatabaseTables


class LiveDatabase(DatabaseTables):
    """The tables of a database server, known by the input's name. It holds no address and no password.

    `catalogue` has each table's `sql` name, `rows` and `columns`. In it, `only_these_columns` marks a table
    that the login was granted column by column.
    """

    _kind = "live database"

    def __init__(self, name: str, dialect: str, catalogue: dict[str, dict[str, Any]]) -> None:
        self.name, self.dialect, self.catalogue = name, dialect, catalogue
        self._tables = {table: entry["sql"] for table, entry in catalogue.items()}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            return super().__getitem__(name)  # type: ignore[no-any-return]
        entry = self.catalogue[name]
        columns = ", ".join(map(identifier, entry["columns"])) if entry.get("only_these_columns") else "*"
        return self.query(f"SELECT {columns} FROM {entry['sql']}")

    def __repr__(self) -> str:
        return f"Database({self.dialect}, tables={list(self._tables)[:30]})"

    def __reduce__(self) -> tuple[object, ...]:
        return LiveDatabase, (self.name, self.dialect, self.catalogue)

    def query(self, text: str) -> pd.DataFrame:
        """Run one SELECT in the database's own dialect."""
        result: pd.DataFrame = deferred.fetcher.query(self.name, text)
        return result

    def columns(self, table: str) -> dict[str, str]:
        """A table's columns, each with its type and whether it is a key."""
        return dict(self.catalogue[table]["columns"])
