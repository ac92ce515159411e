"""Turns the lazy tables of a loaded input into Dask DataFrames over the same Parquet files.

Loading has settled every type and made every check by then, so the values are those of one machine.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import dask
import dask.dataframe as dd
import pyarrow as pa
import pyarrow.parquet as pq

from contextfields.decimals import for_dask  # noqa: F401  # It registers the dtype `decimal`.
from contextfields.large_tables import summed_elsewhere
from contextfields.loaded import Loaded
from contextfields.loading import load
from contextfields.query.relations import arrow_schema
from contextfields.support.shape import counted

PARTITION_BYTES = 128 * 2**20
_FEWEST_PARTITIONS = 16
"""The fewest partitions that a table gets, if its files have that many row groups."""

Piece = dict[str, Any]
"""Consecutive row groups of one file. It is plain data, because workers need not have our package."""


def load_for_dask(given: object) -> Loaded:
    """Loads as `contextfields.load` does, but a table that is too large to hold becomes a Dask DataFrame."""
    before = summed_elsewhere.set(True)
    try:
        return _distribute(load(given))
    finally:
        summed_elsewhere.reset(before)


def _distribute(loaded: Loaded) -> Loaded:
    value: Any = loaded.value
    frames = {
        key: _frame(value if key is None else value[key], files) for key, files in loaded.parquet.items()
    }
    if not frames:
        return loaded
    sizes = [
        f"{'It' if key is None else repr(key)} has {counted(frame.divisions[-1] + 1, 'row')} in all."
        for key, frame in frames.items()
        if frame.known_divisions
    ]
    notes = (*sizes, *loaded.notes)
    return replace(loaded, value=frames[None] if None in frames else value | frames, notes=notes)


def _frame(relation: Any, paths: Sequence[Path]) -> Any:
    files = {str(path): pq.read_metadata(path) for path in paths}
    schema = _schema(relation, [metadata.schema.to_arrow_schema() for metadata in files.values()])
    read, pieces = _reader(schema), list(_pieces(files))
    # Dask's own strings make `column != "x"` drop the rows where it is null, which pandas keeps.
    with dask.config.set({"dataframe.convert-string": False}):
        if not pieces:
            return dd.from_pandas(read(None), npartitions=1, sort=False).clear_divisions()
        divisions = (*(piece["start"] for piece in pieces), pieces[-1]["stop"] - 1)
        return dd.from_map(read, pieces, meta=read(None), divisions=divisions, label="read-input")


def _schema(relation: Any, stored: Sequence[Any]) -> Any:
    """The relation's schema, without its casts of amounts. pandas adds floats in pairs, and so keeps the
    cents.
    """
    floats = {
        field.name.casefold() for schema in stored for field in schema if pa.types.is_floating(field.type)
    }
    return pa.schema(
        field.with_type(pa.float64())
        if field.name.casefold() in floats and pa.types.is_decimal(field.type)
        else field
        for field in arrow_schema(relation)
    )


def _pieces(files: dict[str, Any]) -> Iterator[Piece]:
    def size(group: Any) -> int:
        return int(max(group.total_byte_size, group.num_rows * group.num_columns * 12))

    groups = {path: [data.row_group(n) for n in range(data.num_row_groups)] for path, data in files.items()}
    total = sum(size(group) for own in groups.values() for group in own)
    target, start = min(PARTITION_BYTES, total / _FEWEST_PARTITIONS), 0
    for path, own in groups.items():
        folders = (part.partition("=") for part in Path(path).parent.parts)
        constants = {name.casefold(): unquote(text) for name, equals, text in folders if equals}
        stat, first, weight = Path(path).stat(), 0, 0
        # The time is there so that Dask's keys, and any result cached under them, change with the file.
        file = {"path": path, "size": stat.st_size, "time": stat.st_mtime_ns, "constants": constants}
        for end, group in enumerate(own, 1):
            if (weight := weight + size(group)) >= target or end == len(own):
                if rows := sum(group.num_rows for group in own[first:end]):
                    yield {**file, "groups": list(range(first, end)), "start": start, "stop": start + rows}
                start, first, weight = start + rows, end, 0


def _reader(schema: Any) -> Callable[..., Any]:
    """A function that reads one piece on a worker. It travels by value, and so may name nothing of ours."""

    def columns_of(piece: Piece, fields: list[Any]) -> list[Any]:
        import pyarrow.parquet

        with pa.OSFile(piece["path"]) as source:
            if source.size() != piece["size"]:
                raise OSError(f"{piece['path']} has changed since it was loaded.")
            file = pyarrow.parquet.ParquetFile(source)
            names = {name.casefold(): name for name in file.schema_arrow.names}
            wanted = [names[field.name.casefold()] for field in fields if field.name.casefold() in names]
            table = file.read_row_groups(piece["groups"], wanted)
        columns = []
        for field in fields:
            if (key := field.name.casefold()) in names:
                column = table[names[key]]
            elif (text := piece["constants"].get(key, "NULL")) in ("NULL", "__HIVE_DEFAULT_PARTITION__"):
                column = pa.nulls(piece["stop"] - piece["start"])
            else:
                column = pa.repeat(text, piece["stop"] - piece["start"])
            columns.append(column.cast(field.type))
        return columns

    def read(piece: Piece | None, columns: list[str] | None = None) -> Any:
        import pandas as pd

        def dtype(kind: Any) -> Any:
            """The pandas type for a column, which is the same in every partition, whether or not that has
            nulls.
            """
            if pa.types.is_integer(kind):
                return pd.UInt64Dtype() if kind == pa.uint64() else pd.Int64Dtype()
            if pa.types.is_boolean(kind):
                return pd.BooleanDtype()
            return pd.api.types.pandas_dtype("decimal") if pa.types.is_decimal(kind) else None

        fields = list(schema) if columns is None else [schema.field(name) for name in columns]
        arrays = columns_of(piece, fields) if piece else [pa.array([], field.type) for field in fields]
        index = pd.RangeIndex(piece["start"], piece["stop"]) if piece else pd.RangeIndex(0)
        if not fields:
            return pd.DataFrame(index=index)
        table = pa.table(arrays, names=[field.name for field in fields])
        return table.to_pandas(types_mapper=dtype, date_as_object=False).set_axis(index)

    return read
