"""One line on a variable, in constant time, with none of its values and none of its own code run."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable
from typing import Any

from contextfields.support.kinds import is_a, is_arrow, is_frame, is_polars, is_relation, lazy_kind

WIDTH = 120
_UNITS: dict[type, str] = {
    str: "character",
    **dict.fromkeys((bytes, bytearray), "byte"),
    **dict.fromkeys((dict, defaultdict, OrderedDict, Counter), "key"),
    **dict.fromkeys((list, tuple, set, frozenset, deque), "item"),
}


def shape(x: object) -> str:
    """The type of `x` and its size; for a table, its first column names too."""
    try:
        line = _shape(x)
    except Exception:  # A closed connection or a half-built object must not hide the other variables.
        line = type(x).__name__
    return line if len(line) <= WIDTH else line[: WIDTH - 3] + "..."


def is_tabular(x: object) -> bool:
    """Whether it has columns or a dtype."""
    is_column = is_a(x, "pandas", "Series") or is_a(x, "polars", "Series") or is_a(x, "numpy", "ndarray")
    is_lazy = is_relation(x) or lazy_kind(x) in ("database", "live database")
    return is_frame(x) or is_arrow(x) or is_polars(x) or is_column or is_lazy


def length(x: Any) -> int | None:
    """Its rows, items or characters, where that takes no scan."""
    if type(x) in _UNITS or lazy_kind(x) in ("tables", "document", "corpus"):
        return len(x)
    sizes = getattr(x, "shape", ()) if is_tabular(x) and not is_relation(x) else ()
    return next(iter(sizes), None)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _shape(x: Any) -> str:
    name = type(x).__name__
    if unit := _UNITS.get(type(x)):
        return f"{name}, {counted(len(x), unit)}"
    if lazy_kind(x) == "tables":
        return f"dict, {counted(len(x), 'key')}"
    if lazy_kind(x) == "document":
        return f"str, {counted(len(x), 'character')}"
    if is_frame(x):
        return _table(name, x.shape, x.columns[:WIDTH])
    if is_arrow(x):
        return _table(f"pyarrow {name}", x.shape, x.schema.names)
    if is_polars(x):
        return _table(f"polars {name}", x.shape, x.columns)
    if is_a(x, "dask.dataframe", "DataFrame"):
        return _with_names(f"lazy Dask DataFrame, {counted(len(x.columns), 'column')}", x.columns)
    if is_a(x, "dask.dataframe", "Series") or is_a(x, "dask.dataframe.dask_expr", "Scalar"):
        return f"lazy Dask {name}"
    if is_relation(x):
        return _with_names(f"DuckDB relation, {counted(len(x.columns), 'column')}", x.columns)
    if is_a(x, "pandas", "Series", "Index") or is_a(x, "polars", "Series"):
        return f"{name}, {counted(len(x), 'value')}, {x.dtype}"
    if is_a(x, "numpy", "ndarray"):
        return f"{name}, shape {x.shape}, {x.dtype}"
    if lazy_kind(x) == "corpus":
        return f"Corpus, {counted(len(x), 'file')}"
    if lazy_kind(x) in ("database", "live database"):
        return _with_names(f"Database, {counted(len(x), 'table')}", x)
    return name


def _table(kind: str, size: tuple[int, int], names: Iterable[object]) -> str:
    return _with_names(f"{kind}, {counted(size[0], 'row')} x {counted(size[1], 'column')}", names)


def _with_names(line: str, names: Iterable[object]) -> str:
    joint = ": "
    for name in names:
        word = repr(name) if type(name) in (str, int) else f"<{type(name).__name__}>"
        if len(line) + len(word) + len(", , ...") > WIDTH:
            return f"{line}{joint}..."
        line, joint = f"{line}{joint}{word}", ", "
    return line
