"""Whose code is running: the agent's or a person's. A thread belongs to whoever started it."""

import threading
import weakref

_persons_cell = False
_persons_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
_cells_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
_has_begun = False


def begin(*, person: bool) -> None:
    global _persons_cell, _has_begun
    _persons_cell, _has_begun = person, True


def is_persons() -> bool:
    return _persons_cell or threading.current_thread() in _persons_threads


def claim_thread() -> None:
    _persons_threads.add(threading.current_thread())


def has_threads() -> bool:
    """Whether a thread that a cell started is still running."""
    return any(thread in _cells_threads for thread in threading.enumerate())


def follow_threads() -> None:
    start = threading.Thread.start

    def start_and_record(thread: threading.Thread) -> None:
        if is_persons():
            _persons_threads.add(thread)
        starter = threading.current_thread()
        if _has_begun and (starter is threading.main_thread() or starter in _cells_threads):
            _cells_threads.add(thread)
        start(thread)

    threading.Thread.start = start_and_record  # type: ignore[method-assign,assignment]
