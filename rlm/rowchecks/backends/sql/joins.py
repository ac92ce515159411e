"""The joins in a SELECT, and how far they repeat each table's rows."""

from __future__ import annotations

import itertools
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd
from sqlglot import exp

from rlm.rowchecks import wording
from rlm.rowchecks.backends.sql.parsing import aliases, conjuncts
from rlm.rowchecks.backends.sql.probing import Probe, row_of
from rlm.rowchecks.checks import keys
from rlm.rowchecks.findings import Finding
from rlm.rowchecks.traces import Operation


class Growth(NamedTuple):
    """How many rows of one table the joins' result holds, and how many different ones."""

    held: int
    different: int


class KeyCounts(NamedTuple):
    """The distinct keys on one side of a join, and how often each is there."""

    table: str
    distinct: list[pd.Series[Any]]
    counts: pd.Series[int]


class Joins:
    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        probe.joins_only_add = (
            all((join.side, join.kind) in (("LEFT", ""), ("LEFT", "OUTER")) for join in probe.joins)
            and self._are_lookups
        )
        counts = (probe.count([], probe.source(at)) for at in range(len(probe.joins) + 1) if probe.joins)
        self.operations = [Operation("sql join", *pair) for pair in itertools.pairwise(counts)]

    def keeps_rows_single(self, node: Any) -> bool:
        """Whether the node reads only the first table, and each join looks up a unique key."""
        return aliases(node) <= {self.probe.visible[0]} and self._are_lookups

    @cached_property
    def _are_lookups(self) -> bool:
        for at, join in enumerate(self.probe.joins):
            columns, source = (
                [theirs for _, theirs in self.pairs(at)],
                self.probe.source(only=join.this.alias_or_name),
            )
            if not columns or self.keys_of(columns, [], source).counts.max() > 1:
                return False
        return True

    @cached_property
    def growth(self) -> dict[str, Growth]:
        names = self.probe.visible
        found = self.probe.figures(
            [f"count({how}{row_of(alias)})" for alias in names for how in ("", "DISTINCT ")]
        )
        return dict(zip(names, map(Growth, found[::2], found[1::2]), strict=True))

    @cached_property
    def repeated(self) -> set[str]:
        """The tables whose rows are repeated, except one that is joined to itself in search of pairs."""
        found = {alias for alias, growth in self.growth.items() if growth.held > growth.different}
        names = [self.probe.table_name(alias) for alias in found]
        return {alias for alias in found if names.count(self.probe.table_name(alias)) == 1}

    @cached_property
    def suspect(self) -> str | None:
        """If joins by key repeat every table, the one that is repeated least was not meant to be."""
        growth = self.growth
        if self.repeated != growth.keys() or not all(map(self.pairs, range(len(self.operations)))):
            return None
        return min(growth, key=lambda alias: growth[alias].held / growth[alias].different)

    def cause(self, alias: str) -> tuple[Operation, Finding]:
        """The join that repeated this table's rows, and what it did."""
        probe, growth = self.probe, self.growth[alias]
        place = list(probe.tables).index(alias)
        growing = (
            at for at, join in enumerate(self.operations) if at >= place and join.rows_out > join.rows_in
        )
        at = next(growing, max(place - 1, 0))
        why = None
        if pairs := self.pairs(at):
            columns = [pair[at + 1 != place] for pair in pairs]
            other = min(aliases(columns[0]))
            source = probe.source(at) if at + 1 == place else probe.source(only=other)
            present = [exp.not_(exp.Is(this=key.copy(), expression=exp.Null())) for key in columns]
            why = keys.repeated(probe.values(columns, present, source), probe.table_name(other))
        return self.operations[at], wording.rows_repeated(
            growth.different, probe.table_name(alias), growth.held, why
        )

    def pairs(self, at: int) -> list[tuple[Any, Any]]:
        """What must be equal: of the earlier tables, and of the one that is joined."""
        join = self.probe.joins[at]
        alias, tests = {join.this.alias_or_name}, conjuncts(join.args["on"])
        sides = [(test.left, test.right) for test in tests if isinstance(test, exp.EQ | exp.NullSafeEQ)]
        turned = (*sides, *(pair[::-1] for pair in sides))
        return [pair for pair in turned if aliases(pair[1]) == alias and aliases(pair[0]) - alias]

    def keys_of(self, columns: list[Any], where: list[Any], source: str) -> KeyCounts:
        *distinct, counts = self.probe.values([*columns, "count(*)"], where, source, "GROUP BY ALL")
        return KeyCounts(self.probe.table_name(min(aliases(columns[0]))), distinct, counts)
