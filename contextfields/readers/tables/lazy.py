"""Tables that stay on disk, as DuckDB relations."""

import glob
from collections.abc import Mapping, Sequence
from pathlib import Path

from contextfields.large_tables import summed_elsewhere
from contextfields.loaded import Loaded
from contextfields.notes import Notes
from contextfields.query import connection
from contextfields.query.connection import FILE, LINE, SHEET, identifier, literal
from contextfields.readers.tables.lazy_overlap import note_overlap


def parquet_scan(files: Sequence[Path], *settings: str) -> str:
    paths = ", ".join(literal(glob.escape(str(file))) for file in files)
    return f"read_parquet([{paths}], {', '.join(settings) or 'hive_partitioning = false'})"


def lazy_table(
    rows: str, amounts: Mapping[str, int], reads: Sequence[Path], parts: int, notes: Notes
) -> Loaded:
    """A lazy table over `rows`, which is SQL for the data with its origin columns.

    `amounts` has the decimal places of each float column that is to be read as decimals.

    DuckDB adds floats one after another, which loses cents over millions of rows; decimals add exactly.
    """
    casts = [
        f"CAST({identifier(n)} AS DECIMAL(18, {places})) AS {identifier(n)}" for n, places in amounts.items()
    ]
    trace = f"SELECT * REPLACE ({', '.join(casts)}) FROM ({rows})" if casts else rows
    for name in () if summed_elsewhere.get() else amounts:
        notes.about(repr(name)).add("read as DECIMAL, so that sums are exact.")
    if parts > 1 and summed_elsewhere.get():
        notes.add("At this size, the files were not checked for rows in common.")
    elif parts > 1:
        note_overlap(rows, notes)
    relation = connection.relation(f"SELECT * EXCLUDE ({FILE}, {SHEET}, {LINE}) FROM ({trace})")
    return Loaded(relation, reads=tuple(map(str, reads)), trace=trace)
