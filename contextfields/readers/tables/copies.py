"""Where the typed copy of a text table too large for memory is kept."""

import os
from contextvars import ContextVar
from pathlib import Path

import platformdirs

owners_folder: ContextVar[Path | None] = ContextVar("owners_folder", default=None)
"""Set by a caller that will delete the copy with the rest of its own files."""


def copies_folder() -> Path:
    chosen = os.environ.get("CONTEXTFIELDS_CACHE") or owners_folder.get()
    return Path(chosen or platformdirs.user_cache_dir("contextfields"))
