"""What a database says of itself. No table is read."""

from typing import Any

from contextfields.live_database import LiveDatabase
from contextfields.loaded import Loaded
from rlm.databases.address import Database
from rlm.databases.reading import Query
from rlm.errors import InputError

_POSTGRES = """
    SELECT CASE WHEN pg_table_is_visible(c.oid) THEN c.relname ELSE n.nspname || '.' || c.relname END,
           format('%I.%I', n.nspname, c.relname), a.attname::text, format_type(a.atttypid, a.atttypmod),
           CASE WHEN c.relkind <> 'v' AND c.reltuples > 0 THEN c.reltuples::bigint END,
           (SELECT string_agg(CASE k.contype WHEN 'p' THEN 'key' ELSE '-> ' || k.confrelid::regclass END, ' ')
            FROM pg_constraint k WHERE k.conrelid = c.oid AND k.contype IN ('p', 'f')
            AND a.attnum = ANY(k.conkey))
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
      AND a.attnum > 0 AND NOT a.attisdropped
      AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_' AND has_schema_privilege(n.oid, 'USAGE')
      AND has_column_privilege(c.oid, a.attnum, 'SELECT')
    ORDER BY 1, a.attnum"""
_SQLITE = """
    SELECT t.name, '"' || replace(t.name, '"', '""') || '"', c.name, lower(c.type), NULL,
           CASE WHEN c.pk THEN 'key'
                ELSE (SELECT '-> ' || f."table"
                      FROM pragma_foreign_key_list(t.name) f WHERE f."from" = c.name) END
    FROM sqlite_master t JOIN pragma_table_info(t.name) c
    WHERE t.type IN ('table', 'view') AND t.name NOT GLOB 'sqlite_*' ORDER BY 1, c.cid"""
_POWERS = """
    SELECT current_setting('is_superuser') = 'on' OR EXISTS (
        SELECT FROM pg_roles WHERE pg_has_role(oid, 'USAGE')
        AND rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program'))"""
_SUPERUSER = (
    "The login is a superuser, or can reach the server's files. "
    "The model's SQL runs with those rights, outside "
    "the sandbox. Use a login that can only SELECT."
)


def load(name: str, database: Database) -> Loaded:
    dialect = database._parsed().get_backend_name()
    try:
        listing = Query(database, _POSTGRES if dialect == "postgresql" else _SQLITE).run()
        is_mighty = dialect == "postgresql" and Query(database, _POWERS).run().iloc[0, 0]
    except InputError as error:
        raise InputError(f"The input {name!r}, {database!r}: {error}") from None
    tables: dict[str, dict[str, Any]] = {}
    for table, quoted, column, kind, rows, role in (
        listing.astype(object).where(listing.notna(), None).to_numpy()
    ):
        entry = tables.setdefault(table, {"sql": quoted, "rows": rows and int(rows), "columns": {}})
        entry["columns"][column] = " ".join(filter(None, (kind, role)))
    warnings = (*[_SUPERUSER] * bool(is_mighty), *["This login can read no table."] * (not tables))
    return Loaded(LiveDatabase(name, dialect, tables), notes=warnings, warnings=warnings)
