"""Match rows against a loaded table. Each way gives their lines, or None unless it is certain."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from contextfields.locations import Box, Locations

Positions = NDArray[np.intp]


def as_frames(rows: object) -> list[pd.DataFrame]:
    """The frames that a Series may stand for: one column of some rows, or one row."""
    if not isinstance(rows, pd.Series):
        return []
    is_row = rows.name is not None and all(isinstance(label, str) for label in rows.index[:5000])
    return [rows.to_frame(), *([rows.to_frame().T.infer_objects()] if is_row else [])]


def by_label(
    rows: pd.DataFrame, table: pd.DataFrame, origins: Sequence[Locations], *, exact: bool
) -> pd.DataFrame | None:
    """Locate rows by their index labels. Unless `exact`, up to half of the columns may have been edited."""
    if not (table.index.is_unique and table.columns.is_unique and rows.columns.is_unique):
        return None
    shared = [name for name in table.columns if name in rows.columns]
    is_row = len(rows) == 1 and rows.index.names == [None]
    if not shared or not (is_row or rows.index.names == table.index.names):
        return None
    positions = table.index.get_indexer(rows.index)
    if (positions < 0).any():
        return None
    agreeing = [name for name in shared if same(rows[name], table[name].iloc[positions])]
    if not agreeing or len(agreeing) * (1 if exact else 2) < len(shared):
        return None
    twins = _twins(table, positions, agreeing)
    located = locate(origins, positions, rows.index)
    if len(agreeing) < len(shared):  # Some columns were edited, so the others must identify each row.
        is_ambiguous = len(twins) > len(set(positions)) or table.iloc[twins].duplicated(agreeing).any()
        return None if is_ambiguous else located
    if len(twins) == len(set(positions)):
        return located
    # Rows elsewhere have the same values, so only the labels tell them apart; and 0, 1, 2 may be new labels.
    is_renumbered = np.array_equal(positions, np.arange(len(rows)))
    if len(shared) < len(table.columns) or is_renumbered:
        return None
    return located.assign(identical_to=pd.Series(_identical(table, twins, positions, origins)).to_numpy())


def by_value(rows: pd.DataFrame, trace: str) -> pd.DataFrame | None:
    """Locate rows of a lazy table, which has no index, by their values. Each must match one line per copy."""
    from contextfields.query import connection
    from contextfields.query.connection import FILE, LINE, SHEET, identifier
    from contextfields.query.querying import sql

    table = connection.relation(trace)
    types = {
        name: kind for name, kind in zip(table.columns, table.types, strict=True) if name in rows.columns
    }
    if not types:
        return None
    wanted = rows[list(types)].reset_index(drop=True).assign(_position=np.arange(len(rows)))
    keys = ", ".join(map(identifier, types))
    casts = ", ".join(f"TRY_CAST({identifier(n)} AS {kind}) AS {identifier(n)}" for n, kind in types.items())
    same = " AND ".join(f"a.{name} IS NOT DISTINCT FROM b.{name}" for name in map(identifier, types))
    query = f"""
        WITH asked AS (SELECT {casts}, _position FROM _wanted),
        hits AS (SELECT a.* FROM _table a SEMI JOIN asked b ON {same} LIMIT {len(rows) + 1})
        SELECT _position, {FILE} AS file, nullif({SHEET}, '') AS sheet, {LINE} AS line
        FROM (SELECT *, row_number() OVER (PARTITION BY {keys} ORDER BY {FILE}, {LINE}) AS _copy FROM hits) a
        FULL JOIN (SELECT *, row_number() OVER (PARTITION BY {keys} ORDER BY _position) AS _copy FROM asked) b
        ON {same} AND a._copy = b._copy ORDER BY _position"""
    found = sql(query, {"_wanted": wanted, "_table": table})
    if len(found) != len(rows) or found["line"].isna().any():
        return None
    return found[["file", "sheet", "line"]].set_axis(rows.index)


def same(left: pd.Series[Any], right: pd.Series[Any]) -> bool:
    left, right = left.reset_index(drop=True), right.reset_index(drop=True)
    if left.dtype == right.dtype:
        return left.equals(right)
    present = left.notna()
    try:
        return present.equals(right.notna()) and left[present].tolist() == right[present].tolist()
    except ValueError:  # Cells that are arrays.
        return False


def _twins(table: pd.DataFrame, positions: Positions, columns: Sequence[Hashable]) -> Positions:
    """The rows that equal one of the given rows in these columns, the given ones included."""
    candidates = np.arange(len(table))
    comparable = []
    for name in columns:
        column = table[name]
        try:
            part = column if len(candidates) == len(table) else column.iloc[candidates]
            pd.unique(column.iloc[positions])
            candidates = candidates[
                part.isin(column.iloc[positions].dropna()).to_numpy(bool) | part.isna().to_numpy()
            ]
            comparable.append(name)
        except (TypeError, NotImplementedError):  # Lists and dicts cannot be hashed.
            continue
    groups = _groups(table.iloc[candidates][comparable])
    return candidates[np.isin(groups, groups[np.isin(candidates, positions)])]


def _groups(rows: pd.DataFrame) -> NDArray[np.intp]:
    groups = np.zeros(len(rows), np.intp)
    for _, column in rows.items():
        codes, values = pd.factorize(column.astype(str) if column.dtype == object else column)
        groups = pd.factorize(groups * (len(values) + 1) + codes + 1)[0]
    return groups


def _identical(
    table: pd.DataFrame, twins: Positions, positions: Positions, origins: Sequence[Locations]
) -> list[list[Any]]:
    """For each row, up to ten other lines that hold the very same values."""
    groups = pd.Series(_groups(table.iloc[twins]), twins)
    places = locate(origins, twins, pd.Index(twins))
    labels = places["line"] if len(origins) == 1 else places["file"] + ":" + places["line"].astype(str)
    members = groups.groupby(groups).groups
    return [labels[[o for o in members[groups[p]][:11] if o != p][:10]].tolist() for p in positions]


def locate(origins: Sequence[Locations], positions: Positions, index: pd.Index[Any]) -> pd.DataFrame:
    """The locations of the rows at these positions of a table, with a column for each field they have."""
    starts = np.cumsum([0, *map(len, origins)])
    which = np.searchsorted(starts, positions, side="right") - 1
    lines, pages = np.zeros((2, len(positions)), np.int64)
    boxes: dict[int, Box] = {}
    for number in np.unique(which):
        here = np.flatnonzero(which == number)
        taken = origins[number].take(positions[here] - starts[number])
        lines[here] = taken.lines
        if taken.pages is not None:
            pages[here] = taken.pages
        if taken.boxes is not None:
            boxes.update(zip(here.tolist(), map(Box._make, taken.boxes.tolist()), strict=True))
    files = np.array([origin.file for origin in origins], object)
    sheets = np.array([origin.sheet for origin in origins], object)
    located = pd.DataFrame({"file": files[which], "sheet": sheets[which], "line": lines}, index=index)
    if any(origin.pages is not None for origin in origins):
        located["page"] = pd.arrays.IntegerArray(pages, pages == 0)
    if boxes:
        located["box"] = np.fromiter(map(boxes.get, range(len(positions))), object)
    return located
