"""Joins in a query: the rows that they lose, and those that they repeat."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pandas as pd
from sqlglot import exp

from contextfields.shape import counted
from rlm.guest.rows.checks import keys
from rlm.guest.rows.checks.amounts import figure, is_amount, is_rate, named
from rlm.guest.rows.queries.parsing import aliases, conjuncts, own
from rlm.guest.rows.queries.probing import Probe, row_of, written
from rlm.guest.rows.traces import Concern, Fact, Operation


class Joins:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        counts = (
            [probe.count([], probe.source(at)) for at in range(len(probe.joins) + 1)] if probe.joins else []
        )
        self.operations = [Operation("sql join", *pair) for pair in zip(counts, counts[1:], strict=False)]
        self._growth: dict[str, tuple[int, int]] = {}

    def facts(self) -> Iterator[Fact]:
        yield from self.operations
        for at in range(len(self.operations)):
            yield from self._lost(at)
        for total in own(self._probe.select, exp.Sum, exp.Avg, exp.Count) if self.operations else ():
            if not isinstance(total.this, exp.Distinct):
                yield from self._repeated(total)

    def growth(self) -> dict[str, tuple[int, int]]:
        """For each table: how many of its rows there are after the joins, and how many different ones."""
        if not self._growth:
            hidden = {one.this.alias_or_name for one in self._probe.joins if one.kind in ("SEMI", "ANTI")}
            names = [alias for alias in self._probe.tables if alias not in hidden]
            found = self._probe.figures(
                [f"count({how}{row_of(one)})" for one in names for how in ("", "DISTINCT ")]
            )
            self._growth = dict(zip(names, zip(found[::2], found[1::2], strict=True), strict=True))
        return self._growth

    def repeated(self) -> set[str]:
        return {alias for alias, (held, different) in self.growth().items() if held > different}

    def suspect(self) -> str | None:
        """If every table is repeated, the one that is repeated least was not meant to be."""
        growth, probe = self.growth(), self._probe
        tables = [probe.table_name(alias) for alias in growth]
        if (
            self.repeated() != growth.keys()
            or len(set(tables)) < len(tables)
            or not all(map(self._pairs, range(len(probe.joins))))
        ):
            return None
        return min(growth, key=lambda alias: growth[alias][0] / growth[alias][1])

    def cause(self, alias: str) -> tuple[Operation, str]:
        probe, (held, different) = self._probe, self.growth()[alias]
        place = list(probe.tables).index(alias)
        at = next(
            (n for n, one in enumerate(self.operations) if n >= place and one.rows_out > one.rows_in),
            max(place - 1, 0),
        )
        why = ""
        if pairs := self._pairs(at):
            is_joined = at + 1 == place
            columns = [pair[not is_joined] for pair in pairs]
            other = min(aliases(columns[0]))
            source = probe.source(at) if is_joined else probe.source(only=other)
            why = keys.repeated(probe.values(columns, [], source), probe.table_name(other))
        text = f"turned {counted(different, 'row')} of {probe.table_name(alias)} into {held:,}"
        return self.operations[at], text + (why and f", because {why}")

    def _pairs(self, at: int) -> list[tuple[Any, Any]]:
        """What must be equal: of the earlier tables, and of the one that is joined."""
        join = self._probe.joins[at]
        alias, tests = {join.this.alias_or_name}, conjuncts(join.args["on"])
        sides = [(one.left, one.right) for one in tests if isinstance(one, exp.EQ | exp.NullSafeEQ)]
        turned = (*sides, *(pair[::-1] for pair in sides))
        return [
            (ours, theirs) for ours, theirs in turned if aliases(theirs) == alias and aliases(ours) - alias
        ]

    def _lost(self, at: int) -> Iterator[Concern]:
        probe, pairs = self._probe, self._pairs(at)
        kinds = (
            [(probe.type_of(ours), probe.type_of(theirs)) for ours, theirs in pairs]
            if probe.joins[at].kind not in ("SEMI", "ANTI")
            else [("VARCHAR",) * 2] * len(pairs)
        )
        if not any(pair == ("VARCHAR",) * 2 or "TIMESTAMP" in "".join(pair) for pair in kinds):
            return
        names, halves = list(probe.tables), []
        for side, (held, source) in enumerate(
            ((names[: at + 1], probe.source(at)), (names[at + 1 : at + 2], probe.source(only=names[at + 1])))
        ):
            where = (
                [one for one in probe.where if aliases(one) <= set(held) and not one.find(exp.Is)]
                if not side
                else []
            )
            *columns, counts = probe.values(
                [*(pair[side] for pair in pairs), "count(*)"], where, source, "GROUP BY ALL"
            )
            halves.append((columns, counts, probe.table_name(min(aliases(pairs[0][side])))))
        for (ours, counts, name), (theirs, others, _) in (halves, halves[::-1]):
            lost = ~pd.MultiIndex.from_arrays(ours).isin(pd.MultiIndex.from_arrays(theirs))
            if (
                not lost.any() or counts.max() == 1 < others.max()
            ):  # A row that is never looked up is no loss.
                continue
            if misses := keys.near_misses([one[lost] for one in ours], theirs):
                operation = self.operations[at]
                yield Concern(
                    operation,
                    "keys",
                    f"{operation} {misses.told(int(counts[lost][misses.found].sum()), name)}",
                )
                return

    def _repeated(self, total: Any) -> Iterator[Concern]:
        probe, suspect = self._probe, self.suspect()
        terms = [] if isinstance(total, exp.Count) else [one for one in _terms(total.this) if aliases(one)]
        for term in terms:
            names = aliases(term)
            is_lookup = all(is_rate(one.name) for one in term.find_all(exp.Column))
            if not names <= self.repeated() or (suspect not in names and (is_lookup or len(names) > 1)):
                continue
            if len(terms) > 1 and suspect not in names and not is_amount(probe.name_of(term)):
                continue
            alias = suspect if suspect and suspect in names else min(names)
            if effect := self._effect(total, term, alias, within_groups=alias != suspect):
                yield self._concern(alias, effect)
        first = next(iter(probe.tables))
        is_key = any(total.this == ours for at in range(len(probe.joins)) for ours, _ in self._pairs(at))
        counts_first = isinstance(total, exp.Count) and aliases(total) == {first} and not is_key
        if not terms and (counted_one := suspect or (counts_first and first in self.repeated() and first)):
            if effect := self._effect(
                total,
                total.this if aliases(total) else exp.Literal.number(1),
                counted_one,
                within_groups=not suspect,
            ):
                yield self._concern(counted_one, effect)

    def _concern(self, alias: str, effect: str) -> Concern:
        operation, cause = self.cause(alias)
        return Concern(operation, "repeats", f"{operation} {cause}; {effect}")

    def _effect(self, total: Any, term: Any, alias: str, *, within_groups: bool) -> str:
        probe, is_count = self._probe, isinstance(total, exp.Count) or not aliases(term)
        value = (
            f"CAST(({written(term)}) IS NOT NULL AS DOUBLE)"
            if is_count
            else f"TRY_CAST({written(term)} AS DOUBLE)"
        )
        groups = group_keys(probe.select) if within_groups else []
        shares = [one for one in term.find_all(exp.Column) if one.table != alias]
        for share in shares:
            [totals, _] = probe.values(
                [f"sum(TRY_CAST({written(share)} AS DOUBLE))", row_of(alias)], end="GROUP BY ALL"
            )
            if keys.are_shares(totals.dropna()):
                return ""
        where = [*probe.where, f"{row_of(alias)} IS NOT NULL", f"{value} IS NOT NULL"]
        if isinstance(total.parent, exp.Filter):
            where.append(total.parent.expression.this)
        sums, counts, *_ = probe.values(
            [f"sum({value})", "count(*)", row_of(alias), *groups], where, end="GROUP BY ALL"
        )
        once, name = sums / counts, named(probe.name_of(term))
        if isinstance(total, exp.Avg):
            got, right = sums.sum() / max(counts.sum(), 1), once.mean()
            is_off = abs(got - right) > 1e-9 * abs(got) and not (
                groups and _is_one_each(probe, alias, groups)
            )
            return (
                f"the mean of {name} is {figure(got)}, and {figure(right)} with each row once"
                if is_off
                else ""
            )
        if abs(excess := float((sums - once).sum())) < 0.005:
            return ""
        return f"the {'count' if is_count else f'sum of {name}'} {'rose' if excess > 0 else 'fell'} by {figure(abs(excess))}"


def _is_one_each(probe: Probe, alias: str, groups: list[Any]) -> bool:
    return bool(probe.values([f"count(DISTINCT {row_of(alias)})", *groups], end="GROUP BY ALL")[0].max() <= 1)


def group_keys(select: exp.Select) -> list[Any]:
    group = select.args.get("group")
    if group and group.args.get("all"):
        return [one.unalias() for one in select.selects if not one.find(exp.AggFunc)]
    return (
        [one for one in group.expressions if not one.find(exp.Rollup, exp.Cube, exp.GroupingSets)]
        if group
        else []
    )


def _terms(node: Any) -> Iterator[Any]:
    """What is added up in it, without the conditions."""
    match node:
        case exp.Add() | exp.Sub():
            parts = [node.left, node.right]
        case exp.Paren() | exp.Round() | exp.Neg() | exp.Abs():
            parts = [node.this]
        case exp.Case():
            parts = [*(one.args["true"] for one in node.args["ifs"]), node.args.get("default")]
        case _:
            yield node
            return
    for part in filter(None, parts):
        yield from _terms(part)
