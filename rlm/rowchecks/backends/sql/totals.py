"""Sums, means and counts over rows that a query's joins repeated."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from contextfields.column_names import is_amount, is_rate
from rlm.rowchecks.backends.sql.joining import Joins
from rlm.rowchecks.backends.sql.parsing import aliases, group_keys, own
from rlm.rowchecks.backends.sql.probing import Probe, row_of, written
from rlm.rowchecks.checks import keys
from rlm.rowchecks.checks.amounts import figure, named
from rlm.rowchecks.tracing.traces import Concern


def facts(joins: Joins) -> Iterator[Concern]:
    totals = own(joins.probe.select, exp.Sum, exp.Avg, exp.Count) if joins.operations else []
    for total in (
        one for one in totals if not isinstance(one.this, exp.Distinct) and not joins.keeps_rows_single(one)
    ):
        for alias, term in _repeated(joins, total):
            groups = [] if alias == joins.suspect else group_keys(joins.probe.select)
            if effect := _effect(joins.probe, total, term, alias, groups):
                operation, cause = joins.cause(alias)
                yield Concern(operation, "repeats", f"{operation} {cause}; {effect}")


def _repeated(joins: Joins, total: Any) -> Iterator[tuple[str, Any]]:
    """Each table whose rows it takes more than once, with what it takes of them."""
    probe, suspect = joins.probe, joins.suspect
    terms = [] if isinstance(total, exp.Count) else [one for one in _terms(total.this) if aliases(one)]
    for term in (one for one in terms if aliases(one) <= joins.repeated):
        if suspect and suspect in aliases(term):
            yield from () if _is_shared_out(probe, term, suspect) else [(suspect, term)]
        elif len(aliases(term)) == 1 and not all(is_rate(one.name) for one in term.find_all(exp.Column)):
            yield from (
                [(min(aliases(term)), term)] if len(terms) == 1 or is_amount(probe.name_of(term)) else ()
            )
    if terms:
        return
    first = probe.visible[0]
    is_key = any(total.this == ours for at in range(len(probe.joins)) for ours, _ in joins.pairs(at))
    if suspect:
        yield suspect, total.this if aliases(total) else exp.Literal.number(1)
    elif (
        isinstance(total, exp.Count) and aliases(total) == {first} and first in joins.repeated and not is_key
    ):
        yield first, total.this


def _is_shared_out(probe: Probe, term: Any, alias: str) -> bool:
    shares = (_as_number(one) for one in term.find_all(exp.Column) if one.table != alias)
    totals = (probe.values([f"sum({one})", row_of(alias)], end="GROUP BY ALL")[0] for one in shares)
    return any(keys.are_shares(one.dropna()) for one in totals)


def _effect(probe: Probe, total: Any, term: Any, alias: str, groups: list[Any]) -> str:
    is_count = isinstance(total, exp.Count)
    value = f"CAST(({written(term)}) IS NOT NULL AS DOUBLE)" if is_count else _as_number(term)
    where = [*probe.where, f"{row_of(alias)} IS NOT NULL", f"{value} IS NOT NULL"]
    if isinstance(total.parent, exp.Filter):
        where.append(total.parent.expression.this)
    sums, counts, *_ = probe.values(
        [f"sum({value})", "count(*)", row_of(alias), *groups], where, end="GROUP BY ALL"
    )
    once, name = sums / counts, named(probe.name_of(term))
    if not isinstance(total, exp.Avg):
        excess, what = float((sums - once).sum()), "count" if is_count else f"sum of {name}"
        return f"the {what} {'rose' if excess > 0 else 'fell'} by {figure(abs(excess))}" * (
            abs(excess) >= 0.005
        )
    if (
        groups
        and probe.values([f"count(DISTINCT {row_of(alias)})", *groups], end="GROUP BY ALL")[0].max() <= 1
    ):
        return ""
    got, right = sums.sum() / max(counts.sum(), 1), once.mean()
    text = f"the mean of {name} is {figure(got)}, and {figure(right)} with each row once"
    return text if abs(got - right) > 1e-9 * abs(got) else ""


def _as_number(node: Any) -> str:
    return f"TRY_CAST({written(node)} AS DOUBLE)"


def _terms(node: Any) -> Iterator[Any]:
    """What is added up in it, without the conditions."""
    parts: list[Any]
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
