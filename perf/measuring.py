"""What the benchmarks share."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def scratch_store() -> Iterator[str]:
    """Sessions go to a folder that is deleted afterwards, not to the user's store."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RLM_HOME"] = folder
        yield folder


def judge(what: str, ratio: float, most: float) -> bool:
    print(f"{what}: {ratio:.2f} (at most {most:g}) {'met' if ratio <= most else 'MISSED'}")
    return ratio <= most


def best(repeats: int, *works: Callable[[], object]) -> list[float]:
    """They take turns, so that a slow spell of the machine befalls them alike."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(repeats):
        for work, own in zip(works, times, strict=True):
            started = time.perf_counter()
            if not work():
                raise RuntimeError("It gave the wrong result.")
            own.append(time.perf_counter() - started)
    return [min(own) for own in times]
