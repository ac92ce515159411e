"""What the benchmarks share."""

import os
import tempfile
from collections.abc import Iterator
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
