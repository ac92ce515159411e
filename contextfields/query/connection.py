"""The process's one DuckDB connection. Relations can only be combined when they share it."""

from __future__ import annotations

import atexit
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import duckdb
import xxhash

from contextfields.errors import InputError
from contextfields.query.locking import exclusive

# With Python, pandas and DuckDB's own overhead, this keeps a kernel under 2 GB. The rest spills to disk.
MEMORY_LIMIT = "1400MB"
# The columns that carry a lazy row's origin.
FILE, SHEET, LINE = "_source_file", "_source_sheet", "_source_line"

_attached: dict[str, str] = {}


def connect(spill: str = "") -> duckdb.DuckDBPyConnection:
    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "memory_limit": MEMORY_LIMIT,
        "temp_directory": spill,
        "python_enable_replacements": False,
    }
    database = duckdb.connect(config=settings)
    # Each thread needs its own share of the memory limit; and an answer must not depend on the local zone.
    database.execute("SET threads = least(current_setting('threads'), 8); SET TimeZone = 'UTC'")
    # In a kernel without ipywidgets there is no bar, and DuckDB refuses even to turn it off.
    with suppress(duckdb.InvalidInputException):
        database.execute("SET enable_progress_bar = false")
    return database


@exclusive
@cache
def shared() -> duckdb.DuckDBPyConnection:
    """The connection itself. Use it only within a function that is `exclusive`."""
    spill = Path(tempfile.gettempdir(), f"contextfields-{uuid.uuid4().hex}")  # DuckDB makes it when needed.
    atexit.register(shutil.rmtree, spill, ignore_errors=True)
    return connect(str(spill))


@exclusive
def cursor() -> duckdb.DuckDBPyConnection:
    """A second connection to the same database, which shares no transaction and no view with the first."""
    return shared().cursor()


@exclusive
def relation(query: str) -> duckdb.DuckDBPyRelation:
    return shared().sql(query)


@exclusive
def databases_in(query: str) -> list[str]:
    """The paths of the attached database files that a query names."""
    return [path for alias, path in _attached.items() if alias in query]


@exclusive
def attach(path: str, to: duckdb.DuckDBPyConnection | None = None) -> str:
    """Attach a database file read-only, under a name that depends only on its path."""
    alias = f"db_{xxhash.xxh3_64_hexdigest(path.encode(errors='surrogateescape'))}"
    with explained(path):
        (to or shared()).execute(f"ATTACH IF NOT EXISTS {literal(path)} AS {alias} (READ_ONLY)")
        _attached[alias] = path
    return alias


@contextmanager
def explained(subject: str) -> Iterator[None]:
    """Turn an error of DuckDB's into an `InputError` that starts with `subject`."""
    try:
        yield
    except duckdb.Error as error:
        raise InputError(f"{subject}: {error}") from error


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
