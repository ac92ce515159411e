"""What a database says of itself. No table is read."""

import sqlite3
from contextlib import closing
from typing import Any

from contextfields.loaded import Loaded
from contextfields.notes import listed
from contextfields.query.connection import identifier
from contextfields.query.sqlite_names import tables_of
from contextfields.values.database import left_out
from contextfields.values.live_database import LiveDatabase
from rlm.databases.address import Database
from rlm.databases.reading import Query, open_sqlite
from rlm.errors import InputError

_POSTGRES = """
    WITH RECURSIVE reads AS (
        SELECT v.oid, v.relowner, d.refobjid AS source,
               coalesce(v.reloptions::text ~* 'security_invoker=(t|on|y|1)', false) AS as_login
        FROM pg_class v JOIN pg_rewrite r ON r.ev_class = v.oid JOIN pg_depend d ON d.objid = r.oid
        WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass
          AND d.refobjid <> v.oid
    ), filtered(oid, is_view) AS (
        SELECT oid, false FROM pg_class WHERE relrowsecurity AND row_security_active(oid)
        UNION  -- A view reads a table with its owner's rights, unless it is set to use the login's.
        SELECT v.oid, true FROM reads v JOIN pg_class t ON t.oid = v.source
        JOIN pg_roles o ON o.oid = v.relowner
        WHERE t.relrowsecurity AND CASE WHEN v.as_login THEN row_security_active(t.oid)
            ELSE NOT (o.rolsuper OR o.rolbypassrls)
                 AND (t.relforcerowsecurity OR NOT pg_has_role(o.oid, t.relowner, 'USAGE')) END
        UNION
        SELECT v.oid, true FROM reads v JOIN filtered f ON f.oid = v.source AND f.is_view
    )
    SELECT CASE WHEN pg_table_is_visible(c.oid) THEN c.relname ELSE n.nspname || '.' || c.relname END,
           format('%I.%I', n.nspname, c.relname), a.attname::text, format_type(a.atttypid, a.atttypmod),
           CASE WHEN c.relkind <> 'v' AND c.reltuples > 0 THEN c.reltuples::bigint END,
           (SELECT string_agg(CASE k.contype WHEN 'p' THEN 'key' ELSE '-> ' || k.confrelid::regclass END, ' ')
            FROM pg_constraint k WHERE k.conrelid = c.oid AND k.contype IN ('p', 'f')
            AND a.attnum = ANY(k.conkey)),
           NOT has_table_privilege(c.oid, 'SELECT'), c.oid IN (SELECT oid FROM filtered)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
      AND a.attnum > 0 AND NOT a.attisdropped
      AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_' AND has_schema_privilege(n.oid, 'USAGE')
      AND has_column_privilege(c.oid, a.attnum, 'SELECT')
    ORDER BY 1, a.attnum"""
_SQLITE_COLUMNS = """
    SELECT c.name, lower(c.type),
           CASE WHEN c.pk THEN 'key'
                ELSE (SELECT '-> ' || f."table" FROM pragma_foreign_key_list(?1) f
                      WHERE f."from" = c.name) END
    FROM pragma_table_xinfo(?1) c WHERE c.hidden <> 1 ORDER BY c.cid"""
_POWERS = """
    SELECT current_setting('is_superuser') = 'on' OR EXISTS (
        SELECT FROM pg_roles WHERE pg_has_role(oid, 'USAGE')
        AND rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program'))"""
_SUPERUSER = (
    "The login is a superuser, or can reach the server's files. "
    "The model's SQL runs with those rights, outside "
    "the sandbox. Use a login that can only SELECT."
)
Tables = dict[str, dict[str, Any]]


def load(name: str, database: Database) -> Loaded:
    dialect = database._parsed().get_backend_name()
    try:
        tables, warnings, notes = _of_postgres(database) if dialect == "postgresql" else _of_sqlite(database)
    except InputError as error:
        raise InputError(f"The input {name!r}, {database!r}: {error}") from None
    if not tables:
        warnings.append("This login can read no table.")
    return Loaded(LiveDatabase(name, dialect, tables), notes=(*warnings, *notes), warnings=tuple(warnings))


def _of_postgres(database: Database) -> tuple[Tables, list[str], list[str]]:
    listing = Query(database, _POSTGRES).run()
    tables: Tables = {}
    filtered: dict[str, None] = {}
    for table, quoted, column, kind, rows, role, is_partly_granted, is_filtered in (
        listing.astype(object).where(listing.notna(), None).to_numpy()
    ):
        entry = tables.setdefault(table, {"sql": quoted, "rows": rows and int(rows), "columns": {}})
        entry["columns"][column] = " ".join(filter(None, (kind, role)))
        if is_partly_granted:
            entry["only_these_columns"] = True
        if is_filtered:
            filtered[repr(table)] = entry["rows"] = None  # The server's estimate counts hidden rows too.
    warnings = [_SUPERUSER] if Query(database, _POWERS).run().iloc[0, 0] else []
    if filtered:
        warnings.append(
            f"Row-level security decides which rows of {listed(list(filtered), 20)} this login sees, "
            "so a total may cover only some. For all of them, use a login with BYPASSRLS."
        )
    return tables, warnings, []


def _of_sqlite(database: Database) -> tuple[Tables, list[str], list[str]]:
    tables: Tables = {}
    try:
        with closing(open_sqlite(database)) as connection:
            readable, unreadable = tables_of(connection)
            for table in readable:
                found = connection.execute(_SQLITE_COLUMNS, [table])
                columns = {column: " ".join(filter(None, (kind, role))) for column, kind, role in found}
                tables[table] = {"sql": identifier(table), "rows": None, "columns": columns}
    except sqlite3.Error as error:
        raise InputError(f"The database cannot be read: {error}") from None
    return tables, [], left_out(unreadable)
