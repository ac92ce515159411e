"""What an input's tables hold, in brief, so that next month's can be compared with them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from contextfields.loaded import Loaded
from contextfields.query.querying import sql
from contextfields.query.relations import first_rows
from contextfields.support.kinds import is_frame, is_relation, lazy_kind
from contextfields.units import Conflict, as_plain, conflicts, from_plain
from contextfields.values.table_set import so_far

Profile = dict[str, dict[str, Any]]
"""What each table of an input holds, under its name, which is "" if the input is a single table.

A table has its `rows`, and for each of its `columns` the `kind`, and the `values` of a category or the
`range` of dates. Its `units` are what `units.as_plain` gives, and are missing where they are not known.
Journals and exports store this form.
"""

MOST_VALUES = 200
_SAMPLE_ROWS, _LONGEST = 5000, 100
_KINDS = {
    "b": "true or false",
    "i": "numbers",
    "u": "numbers",
    "f": "numbers",
    "M": "dates",
    "m": "durations",
}


def profile_of(loaded: Loaded, *, scan: bool = False) -> Profile:
    """The profile of an input. A lazy table gives only its columns, unless `scan` allows reading it."""
    profile = dict(_tables(so_far(loaded.value), scan=scan))
    for name, units in loaded.units.items():
        if table := profile.get(name or ""):
            table["units"] = as_plain(units)
    return profile


def unit_changes(before: Profile, now: Profile) -> Iterator[tuple[str, Conflict]]:
    """Each column that states another currency or scale than it did, with the name of its table."""
    for name, table in before.items():
        if "units" in table and "units" in now.get(name, {}):
            for conflict in conflicts(from_plain(table["units"]), from_plain(now[name]["units"])):
                yield name, conflict


def is_quick(loaded: Loaded) -> bool:
    """Whether profiling an input costs little beside loading it."""
    value: Any = so_far(loaded.value)
    tables = [table for table in (value.values() if type(value) is dict else [value]) if is_frame(table)]
    return sum(table.size for table in tables) <= 5_000_000 and sum(table.shape[1] for table in tables) <= 300


def without_values(profile: Profile) -> Profile:
    return {
        name: table | {"columns": {key: {"kind": column["kind"]} for key, column in table["columns"].items()}}
        for name, table in profile.items()
    }


def _tables(value: Any, *, scan: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    if lazy_kind(value) == "live database":
        for name in value:
            yield (
                name,
                {"rows": None, "columns": {key: {"kind": kind} for key, kind in value.columns(name).items()}},
            )
        return
    for name, table in value.items() if type(value) is dict else [("", value)]:
        if is_frame(table):
            yield (
                str(name),
                {"rows": len(table), "columns": {str(key): _column(column) for key, column in table.items()}},
            )
        elif is_relation(table):
            columns = {
                str(key): {"kind": _column(column)["kind"]} for key, column in first_rows(table, 0).items()
            }
            yield str(name), _scanned(table, columns) if scan else {"rows": None, "columns": columns}


def _scanned(relation: Any, columns: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The profile of a lazy table: the two ends of its dates, and the values of text that has few."""
    sample, scanned = first_rows(relation, _SAMPLE_ROWS), dict(columns)
    for name, column in columns.items():
        quoted = '"' + name.replace('"', '""') + '"'
        if column["kind"] == "dates":
            query = f"SELECT unnest([min({quoted}), max({quoted})])::TIMESTAMP FROM lazy"
        elif "values" in _column(sample[name]):
            query = f"SELECT DISTINCT {quoted} FROM lazy LIMIT {MOST_VALUES + 1}"
        else:
            continue
        scanned[name] = _column(sql(query, {"lazy": relation}).iloc[:, 0]) | column
    return {
        "rows": int(sql("SELECT count(*) FROM lazy", {"lazy": relation}).to_numpy().item()),
        "columns": scanned,
    }


def _column(values: Any) -> dict[str, Any]:
    kind = "numbers" if "decimal" in str(values.dtype) else _KINDS.get(values.dtype.kind, "text")
    if kind == "dates" and values.notna().any():
        return {"kind": kind, "range": [str(end)[:10] for end in (values.min(), values.max())]}
    with contextlib.suppress(TypeError, NotImplementedError):  # Cells that are lists.
        if kind == "text" and values.iloc[:_SAMPLE_ROWS].nunique() <= MOST_VALUES:
            found = values.unique()
            if len(found) <= MOST_VALUES:
                texts = sorted(value for value in found if isinstance(value, str))
                return {"kind": kind} | (
                    {"values": texts} if max(map(len, texts), default=0) <= _LONGEST else {}
                )
    return {"kind": kind}
