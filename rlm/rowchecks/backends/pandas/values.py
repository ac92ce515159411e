"""Recognises pandas' values without importing pandas."""

from typing import Any

from contextfields.support.kinds import is_a


def is_pandas(value: object) -> bool:
    """Whether it is a frame, a Series, an index, or groups of the first two."""
    return is_a(value, "pandas", "DataFrame", "Series", "Index") or is_groups(value)


def is_groups(value: object) -> bool:
    return is_a(value, "pandas.core.groupby.groupby", "BaseGroupBy")


def row_identity(table: Any) -> object:
    """An object that is replaced whenever rows are added, dropped or reordered in place."""
    return None if is_groups(table) else getattr(table, "index", None)
