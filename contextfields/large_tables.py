"""When a table is too large to hold in memory, and where its copy on disk is kept."""

import os
from contextvars import ContextVar
from pathlib import Path

from contextfields.options import Table

# A fixed size, so that the same file gives the same kind of value on every machine.
LAZY_BYTES = 1 << 30

summed_elsewhere = ContextVar("summed_elsewhere", default=False)
"""Whether something other than DuckDB will add up a lazy table. If so, its floats need not be scanned."""
owners_folder: ContextVar[Path | None] = ContextVar("owners_folder", default=None)
"""The folder for copies, if the caller will delete them with the rest of its own files."""


def is_lazy(size: int, options: Table) -> bool:
    """Whether a table of this many bytes stays on disk."""
    return size > LAZY_BYTES if options.lazy is None else options.lazy


def copies_folder() -> Path:
    """The folder for the typed Parquet copy of a large text table."""
    import platformdirs

    chosen = os.environ.get("CONTEXTFIELDS_CACHE") or owners_folder.get()
    return Path(chosen or platformdirs.user_cache_dir("contextfields"))
