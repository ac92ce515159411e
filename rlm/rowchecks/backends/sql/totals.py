"""The sums, means, counts and extremes in a query."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from contextfields.column_names import is_amount, is_rate, unit_column
from rlm.rowchecks import wording
from rlm.rowchecks.backends.sql.joins import Joins
from rlm.rowchecks.backends.sql.parsing import aliases, group_keys, own
from rlm.rowchecks.backends.sql.probing import Probe, row_of, written
from rlm.rowchecks.backends.sql.subjects import Select
from rlm.rowchecks.checks import keys, units
from rlm.rowchecks.findings import Finding
from rlm.rowchecks.traces import Concern


def repeated_rows(select: Select) -> Iterator[Concern]:
    """Find sums, means and counts over rows that a join repeated."""
    joins = select.joins
    for total in own(select.probe.select, exp.Sum, exp.Avg, exp.Count) if joins.operations else ():
        if isinstance(total.this, exp.Distinct) or joins.keeps_rows_single(total):
            continue
        for alias, term in _repeated(joins, total):
            if concern := _effect(joins, total, term, alias):
                yield concern


def skipped_nulls(probe: Probe, pair: Any) -> Iterator[Finding]:
    """Find rows that `sum(a + b)` skips because just one of the two is null."""
    either = f"coalesce({written(pair.left)}, {written(pair.right)})"
    if count := probe.count([*probe.where, f"({written(pair)}) IS NULL AND {either} <> 0"]):
        yield wording.sum_skipped_nulls(count, probe.name_of(pair.left), probe.name_of(pair.right))


def unlike_values(probe: Probe, amount: Any, groups: list[Any]) -> Iterator[Finding]:
    """Find placeholders and mixed units among the values of a column that is added up."""
    name, table = probe.name_of(amount), probe.source(only=amount.table)
    ends = probe.figures([f"{end}({written(amount)})" for end in ("min", "max")], [], table)
    is_suspicious = any(str(end).removesuffix(".0").endswith("999") for end in ends)
    if is_suspicious and (found := units.placeholders(probe.values([amount])[0])):
        yield found
    source = probe.query.sources.get(probe.tables[amount.table].name)
    if unit := source and unit_column(name, source.columns.values()):
        held, *keys = probe.values(
            [exp.column(str(unit), amount.table, quoted=True), *groups], end="GROUP BY ALL"
        )
        if found := units.mixed(
            name, held, held.groupby(keys, dropna=False).ngroup().to_numpy() if keys else None
        ):
            yield found


def distinct_sum(probe: Probe, amount: Any, groups: list[Any]) -> Iterator[Finding]:
    """Find amounts that SUM(DISTINCT) counts once, though they are equal only by chance."""
    rows, where = ", ".join(map(row_of, aliases(amount))), [*probe.where, f"{written(amount)} <> 0"]
    counts, *_ = probe.values([f"count(DISTINCT ({rows}))", amount, *groups], where, end="GROUP BY ALL")
    if left_out := int((counts - 1).sum()):
        yield wording.distinct_sum_dropped_rows(left_out, probe.name_of(amount))


def _repeated(joins: Joins, total: Any) -> Iterator[tuple[str, Any]]:
    """Each table whose rows it takes more than once, with what it takes of them."""
    probe, suspect = joins.probe, joins.suspect
    terms = [] if isinstance(total, exp.Count) else [part for part in _terms(total.this) if aliases(part)]
    for term in (part for part in terms if aliases(part) <= joins.repeated):
        if suspect and suspect in aliases(term):
            yield from () if _is_shared_out(probe, term, suspect) else [(suspect, term)]
        elif len(aliases(term)) == 1 and not all(
            is_rate(column.name) for column in term.find_all(exp.Column)
        ):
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
    shares = (_as_number(column) for column in term.find_all(exp.Column) if column.table != alias)
    totals = (probe.values([f"sum({share})", row_of(alias)], end="GROUP BY ALL")[0] for share in shares)
    return any(keys.are_shares(sums.dropna()) for sums in totals)


def _effect(joins: Joins, total: Any, term: Any, alias: str) -> Concern | None:
    """Work out what the repeats of one table's rows did to a total, if anything."""
    probe, is_count = joins.probe, isinstance(total, exp.Count)
    groups = [] if alias == joins.suspect else group_keys(probe.select)
    value = f"CAST(({written(term)}) IS NOT NULL AS DOUBLE)" if is_count else _as_number(term)
    where = [*probe.where, f"{row_of(alias)} IS NOT NULL", f"{value} IS NOT NULL"]
    if isinstance(total.parent, exp.Filter):
        where.append(total.parent.expression.this)
    sums, counts, *_ = probe.values(
        [f"sum({value})", "count(*)", row_of(alias), *groups], where, end="GROUP BY ALL"
    )
    once, name = sums / counts, probe.name_of(term)
    if not isinstance(total, exp.Avg):
        if not abs(excess := float((sums - once).sum())) >= 0.005:
            return None
        join, cause = joins.cause(alias)
        if is_count:
            return Concern(join, wording.count_of_repeats(cause, round(excess)))
        return Concern(join, wording.sum_of_repeats(cause, name, excess))
    if (
        groups
        and probe.values([f"count(DISTINCT {row_of(alias)})", *groups], end="GROUP BY ALL")[0].max() <= 1
    ):
        return None
    got, right = sums.sum() / max(counts.sum(), 1), once.mean()
    if not abs(got - right) > 1e-9 * abs(got):
        return None
    join, cause = joins.cause(alias)
    return Concern(join, wording.average_of_repeats(cause, "the mean", name, got, right))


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
            parts = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")]
        case _:
            yield node
            return
    for part in filter(None, parts):
        yield from _terms(part)
