"""Reads Parquet and Arrow files. Their columns have types already, so nothing is inferred unless asked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from contextfields.errors import InputError
from contextfields.frames import to_frame
from contextfields.inference.columns import Columns
from contextfields.inference.control_total import ControlTotal
from contextfields.inference.controls import check_stated_totals
from contextfields.inference.grid import TEXT, Grid
from contextfields.inference.numbers import decimal_places
from contextfields.inference.plans import MONEY_PLACES
from contextfields.large_tables import is_lazy, summed_elsewhere
from contextfields.loaded import Loaded, SourceRows
from contextfields.locations import Locations
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.tables.eager import note_overlap, typed

Constants = Mapping[Path, Mapping[str, str]]
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_columnar(contents: Sequence[Content], constants: Constants, options: Table, notes: Notes) -> Loaded:
    """One table from one or more files. `constants` are the columns that each file's folders imply."""
    if all(_is_plain_parquet(content) for content in contents):
        if is_lazy(sum(map(_size_in_memory, contents)), options):
            return _relation(contents, constants, options, notes)
    elif options.lazy:
        raise InputError(f"{options.path}: lazy=True needs Parquet or text files, not Arrow.")
    tables = [_with_constants(_table(content), constants, content.path) for content in contents]
    spans = tuple(
        SourceRows(str(c.path), None, range(1, len(t) + 1)) for c, t in zip(contents, tables, strict=True)
    )
    with _explained(Path(options.path), "the files' columns have types that do not agree"):
        table = pa.concat_tables(tables, promote_options="permissive") if tables[1:] else tables[0]
    frame = retyped(_frame(table, is_whole=len(tables) == 1), options, notes)
    note_overlap(frame, spans, notes)
    loaded, checks = Loaded(frame, origins={None: spans}), Notes()
    check_stated_totals(loaded, [(str(content.path), _footer_count(content)) for content in contents], checks)
    notes.absorb(checks, warnings_only=True)  # A footer that agrees is no news.
    return loaded


def _footer_count(content: Content) -> list[ControlTotal]:
    """The number of rows that a Parquet file states. It has fewer if some of its row groups were lost."""
    if not _is_plain_parquet(content):
        return []
    with _explained(content.path):
        rows = pq.read_metadata(content.path).num_rows
    return [ControlTotal("the file's footer", rows)] if rows else []  # Some writers leave it at 0.


def _is_parquet(content: Content) -> bool:
    return content.head.startswith(b"PAR1")


def _is_plain_parquet(content: Content) -> bool:
    """Whether it is Parquet as it lies on disk, so that it can be read by its path."""
    return _is_parquet(content) and not content.packing


def column_names(content: Content) -> list[str]:
    if _is_plain_parquet(content):
        with _explained(content.path):
            return list(pq.read_schema(content.path).names)
    return list(_table(content).column_names)


def retyped(frame: pd.DataFrame, options: Table, notes: Notes) -> pd.DataFrame:
    """Apply `dtypes` and `exact_decimals` to a frame that came with types."""
    for name in frame.columns:
        is_float = pd.api.types.is_float_dtype(frame[name])
        if not (options._dtype_of(name) or (options.exact_decimals and is_float)):
            continue
        with _explained(Path(options.path), f"column {name!r} cannot be converted"):
            text = pc.fill_null(pa.array(frame[name].astype("str"), TEXT), "")
        text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
        lines, native = np.arange(1, len(frame) + 1), (np.full(len(frame), is_float),)
        grid = Grid(Locations(str(options.path), None, lines), (text,), native=native, names=(name,))
        frame = frame.assign(**to_frame(typed([grid], Columns(options), notes)).set_axis(frame.index))
    return frame


@contextmanager
def _explained(path: Path, cause: str = "the file is truncated or damaged") -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: {cause} ({error}).") from error


def _table(content: Content) -> pa.Table:
    with _explained(content.path):
        source = pa.BufferReader(content.read()) if content.packing else pa.OSFile(str(content.path))
        with source:
            if _is_parquet(content):
                return pq.ParquetFile(source).read()
            opener = pa.ipc.open_file if content.head.startswith(b"ARROW1") else pa.ipc.open_stream
            return opener(source).read_all()


