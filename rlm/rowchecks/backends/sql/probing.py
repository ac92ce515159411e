"""Asks about the rows that one SELECT reads."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sqlglot import exp

from contextfields.query import connection, relations
from rlm.rowchecks.backends.sql.parsing import Query, aliases, conjuncts, hidden_tables

ROW = "__row"
_MOST_KEPT = 10_000


class ProbeConnection:
    """Shares no transaction and no view with the connection that steps use."""

    def __init__(self, query: Query) -> None:
        self._cursor = connection.cursor()
        self._small: dict[str, pd.DataFrame] = {}
        self._cursor.execute("SET TimeZone = 'UTC'")
        for key, source in query.sources.items():
            self._cursor.register(
                key, source.table.append_column(ROW, [np.arange(len(source.table), dtype=np.int32)])
            )

    def fetch(self, text: str) -> pd.DataFrame:
        if text in self._small:
            return self._small[text]
        if len(found := relations.fetch(self._cursor.sql(text))) <= _MOST_KEPT:
            self._small[text] = found
        return found

    def types(self, text: str) -> list[str]:
        return [str(kind) for kind in self._cursor.sql(text).types]

    def close(self) -> None:
        self._cursor.close()


class Probe:
    def __init__(self, query: Query, database: ProbeConnection, select: exp.Select) -> None:
        self.query, self.database, self.select = query, database, select
        self.joins: list[exp.Join] = [join.copy() for join in select.args.get("joins") or ()]
        self.where = conjuncts(select.args.get("where"))
        start: Any = select.args.get("from_") or select.args.get("from")
        self.tables: dict[str, Any] = {
            clause.this.alias_or_name: clause.this for clause in (start, *self.joins)
        }
        ctes = sorted(query.flat.find_all(exp.CTE, bfs=False), key=lambda cte: -cte.depth)
        self._with = f"WITH {', '.join(map(written, ctes))} " if ctes else ""
        self.visible = [alias for alias in self.tables if alias not in hidden_tables(select)]
        self.joins_only_add = False
        """Whether the joins only add columns to the first table, so that counting needs no join."""
        self._move_conditions()

    def _move_conditions(self) -> None:
        """Move join conditions out of the WHERE, since `FROM a, b WHERE a.k = b.k` is a join on k."""
        for at, join in enumerate(self.joins, 1):
            joined, alias = set(list(self.tables)[: at + 1]), join.this.alias_or_name
            if not join.args.get("on"):
                moved = [test for test in self.where if {alias} < aliases(test) <= joined]
                self.where = [test for test in self.where if not any(test is other for other in moved)]
                join.set("on", exp.and_(*moved) if moved else exp.true())
                join.set("kind", None)

    def source(self, joins: int | None = None, *, only: str = "") -> str:
        """The FROM clause, in which each table's rows are numbered."""
        if only:
            return self._numbered(only)
        parts = [self._numbered(next(iter(self.tables)))]
        for join in self.joins[:joins]:
            kind = " ".join(filter(None, (join.method, join.side, join.kind)))
            parts.append(
                f"{kind} JOIN {self._numbered(join.this.alias_or_name)} ON {written(join.args['on'])}"
            )
        return " ".join(parts)

    def text(
        self, columns: Iterable[Any], where: Sequence[Any] | None = None, source: str = "", end: str = ""
    ) -> str:
        listed = ", ".join(f"{written(column)} AS c{at}" for at, column in enumerate(columns))
        conditions = " AND ".join(f"({written(test)})" for test in (self.where if where is None else where))
        return (
            f"{self._with}SELECT {listed} FROM {source or self.source()} WHERE {conditions or 'true'} {end}"
        )

    def values(
        self, columns: Sequence[Any], where: Sequence[Any] | None = None, source: str = "", end: str = ""
    ) -> list[pd.Series[Any]]:
        found = self.database.fetch(self.text(columns, where, source, end))
        return [found.iloc[:, at].rename(self.name_of(column)) for at, column in enumerate(columns)]

    def figures(
        self, columns: Sequence[Any], where: Sequence[Any] | None = None, source: str = ""
    ) -> list[Any]:
        return [column.iloc[0] for column in self.values(columns, where, source)]

    def distinct(self, node: Any) -> pd.Series[Any]:
        """The node's distinct values before any join or condition, which are cheap to find."""
        source = self.source(only=min(aliases(node))) if len(aliases(node)) == 1 else ""
        return self.values([node], [], source, "GROUP BY ALL")[0]

    def count(self, where: Sequence[Any] | None = None, source: str = "") -> int:
        tests = self.where if where is None else where
        if self.joins_only_add and all(
            not isinstance(test, str) and aliases(test) <= {self.visible[0]} for test in tests
        ):
            source = self.source(0)
        return int(self.figures(["count(*)"], where, source)[0])

    def fetch(self, query: Any) -> pd.DataFrame:
        return self.database.fetch(f"{self._with}SELECT * FROM ({written(query)})")

    def type_of(self, node: Any, source: str = "") -> str:
        return self.database.types(self.text([node], [], source))[0]

    def beside(self, node: Any) -> list[Any]:
        """The conditions of the WHERE clause, but for the one that the node is in."""
        return [test for test in self.where if not any(inner is node for inner in test.walk())]

    def name_of(self, node: Any) -> str:
        column = None if isinstance(node, str) else node.find(exp.Column)
        if column is None:
            return ""
        source = self.query.sources.get(getattr(self.tables.get(column.table), "name", ""))
        return str(source.columns.get(column.name, column.name) if source else column.name)

    def table_name(self, alias: str) -> str:
        table = self.tables[alias]
        source = self.query.sources.get(table.name)
        return f"`{source.traced.name if source else table.name or alias}`"

    def _numbered(self, alias: str) -> str:
        table = self.tables[alias]
        if table.name in self.query.sources:
            return written(table)
        return f'(SELECT *, row_number() OVER () AS {ROW} FROM {written(table)}) AS "{alias}"'


def written(node: Any) -> str:
    return node if isinstance(node, str) else str(node.sql("duckdb"))


def row_of(alias: str) -> str:
    return f'"{alias}".{ROW}'
