"""When data is too large to hold."""

from contextvars import ContextVar

from contextfields.options import Table

# A fixed size, so that the same file gives the same kind of value on every machine.
LAZY_BYTES = 1 << 30


def is_lazy(size: int, options: Table) -> bool:
    return size > LAZY_BYTES if options.lazy is None else options.lazy


summed_elsewhere = ContextVar("summed_elsewhere", default=False)
"""Set where DuckDB will not add up a lazy table, which spares a scan of all its floats."""
