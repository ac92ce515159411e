"""SQL over variables."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from contextfields.errors import InputError
from contextfields.query.locking import exclusive
from contextfields.query.relations import fetch
from contextfields.support.kinds import is_frame, is_relation, is_table, lazy_kind

if TYPE_CHECKING:
    import duckdb
    import pandas as pd

MAX_RESULT_BYTES = 256 << 20
_NAME = re.compile(r'"((?:[^"]|"")+)"|\'(?:[^\']|\'\')*\'|(\w+)')


def sql(query: str, namespace: Mapping[str, object] | None = None) -> pd.DataFrame:
    """Run DuckDB SQL and return a DataFrame.

    Every table is known by its variable's name, and a workbook's sheet or a database's table as
    `variable.name`. The variables are the caller's, unless `namespace` gives others.
    """
    if namespace is None:
        caller = sys._getframe(1)
        namespace = {**caller.f_globals, **caller.f_locals}
    return _run(query, namespace)


@exclusive
def _run(query: str, namespace: Mapping[str, object]) -> pd.DataFrame:
    import duckdb
    import pandas as pd

    from contextfields.query import connection
    from contextfields.query.sql_quantiles import with_true_quantiles

    with ExitStack() as cleanup:
        tables = list(mentioned(query, namespace))
        for group, name, table in tables:
            _expose(connection.shared(), group, name, table, cleanup)
        try:
            result = connection.shared().sql(query)
        except duckdb.CatalogException as error:
            if "Table with name" not in str(error):
                raise
            known = [name for name, value in namespace.items() if is_table(value) or _members(value)]
            raise InputError(f"{str(error).splitlines()[0]} The tables are: {', '.join(known)}.") from None
        if result is None:
            return pd.DataFrame()
        result = with_true_quantiles(connection.shared(), query, result)
        in_memory = bool(tables) and not any(is_relation(table) for _, _, table in tables)
        try:
            return fetch(result, None if in_memory else MAX_RESULT_BYTES)
        except duckdb.OutOfMemoryException:
            raise InputError(
                f"The query needs more than {connection.MEMORY_LIMIT} at once. Group or join on fewer "
                "columns, or run it in parts, such as WHERE hash(key) % 8 = 0, then 1, and so on."
            ) from None


def _members(value: Any) -> list[str]:
    """The names of the tables in a database, or in a dict of tables."""
    if lazy_kind(value) in ("database", "live database", "tables"):
        return [key for key in value if isinstance(key, str)]
    if type(value) is dict and is_table(next(iter(value.values()), None)):
        return [key for key, member in value.items() if isinstance(key, str) and is_table(member)]
    return []


def mentioned(query: str, namespace: Mapping[str, Any]) -> Iterator[tuple[str | None, str, Any]]:
    """The tables that the query may mean, each with the variable it belongs to, if any."""
    words = {quoted.replace('""', '"') or bare for quoted, bare in _NAME.findall(query)}
    folded = {word.casefold() for word in words}
    plain: dict[str, list[tuple[str, Any]]] = {}
    members: dict[str, list[tuple[str, Any]]] = {}
    for name, value in list(namespace.items()):
        if name.casefold() in folded and is_table(value):
            plain.setdefault(name.casefold(), []).append((name, value))
        for member in (member for member in _members(value) if member.casefold() in folded):
            if name.casefold() in folded:
                yield name, member, value[member]
            if not any(value is other for _, other in members.get(member.casefold(), [])):
                members.setdefault(member.casefold(), []).append((member, value))
    for found in plain.values():
        # SQL ignores case and Python does not, so the spelling in the query decides.
        found = [pair for pair in found if pair[0] in words] or found
        if len(found) > 1:
            raise InputError(f"SQL cannot tell {found[0][0]!r} from {found[1][0]!r}. Rename one.")
        yield None, *found[0]
    for key, owners in members.items():
        if key not in plain and len(owners) == 1:
            yield None, owners[0][0], owners[0][1][owners[0][0]]


def _expose(
    database: duckdb.DuckDBPyConnection, group: str | None, name: str, table: Any, cleanup: ExitStack
) -> None:
    from contextfields.query.connection import identifier

    alias = name if group is None else f"{group}.{name}"
    if is_frame(table):
        table = scannable(table)
    database.register(alias, table)
    cleanup.callback(database.execute, f"DROP VIEW IF EXISTS temp.main.{identifier(alias)}")
    cleanup.callback(database.unregister, alias)
    if group is not None:
        schema = identifier(group)
        database.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        cleanup.callback(database.execute, f"DROP SCHEMA IF EXISTS {schema} CASCADE")
        database.execute(f"CREATE VIEW {schema}.{identifier(name)} AS SELECT * FROM {identifier(alias)}")


def scannable(frame: pd.DataFrame) -> Any:
    """A frame in the form that DuckDB reads best, which is Arrow where possible.

    From pandas it would copy strings, and guess the types of object columns from a sample.
    """
    import pyarrow as pa

    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()  # Such as the keys of a groupby.
    try:
        return pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False)
    except (pa.ArrowException, ValueError, OverflowError):
        return frame.astype({name: object for name, dtype in frame.dtypes.items() if dtype == "decimal"})
