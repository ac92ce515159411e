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
from rlm.rowchecks.traces import TracedValue

_VOLATILE = (exp.Rand, exp.Uuid, exp.TableSample, exp.NextValueFor, exp.Pivot)
logging.getLogger("sqlglot").disabled = True  # It would print into the step's output.


class Unseen(Exception):
    """Names what keeps a query from being checked."""


@dataclass(frozen=True)
class Source:
    traced: TracedValue
    table: Any
    """The table as DuckDB is given it."""

    @property
    def columns(self) -> dict[str, str]:
        """The columns' real names, by their names in the tree."""
        return {name.lower(): name for name in self.table.column_names}


@dataclass(frozen=True)
class Query:
    tree: exp.Query
    flat: exp.Query
    """The same, with each subquery that can be merged into its parent merged."""
    sources: dict[str, Source]
    """Each mention of a table has a name of its own in the trees."""


def parsed(text: str, variables: Mapping[str, Any], traced: Callable[[Any, str], TracedValue]) -> Query:
    statements = [statement for statement in sqlglot.parse(text, "duckdb") if statement]
    if len(statements) != 1 or not isinstance(tree := statements[0], exp.Query):
        raise Unseen("SQL that is not one SELECT")
    if tree.find(*_VOLATILE) or any(clause.args.get("recursive") for clause in tree.find_all(exp.With)):
        raise Unseen("a random, recursive or pivoting query")
    known = {
        ((group or "").lower(), name.lower()): (name, table)
        for group, name, table in querying.mentioned(text, variables)
    }
    own = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    sources: dict[str, Source] = {}
    for node in list(tree.find_all(exp.Table)):
        if not node.db and node.name.lower() in own and not _defines_itself(node):
            continue
        name, table = known.get((node.db.lower(), node.name.lower()), ("", None))
        if not is_frame(table) or not is_arrow(scannable := querying.scannable(table)):
            raise Unseen("a query of a table that is no pandas frame in memory")
        sources[key := f"source_{len(sources)}"] = Source(traced(table, name), scannable)
        node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this))
        node.set("this", exp.to_identifier(key))
        node.set("db", None)
    schema: dict[str, object] = {
        key: dict.fromkeys(source.columns, "UNKNOWN") for key, source in sources.items()
    }
    tree = qualify(tree, dialect="duckdb", schema=schema)
    flat = merge_subqueries(tree.copy())
    for case in [
        found for found in flat.find_all(exp.Case) if found.this
    ]:  # CASE a WHEN b is CASE WHEN a = b.
        for branch in case.args["ifs"]:
            branch.set("this", exp.EQ(this=case.this.copy(), expression=branch.this))
        case.set("this", None)
    return Query(tree, flat, sources)


def _defines_itself(node: exp.Table) -> bool:
    """Whether a table is read in a CTE of its own name, as in `WITH t AS (SELECT * FROM t)`."""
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
        not total.find_ancestor(exp.Window) for total in own(select, exp.AggFunc)
    )


def group_keys(select: exp.Select) -> list[Any]:
    if not (group := select.args.get("group")):
        return []
    if group.args.get("all"):
        return [item.unalias() for item in select.selects if not item.find(exp.AggFunc)]
    return [key for key in group.expressions if not key.find(exp.Rollup, exp.Cube, exp.GroupingSets)]


def hidden_tables(select: exp.Select) -> set[str]:
    """The tables of semi and anti joins, from which the SELECT takes no column."""
    return {
        join.this.alias_or_name for join in select.args.get("joins") or () if join.kind in ("SEMI", "ANTI")
    }
