"""Joins in a query that lose rows."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd
from sqlglot import exp

from rlm.rowchecks import wording
from rlm.rowchecks.backends.sql.parsing import aliases, group_keys
from rlm.rowchecks.backends.sql.subjects import Select
from rlm.rowchecks.checks import keys
from rlm.rowchecks.findings import Finding
from rlm.rowchecks.traces import Concern


def keys_nearly_match(select: Select) -> Iterator[Concern]:
    for at, operation in enumerate(select.joins.operations):
        if found := _near_misses(select, at):
            yield Concern(operation, found)


def left_join_undone(select: Select) -> Iterator[Concern]:
    """Find a condition on the table that a LEFT JOIN adds, which drops the groups that have no match."""
    probe, groups = select.probe, group_keys(select.probe.select)
    for join, operation in zip(probe.joins, select.joins.operations, strict=True):
        alias = join.this.alias_or_name
        strict = [
            test for test in probe.where if aliases(test) == {alias} and not test.find(exp.Is, exp.Coalesce)
        ]
        if join.side != "LEFT" or not strict or not groups or any(aliases(key) == {alias} for key in groups):
            continue
        others = [test for test in probe.where if test not in strict]
        kept, meant = (
            len(probe.values(groups, where, end="GROUP BY ALL")[0]) for where in (probe.where, others)
        )
        if kept < meant:
            yield Concern(operation, wording.left_join_undone(probe.table_name(alias), meant - kept))


def _near_misses(select: Select, at: int) -> Finding | None:
    probe, pairs = select.probe, select.joins.pairs(at)
    earlier = set(list(probe.tables)[: at + 1])
    sources = probe.source(at), probe.source(only=probe.joins[at].this.alias_or_name)
    kinds = [set(map(probe.type_of, pair, sources)) for pair in pairs]
    if not any(pair == {"VARCHAR"} or "TIMESTAMP" in "".join(pair) for pair in kinds):
        return None  # DuckDB itself compares text with a number as a number.
    where = [test for test in probe.where if aliases(test) <= earlier and not test.find(exp.Is)]
    left = select.joins.keys_of([ours for ours, _ in pairs], where, sources[0])
    right = select.joins.keys_of([theirs for _, theirs in pairs], [], sources[1])
    for side, other in ((left, right), (right, left)):
        if side.counts.max() == 1 < other.counts.max():
            continue  # It is a lookup table, and an entry that no row asks for is no loss.
        lost = ~pd.MultiIndex.from_arrays(side.distinct).isin(pd.MultiIndex.from_arrays(other.distinct))
        if misses := keys.near_misses([key[lost] for key in side.distinct], other.distinct):
            return misses.finding(side.counts[lost][misses.found].sum(), side.table)
    return None
