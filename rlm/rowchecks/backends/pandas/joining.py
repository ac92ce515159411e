"""Merges and joins."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from contextfields.column_names import is_rate
from rlm.rowchecks import wording
from rlm.rowchecks.backends.pandas.columns import chosen_by, rows_of, table_name
from rlm.rowchecks.calls import Call
from rlm.rowchecks.checks import keys
from rlm.rowchecks.checks.subjects import Join, JoinSide
from rlm.rowchecks.checks.table import concerns_about
from rlm.rowchecks.lineage import row_links
from rlm.rowchecks.traces import (
    NO_FACTS,
    Facts,
    Mark,
    Operation,
    RowLink,
    Rows,
    Side,
    Trace,
    TracedValue,
    concerns_in,
    facts_of,
    unchecked,
)

if TYPE_CHECKING:
    pass

METHODS = ("merge", "join", "merge_asof", "merge_ordered")


def joined(call: Call) -> Trace:
    """The rule for one of METHODS."""
    if len(call.joins) != 1:
        return Trace(facts_of(call.operands) | {unchecked("a join of several tables at once")})
    [(merged, left_indexer, right_indexer)] = call.joins
    given, result, how = call.argument(0, "right", "other"), call.result, merged.how
    assert given
    how = "left" if call.name == "merge_asof" else "cross" if call.option(1, "how") == "cross" else how
    operands = call.receiver, given
    left = _join_side("left", call.receiver, merged.left_join_keys, left_indexer, how)
    right = _join_side("right", given, merged.right_join_keys, right_indexer, how)
    rows = Rows(
        len(result), tuple(RowLink(side.rows, None, side.indexer, "unmatched") for side in (left, right))
    )
    operation = Operation(call.name, len(left.table), len(result))
    join = Join(call.name, operation, rows, left, right)
    repeats = _repeats(join) if how != "cross" else [None, None]
    is_by_key = how != "cross" and call.name != "merge_asof" and len(left.keys) == len(right.keys)
    found = chosen_by(call.receiver, merged.left_on) | chosen_by(given, merged.right_on)
    found |= concerns_about(join) if is_by_key else NO_FACTS
    columns = (
        _columns_in(result, left.table, right.table, merged.suffixes[0]),
        _columns_in(result, right.table, left.table, merged.suffixes[1]),
    )
    shared = columns[0].keys() & columns[1].keys()
    facts: Facts = frozenset({operation})
    parts: dict[Hashable, Facts] = dict.fromkeys(result.columns, NO_FACTS)
    for at, (side, other) in enumerate(((left, right), (right, left))):
        trace, repeat, own = operands[at].trace, repeats[at], NO_FACTS
        if other.is_kept:  # This side only adds columns, so what is amiss with it bears on those alone.
            own = found | {Mark("looked up")} | frozenset(concerns_in(trace.facts))
        facts |= trace.facts if side.is_kept else trace.facts - own
        facts |= {repeat} if repeat and repeat.suspect else NO_FACTS
        for name, old in columns[at].items():
            parts[name] |= trace.part(old)
            if name not in shared:
                parts[name] |= own | {repeat} if repeat and (repeat.suspect or not is_rate(name)) else own
    if how == "inner" or how.endswith("anti"):
        facts |= found
    if indicator := call.option(None, "indicator"):
        both = found.union(*(concerns_in(operand.trace.facts) for operand in operands))
        parts["_merge" if indicator is True else indicator] = both
    return Trace(facts, parts, rows)


def _join_side(which: str, operand: TracedValue, join_keys: list[Any], indexer: Any, how: str) -> JoinSide:
    return JoinSide(
        operand.value,
        rows_of(operand),
        table_name(operand, f"the {which} table"),
        [pd.Series(key, copy=False) for key in join_keys] or _levels(operand.value),
        None if indexer is None else row_links.compact(indexer),
        is_kept=how in (which, "outer", f"{which}_anti"),
    )


def _columns_in(result: pd.DataFrame, table: Any, other: Any, suffix: str | None) -> dict[Hashable, Hashable]:
    """For each column of the result that came from `table`, its name there."""
    names, others = _column_names(table), _column_names(other)
    suffixed = {name: f"{name}{suffix}" for name in names if name in others and suffix}
    new = {name: suffixed[name] if suffixed.get(name) in result.columns else name for name in names}
    return {new[name]: name if table.ndim == 2 else None for name in names if new[name] in result}


def _repeats(join: Join) -> list[Side | None]:
    """For the left and the right side, a fact that says which of its rows the join repeated.

    Where both repeat, the one that repeats less is the main table, and the other was meant as a lookup.
    """
    left, right = join.left, join.right
    is_many_to_many = left.growth > 1 and right.growth > 1
    if is_many_to_many and _is_self_join(left.rows, right.rows):
        return [None, None]
    found: list[Side | None] = []
    for side, other in ((left, right), (right, left)):
        if side.growth == 1:
            found.append(None)
            continue
        suspect = is_many_to_many and (
            side.growth < other.growth or (side is left and side.growth == other.growth)
        )
        why = wording.some_key_repeated(other.name)
        if suspect or len(other.table) <= keys.MOST_COUNTED:
            matched = other.matched(side)
            why = keys.repeated([key[matched] for key in other.keys], other.name) or why
        held = int(np.count_nonzero(side.positions >= 0))
        cause = wording.rows_repeated(round(held / side.growth), side.name, held, why)
        found.append(Side(join.operation, join.rows, side.positions, cause, suspect, counts=side is left))
    return found


def _column_names(table: Any) -> list[Hashable]:
    return list(table.columns) if table.ndim == 2 else [table.name]


def _levels(table: Any) -> list[pd.Series[Any]]:
    return [pd.Series(table.index.get_level_values(level)) for level in range(table.index.nlevels)]


def _is_self_join(ours: Rows, theirs: Rows) -> bool:
    """Whether the two sides hold some of the very same rows."""
    their_ancestors = set(row_links.ancestry([theirs]))
    common = next((rows for rows in row_links.ancestry([ours]) if rows in their_ancestors), None)
    if common is None:
        return False
    places = [row_links.origins(rows, common) for rows in (ours, theirs)]
    if places[0] is None or places[1] is None:
        return False
    return bool(
        (row_links.mask_of(places[0], common.count) & row_links.mask_of(places[1], common.count)).any()
    )
