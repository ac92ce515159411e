"""SQLite and DuckDB files: the whole database, or with `sheet=` one table of it."""

from collections.abc import Mapping
from typing import Any

from contextfields.errors import InputError
from contextfields.loaded import Loaded
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.query.sqlite_wal import SIDE_FILES
from contextfields.readers.content import Content
from contextfields.readers.format import Format
from contextfields.support.kinds import is_frame


class _DatabaseFile(Format):
    """A database whose dialect is its `name`."""

    def read(self, content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded:
        from contextfields.values.database import DatabaseTables, left_out

        if content.packing:
            raise InputError(f"{content.path}: a compressed database cannot be queried. Decompress it first.")
        path = content.path.resolve()
        database = DatabaseTables(str(path), self.name)
        # Recent changes may still be in the write-ahead log.
        logs = (path.with_name(path.name + suffix) for suffix in (*SIDE_FILES, ".wal"))
        reads = (str(path), *(str(log) for log in logs if log.exists()))
        if not database:
            raise InputError(f"{content.path}: the database has no tables.")
        if options.sheet is not None:
            return _chosen_table(content, database, reads, options, notes)
        for note in left_out(database._unreadable):
            notes.add(note)
        if options.exact_decimals and database.dialect == "sqlite":
            notes.warn(
                "SQLite stores amounts as floats. exact_decimals applies only to a table named by sheet=."
            )
        if options.dtypes or options.expect_rows is not None or options.expect_total is not None:
            raise InputError(f"{content.path}: name the table that these options are for, with sheet=.")
        return Loaded(database, reads=reads)


class DuckDB(_DatabaseFile):
    name = "duckdb"
    signature = rb".{8}DUCK.{0,7}\0"


class SQLite(_DatabaseFile):
    name = "sqlite"
    signature = rb"SQLite format 3\0"


def _chosen_table(
    content: Content, database: Mapping[str, Any], reads: tuple[str, ...], options: Table, notes: Notes
) -> Loaded:
    from contextfields.readers.formats.columnar_tables import retyped
    from contextfields.readers.tables.building import checked
    from contextfields.readers.tables.parts import choose

    table = database[choose(content.path, list(database), options.sheet, "table")[0]]
    if is_frame(table):
        return checked(Loaded(retyped(table, options, notes)), options, notes)
    if options.dtypes:
        raise InputError(f"{content.path}: dtypes= does not apply to a DuckDB table. Use CAST in a query.")
    return checked(Loaded(table, reads=reads), options, notes)
