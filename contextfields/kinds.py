"""Recognise other libraries' values without importing those libraries."""

import sys


def is_a(value: object, module: str, *names: str) -> bool:
    """`isinstance` for classes of a module. If it was never imported, none of its values exists."""
    found = (getattr(sys.modules.get(module), name, None) for name in names)
    return any(isinstance(cls, type) and issubclass(type(value), cls) for cls in found)


def is_frame(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame")


def is_relation(value: object) -> bool:
    return is_a(value, "duckdb", "DuckDBPyRelation")


def is_arrow(value: object) -> bool:
    return is_a(value, "pyarrow", "Table", "RecordBatch")


def is_polars(value: object) -> bool:
    return is_a(value, "polars", "DataFrame")


def is_table(value: object) -> bool:
    return is_frame(value) or is_arrow(value) or is_polars(value) or is_relation(value)
