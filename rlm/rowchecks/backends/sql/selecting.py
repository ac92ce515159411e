"""Orders and unions in a query."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from contextfields.column_names import is_amount, is_label
from rlm.rowchecks import wording
from rlm.rowchecks.backends.sql.parsing import aliases, own
from rlm.rowchecks.backends.sql.probing import Probe, written
from rlm.rowchecks.backends.sql.subjects import Select
from rlm.rowchecks.checks import order
from rlm.rowchecks.traces import Concern, Fact, Operation


def sorted_as_text(select: Select) -> Iterator[Concern]:
    probe, tree = select.probe, select.probe.select
    for ordered in own(tree, exp.Ordered):
        key = next((item.unalias() for item in tree.selects if item.alias == ordered.this.name), ordered.this)
        if meaning := sorts_wrongly(probe, key):
            operation = Operation("sql sort", count := probe.count(), count)
            concern = Concern(operation, wording.sorted_as_text(probe.name_of(key), meaning))
            chooses_rows = tree.args.get("limit") or ordered.find_ancestor(exp.Window)
            yield concern.as_kind("order") if chooses_rows else concern


def sorts_wrongly(probe: Probe, key: Any, ends: str = "") -> str:
    """What an expression's text means, if that gives another order than the text does."""
    if not aliases(key) or not aliases(key) <= probe.tables.keys() or key.find(exp.AggFunc, exp.Window):
        return ""
    if probe.type_of(key) != "VARCHAR":
        return ""
    return order.sorts_wrongly(probe.values([key], end="GROUP BY ALL")[0], ends)


def of_union(probe: Probe, union: exp.Union) -> Iterator[Fact]:
    """The facts of a UNION without ALL, which drops rows that happen to be equal."""
    everything = union.copy()
    everything.set("distinct", False)
    given, kept = (
        probe.fetch(f"SELECT count(*) FROM ({written(query)})").to_numpy().item()
        for query in (everything, union)
    )
    yield (operation := Operation("sql union", given, kept))
    names = union.named_selects
    if kept < given and len(names) < 4 and any(map(is_amount, names)) and not any(map(is_label, names)):
        yield Concern(operation, wording.union_dropped_rows(given - kept))