def _frame(table: pa.Table, *, is_whole: bool) -> pd.DataFrame:
    if is_whole and table.schema.pandas_metadata:  # As pandas saved it, index included.
        frame: pd.DataFrame = table.to_pandas(integer_object_nulls=True, types_mapper=_unboxed)
        for name, column in zip(table.column_names, table.columns, strict=True):
            is_gapped = pa.types.is_integer(column.type) and name in frame and frame[name].dtype == object
            if is_gapped or (pa.types.is_decimal(column.type) and name in frame):
                frame[name] = to_frame(table.select([name]))[name].array
        return frame
    old_index = [name for name in table.column_names if name.startswith("__index_level_")]
    return to_frame(table.drop_columns(old_index))


def _unboxed(kind: pa.DataType) -> pd.ArrowDtype | None:
    """The dtype that keeps decimals in Arrow's memory, since by default each becomes a Python object."""
    return pd.ArrowDtype(kind) if pa.types.is_decimal(kind) else None


def _with_constants(table: pa.Table, constants: Constants, path: Path) -> pa.Table:
    for name, value in constants.get(path, {}).items():
        if name not in table.column_names:
            is_number = _is_number(constants, name)
            constant = pa.scalar(value or None, pa.string()).cast(pa.int64() if is_number else pa.string())
            table = table.append_column(name, pa.repeat(constant, len(table)))
    return table


def _is_number(constants: Constants, name: str) -> bool:
    every = (own[name] for own in constants.values() if own.get(name))
    return all(text.isdecimal() and str(int(text)) == text and len(text) < 19 for text in every)


def _size_in_memory(content: Content) -> int:
    with _explained(content.path):
        metadata = pq.read_metadata(content.path)
    stored = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    return int(max(stored, metadata.num_rows * metadata.num_columns * 12))


def _relation(contents: Sequence[Content], constants: Constants, options: Table, notes: Notes) -> Loaded:
    from contextfields.query import connection
    from contextfields.readers.tables.lazy import lazy_table, parquet_scan

    if options.dtypes:
        raise InputError(f"{options.path}: dtypes= does not apply to lazy Parquet. Use CAST in a query.")
    files = [content.path.resolve() for content in contents]
    settings = (
        f"filename = '{connection.FILE}'",
        "file_row_number = true",
        f"hive_partitioning = {any(constants.values())}",
    )
    rows = (
        f"SELECT * EXCLUDE (file_row_number), '' AS {connection.SHEET}, "
        f"file_row_number + 1 AS {connection.LINE} "
        f"FROM {parquet_scan(files, 'union_by_name = true', *settings)}"
    )
    for name in {name for own in constants.values() for name, value in own.items() if not value}:
        # Before version 2, DuckDB takes the marker for a value.
        column, kind = connection.identifier(name), "BIGINT" if _is_number(constants, name) else "VARCHAR"
        value = f"nullif(nullif({column}::VARCHAR, '{NULL_PARTITION}'), '')::{kind}"
        rows = f"SELECT * REPLACE ({value} AS {column}) FROM ({rows})"
    root = Path(options.path).resolve()
    with connection.explained(str(options.path)):
        reads = [root, *(file for file in files if not file.is_relative_to(root))]
        amounts = {} if summed_elsewhere.get() and options.expect_total is None else _amounts(rows)
        table = lazy_table(rows, amounts, reads, len(files), notes)
    return replace(table, parquet={None: tuple(files)})


def _amounts(rows: str) -> dict[str, int]:
    """The float columns in which every value is exactly a number with a few decimal places."""
    from contextfields.query import connection
    from contextfields.query.relations import aggregated, as_tuples, first_rows

    relation = connection.relation(rows)
    floats = [name for name, kind in zip(relation.columns, relation.types, strict=True) if kind == "DOUBLE"]
    if not floats:
        return {}
    head = first_rows(relation, 100_000, [connection.identifier(name) for name in floats])
    guesses = {name: decimal_places(head[name].dropna().to_numpy()) for name in floats}
    places = {name: max(guess, 2) for name, guess in guesses.items() if guess and guess <= MONEY_PLACES}
    checks = [
        f"bool_and(abs({column}) < 1e{15 - p} AND round({column} * 1e{p}) / 1e{p} = {column})"
        for column, p in zip(map(connection.identifier, places), places.values(), strict=True)
    ]
    verdicts = as_tuples(aggregated(relation, checks))[0] if checks else ()
    return {name: places[name] for name, holds in zip(places, verdicts, strict=True) if holds}
