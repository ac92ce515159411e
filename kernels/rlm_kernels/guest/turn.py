"""Whose code is running: the agent's or a person's. A thread belongs to whoever started it."""

import threading
import weakref

_persons_cell = False
_persons_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


def begin(*, person: bool) -> None:
    global _persons_cell
    _persons_cell = person


def is_persons() -> bool:
    return _persons_cell or threading.current_thread() in _persons_threads


def claim_thread() -> None:
    _persons_threads.add(threading.current_thread())


def follow_threads() -> None:
    start = threading.Thread.start

    def start_and_record(thread: threading.Thread) -> None:
        if is_persons():
            _persons_threads.add(thread)
        start(thread)

    threading.Thread.start = start_and_record  # type: ignore[method-assign,assignment]
