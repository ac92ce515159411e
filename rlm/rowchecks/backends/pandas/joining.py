"""Merges and joins."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.core.reshape import merge

from contextfields.column_names import is_rate
from contextfields.support.shape import counted
from rlm.rowchecks.backends.pandas.columns import chosen_by, rows_of, table_name
from rlm.rowchecks.checks import keys
from rlm.rowchecks.checks.amounts import money_in
from rlm.rowchecks.lineage import citing, doubts, row_links
from rlm.rowchecks.tracing.calls import Call
from rlm.rowchecks.tracing.traces import (
    NO_FACTS,
    Concern,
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
    from rlm.rowchecks.tracing.traces import Mask, Positions

METHODS = ("merge", "join", "merge_asof", "merge_ordered")
_MOST_COUNTED = 50_000
_Merge: Any = merge._MergeOperation  # type: ignore[attr-defined]


class Listener:
    """pandas works out which rows a merge pairs, and does not tell. This hears it, during that one call."""

    def __init__(self) -> None:
        self._original: Any = None

    def start(self, heard: list[Any]) -> None:
        self.stop()
        original = self._original = _Merge._get_join_info
        thread = threading.get_ident()

        def _get_join_info(operation: Any) -> Any:
            found = original(operation)
            if threading.get_ident() == thread:
                heard.append((operation, *found[1:]))
            return found

        _Merge._get_join_info = _get_join_info

    def stop(self) -> None:
        if self._original:
            _Merge._get_join_info, self._original = self._original, None


@dataclass
class _Half:
    """One side of a join."""

    seen: TracedValue
    name: str
    keys: list[pd.Series[Any]]
    indexer: Positions | None
    """For each row of the result, its row here. None is every row in turn."""
    suffix: str | None
    is_kept: bool
    """Its rows that match nothing are in the result."""

    @cached_property
    def positions(self) -> Positions:
        return np.arange(len(self.seen.value), dtype=np.int32) if self.indexer is None else self.indexer

    @cached_property
    def growth(self) -> float:
        """How often each of its rows in the result is there, on average."""
        if self.indexer is None:
            return 1
        present = np.count_nonzero(row_links.mask_of(self.indexer, len(self.seen.value)))
        return float(np.count_nonzero(self.indexer >= 0) / present) if present else 1

    def matched(self, other: _Half) -> Mask:
        if self.indexer is None:
            return np.ones(len(self.seen.value), bool) if other.indexer is None else other.indexer >= 0
        paired = self.indexer if other.indexer is None else self.indexer[other.indexer >= 0]
        return row_links.mask_of(paired, len(self.seen.value))

    def columns(self, result: pd.DataFrame, other: _Half) -> dict[Hashable, Hashable]:
        """Its columns by their names in the result."""
        names, others = (_column_names(half.seen.value) for half in (self, other))
        suffixed = {name: f"{name}{self.suffix}" for name in names if name in others and self.suffix}
        new = {name: suffixed[name] if suffixed.get(name) in result.columns else name for name in names}
        return {
            new[name]: name if self.seen.value.ndim == 2 else None for name in names if new[name] in result
        }


def joined(call: Call) -> Trace:
    if len(call.joins) != 1:
        return Trace(facts_of(call.operands) | {unchecked("a join of several tables at once")})
    [(merged, *indexers)] = call.joins
    given, result, how = call.argument(0, "right", "other"), call.result, merged.how
    assert given
    how = "left" if call.name == "merge_asof" else "cross" if call.option(1, "how") == "cross" else how
    left, right = (
        _Half(
            seen,
            table_name(seen, f"the {side} table"),
            [pd.Series(key, copy=False) for key in getattr(merged, f"{side}_join_keys")]
            or _levels(seen.value),
            None if indexer is None else row_links.compact(indexer),
            suffix,
            how in (side, "outer", f"{side}_anti"),
        )
        for side, seen, indexer, suffix in zip(
            ("left", "right"), (call.receiver, given), indexers, merged.suffixes, strict=True
        )
    )
    links = (RowLink(rows_of(half.seen), None, half.indexer, "unmatched") for half in (left, right))
    rows = Rows(len(result), tuple(links))
    operation = Operation(call.name, len(left.seen.value), len(result))
    facts: Facts = frozenset({operation})
    parts: dict[Hashable, Facts] = dict.fromkeys(result.columns, NO_FACTS)
    is_by_key = how != "cross" and call.name != "merge_asof" and len(left.keys) == len(right.keys)
    sides = _sides(operation, rows, left, right) if how != "cross" else [None, None]
    found = _of_keys(operation, rows, left, right) if is_by_key else NO_FACTS
    found |= chosen_by(left.seen, merged.left_on) | chosen_by(right.seen, merged.right_on)
    shared = left.columns(result, right).keys() & right.columns(result, left).keys()
    for half, other, side in ((left, right, sides[0]), (right, left, sides[1])):
        trace, own = half.seen.trace, NO_FACTS
        if other.is_kept:  # It only adds columns, so what is amiss with it bears on those alone.
            own = found | {Mark("looked up")} | frozenset(concerns_in(trace.facts))
        facts |= trace.facts - (own if not half.is_kept else NO_FACTS)
        facts |= {side} if side and side.suspect else NO_FACTS
        for name, old in half.columns(result, other).items():
            parts[name] |= trace.part(old)
            if name not in shared:
                is_marked = side and (side.suspect or not is_rate(name))
                parts[name] |= own | {side} if side and is_marked else own
    if how == "inner" or how.endswith("anti"):
        facts |= found
    if indicator := call.option(None, "indicator"):
        both = found.union(*(concerns_in(half.seen.trace.facts) for half in (left, right)))
        parts["_merge" if indicator is True else indicator] = both
    return Trace(facts, parts, rows)


def _column_names(table: Any) -> list[Hashable]:
    return list(table.columns) if table.ndim == 2 else [table.name]


def _levels(table: Any) -> list[pd.Series[Any]]:
    return [pd.Series(table.index.get_level_values(level)) for level in range(table.index.nlevels)]


def _sides(operation: Operation, rows: Rows, left: _Half, right: _Half) -> list[Side | None]:
    """Where both sides repeat, the one that repeats less is the table, and the other was to be looked up."""
    is_many_to_many = left.growth > 1 and right.growth > 1
    if is_many_to_many and _is_self_join(left, right):
        return [None, None]
    sides: list[Side | None] = []
    for half, other in ((left, right), (right, left)):
        if half.growth == 1:
            sides.append(None)
            continue
        suspect = is_many_to_many and (
            half.growth < other.growth or (half is left and half.growth == other.growth)
        )
        why = f"a key is in several rows of {other.name}"
        if suspect or len(other.seen.value) <= _MOST_COUNTED:
            matched = other.matched(half)
            why = keys.repeated([key[matched] for key in other.keys], other.name) or why
        held = int(np.count_nonzero(half.positions >= 0))
        cause = (
            f"turned {counted(round(held / half.growth), 'row')} of {half.name} into {held:,}, because {why}"
        )
        sides.append(Side(operation, rows, half.positions, cause, suspect, counts=half is left))
    return sides


def _is_self_join(left: _Half, right: _Half) -> bool:
    """The two sides hold some of the very same rows."""
    ours, theirs = (rows_of(half.seen) for half in (left, right))
    common = next(
        (one for one in row_links.ancestry([ours]) if one in set(row_links.ancestry([theirs]))), None
    )
    if common is None:
        return False
    places = [row_links.origins(rows, common) for rows in (ours, theirs)]
    if places[0] is None or places[1] is None:
        return False
    return bool(
        (row_links.mask_of(places[0], common.count) & row_links.mask_of(places[1], common.count)).any()
    )


def _of_keys(operation: Operation, rows: Rows, left: _Half, right: _Half) -> Facts:
    found = list(_null_keys(operation, left, right))
    for half, other in ((left, right), (right, left)) if keys.may_miss(left.keys, right.keys) else ():
        lost = ~half.matched(other)
        if not lost.any() or (
            len(other.keys[0]) > len(lost) and keys.are_unique(half.keys) and _is_many(other)
        ):
            continue  # A row that is never looked up is no loss.
        if misses := keys.near_misses([key[lost] for key in half.keys], other.keys):
            lost[lost] = misses.found
            text = misses.told(int(lost.sum()), half.name) + money_in(half.seen.value, lost)
            text += citing.whereabouts(half.seen.trace.rows, lost)
            concern = doubts.about(operation, "keys", text, rows, np.append(lost, False)[half.positions])
            found.append(concern if half.is_kept else replace(concern, rows=None, positions=None))
            break
    return frozenset(found)


def _is_many(half: _Half) -> bool:
    return not keys.are_unique([key.iloc[:_MOST_COUNTED] for key in half.keys])


def _null_keys(operation: Operation, left: _Half, right: _Half) -> Facts:
    if len(left.keys) != 1 or any(
        types.is_integer_dtype(h.keys[0]) and not h.keys[0].hasnans for h in (left, right)
    ):
        return NO_FACTS
    theirs = int(right.keys[0].isna().sum())
    if not theirs or not (ours := int(left.keys[0].isna().sum())):
        return NO_FACTS
    text = f"{operation} paired {counted(ours, 'row')} of {left.name} with {theirs:,} of {right.name}"
    return frozenset({Concern(operation, "keys", f"{text} only because their keys are null")})
