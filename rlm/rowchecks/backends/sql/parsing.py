"""A query as a tree in which every table and every column is known."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.merge_subqueries import merge_subqueries
from sqlglot.optimizer.qualify import qualify

from contextfields.query import querying
from contextfields.support.kinds import is_arrow, is_frame
from rlm.rowchecks.tracing.traces import TracedValue

_VOLATILE = (exp.Rand, exp.Uuid, exp.TableSample, exp.NextValueFor, exp.Pivot)
logging.getLogger("sqlglot").disabled = True  # It would print into the step's output.


class Unseen(Exception):
    """Names what keeps a query from being checked."""


@dataclass(frozen=True)
class Source:
    seen: TracedValue
    table: Any
    """As DuckDB is given it."""

    @property
    def columns(self) -> dict[str, str]:
        """By their names in the tree."""
        return {name.lower(): name for name in self.table.column_names}


@dataclass(frozen=True)
class Query:
    tree: exp.Query
    flat: exp.Query
    """The same, with each subquery that can be merged into its parent merged."""
    sources: dict[str, Source]
    """Each mention of a table has a name of its own in the trees."""


def parsed(text: str, variables: Mapping[str, Any], seen_of: Callable[[Any, str], TracedValue]) -> Query:
    statements = [one for one in sqlglot.parse(text, "duckdb") if one]
    if len(statements) != 1 or not isinstance(tree := statements[0], exp.Query):
        raise Unseen("SQL that is not one SELECT")
    if tree.find(*_VOLATILE) or any(one.args.get("recursive") for one in tree.find_all(exp.With)):
        raise Unseen("a random, recursive or pivoting query")
    known = {
        ((group or "").lower(), name.lower()): (name, table)
        for group, name, table in querying.mentioned(text, variables)
    }
    own = {one.alias.lower() for one in tree.find_all(exp.CTE)}
    sources: dict[str, Source] = {}
    for node in list(tree.find_all(exp.Table)):
        if not node.db and node.name.lower() in own and not _defines_itself(node):
            continue
        name, table = known.get((node.db.lower(), node.name.lower()), ("", None))
        if not is_frame(table) or not is_arrow(scannable := querying.scannable(table)):
            raise Unseen("a query of a table that is no pandas frame in memory")
        sources[key := f"source_{len(sources)}"] = Source(seen_of(table, name), scannable)
        node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this))
        node.set("this", exp.to_identifier(key))
        node.set("db", None)
    schema: dict[str, object] = {key: dict.fromkeys(one.columns, "UNKNOWN") for key, one in sources.items()}
    tree = qualify(tree, dialect="duckdb", schema=schema)
    flat = merge_subqueries(tree.copy())
    for case in [one for one in flat.find_all(exp.Case) if one.this]:  # CASE a WHEN b is CASE WHEN a = b.
        for branch in case.args["ifs"]:
            branch.set("this", exp.EQ(this=case.this.copy(), expression=branch.this))
        case.set("this", None)
    return Query(tree, flat, sources)


def _defines_itself(node: exp.Table) -> bool:
    """`WITH sales AS (SELECT * FROM sales)`."""
    within = node.find_ancestor(exp.CTE)
    return bool(within and within.alias.lower() == node.name.lower())


def conjuncts(condition: Any) -> list[Any]:
    condition = condition.this if isinstance(condition, exp.Where) else condition
    if condition is None:
        return []
    condition = condition.unnest()
    return (
        [part for side in (condition.left, condition.right) for part in conjuncts(side)]
        if isinstance(condition, exp.And)
        else [condition]
    )


def own(select: exp.Select, *kinds: Any) -> list[Any]:
    """The nodes of these kinds that are in this SELECT, and in none within it."""
    return [node for node in select.find_all(*kinds) if node.parent_select is select]


def aliases(node: Any) -> set[str]:
    return {column.table for column in node.find_all(exp.Column)}


def is_aggregated(select: exp.Select) -> bool:
    return bool(select.args.get("group")) or any(
        not one.find_ancestor(exp.Window) for one in own(select, exp.AggFunc)
    )


def group_keys(select: exp.Select) -> list[Any]:
    if not (group := select.args.get("group")):
        return []
    if group.args.get("all"):
        return [one.unalias() for one in select.selects if not one.find(exp.AggFunc)]
    return [one for one in group.expressions if not one.find(exp.Rollup, exp.Cube, exp.GroupingSets)]


def hidden_tables(select: exp.Select) -> set[str]:
    """A semi or an anti join takes no column from the table that it joins."""
    return {one.this.alias_or_name for one in select.args.get("joins") or () if one.kind in ("SEMI", "ANTI")}
