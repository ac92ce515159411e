"""The conditions in a query."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sqlglot import exp

from rlm.rowchecks import wording
from rlm.rowchecks.backends.sql.parsing import aliases, own
from rlm.rowchecks.backends.sql.probing import Probe, written
from rlm.rowchecks.backends.sql.subjects import Select
from rlm.rowchecks.calls import MIRRORED
from rlm.rowchecks.checks import filters
from rlm.rowchecks.findings import Finding
from rlm.rowchecks.traces import Concern, Fact, Operation

_ORDERS: dict[Any, str] = {exp.LT: "lt", exp.LTE: "le", exp.GT: "gt", exp.GTE: "ge"}


Found = Iterator[Finding]


def facts(probe: Probe) -> Iterator[Fact]:
    """The operation of a SELECT's WHERE, with the concerns about each of its tests, wherever they stand."""
    tests = [test for test in own(probe.select, *_RULES) if _is_on_rows(probe, test)]
    if not (tests or probe.where):
        return
    operation = Operation("sql filter", probe.count([]), probe.count())
    if probe.where:
        yield operation
    for test in tests:
        for found in _RULES[type(test)](probe, test):
            concern, is_alone = Concern(operation, found), len(probe.where) == 1 and not probe.beside(test)
            yield concern.as_kind("spelling") if found.kind == "nothing" and not is_alone else concern


def conditions(select: Select) -> Iterator[Fact]:
    return facts(select.probe)


def _between(probe: Probe, test: Any) -> Found:
    yield from _bound(probe, test, test.this, "ge", test.args["low"])
    yield from _bound(probe, test, test.this, "le", test.args["high"])


def _membership(probe: Probe, test: Any) -> Found:
    query = test.args.get("query")
    return _subquery(probe, test, query.unnest()) if query else _literals(probe, test, test.this)


def _order(probe: Probe, test: Any) -> Found:
    comparison = _ORDERS[type(test)]
    if aliases(test.left):
        return _bound(probe, test, test.left, comparison, test.right)
    return _bound(probe, test, test.right, MIRRORED[comparison], test.left)


def _equality(probe: Probe, test: Any) -> Found:
    column, other = (test.left, test.right) if aliases(test.left) else (test.right, test.left)
    if aliases(other) or other.find(exp.Select):
        return iter(())
    if "TIMESTAMP" in probe.type_of(column):
        return _bound(probe, test, column, "le", other)
    return _literals(probe, test, column)


def _findings(found: filters.Found) -> Found:
    """Leave out the masks, which are of a probe's rows and not of a table's."""
    return (problem for problem, _ in found)


def _is_on_rows(probe: Probe, test: Any) -> bool:
    """Whether a test is on rows, and not on groups or on tables that a semi join hides."""
    columns = [column for column in test.find_all(exp.Column) if column.parent_select is probe.select]
    totals = [
        total for total in test.find_all(exp.AggFunc, exp.Window) if total.parent_select is probe.select
    ]
    return bool(columns) and not totals and {column.table for column in columns} <= set(probe.visible)


def _bound(probe: Probe, test: Any, column: Any, comparison: str, limit: Any) -> Found:
    kind = probe.type_of(column)
    if kind != "VARCHAR" and not ("TIMESTAMP" in kind and comparison in ("le", "gt")):
        return
    if test.find_ancestor(exp.Join) or limit.find(exp.Select):
        return
    values, limits = probe.values([column, limit], probe.beside(test))
    if len(values):
        yield from _findings(filters.bound(values, comparison, limits if aliases(limit) else limits.iloc[0]))


def _literals(probe: Probe, test: Any, column: Any) -> Found:
    case = test.find_ancestor(exp.Case)
    if probe.type_of(column) != "VARCHAR" or (case and case.args.get("default") == column):  # It respells.
        return
    whole = test
    while isinstance(whole.parent, exp.Or | exp.And | exp.Paren | exp.Not):
        whole = whole.parent
    alike = [
        other
        for other in (case or whole).find_all(exp.EQ, exp.NEQ, exp.In)
        if other.this == column or other is test
    ]
    wanted = [node.name for other in alike for node in other.iter_expressions() if node.is_string]
    is_denied = isinstance(test, exp.NEQ) or isinstance(test.parent, exp.Not) or bool(test.args.get("negate"))
    present = probe.distinct(column)
    is_absent = 0 < len(wanted) <= filters.FEW and "" not in wanted and not present.isin(wanted).any()
    is_misspelt = any(filters.literals(present, wanted))
    if is_absent and len(present) and not (is_denied or is_misspelt):
        yield filters.nothing(present, wanted)
    is_required = any(condition is test or condition is test.parent for condition in probe.where)
    drops_nulls = is_denied and is_required and (present.hasnans or any(join.side for join in probe.joins))
    drops_nulls &= not any(null_test.this == column for null_test in whole.find_all(exp.Is))
    if is_misspelt or drops_nulls:
        others = [
            condition
            for condition in probe.beside(test)
            if not any(node in alike for node in condition.walk())
        ]
        [values] = probe.values([column], others)
        yield from _findings(filters.literals(values, wanted))
        if drops_nulls and values.hasnans:
            yield wording.nulls_fail_comparison(values.isna().sum(), values.name)


def _pattern(probe: Probe, test: Any) -> Found:
    if test.expression.is_string:
        pattern = test.expression.name
        expression = re.escape(pattern.strip("%")).replace("%", ".*").replace("_", ".")
        start, end = "" if pattern.startswith("%") else "^", "" if pattern.endswith("%") else "$"
        [values] = probe.values([test.this], probe.beside(test))
        yield from _findings(
            filters.pattern(values, np.ones(len(values), bool), pattern, start + expression + end)
        )


def _subquery(probe: Probe, test: Any, query: Any) -> Found:
    inner = {table.alias_or_name for table in query.find_all(exp.Table, exp.Subquery)}
    if isinstance(test.this, exp.Tuple) or not aliases(query) <= inner | {""}:
        return
    is_denied = isinstance(test.parent, exp.Not) or test.args.get("negate")
    if not is_denied and probe.type_of(test.this) != "VARCHAR":
        return
    wanted = probe.fetch(f"SELECT DISTINCT * FROM ({written(query)})").iloc[:, 0]
    [values] = probe.values([test.this], probe.beside(test))
    unmatched = ~values.isin(wanted.dropna()).to_numpy(bool) & values.notna().to_numpy()
    if is_denied and wanted.hasnans and unmatched.any():
        yield wording.not_in_meets_null(unmatched.sum())
    else:
        yield from _findings(filters.members(values, unmatched, wanted))


_RULES: dict[Any, Callable[[Probe, Any], Found]] = {
    exp.EQ: _equality,
    exp.NEQ: _equality,
    exp.In: _membership,
    exp.Between: _between,
    exp.Like: _pattern,
    **dict.fromkeys(_ORDERS, _order),
}
