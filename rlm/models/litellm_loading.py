"""Imports litellm, which takes seconds, and keeps it from acting on its own."""

import atexit
import contextlib
import gc
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

from rlm.support.threads import LoopThread

# Without these, litellm fetches files, loads any .env that it finds, and logs to stdout.
_IMPORT_SETTINGS = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOG": "ERROR",
    "LITELLM_MODE": "PRODUCTION",
}

_lock = threading.Lock()
_loop: LoopThread | None = None


def load() -> tuple[Any, LoopThread]:
    """litellm, and the one loop that all its calls run on.

    It keeps HTTP clients and a logging task in globals tied to the loop that made them, so calling it
    from each session's own loop would leave sockets and tasks behind.
    """
    global _loop
    with _lock:
        for name, value in _IMPORT_SETTINGS.items():
            os.environ.setdefault(name, value)
        with _without_collection():
            import litellm

        if _loop is None or not _loop.alive:
            # The warning is about litellm's own types.
            warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier", module="pydantic")
            litellm.suppress_debug_info = True
            litellm.disable_hf_tokenizer_download = True
            # Equal chunks in a row may be a list of zeros. The output cap ends a real loop.
            litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize
            _loop = LoopThread(finish=litellm.close_litellm_async_clients)
            atexit.register(_loop.close, seconds=2)
        return litellm, _loop


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Pauses the garbage collector, which would walk the very many objects of litellm's import again and
    again.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
