"""Conversions in a query that lose values, or cut amounts to whole numbers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from contextfields.column_names import is_amount
from rlm.rowchecks import wording
from rlm.rowchecks.backends.sql.parsing import aliases, own
from rlm.rowchecks.backends.sql.probing import Probe
from rlm.rowchecks.backends.sql.subjects import Select
from rlm.rowchecks.checks import conversion, spelling
from rlm.rowchecks.traces import Concern, Fact, Mark, Operation


def _with_fallbacks(node: Any) -> Any:
    """The COALESCE or CASE in which another reading may stand in for it. A constant is none."""
    outer = node.parent.parent if isinstance(node.parent, exp.If) and node.arg_key == "true" else node.parent
    if isinstance(outer, exp.Coalesce | exp.Cast | exp.Case) and not any(
        inner.is_number for inner in outer.iter_expressions()
    ):
        return _with_fallbacks(outer)
    return node


def _is_tested_for_null(node: Any) -> bool:
    test = node.parent
    is_denied = isinstance(test.parent, exp.Not) or test.args.get("negate")
    return isinstance(test, exp.Count) or (isinstance(test, exp.Is) and not is_denied)


def conversions(select: Select) -> Iterator[Fact]:
    for node in own(select.probe.select, exp.Func):
        if aliases(node) and not node.find(exp.AggFunc, exp.Window, exp.Select):
            yield from _converted(select.probe, node)


def _converted(probe: Probe, node: Any) -> Iterator[Fact]:
    name = node.name.lower() if isinstance(node, exp.Anonymous) else node.key
    given = node.expressions[0] if isinstance(node, exp.Anonymous) and node.expressions else node.this
    is_try = name in ("trycast", "try", "try_strptime") or (name == "strtotime" and node.args.get("safe"))
    if not (is_try or name in ("floor", "trunc")):
        return
    whole = _with_fallbacks(node)
    before, after = probe.values([given, whole], probe.beside(node))
    operation, column = Operation("sql conversion", len(before), len(after)), str(before.name)
    if not is_try:
        if is_amount(column) and not given.find(exp.Div, exp.Add) and (cut := conversion.cut(before, after)):
            yield Concern(operation, wording.amounts_truncated_in_query(cut[0].sum(), column, cut[1]))
    elif _is_tested_for_null(whole):
        yield Mark("nulls seen", column)
    elif (lost := conversion.nulled(before, after)) is not None:
        found = wording.values_made_null(lost.sum(), column, spelling.some(before[lost]))
        yield Concern(operation, found, column=column)
