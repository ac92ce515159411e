"""The joins in a SELECT, and the rows that they lose."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd
from sqlglot import exp

from contextfields.support.shape import counted
from rlm.rowchecks.backends.sql.parsing import aliases, conjuncts, group_keys
from rlm.rowchecks.backends.sql.probing import Probe, row_of
from rlm.rowchecks.checks import keys
from rlm.rowchecks.tracing.traces import Concern, Fact, Operation


class Growth(NamedTuple):
    """Of one table's rows, after the joins."""

    held: int
    different: int


class _Keys(NamedTuple):
    """Of one side of a join."""

    table: str
    distinct: list[pd.Series[Any]]
    counts: pd.Series[int]


class Joins:
    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        probe.joins_only_add = (
            all((one.side, one.kind) in (("LEFT", ""), ("LEFT", "OUTER")) for one in probe.joins)
            and self._are_lookups
        )
        counts = (probe.count([], probe.source(at)) for at in range(len(probe.joins) + 1) if probe.joins)
        self.operations = [Operation("sql join", *pair) for pair in itertools.pairwise(counts)]

    def facts(self) -> Iterator[Fact]:
        yield from self.operations
        for at in range(len(self.operations)):
            yield from (*self._lost(at), *self._undone(at))

    def keeps_rows_single(self, node: Any) -> bool:
        """It is of the first table alone, and each join looks up a unique key, which is cheap to see."""
        return aliases(node) <= {self.probe.visible[0]} and self._are_lookups

    @cached_property
    def _are_lookups(self) -> bool:
        for at, join in enumerate(self.probe.joins):
            columns, source = (
                [theirs for _, theirs in self.pairs(at)],
                self.probe.source(only=join.this.alias_or_name),
            )
            if not columns or self._keys(columns, [], source).counts.max() > 1:
                return False
        return True

    @cached_property
    def growth(self) -> dict[str, Growth]:
        names = self.probe.visible
        found = self.probe.figures(
            [f"count({how}{row_of(one)})" for one in names for how in ("", "DISTINCT ")]
        )
        return dict(zip(names, map(Growth, found[::2], found[1::2]), strict=True))

    @cached_property
    def repeated(self) -> set[str]:
        """Not those of a table that is joined to itself in search of pairs."""
        found = {alias for alias, one in self.growth.items() if one.held > one.different}
        names = [self.probe.table_name(alias) for alias in found]
        return {alias for alias in found if names.count(self.probe.table_name(alias)) == 1}

    @cached_property
    def suspect(self) -> str | None:
        """If joins by key repeat every table, the one that is repeated least was not meant to be."""
        growth = self.growth
        if self.repeated != growth.keys() or not all(map(self.pairs, range(len(self.operations)))):
            return None
        return min(growth, key=lambda alias: growth[alias].held / growth[alias].different)

    def cause(self, alias: str) -> tuple[Operation, str]:
        """The join that repeated this table's rows, and words for what it did."""
        probe, growth = self.probe, self.growth[alias]
        place = list(probe.tables).index(alias)
        growing = (at for at, one in enumerate(self.operations) if at >= place and one.rows_out > one.rows_in)
        at = next(growing, max(place - 1, 0))
        text = f"turned {counted(growth.different, 'row')} of {probe.table_name(alias)} into {growth.held:,}"
        if pairs := self.pairs(at):
            columns = [pair[at + 1 != place] for pair in pairs]
            other = min(aliases(columns[0]))
            source = probe.source(at) if at + 1 == place else probe.source(only=other)
            present = [exp.not_(exp.Is(this=one.copy(), expression=exp.Null())) for one in columns]
            if why := keys.repeated(probe.values(columns, present, source), probe.table_name(other)):
                text += f", because {why}"
        return self.operations[at], text

    def pairs(self, at: int) -> list[tuple[Any, Any]]:
        """What must be equal: of the earlier tables, and of the one that is joined."""
        join = self.probe.joins[at]
        alias, tests = {join.this.alias_or_name}, conjuncts(join.args["on"])
        sides = [(one.left, one.right) for one in tests if isinstance(one, exp.EQ | exp.NullSafeEQ)]
        turned = (*sides, *(pair[::-1] for pair in sides))
        return [pair for pair in turned if aliases(pair[1]) == alias and aliases(pair[0]) - alias]

    def _lost(self, at: int) -> Iterator[Concern]:
        probe, operation, pairs = self.probe, self.operations[at], self.pairs(at)
        earlier = set(list(probe.tables)[: at + 1])
        sources = probe.source(at), probe.source(only=probe.joins[at].this.alias_or_name)
        kinds = [{probe.type_of(*one) for one in zip(pair, sources, strict=True)} for pair in pairs]
        if not any(pair == {"VARCHAR"} or "TIMESTAMP" in "".join(pair) for pair in kinds):
            return  # DuckDB itself compares text with a number as a number.
        where = [one for one in probe.where if aliases(one) <= earlier and not one.find(exp.Is)]
        left = self._keys([ours for ours, _ in pairs], where, sources[0])
        right = self._keys([theirs for _, theirs in pairs], [], sources[1])
        for one, other in ((left, right), (right, left)):
            lost = ~pd.MultiIndex.from_arrays(one.distinct).isin(pd.MultiIndex.from_arrays(other.distinct))
            is_looked_up = (
                one.counts.max() == 1 < other.counts.max()
            )  # An entry that none asks for is no loss.
            misses = not is_looked_up and keys.near_misses(
                [key[lost] for key in one.distinct], other.distinct
            )
            if misses:
                text = misses.told(int(one.counts[lost][misses.found].sum()), one.table)
                yield Concern(operation, "keys", f"{operation} {text}")
                return

    def _undone(self, at: int) -> Iterator[Concern]:
        """A condition on the table that a LEFT JOIN adds drops the groups that have nothing in it."""
        probe, operation, groups = self.probe, self.operations[at], group_keys(self.probe.select)
        alias = probe.joins[at].this.alias_or_name
        strict = [
            one for one in probe.where if aliases(one) == {alias} and not one.find(exp.Is, exp.Coalesce)
        ]
        if (
            probe.joins[at].side != "LEFT"
            or not strict
            or not groups
            or any(aliases(one) == {alias} for one in groups)
        ):
            return
        others = [one for one in probe.where if one not in strict]
        kept, meant = (
            len(probe.values(groups, where, end="GROUP BY ALL")[0]) for where in (probe.where, others)
        )
        if kept < meant:
            text = f"a WHERE on {probe.table_name(alias)} in step {operation.step} undid the LEFT JOIN"
            yield Concern(operation, "other", f"{text}, and so dropped {counted(meant - kept, 'group')}")

    def _keys(self, columns: list[Any], where: list[Any], source: str) -> _Keys:
        *distinct, counts = self.probe.values([*columns, "count(*)"], where, source, "GROUP BY ALL")
        return _Keys(self.probe.table_name(min(aliases(columns[0]))), distinct, counts)
