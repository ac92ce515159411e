"""The conversions, sums, groups and orders in a query."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from contextfields.shape import counted
from rlm.guest.rows.checks import conversion, order, spelling, units
from rlm.guest.rows.checks.amounts import figure, is_amount, is_label, named
from rlm.guest.rows.queries.parsing import aliases, group_keys, is_aggregated, own
from rlm.guest.rows.queries.probing import Probe, written
from rlm.guest.rows.traces import Concern, Fact, Kind, Mark, Operation


def facts(probe: Probe) -> Iterator[Fact]:
    select = probe.select
    for node in own(select, exp.Func):
        if aliases(node) and not node.find(exp.AggFunc, exp.Window, exp.Select):
            yield from _converted(probe, node)
    if is_aggregated(select):
        keys = group_keys(select)
        groups = len(probe.values(keys, end="GROUP BY ALL")[0]) if keys and all(map(aliases, keys)) else 1
        yield (operation := Operation("sql group by" if keys else "sql total", probe.count(), groups))
        for kind, text in _summed_up(probe, keys):
            yield Concern(operation, kind, f"{operation} {text}")
    for ordered in own(select, exp.Ordered):
        key = next((one.unalias() for one in select.selects if one.alias == ordered.this.name), ordered.this)
        if kind := _sorts_wrongly(probe, key):
            operation = Operation("sql sort", count := probe.count(), count)
            text = f"{operation} put {named(probe.name_of(key))} in the order of text, though it holds {kind}"
            yield Concern(
                operation,
                "order" if select.args.get("limit") or ordered.find_ancestor(exp.Window) else "sorted",
                text,
            )


def of_union(probe: Probe, union: exp.Union) -> Iterator[Fact]:
    """One without ALL drops rows that happen to be equal."""
    everything = union.copy()
    everything.set("distinct", False)
    kept, given = (
        int(probe.fetch(f"SELECT count(*) FROM ({written(one)})").iloc[0, 0]) for one in (union, everything)
    )
    yield (operation := Operation("sql union", given, kept))
    names = union.named_selects
    if kept < given and len(names) < 4 and any(map(is_amount, names)) and not any(map(is_label, names)):
        yield Concern(
            operation,
            "other",
            f"{operation} has no ALL, so it dropped {counted(given - kept, 'row')} equal to another",
        )


def _converted(probe: Probe, node: Any) -> Iterator[Fact]:
    name = node.name.lower() if isinstance(node, exp.Anonymous) else node.key
    given = node.expressions[0] if isinstance(node, exp.Anonymous) and node.expressions else node.this
    is_try = (
        isinstance(node, exp.TryCast | exp.Try)
        or name == "try_strptime"
        or (name == "strtotime" and node.args.get("safe"))
    )
    if not (is_try or name in ("floor", "trunc")):
        return
    outcome = node
    while isinstance(outcome.parent, exp.Coalesce | exp.Cast | exp.If | exp.Case) and not any(
        one.is_number for one in outcome.parent.iter_expressions()
    ):
        outcome = outcome.parent
    before, after = probe.values(
        [given, node if isinstance(outcome, exp.If) else outcome], probe.beside(node)
    )
    operation, column = Operation("sql conversion", len(before), len(after)), str(before.name)
    is_counted = (
        isinstance(outcome.parent, exp.Count | exp.Is)
        and not isinstance(outcome.parent.parent, exp.Not)
        and not outcome.parent.args.get("negate")
    )
    if is_try and is_counted:
        yield Mark("nulls seen", column)
    elif is_try and (lost := conversion.nulled(before, after)) is not None:
        text = f"{operation} made {counted(int(lost.sum()), 'value')} of {named(column)} null"
        yield Concern(operation, "lost", f"{text}, such as {spelling.some(before[lost])}", column=column)
    elif (
        not is_try
        and is_amount(column)
        and not given.find(exp.Div, exp.Add)
        and (cut := conversion.cut(before, after))
    ):
        text = f"{operation} cut {counted(int(cut[0].sum()), 'value')} of {named(column)} to whole numbers instead of rounding"
        yield Concern(operation, "other", f"{text}, which took {figure(cut[1])} off their total")


def _summed_up(probe: Probe, keys: list[Any]) -> Iterator[tuple[Kind, str]]:
    totals = [
        one
        for one in own(probe.select, exp.AggFunc)
        if one.this and not one.this.find(exp.AggFunc, exp.Select)
    ]
    distinct = [
        one for one in totals if isinstance(one.this, exp.Distinct) and len(one.this.expressions) == 1
    ]
    for key in (*keys, *(one.this.expressions[0] for one in distinct if isinstance(one, exp.Count))):
        if aliases(key) and probe.type_of(key) == "VARCHAR":
            [values] = probe.values([key], end="GROUP BY ALL")
            if alike := spelling.split_spellings(values.dropna()):
                yield (
                    "spelling",
                    f"kept spellings of one {named(values.name)} apart: {spelling.examples(alike, 4)}",
                )
    for total in totals:
        name = named(probe.name_of(total))
        if isinstance(total, exp.Min | exp.Max) and (
            kind := _sorts_wrongly(probe, total.this, "" if keys else total.key)
        ):
            yield "order", f"compared {name} as text, though it holds {kind}"
        elif isinstance(total, exp.Sum | exp.Avg) and isinstance(total.this, exp.Column):
            yield from _mixed_units(probe, total, keys)
        elif isinstance(total, exp.Sum) and total in distinct:
            yield from _distinct_sum(probe, total, keys)
        elif isinstance(total, exp.Sum) and isinstance(pair := total.this.unnest(), exp.Add | exp.Sub):
            left, right = (written(one) for one in (pair.left, pair.right))
            if count := probe.count(
                [*probe.where, f"({written(pair)}) IS NULL AND coalesce({left}, {right}) <> 0"]
            ):
                yield (
                    "skipped",
                    f"skipped {counted(count, 'row')}, in which a null made all of {pair.sql().replace(chr(34), '')} null",
                )


def _mixed_units(probe: Probe, total: Any, keys: list[Any]) -> Iterator[tuple[Kind, str]]:
    amount = total.this
    low, high = probe.figures([f"{end}({written(amount)})" for end in ("min", "max")])
    if any(str(one).removesuffix(".0").endswith("999") for one in (low, high)):
        yield from (("units", text) for text in [units.stand_ins(probe.values([amount])[0])] if text)
    source = probe.query.sources.get(probe.tables[amount.table].name)
    name = source and units.column_for(probe.name_of(amount), source.columns.values())
    if name and not isinstance(total.parent, exp.Filter | exp.Window):
        held, *groups = probe.values([exp.column(name, amount.table, quoted=True), *keys], end="GROUP BY ALL")
        ids = held.groupby(groups, dropna=False).ngroup().to_numpy() if groups else None
        if text := units.mixed(probe.name_of(amount), held, ids):
            yield "units", text


def _distinct_sum(probe: Probe, total: Any, keys: list[Any]) -> Iterator[tuple[Kind, str]]:
    """Amounts that are equal by chance count once, like those that a join repeated."""
    value = total.this.expressions[0]
    rows = ", ".join(f'"{alias}".__row' for alias in aliases(value))
    counts, *_ = probe.values(
        [f"count(DISTINCT ({rows}))", value, *keys],
        [*probe.where, f"{written(value)} <> 0"],
        end="GROUP BY ALL",
    )
    if left_out := int((counts - 1).sum()):
        yield (
            "other",
            f"left {counted(left_out, 'row')} out of SUM(DISTINCT), because another has the same {named(probe.name_of(value))}",
        )


def _sorts_wrongly(probe: Probe, key: Any, ends: str = "") -> str:
    if not aliases(key) or not aliases(key) <= probe.tables.keys() or key.find(exp.AggFunc, exp.Window):
        return ""
    if probe.type_of(key) != "VARCHAR":
        return ""
    [values] = probe.values([key], end="GROUP BY ALL")
    kind = order.sorts_wrongly(values, ends)
    return kind if kind == "dates" or not is_label(values.name) else ""
