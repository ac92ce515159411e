"""Profiles of tables that stay on disk: one scan for the exact figures, and the first rows for the rest."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from contextfields.query.connection import identifier
from contextfields.query.relations import aggregated, fetch, value_counts
from contextfields.summary.profile import (
    SAMPLE_ROWS,
    ColumnProfile,
    TableProfile,
    profile_frame,
    with_counts,
)
from contextfields.values.database import DatabaseTables

_FEW_VALUES = 5_000
_MOST_COUNTED = 20


def profile_relation(relation: Any, most_columns: int) -> TableProfile:
    head = fetch(relation, 1 << 30, limit=SAMPLE_ROWS + 1)
    profile = profile_frame(head, most_columns).with_dtypes([str(kind) for kind in relation.types])
    if len(head) <= SAMPLE_ROWS:
        return profile
    sampled = [
        replace(column, sampled=column.count, places=column.places if "DECIMAL" in column.dtype else None)
        for column in profile.columns
    ]
    rows, columns = _with_exact_figures(relation, sampled)
    few = [column.name for column in columns if column.common and (column.distinct or 0) <= _FEW_VALUES]
    counted = few[:_MOST_COUNTED]
    columns = [
        _with_exact_values(relation, column) if column.name in counted else column for column in columns
    ]
    return TableProfile(rows, profile.names, columns)


def profile_sqlite(database: DatabaseTables, table: str, most_columns: int) -> TableProfile:
    rows = int(database.query(f"SELECT count(*) FROM {identifier(table)}").to_numpy()[0, 0])
    profile = profile_frame(
        database.query(f"SELECT * FROM {identifier(table)} LIMIT {SAMPLE_ROWS}"), most_columns
    )
    if rows <= SAMPLE_ROWS:
        return profile
    columns = [replace(column, sampled=column.count) for column in profile.columns]
    caveat = f"The figures for these columns come from a sample: the first {SAMPLE_ROWS:,} rows."
    return TableProfile(rows, profile.names, columns, caveat=caveat)


def _with_exact_figures(relation: Any, columns: list[ColumnProfile]) -> tuple[int, list[ColumnProfile]]:
    wanted: dict[tuple[int, str], str] = {}
    for position, column in enumerate(columns):
        name = identifier(str(column.name))
        wanted[position, "count"] = f"count({name})"
        if column.low is not None:
            wanted |= {(position, "low"): f"min({name})", (position, "high"): f"max({name})"}
            if not any(word in column.dtype for word in ("DATE", "TIME")):
                wanted[position, "negatives"] = f"coalesce(count_if({name} < 0), 0)"
    result = fetch(aggregated(relation, ["count(*)", *wanted.values()]))
    rows, *figures = next(result.itertuples(index=False, name=None))
    exact = list(columns)
    for (position, field), figure in zip(wanted, figures, strict=True):
        exact[position] = replace(exact[position], **{field: figure})
    return int(rows), [replace(column, nulls=rows - column.count) for column in exact]


def _with_exact_values(relation: Any, column: ColumnProfile) -> ColumnProfile:
    counts = fetch(value_counts(relation, identifier(str(column.name))), limit=SAMPLE_ROWS)
    if len(counts) == SAMPLE_ROWS:
        return column
    values = pa.array(counts.iloc[:, 0].tolist())
    return with_counts(replace(column, sampled=None), values, counts.iloc[:, 1].to_numpy())
