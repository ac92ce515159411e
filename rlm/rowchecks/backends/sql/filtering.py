"""The conditions in a query."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from sqlglot import exp

from contextfields.support.shape import counted
from rlm.rowchecks.backends.sql.parsing import aliases, own
from rlm.rowchecks.backends.sql.probing import Probe, written
from rlm.rowchecks.checks import filters
from rlm.rowchecks.checks.amounts import named
from rlm.rowchecks.tracing.traces import Concern, Fact, Operation

_ORDERS: dict[Any, str] = {exp.LT: "lt", exp.LTE: "le", exp.GT: "gt", exp.GTE: "ge"}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def facts(probe: Probe) -> Iterator[Fact]:
    tests = own(probe.select, exp.EQ, exp.NEQ, exp.In, exp.Between, exp.Like, *_ORDERS)
    tests = [one for one in tests if _is_on_rows(probe, one)]
    if not (tests or probe.where):
        return
    operation = Operation("sql filter", probe.count([]), probe.count())
    if probe.where:
        yield operation
    for test in tests:
        for kind, text, _ in _examined(probe, test):
            is_alone = len(probe.where) == 1 and not probe.beside(test)
            yield Concern(
                operation, "spelling" if kind == "nothing" and not is_alone else kind, f"{operation} {text}"
            )


def _is_on_rows(probe: Probe, test: Any) -> bool:
    """And not on groups, or on tables that a semi join hides."""
    columns = [one for one in test.find_all(exp.Column) if one.parent_select is probe.select]
    totals = [one for one in test.find_all(exp.AggFunc, exp.Window) if one.parent_select is probe.select]
    return bool(columns) and not totals and {one.table for one in columns} <= set(probe.visible)


def _examined(probe: Probe, test: Any) -> filters.Found:
    if isinstance(test, exp.Between):
        yield from _bound(probe, test, test.this, "ge", test.args["low"])
        yield from _bound(probe, test, test.this, "le", test.args["high"])
    elif isinstance(test, exp.In):
        if query := test.args.get("query"):
            yield from _subquery(probe, test, query.unnest())
        else:
            yield from _literals(probe, test, test.this)
    elif isinstance(test, exp.Like):
        yield from _pattern(probe, test)
    else:
        is_turned = not aliases(test.left)
        column, other = (test.right, test.left) if is_turned else (test.left, test.right)
        if comparison := _ORDERS.get(type(test)):
            yield from _bound(probe, test, column, _MIRRORED[comparison] if is_turned else comparison, other)
        elif not aliases(other) and not other.find(exp.Select):
            yield from (
                _bound(probe, test, column, "le", other)
                if "TIMESTAMP" in probe.type_of(column)
                else _literals(probe, test, column)
            )


def _bound(probe: Probe, test: Any, column: Any, comparison: str, limit: Any) -> filters.Found:
    kind = probe.type_of(column)
    if kind != "VARCHAR" and not ("TIMESTAMP" in kind and comparison in ("le", "gt")):
        return
    if test.find_ancestor(exp.Join) or limit.find(exp.Select):
        return
    values, limits = probe.values([column, limit], probe.beside(test))
    if len(values):
        yield from filters.bound(values, comparison, limits if aliases(limit) else limits.iloc[0])


def _literals(probe: Probe, test: Any, column: Any) -> filters.Found:
    case = test.find_ancestor(exp.Case)
    if probe.type_of(column) != "VARCHAR" or (case and case.args.get("default") == column):  # It respells.
        return
    whole = test
    while isinstance(whole.parent, exp.Or | exp.And | exp.Paren | exp.Not):
        whole = whole.parent
    alike = [
        one for one in (case or whole).find_all(exp.EQ, exp.NEQ, exp.In) if one.this == column or one is test
    ]
    wanted = [one.name for each in alike for one in each.iter_expressions() if one.is_string]
    is_denied = isinstance(test, exp.NEQ) or isinstance(test.parent, exp.Not) or bool(test.args.get("negate"))
    present = probe.distinct(column)
    is_absent = 0 < len(wanted) <= filters.FEW and "" not in wanted and not present.isin(wanted).any()
    is_misspelt = any(filters.literals(present, wanted))
    if is_absent and len(present) and not (is_denied or is_misspelt):
        yield from filters.nothing(present, wanted)
    is_required = any(one is test or one is test.parent for one in probe.where)
    drops_nulls = is_denied and is_required and (present.hasnans or any(one.side for one in probe.joins))
    drops_nulls &= not any(one.this == column for one in whole.find_all(exp.Is))
    if is_misspelt or drops_nulls:
        others = [one for one in probe.beside(test) if not any(each in alike for each in one.walk())]
        [values] = probe.values([column], others)
        yield from filters.literals(values, wanted)
        if drops_nulls and values.hasnans:
            text = f"dropped {counted(int(values.isna().sum()), 'row')} whose {named(values.name)} is null"
            yield "other", f"{text}, since no comparison with a null is true", None


def _pattern(probe: Probe, test: Any) -> filters.Found:
    if test.expression.is_string:
        pattern = test.expression.name
        expression = re.escape(pattern.strip("%")).replace("%", ".*").replace("_", ".")
        anchored = "^" * (not pattern.startswith("%")) + expression + "$" * (not pattern.endswith("%"))
        [values] = probe.values([test.this], probe.beside(test))
        yield from filters.pattern(values, np.ones(len(values), bool), pattern, anchored)


def _subquery(probe: Probe, test: Any, query: Any) -> filters.Found:
    inner = {one.alias_or_name for one in query.find_all(exp.Table, exp.Subquery)}
    if isinstance(test.this, exp.Tuple) or not aliases(query) <= inner | {""}:
        return
    is_denied = isinstance(test.parent, exp.Not) or test.args.get("negate")
    if not is_denied and probe.type_of(test.this) != "VARCHAR":
        return
    wanted = probe.fetch(f"SELECT DISTINCT * FROM ({written(query)})").iloc[:, 0]
    [values] = probe.values([test.this], probe.beside(test))
    unmatched = ~values.isin(wanted.dropna()).to_numpy(bool) & values.notna().to_numpy()
    if is_denied and wanted.hasnans and unmatched.any():
        rows = counted(int(unmatched.sum()), "row")
        yield (
            "other",
            f"lost {rows} that it should keep, since NOT IN is never true of a list with a null",
            None,
        )
    else:
        yield from filters.members(values, unmatched, wanted)
