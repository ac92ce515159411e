"""The trace of a query's result."""

from __future__ import annotations

import contextlib
import pkgutil
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

import duckdb
import numpy as np
import pandas as pd
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from contextfields.column_names import is_amount, is_rate
from contextfields.query import querying
from contextfields.support.kinds import is_frame
from rlm.rowchecks.backends.pandas.columns import column
from rlm.rowchecks.backends.pandas.totals import judged
from rlm.rowchecks.backends.sql import comparing, linking, selecting
from rlm.rowchecks.backends.sql.joins import Joins
from rlm.rowchecks.backends.sql.parsing import Query, Unseen, aliases, is_aggregated, parsed
from rlm.rowchecks.backends.sql.probing import Probe, ProbeConnection
from rlm.rowchecks.backends.sql.subjects import Select
from rlm.rowchecks.calls import Call
from rlm.rowchecks.checks import filters
from rlm.rowchecks.checks.series import has_column
from rlm.rowchecks.lineage import row_links
from rlm.rowchecks.traces import (
    NO_FACTS,
    Concern,
    Fact,
    Facts,
    Mark,
    Operation,
    RowLink,
    Rows,
    Side,
    Trace,
    TracedValue,
    Used,
    deciding,
    facts_of,
    unchecked,
)

CHECKS = (
    # Each is `file:function` in this folder. It is shown every `Select` of a query, and yields facts.
    "joining:keys_nearly_match",
    "joining:left_join_undone",
    "totals:repeated_rows",
    "comparing:conditions",
    "converting:conversions",
    "grouping:aggregation",
    "selecting:sorted_as_text",
)


def trace_of(call: Call, variables: Mapping[str, Any], traced: Callable[[Any, str], TracedValue]) -> Trace:
    text, result = call.option(0, "query"), call.result
    try:
        query = parsed(text, variables, traced)
    except (Unseen, SqlglotError) as why:
        frames = (
            traced(table, name) for _, name, table in querying.mentioned(text, variables) if is_frame(table)
        )
        what = str(why) if isinstance(why, Unseen) else "a query that could not be read"
        return Trace(deciding(facts_of(frames)) | facts_of(call.given) | {unchecked(what)})
    with contextlib.closing(ProbeConnection(query)) as database:
        return _Tracing(query, database, result).trace().adding(facts_of(call.given))


