"""The process's one DuckDB connection. Relations can only be combined when they share it."""

from __future__ import annotations

import atexit
import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import duckdb
import xxhash

from contextfields.errors import InputError

# With Python, pandas and DuckDB's own overhead, this keeps a kernel under 2 GB. The rest spills to disk.
MEMORY_LIMIT = "1400MB"
# The columns that carry a lazy row's origin.
FILE, SHEET, LINE = "_source_file", "_source_sheet", "_source_line"

# Held around every use of the connection: a second query would cut short the first one's stream of rows.
lock = threading.RLock()
attached: dict[str, str] = {}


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


@cache
def _shared() -> duckdb.DuckDBPyConnection:
    spill = Path(tempfile.gettempdir(), f"contextfields-{uuid.uuid4().hex}")  # DuckDB makes it when needed.
    atexit.register(shutil.rmtree, spill, ignore_errors=True)
    return connect(str(spill))


def shared() -> duckdb.DuckDBPyConnection:
    with lock:
        return _shared()


def relation(query: str) -> duckdb.DuckDBPyRelation:
    with lock:
        return shared().sql(query)


def attach(path: str, to: duckdb.DuckDBPyConnection | None = None) -> str:
    """Attach a database file read-only, under a name that depends only on its path."""
    alias = f"db_{xxhash.xxh3_64_hexdigest(path.encode(errors='surrogateescape'))}"
    with lock, explained(path):
        (to or shared()).execute(f"ATTACH IF NOT EXISTS {literal(path)} AS {alias} (READ_ONLY)")
        attached[alias] = path
    return alias


@contextmanager
def explained(subject: str) -> Iterator[None]:
    try:
        with lock:
            yield
    except duckdb.Error as error:
        raise InputError(f"{subject}: {error}") from error


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
