"""Operations that make a table of several values, or change its columns and index."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from contextfields.support.shape import counted
from rlm.rowchecks.backends.pandas import converting, selecting
from rlm.rowchecks.backends.pandas.columns import (
    aligned,
    carried,
    chosen_by,
    has_column,
    is_vector,
    listed_keys,
    on_all,
    renamed,
    rows_of,
    united,
)
from rlm.rowchecks.checks.amounts import named
from rlm.rowchecks.lineage import doubts
from rlm.rowchecks.tracing.calls import Call
from rlm.rowchecks.tracing.traces import (
    NO_FACTS,
    Concern,
    Facts,
    Mark,
    Operation,
    RowLink,
    Rows,
    Trace,
    TracedValue,
    deciding,
    facts_of,
)

_MOST_COMPARED = 200_000


def stacked(pieces: list[TracedValue], result: Any) -> Trace:
    """`concat`, one below the other."""
    ends = np.cumsum([len(one.value) for one in pieces])
    links = (
        RowLink(rows_of(one), np.arange(end - len(one.value), end, dtype=np.int32))
        for one, end in zip(pieces, ends, strict=True)
    )
    rows = Rows(len(result), tuple(links))
    operation = Operation("concat", len(pieces[0].value), len(result))
    facts = NO_FACTS.union([operation], *(one.trace.facts for one in pieces))
    parts = united([{k: v for k, v in carried(one, result).items() if _holds(one, k)} for one in pieces])
    if result.ndim == 2 and result.shape[1] > 2 and len(result) <= _MOST_COMPARED:
        facts |= _overlap(operation, rows, result, np.searchsorted(ends, np.arange(len(result)), "right"))
    return Trace(facts, parts, rows)


def side_by_side(pieces: Mapping[Hashable, TracedValue], result: pd.DataFrame) -> Trace:
    """`concat` along the columns, or a frame made of Series."""
    vectors = [one for one in pieces.values() if is_vector(one.value)]
    parts = united(
        [
            {name: one.trace.facts | one.trace.part(name) for name in one.value.columns}
            if isinstance(one.value, pd.DataFrame)
            else {key: one.trace.everything if is_vector(one.value) else one.facts}
            for key, one in pieces.items()
        ]
    )
    if not parts.keys() <= set(result.columns):
        parts = dict(on_all(result, NO_FACTS.union(*parts.values())))
    shared = frozenset.intersection(*(one.trace.facts for one in vectors))
    return Trace(shared, parts, aligned(result, vectors))


def indexed_anew(call: Call) -> Trace:
    """`reset_index` and `set_index` move columns, and no rows."""
    source, result = call.receiver, call.result
    table, trace = source.value, source.trace
    facts = trace.facts | deciding(facts_of(call.given))
    if call.name == "set_index":
        facts |= chosen_by(source, listed_keys(call.option(0, "keys")))
    if table.ndim == 1:
        parts = {None if result.ndim == 1 else result.columns[-1]: trace.values}
    else:
        parts = {key: trace.part(key) for key in result.columns} if trace.parts else {}
    return Trace(facts, parts, trace.rows)


def with_column(trace: Trace, table: Any, key: Hashable, given: TracedValue) -> Trace:
    """`table` is as the assignment left it."""
    facts = _brought(given, key, trace)
    if isinstance(given.value, pd.Series) and not given.value.index.equals(table.index):
        facts |= _misaligned(trace, table, key, given)
    parts = {name: trace.part(name) for name in table.columns} if facts or trace.parts else {}
    return Trace(trace.facts, parts | {key: facts} if parts else {}, trace.rows)


def with_columns(call: Call) -> Trace:
    """`assign`."""
    trace = call.receiver.trace
    for key, given in call.kwargs.items():
        trace = with_column(trace, call.result, key, call.outcome(given))
    return trace


def assigned(holder: TracedValue, table: Any, key: TracedValue, given: TracedValue, *, adds: bool) -> Trace:
    """`table[key] = given`, with or without `loc` and its like, and `table.key = given`."""
    trace, wanted = holder.trace, key.value
    rows = rows_of(holder)
    if len(table) != rows.count:
        rows = (
            Rows(len(table), (RowLink(rows, np.arange(rows.count, dtype=np.int32)),))
            if rows.count
            else Rows(len(table))
        )
        trace = Trace(trace.facts, trace.parts, rows)
    if isinstance(wanted, str) and wanted in ("columns", "index", "name") and not has_column(table, wanted):
        if wanted != "columns" or not trace.parts:
            return trace
        is_known = len(trace.parts) == table.shape[1]
        return Trace(
            trace.facts,
            renamed(trace.parts, trace.parts, table.columns) if is_known else on_all(table, trace.values),
            rows,
        )
    if not holder.via and has_column(table, wanted) and not adds:
        return with_column(trace, table, wanted, given)
    names: Any = [None] if table.ndim == 1 else table.columns
    if table.ndim == 2 and holder.via and isinstance(wanted, tuple) and len(wanted) == 2:
        names = table.columns[wanted[1]] if holder.via.startswith("i") else wanted[1]
    elif table.ndim == 2 and not holder.via and not selecting.is_mask(wanted) and not is_vector(wanted):
        names = wanted
    names = table.columns if isinstance(names, slice) else listed_keys(names)
    added = deciding(key.trace.everything - trace.facts)
    parts = {name: trace.part(name) for name in (table.columns if table.ndim == 2 else [None])}
    for name in names:
        facts = (
            parts[name]
            | added
            | _brought(given, name, trace)
            | (_nulls_added(given, name, rows) if adds else NO_FACTS)
        )
        parts[name] = converting.filled(
            facts, table if name is None else table[name], rows, by_literal=given.is_literal
        )
    return Trace(trace.facts, parts, rows)


def _nulls_added(given: TracedValue, name: Hashable, rows: Rows) -> Facts:
    """`table[name] += given`."""
    if given.trace.rows is not rows or given.value.ndim != 1 or not (null := pd.isna(given.value)).any():
        return NO_FACTS
    text = (
        f"made {named(name)} null in {counted(int(null.sum()), 'row')}, where "
        f"{named(given.value.name, 'the other operand')} is, and a sum then skipped them"
    )
    operation = Operation("arithmetic", rows.count, rows.count)
    return frozenset(
        {doubts.about(operation, "skipped", text, rows, null, latent=True, column=str(given.value.name))}
    )


def lost_write(whole: TracedValue, key: Hashable) -> Trace:
    """The step wrote to a part of a table, which is a copy."""
    operation = Operation("assignment", len(whole.value), len(whole.value))
    text = f"{operation} wrote to a copy and not through `loc`, so {named(key, 'the table')} did not change"
    concern, trace = Concern(operation, "other", text), whole.trace
    if has_column(whole.value, key):
        return Trace(trace.facts, {**trace.parts, key: trace.part(key) | {concern}}, trace.rows)
    return trace.adding([concern])


def _brought(given: TracedValue, key: Hashable, into: Trace) -> Facts:
    """What a value brings to a column, beyond what bears on the whole table already."""
    trace = given.trace
    is_row = isinstance(given.value, pd.Series) and key in given.value.index and isinstance(key, str)
    if is_row or (
        hasattr(given.value, "shape")
        and given.value.shape
        and not is_vector(given.value)
        and trace.rows is not into.rows
    ):
        return given.facts | ({Mark("moved")} if not given.is_literal else NO_FACTS)
    if trace.rows is None:
        return given.facts
    return (trace.part(key) if has_column(given.value, key) else trace.values) | (trace.facts - into.facts)


def _holds(piece: TracedValue, key: Hashable) -> bool:
    return piece.value.ndim == 1 or key in piece.value.columns


def _overlap(operation: Operation, rows: Rows, table: pd.DataFrame, piece: Any) -> Facts:
    try:
        codes = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    except TypeError:  # Cells that are lists.
        return NO_FACTS
    again = pd.Series(piece).groupby(codes).transform("min").to_numpy() != piece
    text = f"has {counted(int(again.sum()), 'row')} twice, once from each of its parts"
    return frozenset({doubts.about(operation, "twice", text, rows, again)} if again.any() else ())


def _misaligned(trace: Trace, table: pd.DataFrame, key: Hashable, given: TracedValue) -> Facts:
    """Labels that the value lacks, while some of its own are left over."""
    index = given.value.index
    if index.nlevels != table.index.nlevels or not len(index) or index.isin(table.index).all():
        return NO_FACTS
    lacking = ~table.index.isin(index)
    if not lacking.any():
        return NO_FACTS
    operation = Operation("assignment", len(index), len(table))
    text = (
        f"lined {named(key)} up by labels that differ, which left {counted(int(lacking.sum()), 'row')} null"
    )
    is_renumbered = len(index) == len(table) and pd.api.types.is_integer_dtype(index) and index.name is None
    kind: Any = "other" if is_renumbered or lacking.all() else "skipped"
    return frozenset({doubts.about(operation, kind, text, trace.rows, lacking, latent=kind == "skipped")})
