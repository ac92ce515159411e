"""The conversions, sums, groups and orders in a query."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from contextfields.column_names import is_amount, is_label, unit_column
from contextfields.support.shape import counted
from rlm.rowchecks.backends.sql.parsing import aliases, group_keys, is_aggregated, own
from rlm.rowchecks.backends.sql.probing import Probe, row_of, written
from rlm.rowchecks.checks import conversion, order, spelling, units
from rlm.rowchecks.checks.amounts import figure, named
from rlm.rowchecks.tracing.traces import Concern, Fact, Kind, Mark, Operation

Found = Iterator[tuple[Kind, str]]


def facts(probe: Probe, rows_out: int | None) -> Iterator[Fact]:
    """`rows_out` is given where the SELECT is the whole query."""
    select = probe.select
    for node in own(select, exp.Func):
        if aliases(node) and not node.find(exp.AggFunc, exp.Window, exp.Select):
            yield from _converted(probe, node)
    if is_aggregated(select):
        keys = group_keys(select)
        groups = rows_out
        if groups is None or any(map(select.args.get, ("having", "qualify", "limit", "distinct"))):
            groups = len(probe.values(keys, end="GROUP BY ALL")[0]) if keys and all(map(aliases, keys)) else 1
        yield (operation := Operation("sql group by" if keys else "sql total", probe.count(), groups))
        yield from (Concern(operation, kind, f"{operation} {text}") for kind, text in _summed_up(probe, keys))
    for ordered in own(select, exp.Ordered):
        key = next((one.unalias() for one in select.selects if one.alias == ordered.this.name), ordered.this)
        if held := _sorts_wrongly(probe, key):
            operation = Operation("sql sort", count := probe.count(), count)
            text = f"{operation} put {named(probe.name_of(key))} in the order of text, though it holds {held}"
            chooses = select.args.get("limit") or ordered.find_ancestor(exp.Window)
            yield Concern(operation, "order" if chooses else "sorted", text)


def of_union(probe: Probe, union: exp.Union) -> Iterator[Fact]:
    """One without ALL drops rows that happen to be equal."""
    everything = union.copy()
    everything.set("distinct", False)
    given, kept = (
        probe.fetch(f"SELECT count(*) FROM ({written(one)})").to_numpy().item() for one in (everything, union)
    )
    yield (operation := Operation("sql union", given, kept))
    names = union.named_selects
    if kept < given and len(names) < 4 and any(map(is_amount, names)) and not any(map(is_label, names)):
        text = f"{operation} has no ALL, so it dropped {counted(given - kept, 'row')} equal to another"
        yield Concern(operation, "other", text)


def _converted(probe: Probe, node: Any) -> Iterator[Fact]:
    name = node.name.lower() if isinstance(node, exp.Anonymous) else node.key
    given = node.expressions[0] if isinstance(node, exp.Anonymous) and node.expressions else node.this
    is_try = name in ("trycast", "try", "try_strptime") or (name == "strtotime" and node.args.get("safe"))
    if not (is_try or name in ("floor", "trunc")):
        return
    whole = _with_fallbacks(node)
    before, after = probe.values([given, whole], probe.beside(node))
    operation, column = Operation("sql conversion", len(before), len(after)), str(before.name)
    if is_try and _is_tested_for_null(whole):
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
        text = f"{operation} cut {counted(int(cut[0].sum()), 'value')} of {named(column)} to whole numbers"
        yield Concern(
            operation, "other", f"{text} instead of rounding, which took {figure(cut[1])} off their total"
        )


def _with_fallbacks(node: Any) -> Any:
    """The COALESCE or CASE in which another reading may stand in for it. A constant is none."""
    outer = node.parent.parent if isinstance(node.parent, exp.If) and node.arg_key == "true" else node.parent
    if isinstance(outer, exp.Coalesce | exp.Cast | exp.Case) and not any(
        one.is_number for one in outer.iter_expressions()
    ):
        return _with_fallbacks(outer)
    return node


def _is_tested_for_null(node: Any) -> bool:
    test = node.parent
    is_denied = isinstance(test.parent, exp.Not) or test.args.get("negate")
    return isinstance(test, exp.Count) or (isinstance(test, exp.Is) and not is_denied)


def _summed_up(probe: Probe, keys: list[Any]) -> Found:
    for key in keys:
        yield from _split_spellings(probe, key)
    for total in own(probe.select, exp.AggFunc):
        given = total.this
        if not given or not aliases(given) or given.find(exp.AggFunc, exp.Select):
            continue
        match total, given.unnest():
            case exp.Count(), exp.Distinct(expressions=[key]):
                yield from _split_spellings(probe, key)
            case exp.Sum(), exp.Distinct(expressions=[amount]):
                yield from _distinct_sum(probe, amount, keys)
            case exp.Sum(), exp.Add() | exp.Sub() as pair:
                yield from _skipped(probe, pair)
            case exp.Sum() | exp.Avg(), exp.Column() if not isinstance(total.parent, exp.Filter | exp.Window):
                yield from _unlike(probe, given.unnest(), keys)
            case exp.Min() | exp.Max(), _ if held := _sorts_wrongly(probe, given, "" if keys else total.key):
                yield "order", f"compared {named(probe.name_of(given))} as text, though it holds {held}"


def _split_spellings(probe: Probe, key: Any) -> Found:
    if (
        aliases(key)
        and probe.type_of(key) == "VARCHAR"
        and spelling.split_spellings(probe.distinct(key).dropna())
    ):
        [values] = probe.values([key], end="GROUP BY ALL")
        if alike := spelling.split_spellings(values.dropna()):
            yield (
                "spelling",
                f"kept spellings of one {named(values.name)} apart: {spelling.examples(alike, 4)}",
            )


def _skipped(probe: Probe, pair: Any) -> Found:
    either = f"coalesce({written(pair.left)}, {written(pair.right)})"
    if count := probe.count([*probe.where, f"({written(pair)}) IS NULL AND {either} <> 0"]):
        names = " and ".join(named(probe.name_of(one), "a constant") for one in (pair.left, pair.right))
        yield "skipped", f"skipped {counted(count, 'row')}, where one of {names} is null"


def _unlike(probe: Probe, amount: Any, keys: list[Any]) -> Found:
    name, table = probe.name_of(amount), probe.source(only=amount.table)
    ends = probe.figures([f"{end}({written(amount)})" for end in ("min", "max")], [], table)
    is_suspicious = any(str(one).removesuffix(".0").endswith("999") for one in ends)
    if is_suspicious and (text := units.stand_ins(probe.values([amount])[0])):
        yield "units", text
    source = probe.query.sources.get(probe.tables[amount.table].name)
    if unit := source and unit_column(name, source.columns.values()):
        held, *groups = probe.values([exp.column(unit, amount.table, quoted=True), *keys], end="GROUP BY ALL")
        if text := units.mixed(
            name, held, held.groupby(groups, dropna=False).ngroup().to_numpy() if groups else None
        ):
            yield "units", text


def _distinct_sum(probe: Probe, amount: Any, keys: list[Any]) -> Found:
    """Amounts that are equal by chance count once, like those that a join repeated."""
    rows, where = ", ".join(map(row_of, aliases(amount))), [*probe.where, f"{written(amount)} <> 0"]
    counts, *_ = probe.values([f"count(DISTINCT ({rows}))", amount, *keys], where, end="GROUP BY ALL")
    if left_out := int((counts - 1).sum()):
        text = f"left {counted(left_out, 'row')} out of SUM(DISTINCT)"
        yield "other", f"{text}, because another has the same {named(probe.name_of(amount))}"


def _sorts_wrongly(probe: Probe, key: Any, ends: str = "") -> str:
    if not aliases(key) or not aliases(key) <= probe.tables.keys() or key.find(exp.AggFunc, exp.Window):
        return ""
    if probe.type_of(key) != "VARCHAR":
        return ""
    [values] = probe.values([key], end="GROUP BY ALL")
    held = order.sorts_wrongly(values, ends)
    return held if held == "dates" or not is_label(values.name) else ""
