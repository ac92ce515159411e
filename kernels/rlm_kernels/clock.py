"""A stopwatch that several parties can pause."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    def __init__(self, elapsed: float = 0.0) -> None:
        self._pauses = 0
        self.reset(elapsed)

    def reset(self, elapsed: float = 0.0) -> None:
        self._counted, self._since = elapsed, time.monotonic()

    @property
    def elapsed(self) -> float:
        return self._counted + (0.0 if self._pauses else time.monotonic() - self._since)

    def pause(self) -> None:
        self.reset(self.elapsed)
        self._pauses += 1

    def resume(self) -> None:
        self.reset(self.elapsed)
        self._pauses -= 1

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.pause()
        try:
            yield
        finally:
            self.resume()
