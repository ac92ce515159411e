"""Recognise other libraries' values without importing those libraries."""

import sys
from typing import Any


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
