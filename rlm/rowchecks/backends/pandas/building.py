"""Operations that make a table of several values, or change its columns and index."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rlm.rowchecks import wording
from rlm.rowchecks.backends.pandas import converting, selecting
from rlm.rowchecks.backends.pandas.columns import (
    aligned,
    carried,
    chosen_by,
    is_vector,
    listed_keys,
    on_all,
    renamed,
    rows_of,
    united,
)
from rlm.rowchecks.calls import Call
from rlm.rowchecks.checks import copies
from rlm.rowchecks.checks.series import has_column
from rlm.rowchecks.lineage import doubts
from rlm.rowchecks.traces import (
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


def stacked(pieces: list[TracedValue], result: Any) -> Trace:
    """The rule for a `concat` that puts tables one below the other."""
    ends = np.cumsum([len(piece.value) for piece in pieces])
    links = (
        RowLink(rows_of(piece), np.arange(end - len(piece.value), end, dtype=np.int32))
        for piece, end in zip(pieces, ends, strict=True)
    )
    rows = Rows(len(result), tuple(links))
    operation = Operation("concat", len(pieces[0].value), len(result))
    facts = NO_FACTS.union([operation], *(piece.trace.facts for piece in pieces))
    parts = united(
        [{k: v for k, v in carried(piece, result).items() if _holds(piece, k)} for piece in pieces]
    )
    return Trace(facts.union(copies.across_parts(operation, rows, result, ends)), parts, rows)


def side_by_side(pieces: Mapping[Hashable, TracedValue], result: pd.DataFrame) -> Trace:
    """The rule for a `concat` along the columns, and for a frame made of Series."""
    vectors = [piece for piece in pieces.values() if is_vector(piece.value)]
    parts = united(
        [
            {name: piece.trace.facts | piece.trace.part(name) for name in piece.value.columns}
            if isinstance(piece.value, pd.DataFrame)
            else {key: piece.trace.everything if is_vector(piece.value) else piece.facts}
            for key, piece in pieces.items()
        ]
    )
    if not parts.keys() <= set(result.columns):
        parts = dict(on_all(result, NO_FACTS.union(*parts.values())))
    shared = frozenset.intersection(*(piece.trace.facts for piece in vectors))
    return Trace(shared, parts, aligned(result, vectors))


def indexed_anew(call: Call) -> Trace:
    """The rule for `reset_index` and `set_index`, which move columns and no rows."""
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
    """The trace of a table that got a column. `table` is as the assignment left it."""
    facts = _brought(given, key, trace)
    if isinstance(given.value, pd.Series) and not given.value.index.equals(table.index):
        facts |= _misaligned(trace, table, key, given)
    parts = {name: trace.part(name) for name in table.columns} if facts or trace.parts else {}
    return Trace(trace.facts, parts | {key: facts} if parts else {}, trace.rows)


def with_columns(call: Call) -> Trace:
    """The rule for `assign`."""
    trace = call.receiver.trace
    for key, given in call.kwargs.items():
        trace = with_column(trace, call.result, key, call.outcome(given))
    return trace


def assigned(holder: TracedValue, key: TracedValue, given: TracedValue, *, adds: bool) -> Trace:
    """The rule for `table[key] = given`, with or without `loc`, and for `table.key = given`."""
    table, trace, wanted = holder.value, holder.trace, key.value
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
    """Find the rows that `table[name] += given` made null."""
    if given.trace.rows is not rows or given.value.ndim != 1 or not (null := pd.isna(given.value)).any():
        return NO_FACTS
    found = wording.update_gave_null(null.sum(), name, given.value.name)
    operation = Operation("arithmetic", rows.count, rows.count)
    return frozenset({doubts.about(operation, found, rows, null, latent=True, column=str(given.value.name))})


def lost_write(whole: TracedValue, key: Hashable) -> Trace:
    """The step wrote to a part of a table, which is a copy."""
    operation = Operation("assignment", len(whole.value), len(whole.value))
    concern, trace = Concern(operation, wording.wrote_to_a_copy(key)), whole.trace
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


def _misaligned(trace: Trace, table: pd.DataFrame, key: Hashable, given: TracedValue) -> Facts:
    """Find labels that an assigned Series lacks, while some of its own are left over."""
    index = given.value.index
    if index.nlevels != table.index.nlevels or not len(index) or index.isin(table.index).all():
        return NO_FACTS
    lacking = ~table.index.isin(index)
    if not lacking.any():
        return NO_FACTS
    operation, found = (
        Operation("assignment", len(index), len(table)),
        wording.labels_differ(key, lacking.sum()),
    )
    is_renumbered = len(index) == len(table) and pd.api.types.is_integer_dtype(index) and index.name is None
    is_clear = is_renumbered or lacking.all()
    concern = doubts.about(operation, found, trace.rows, lacking, latent=not is_clear)
    return frozenset({concern.as_kind("other") if is_clear else concern})
