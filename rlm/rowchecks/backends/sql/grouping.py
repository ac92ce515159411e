"""The groups in a query."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sqlglot import exp

from rlm.rowchecks import wording
from rlm.rowchecks.backends.sql import selecting, totals
from rlm.rowchecks.backends.sql.parsing import aliases, group_keys, is_aggregated, own
from rlm.rowchecks.backends.sql.probing import Probe
from rlm.rowchecks.backends.sql.subjects import Select
from rlm.rowchecks.checks import spelling
from rlm.rowchecks.findings import Finding
from rlm.rowchecks.traces import Concern, Fact, Operation


def aggregation(select: Select) -> Iterator[Fact]:
    """The operation of a SELECT that groups or totals its rows, with the concerns about it."""
    probe, tree, groups = select.probe, select.probe.select, select.rows_out
    if not is_aggregated(tree):
        return
    keys = group_keys(tree)
    if groups is None or any(map(tree.args.get, ("having", "qualify", "limit", "distinct"))):
        groups = len(probe.values(keys, end="GROUP BY ALL")[0]) if keys and all(map(aliases, keys)) else 1
    yield (operation := Operation("sql group by" if keys else "sql total", probe.count(), groups))
    yield from (Concern(operation, found) for found in _findings(probe, keys))


def _findings(probe: Probe, keys: list[Any]) -> Iterator[Finding]:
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
                yield from totals.distinct_sum(probe, amount, keys)
            case exp.Sum(), exp.Add() | exp.Sub() as pair:
                yield from totals.skipped_nulls(probe, pair)
            case exp.Sum() | exp.Avg(), exp.Column() if not isinstance(total.parent, exp.Filter | exp.Window):
                yield from totals.unlike_values(probe, given.unnest(), keys)
            case exp.Min() | exp.Max(), _ if meaning := selecting.sorts_wrongly(
                probe, given, "" if keys else total.key
            ):
                yield wording.extreme_of_text(probe.name_of(given), meaning)


def _split_spellings(probe: Probe, key: Any) -> Iterator[Finding]:
    if (
        aliases(key)
        and probe.type_of(key) == "VARCHAR"
        and spelling.split_spellings(probe.distinct(key).dropna())
    ):
        [values] = probe.values([key], end="GROUP BY ALL")
        if alike := spelling.split_spellings(values.dropna()):
            # A query's groups are not followed one by one, so no later choice among them clears this.
            yield replace(wording.spellings_grouped_apart(values.name, alike), kind="spelling")
