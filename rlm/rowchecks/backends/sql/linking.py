"""Which rows of its tables went into each row of a query's result."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from rlm.rowchecks.backends.sql.parsing import Query, hidden_tables, is_aggregated
from rlm.rowchecks.backends.sql.probing import ProbeConnection, row_of, written
from rlm.rowchecks.lineage import row_links
from rlm.rowchecks.traces import RowLink

MOST_ROWS = 500_000
_ROWS = "__rows"
_SHIFT = 32


def links_of(query: Query, database: ProbeConnection, result: pd.DataFrame) -> dict[str, RowLink] | None:
    """Link the result's rows to those of each source.

    The query runs once more, with a list of its rows' numbers beside each row.
    """
    if max(len(result), sum(len(source.table) for source in query.sources.values())) > MOST_ROWS:
        return None
    if (tree := _listing(query)) is None:
        return None
    traced = database.fetch(written(tree))
    if (places := _matched(result, traced.iloc[:, :-1])) is None:
        return None
    numbers = traced.iloc[places, -1].reset_index(drop=True).explode().dropna().astype(np.int64)
    fate = " or ".join(
        word for word, kind in (("filtered out", exp.Where), ("unmatched", exp.Join)) if query.tree.find(kind)
    )
    links = {}
    for at, (key, source) in enumerate(query.sources.items()):
        own = numbers[numbers.to_numpy() >> _SHIFT == at]
        theirs = row_links.compact(own.to_numpy() - (at << _SHIFT))
        assert source.traced.trace.rows
        links[key] = RowLink(
            source.traced.trace.rows, row_links.compact(own.index), theirs, fate or "filtered out"
        )
    return links


def _listing(query: Query) -> Any:
    tree, keys = query.tree.copy(), list(query.sources)
    for scope in traverse_scope(tree):
        select: Any = scope.expression
        if select.find_ancestor(exp.Where, exp.Having, exp.Alias, exp.Predicate):
            continue
        if not isinstance(select, exp.Select):
            if isinstance(select, exp.Union) and not select.args.get("distinct"):
                continue
            return None
        hidden = hidden_tables(select)
        lists = ["CAST([] AS BIGINT[])"]
        for alias, (_, source) in scope.selected_sources.items():
            if alias not in hidden and isinstance(source, exp.Table):
                lists.append(f"[{keys.index(source.name) << _SHIFT} + {row_of(alias)}]")
            elif alias not in hidden and isinstance(getattr(source, "expression", None), exp.Query):
                lists.append(f'coalesce("{alias}".{_ROWS}, [])')
        rows = " || ".join(lists)
        distinct = select.args.get("distinct")
        if distinct and not distinct.args.get("on"):
            if is_aggregated(select) or select.find(exp.Window):
                return None
            select.set("distinct", None)
            select.set("group", exp.Group(all=True))
        rows = f"flatten(list({rows}))" if is_aggregated(select) else rows
        select.select(sqlglot.parse_one(f"SELECT {rows} AS {_ROWS}", "duckdb").expressions[0], copy=False)
    return tree


def _matched(result: pd.DataFrame, traced: pd.DataFrame) -> Any:
    """For each row of the result, its place in the second run's, which may be in another order."""
    if result.shape != traced.shape:
        return None
    ours, theirs = (
        pd.util.hash_pandas_object(_comparable(table), index=False).to_numpy() for table in (result, traced)
    )
    mine, others = np.argsort(ours, kind="stable"), np.argsort(theirs, kind="stable")
    if not np.array_equal(ours[mine], theirs[others]):
        return None
    places = np.empty(len(result), int)
    places[mine] = others
    return places


def _comparable(table: pd.DataFrame) -> pd.DataFrame:
    """Round the floats, since a sum's last bits depend on the order in which it was taken."""
    columns = (
        values.astype("float32") if values.dtype.kind == "f" else values.astype("str")
        for _, values in table.items()
    )
    return pd.DataFrame(dict(enumerate(columns)))
