"""Recognise other libraries' values without importing those libraries."""

import sys
from typing import Any, ClassVar, Literal

LazyKind = Literal["corpus", "database", "live database", "document", "tables"]


class LazyValue:
    """A value of ours that fetches part of its data on first use. Lower layers know it by `lazy_kind`."""

    _kind: ClassVar[LazyKind]


def lazy_kind(value: object) -> LazyKind | None:
    """Which of our lazy values it is, if any."""
    cls = type(value)
    return cls._kind if issubclass(cls, LazyValue) else None


def is_a(value: object, module: str, *names: str) -> bool:
    """`isinstance` for classes of a module. If it was never imported, none of its values exists."""
    holder = sys.modules.get(module)
    for name in names if holder else ():
        if isinstance(cls := getattr(holder, name, None), type) and issubclass(type(value), cls):
            return True
    return False


def is_frame(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame")


def is_relation(value: object) -> bool:
    return is_a(value, "duckdb", "DuckDBPyRelation")


def holds_numbers(dtype: Any) -> bool:
    """Whether a pandas column of this dtype has integers, floats or decimals."""
    return bool(dtype.kind in "iuf" or dtype.name.startswith("decimal"))


def is_arrow(value: object) -> bool:
    return is_a(value, "pyarrow", "Table", "RecordBatch")


def is_polars(value: object) -> bool:
    return is_a(value, "polars", "DataFrame")


def is_table(value: object) -> bool:
    return is_frame(value) or is_arrow(value) or is_polars(value) or is_relation(value)