class _Tracing:
    def __init__(self, query: Query, database: ProbeConnection, result: pd.DataFrame) -> None:
        self._query, self._database, self._result = query, database, result
        self._top: tuple[Probe, Joins] | None = None

    def trace(self) -> Trace:
        query, result, facts = self._query, self._result, set[Fact]()
        scopes = traverse_scope(query.flat)
        for scope in scopes:
            try:
                facts.update(self._examined(scope))
            except duckdb.Error:
                facts.add(unchecked("part of a query"))
        try:
            links = linking.links_of(query, self._database, result)
        except duckdb.Error:
            links = None
        parents = [source.traced.trace.rows for source in query.sources.values()]
        is_grouped = any(map(is_aggregated, query.flat.find_all(exp.Select)))
        rows = row_links.untraced(len(result), *parents)
        if links is not None:
            rows = Rows(len(result), tuple(links.values()), grouped=is_grouped)
        parts = self._parts(rows, links or {})
        facts |= {fact for part in parts.values() for fact in part if isinstance(fact, Side) and fact.suspect}
        facts.update(*(self._inherited(scope) for scope in scopes))
        if not any(isinstance(fact, Operation) and fact.name.startswith("sql") for fact in facts):
            facts.add(
                Operation("sql", max((parent.count for parent in parents if parent), default=0), len(result))
            )
        return Trace(frozenset(facts), parts, rows)

    def _examined(self, scope: Scope) -> Iterator[Fact]:
        select: Any = scope.expression
        if isinstance(select, exp.Union) and select.args.get("distinct") and (first := select.find(exp.From)):
            yield from selecting.of_union(Probe(self._query, self._database, first.parent_select), select)  # type: ignore[arg-type]
        if not isinstance(select, exp.Select) or not scope.selected_sources:
            return
        probe = Probe(self._query, self._database, select)
        if outer := [test for test in probe.where if self._is_outer(probe, test)]:
            probe.where = [test for test in probe.where if not self._is_outer(probe, test)]
            yield from self._correlated(probe, outer)
            yield from comparing.facts(probe)
            return
        joins = Joins(probe)
        self._top = (probe, joins) if scope.is_root else self._top
        examined = Select(probe, joins, len(self._result) if scope.is_root else None)
        yield from joins.operations
        for check in CHECKS:
            yield from pkgutil.resolve_name(f"{__package__}.{check}")(examined)
        if not probe.count([], probe.source(0)):
            yield Mark("no rows")

    def _is_outer(self, probe: Probe, condition: Any) -> bool:
        columns = (node for node in condition.find_all(exp.Column) if node.parent_select is probe.select)
        return any(node.table and node.table not in probe.tables for node in columns)

    def _correlated(self, inner: Probe, conditions: list[Any]) -> Iterator[Fact]:
        """The facts of `EXISTS (SELECT 1 FROM b WHERE b.k = a.k)`, which looks rows up."""
        parent = inner.select.parent_select
        if parent is None or len(conditions) != 1 or not isinstance(test := conditions[0], exp.EQ):
            return
        outer = Probe(self._query, self._database, parent)
        ours, theirs = sorted((test.left, test.right), key=lambda side: aliases(side) <= inner.tables.keys())
        [values], [wanted] = (
            outer.values([ours], outer.beside(test)),
            inner.values([theirs], end="GROUP BY ALL"),
        )
        matched = values.isin(wanted).to_numpy(bool)
        yield (operation := Operation("sql lookup", len(values), int(matched.sum())))
        yield from (Concern(operation, found) for found, _ in filters.members(values, ~matched, wanted))

    def _read(self, scope: Scope) -> Iterator[tuple[exp.Column, TracedValue]]:
        for node in scope.columns:
            if source := self._query.sources.get(getattr(scope.sources.get(node.table), "name", "")):
                name = source.columns.get(node.name)
                if has_column(source.traced.value, name) and source.traced.value.columns.is_unique:
                    yield node, column(source.traced, name)

    def _inherited(self, scope: Scope) -> Facts:
        """What was amiss with the columns that it reads."""
        facts = deciding(
            NO_FACTS.union(*(source.traced.trace.facts for source in self._query.sources.values()))
        )
        for node, traced_column in self._read(scope):
            if isinstance(total := node.find_ancestor(exp.AggFunc), exp.Sum | exp.Avg) and total.this is node:
                is_whole = not (scope.expression.args.get("group") or scope.expression.args.get("where"))
                if is_whole or any(
                    isinstance(fact, Side) and fact.suspect for fact in traced_column.trace.values
                ):
                    facts |= deciding(judged(traced_column, "sum" if isinstance(total, exp.Sum) else "mean"))
            if not (scope.is_root and isinstance(node.parent, exp.Alias)):
                facts |= deciding(traced_column.trace.values)
        return facts

    def _parts(self, rows: Rows, links: Mapping[str, RowLink]) -> dict[Hashable, Facts]:
        """The facts of each column of the result."""
        if self._top is None or len(self._top[0].select.selects) != self._result.shape[1]:
            return {}
        probe, joins = self._top
        read = {
            id(node): traced_column
            for node, traced_column in self._read(traverse_scope(self._query.flat)[-1])
        }
        sides = (
            {}
            if is_aggregated(probe.select) or probe.select.args.get("distinct") or not probe.joins
            else self._sides(probe, joins, rows, links)
        )
        parts: dict[Hashable, Facts] = {}
        for name, selected in zip(self._result.columns, probe.select.selects, strict=True):
            node = selected.unalias()
            parts[name] = read[id(node)].trace.values if id(node) in read else NO_FACTS
            total = node.this if isinstance(node, exp.Round | exp.Filter) else node
            if (
                isinstance(total, exp.Sum)
                and rows.count == 1
                and pd.notna(figure := self._result[name].iloc[0])
            ):
                amounts = (
                    read_column for read_column in total.find_all(exp.Column) if is_amount(read_column.name)
                )
                parts[name] |= {Used(rows, probe.name_of(next(amounts, total)), True, float(figure))}
            for side in filter(None, map(sides.get, aliases(node))):
                if side.suspect or (len(aliases(node)) == 1 and not is_rate(name)):
                    parts[name] |= {side}
        return parts

    def _sides(self, probe: Probe, joins: Joins, rows: Rows, links: Mapping[str, RowLink]) -> dict[str, Side]:
        sides = {}
        for alias in joins.repeated if links else ():
            if link := links.get(probe.tables[alias].name):
                positions = np.full(rows.count, -1, np.int32)
                own, theirs = row_links.pairs(link)
                positions[own] = theirs
                operation, cause = joins.cause(alias)
                is_first = alias == next(iter(probe.tables))
                sides[alias] = Side(operation, rows, positions, cause, alias == joins.suspect, is_first)
        return sides
