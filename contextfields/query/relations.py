"""Reads rows and figures from a lazy table, which is a DuckDB relation. Any thread may call these."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from contextfields.errors import InputError
from contextfields.query.locking import exclusive

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from duckdb import DuckDBPyRelation


@exclusive
def fetch(
    relation: DuckDBPyRelation, most_bytes: int | None = None, limit: int | None = None
) -> pd.DataFrame:
    """A relation's rows, or the first `limit`. Unlike `.df()`, this rounds no decimal or sum to a float."""
    import pyarrow as pa

    from contextfields.frames import to_frame

    relation = relation if limit is None else relation.limit(limit)
    stream = getattr(relation, "to_arrow_reader", None) or relation.fetch_arrow_reader
    reader, batches, size = stream(100_000), [], 0
    for batch in reader:
        batches.append(batch)
        size += batch.nbytes
        if most_bytes is not None and size > most_bytes:
            raise InputError(
                f"The result is over {most_bytes >> 20} MB. Aggregate it, filter it, or add a LIMIT."
            )
    table = pa.Table.from_batches(batches, reader.schema)
    columns = [_narrowed(column) for column in table.columns]
    return to_frame(pa.table(columns, names=table.column_names))


@exclusive
def first_rows(relation: DuckDBPyRelation, count: int, columns: Sequence[str] = ("*",)) -> pd.DataFrame:
    """The first rows in DuckDB's own choice of dtypes, which makes floats of decimals. `columns` is SQL."""
    rows: pd.DataFrame = relation.select(", ".join(columns)).limit(count).df()
    return rows


@exclusive
def as_tuples(relation: DuckDBPyRelation) -> list[tuple[Any, ...]]:
    """All of a relation's rows as Python values."""
    return relation.fetchall()


@exclusive
def aggregated(relation: DuckDBPyRelation, expressions: Sequence[str]) -> DuckDBPyRelation:
    """A relation of one row, with the value of each SQL aggregate."""
    return relation.aggregate(", ".join(expressions))


@exclusive
def value_counts(relation: DuckDBPyRelation, column: str) -> DuckDBPyRelation:
    """A relation of each value that is not null and its count, the commonest first. `column` is SQL."""
    return (
        relation.filter(f"{column} IS NOT NULL").aggregate(f"{column}, count(*)", column).order("2 DESC, 1")
    )


@exclusive
def arrow_schema(relation: DuckDBPyRelation) -> pa.Schema:
    import pyarrow as pa

    return pa.table(relation.limit(0)).schema


@exclusive
def query_of(relation: DuckDBPyRelation) -> str:
    """The SQL that gives a relation's rows."""
    return relation.sql_query()


def _narrowed(column: Any) -> Any:
    """Turn whole decimals into integers, since DuckDB's 128-bit sums of integers arrive as decimals."""
    import pyarrow as pa

    if pa.types.is_decimal(column.type) and column.type.scale == 0:
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    return column
