"""Tables in words."""

from __future__ import annotations

from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd

from contextfields.summary.outline import Line, Rank
from contextfields.summary.profile import CATEGORIES, ColumnProfile, TableProfile, profile_frame
from contextfields.summary.style import Style
from contextfields.support.kinds import is_a, is_frame, is_polars, is_relation
from contextfields.support.safe_repr import literal
from contextfields.support.shape import counted

_NAME_CHARS = 120
_VALUE_CHARS = 60
_CATEGORY_CHARS = 500
_EXAMPLES = 3


def profile_table(table: Any, style: Style) -> tuple[str, TableProfile]:
    """The name of a table's kind, and its profile."""
    if is_relation(table):
        from contextfields.summary.relations import profile_relation

        return "lazy DuckDB relation", profile_relation(table, style.most_columns)
    if is_frame(table):
        return "pandas DataFrame", profile_frame(table, style.most_columns)
    if is_a(table, "pandas", "Series"):
        return "pandas Series", profile_frame(table.to_frame("values"), 1)
    kind = "polars DataFrame" if is_polars(table) else f"pyarrow {type(table).__name__}"
    dtypes = table.dtypes if is_polars(table) else table.schema.types
    frame = as_frame(table)
    return kind, profile_frame(frame, style.most_columns).with_dtypes([str(dtype) for dtype in dtypes])


def as_frame(table: Any) -> pd.DataFrame:
    """A table as a pandas frame. That of an Arrow or polars table is a view."""
    if is_frame(table) or is_a(table, "pandas", "Series"):
        return pd.DataFrame(table)
    import pyarrow as pa

    arrow = table.to_arrow() if is_polars(table) else table
    # pandas lacks kernels for the views that polars exports.
    columns = [c.cast(pa.large_string()) if pa.types.is_string_view(c.type) else c for c in arrow.columns]
    frame = pd.DataFrame({position: pd.arrays.ArrowExtensionArray(c) for position, c in enumerate(columns)})
    return frame.set_axis(arrow.column_names, axis="columns")


def table_lines(name: str, kind: str, profile: TableProfile, style: Style) -> list[Line]:
    size = f"{counted(profile.rows, 'row')} x {counted(len(profile.names), 'column')}"
    lines = [Line(f"{name}: {kind}, {size}", noun="table", elastic=True)]
    for order, label in enumerate(profile.names):
        brief = f"- {literal(label, _NAME_CHARS)}"
        if order >= len(profile.columns):
            lines.append(Line(brief, Rank.NAME, noun="column", order=order))
            continue
        brief += f": {profile.columns[order].dtype[:_VALUE_CHARS]}"
        facts = ", ".join([brief, *_facts(profile.columns[order], style)])
        lines.append(Line(facts, Rank.NAME, brief, "column", order))
    if profile.duplicates:
        lines.append(Line(f"Rows that repeat an earlier row exactly: {profile.duplicates:,}", Rank.FINDING))
    if profile.caveat:
        lines.append(Line(profile.caveat, Rank.WARNING))
    return lines


def has_labels(table: Any) -> bool:
    """Whether a pandas index says more than each row's position."""
    return bool(table.index.names != [None] or table.index.dtype.kind not in "iu")


def index_lines(table: Any) -> list[Line]:
    if not (is_frame(table) or is_a(table, "pandas", "Series")) or not has_labels(table):
        return []
    index = table.index
    names = ", ".join(literal(name, _NAME_CHARS) for name in index.names if name is not None)
    return [Line(f"Index (not a column): {names or 'unnamed'}, {index.dtype}", Rank.NAME)]


def first_rows(table: Any, style: Style) -> list[Line]:
    if not (style.full and style.samples) or is_relation(table):
        return []
    head = as_frame(table[:3] if not hasattr(table, "iloc") else table.iloc[:3]).iloc[:, :30]
    rows = (", ".join(value_text(cell) for cell in row) for row in head.itertuples(index=False, name=None))
    text = "\n".join(["First rows:", *rows])
    return [Line(text, Rank.PREVIEW, noun="preview", elastic=True)] if len(head) else []


def _facts(column: ColumnProfile, style: Style) -> list[str]:
    if not column.count:
        return ["all null"] if column.nulls else []
    is_category = column.distinct is not None and column.distinct <= CATEGORIES and not column.is_unique
    facts = [" and ".join(column.types)] if column.types else []
    if style.samples and column.low is not None:
        facts.append(f"{value_text(column.low, column.places)} to {value_text(column.high, column.places)}")
    if column.places:
        facts.append(counted(column.places, "decimal"))
    if column.negatives:
        facts.append(f"{column.negatives:,} negative")
    if column.nulls:
        is_grouped_by = is_category or (column.common and not column.is_unique)
        facts.append(f"{column.nulls:,} null" + (" (groupby drops them)" if is_grouped_by else ""))
    facts += _distinct(column, style)
    if column.variants:
        count, one, other = column.variants
        pair = f" ({value_text(one)}, {value_text(other)})" if style.samples else ""
        facts.append(f"{counted(count, 'value')} also spelled with other case or spaces{pair}")
    if column.looks_like:
        strays = f" like {', '.join(map(value_text, column.strays))}" if style.samples else ""
        facts.append(
            f"{column.looks_like}s stored as text" + (f", with others{strays}" if column.strays else "")
        )
    return facts


def _distinct(column: ColumnProfile, style: Style) -> list[str]:
    facts = []
    if column.distinct is not None:
        count = "unique" if column.is_unique else f"{column.distinct:,} distinct"
        if column.sampled:
            count += f" in a sample of {column.sampled:,}"
        elif not column.is_unique and column.distinct * 10 >= column.count * 9 > 9:
            count += f" (nearly a key: {column.count - column.distinct:,} repeated)"
        facts.append(count)
    if not (style.samples and column.common):
        return facts
    shown = [
        value_text(value) + (f" x{count:,}" if style.full and count > 1 else "")
        for value, count in column.common
    ]
    is_all = column.distinct == len(shown) and not column.sampled
    if (
        is_all
        and (style.full or sum(map(len, shown)) <= _CATEGORY_CHARS)
        and (len(shown) <= 10 or not column.is_unique)
    ):
        return [f"{facts[0]}: {', '.join(shown)}"]
    return [*facts, f"e.g. {', '.join(shown[: 10 if style.full else _EXAMPLES])}"]


def value_text(value: Any, places: int | None = None, chars: int = _VALUE_CHARS) -> str:
    if value is pd.NaT or value is pd.NA:
        return "null"
    if isinstance(value, float | np.floating):
        return f"{value:.{places}f}" if places is not None and abs(float(value)) < 1e16 else f"{value:.8g}"
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() and value.tzinfo is None else value)
    if is_a(value, "decimal", "Decimal") or is_a(value, "datetime", "date", "time"):
        return str(value)
    return literal(value, chars)
