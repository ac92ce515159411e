"""Finds the rows that the files of a lazy table have in common, without holding the table in memory."""

from pathlib import Path
from typing import Any

from contextfields.notes import Notes, listed
from contextfields.query import connection
from contextfields.query.connection import FILE, LINE, SHEET, identifier
from contextfields.query.relations import as_tuples
from contextfields.support.shape import counted

MOST_ROWS = 50_000_000
"""Of files that no column's ranges tell apart, since those are compared row by row."""
_ORDERED_TYPES = ("TIMESTAMP", "DATE", "BIGINT", "INTEGER")
_COLUMNS_TRIED = 3


def note_overlap(rows: str, notes: Notes) -> None:
    """Warn of rows that are in several files. `rows` is SQL for the data with its origin columns."""
    relation = connection.relation(rows)
    types = dict(zip(relation.columns, map(str, relation.types), strict=True))
    columns = [name for name in types if name not in (FILE, SHEET, LINE)]
    ordered = [name for kind in _ORDERED_TYPES for name in columns if types[name].startswith(kind)]
    if any(_parts_the_files(rows, identifier(name)) for name in ordered[:_COLUMNS_TRIED]):
        return
    if _fetch(f"SELECT count(*) FROM ({rows})")[0][0] > MOST_ROWS:
        notes.add("At this size, the files were not checked for rows in common.")
        return
    parts = sorted(_fetch(f"SELECT DISTINCT {FILE}, {SHEET}, hash({FILE}, {SHEET}) FROM ({rows})"))
    numbers = " ".join(f"WHEN {part[2]} THEN {number}" for number, part in enumerate(parts))
    pairs = _fetch(
        f"""
        WITH hashed AS NOT MATERIALIZED (
            SELECT hash({", ".join(map(identifier, columns))}) AS row_hash,
                CASE hash({FILE}, {SHEET}) {numbers} END AS part FROM ({rows})
        ), shared AS (
            SELECT row_hash, min(part) AS earliest FROM hashed GROUP BY row_hash HAVING min(part) < max(part)
        )
        SELECT earliest, part, count(*) FROM hashed JOIN shared USING (row_hash)
        WHERE part > earliest GROUP BY ALL ORDER BY ALL
        """
    )
    if pairs:
        labels = [Path(file).name + (f" {sheet!r}" if sheet else "") for file, sheet, _ in parts]
        names = [f"{labels[earlier]} and {labels[later]}" for earlier, later, _ in pairs]
        notes.warn(
            f"The files overlap: {counted(sum(count for *_, count in pairs), 'row')} also found in an "
            f"earlier file ({listed(names, 3)}). All were kept, so a sum counts them twice."
        )


def _parts_the_files(rows: str, column: str) -> bool:
    """Whether each file has a range of that column to itself, as monthly files have of their dates."""
    [(is_parted,)] = _fetch(
        f"""
        SELECT bool_and(is_full AND coalesce(previous < low, true)) FROM (
            SELECT min({column}) AS low, count({column}) = count(*) AS is_full,
                lag(max({column})) OVER (ORDER BY min({column})) AS previous
            FROM ({rows}) GROUP BY {FILE}, {SHEET}
        )
        """
    )
    return is_parted is not False  # It is null for a table with no rows.


def _fetch(query: str) -> list[tuple[Any, ...]]:
    return as_tuples(connection.relation(query))
