"""SQLite and DuckDB files: the whole database, or with `sheet=` one table of it."""

from contextfields.errors import InputError
from contextfields.loaded import Loaded
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.query.sqlite_wal import SIDE_FILES
from contextfields.readers.content import Content
from contextfields.readers.formats.columnar import retyped
from contextfields.readers.tables.building import checked
from contextfields.readers.tables.parts import choose
from contextfields.support.kinds import is_frame
from contextfields.values.database import DatabaseTables, left_out


def read_database(content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded:
    if content.compression:
        raise InputError(f"{content.path}: a compressed database cannot be queried. Decompress it first.")
    path = content.path.resolve()
    database = DatabaseTables(str(path), content.format.name)
    # Recent changes may still be in the write-ahead log.
    logs = (path.with_name(path.name + suffix) for suffix in (*SIDE_FILES, ".wal"))
    reads = (str(path), *(str(log) for log in logs if log.exists()))
    if not database:
        raise InputError(f"{content.path}: the database has no tables.")
    if options.sheet is None:
        for note in left_out(database._unreadable):
            notes.add(note)
        if options.exact_decimals and database.dialect == "sqlite":
            notes.warn(
                "SQLite stores amounts as floats. exact_decimals applies only to a table named by sheet=."
            )
        if options.dtypes or options.expect_rows is not None or options.expect_total is not None:
            raise InputError(f"{content.path}: name the table that these options are for, with sheet=.")
        return Loaded(database, reads=reads)
    table = database[choose(content.path, list(database), options.sheet, "table")[0]]
    if is_frame(table):
        return checked(Loaded(retyped(table, options, notes)), options, notes)
    if options.dtypes:
        raise InputError(f"{content.path}: dtypes= does not apply to a DuckDB table. Use CAST in a query.")
    return checked(Loaded(table, reads=reads), options, notes)
