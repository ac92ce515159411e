"""The lock on the process's DuckDB connection, which is taken here and nowhere else."""

import functools
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_lock = threading.RLock()


def exclusive(function: Callable[P, T]) -> Callable[P, T]:
    """Give a function the connection to itself, since a second query cuts short the first one's rows.

    Even deriving one relation from another counts as a query. So code outside this package calls no method
    of a relation, and uses the functions of `connection.py` and `relations.py`.
    """

    @functools.wraps(function)
    def locked(*args: P.args, **kwargs: P.kwargs) -> T:
        with _lock:
            return function(*args, **kwargs)

    return locked
