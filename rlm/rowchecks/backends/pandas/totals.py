"""Operations that make one figure of many rows. This is where a repeated or a skipped row is noticed."""

from __future__ import annotations

import numbers
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api import types

from contextfields.column_names import is_label, unit_column
from contextfields.provenance.citing import same
from rlm.rowchecks.backends.pandas import empty_sums
from rlm.rowchecks.backends.pandas.columns import columns_of, has_column, is_vector, listed_keys, rows_of
from rlm.rowchecks.checks import order, spelling, units
from rlm.rowchecks.checks.amounts import figure, named
from rlm.rowchecks.lineage import doubts, row_links, tables
from rlm.rowchecks.tracing import python_rules
from rlm.rowchecks.tracing.calls import Call
from rlm.rowchecks.tracing.traces import (
    NO_FACTS,
    Concern,
    Fact,
    Facts,
    Operation,
    RowLink,
    Rows,
    Side,
    Trace,
    TracedValue,
    Used,
    facts_of,
    unchecked,
    without,
)

if TYPE_CHECKING:
    from rlm.rowchecks.tracing.traces import Positions

SYNONYMS = {
    "nansum": "sum", "fsum": "sum", "dot": "sum", "average": "mean", "nanmean": "mean", "len": "size",
    "shape": "size", "count_nonzero": "sum", "amax": "max", "amin": "min", "nanmax": "max", "nanmin": "min",
}  # fmt: skip
METHODS = (
    *SYNONYMS, "sum", "mean", "median", "count", "size", "min", "max", "nunique", "std", "var", "quantile",
    "prod", "any", "all", "idxmax", "idxmin", "argmax", "argmin", "is_unique", "is_monotonic_increasing",
    "empty", "first", "last",
)  # fmt: skip
_MOST_COMPARED = 50_000
_AVERAGES = ("mean", "median")


def reduced(call: Call, how: str) -> Trace:
    source, result, how = call.receiver, call.result, SYNONYMS.get(how, how)
    rows, given = rows_of(source), facts_of(call.given)
    operation = Operation("count" if how in ("size", "empty") else how, rows.count, 1)
    if how in ("size", "empty"):
        whole = TracedValue(
            pd.Series(index=pd.RangeIndex(rows.count), dtype=object), Trace(source.trace.facts, {}, rows)
        )
        return Trace(judged(whole, how) | given | {operation, Used(rows)})
    found = {
        key: judged(one, how) | {_used(one, how, result if key is None else None)}
        for key, one in columns_of(source).items()
        if not isinstance(result, pd.Series) or key is None or key in result.index
    }
    facts = NO_FACTS.union(given, [operation], *found.values())
    if not found:  # No column is left to carry the table's facts.
        facts |= source.trace.facts
    if call.option(None, "min_count"):  # A sum of no values is then null, and not 0.
        facts = without(facts, "no values")
    if not is_vector(result):
        return Trace(facts)
    return Trace(NO_FACTS, {None: facts}, Rows(len(result), (RowLink(rows),), lost=True, grouped=True))


def _used(source: TracedValue, how: str, result: Any) -> Used:
    """A sum does not use the rows that have no value."""
    rows, values = rows_of(source), source.value
    if how == "sum" and values.hasnans:
        rows = row_links.kept(rows, values.notna().to_numpy(), "without a value")
    is_figure = how == "sum" and isinstance(result, numbers.Number) and not types.is_bool_dtype(values)
    return Used(rows, str(values.name or ""), how == "sum", float(result) if is_figure else None)


def aggregated(call: Call) -> Trace:
    """`agg` with a list or a dict of functions, and `describe`."""
    source, plan = call.receiver, call.option(0, "func") if call.name != "describe" else ["mean"]
    rows, facts = rows_of(source), set[Fact]()
    for key, one in columns_of(source).items():
        wanted = plan.get(key, list(plan.values()) if key is None else []) if isinstance(plan, dict) else plan
        for how in (getattr(each, "__name__", each) for each in listed_keys(wanted)):
            facts |= judged(one, SYNONYMS.get(how, how)) | {
                Used(rows, str(one.value.name or ""), how == "sum")
            }
    facts |= call.results | {Operation("agg", rows.count, len(call.result))}
    return Trace(frozenset(facts), {}, Rows(len(call.result), (RowLink(rows),), lost=True, grouped=True))


def judged(source: TracedValue, how: str, groups: Positions | None = None) -> Facts:
    """The facts of one figure over a Series, or of one for each group."""
    values, rows = source.value, rows_of(source)
    is_count = how in ("count", "size") or (how in ("sum", *_AVERAGES) and types.is_bool_dtype(values))
    is_total = is_count or how in ("sum", *_AVERAGES)
    held = source.trace.everything
    held = doubts.settled(held, rows) if groups is None else doubts.narrowed(held, rows)
    facts: set[Fact] = set()
    for fact in held:
        if isinstance(fact, Side):
            is_own = fact in source.trace.values
            is_lost = fact.suspect and rows.lost
            if is_total and (
                (fact.suspect or (fact.counts and how == "count")) if is_count else is_own or is_lost
            ):
                facts.update(_repeats(fact, source, "count" if is_count else how, groups))
        elif isinstance(fact, Concern) and fact.latent:
            if (how == "sum" and not is_count) or (
                is_total and (fact.kind == "other" or fact.operation.name == "lookup")
            ):
                facts.add(replace(fact, latent=False))
        else:
            facts.add(fact)
    kept = frozenset(facts) if how in ("first", "last") else without(facts, "sorted")
    if rows.grouped and how == "sum" and not is_count:  # The parts of a group come together again.
        kept = without(kept, "split")
    if not is_total:
        kept = without(kept, "twice")
    if (
        rows.grouped and groups is None and (how != "sum" or is_count)
    ):  # It is about the groups that there are.
        kept = doubts.about_groups(kept)
    kept |= _mixed_units(values, rows, groups) if how in ("sum", "mean") and not is_count else NO_FACTS
    kept |= empty_sums.concerns(values, rows, groups) if how == "sum" and not is_count else NO_FACTS
    return kept | _of_values(values, how, is_grouped=groups is not None)


def _mixed_units(values: pd.Series[Any], rows: Rows, groups: Positions | None) -> Facts:
    """Only of amounts that are as they were loaded."""
    for root in row_links.ancestry([rows]):
        if not (table := tables.table_of(root)) or not has_column(table.frame, values.name):
            continue
        name = unit_column(values.name, table.frame.columns)
        if name and (held := _beside(values, rows, root, table.frame[[values.name, name]])) is not None:
            kinds, real = held
            text = units.mixed(values.name, kinds, None if groups is None else groups[real])
            operation = Operation("total", len(values), 1 if groups is None else int(groups.max()) + 1)
            return frozenset({Concern(operation, "units", f"{operation} {text}")} if text else ())
    return NO_FACTS


def _beside(
    values: pd.Series[Any], rows: Rows, root: Rows, loaded: pd.DataFrame
) -> tuple[pd.Series[Any], Any] | None:
    """If `loaded`'s first column holds these values: its second for these rows, and which rows have one."""
    real: Any = slice(None)
    if rows is not root:
        if (places := row_links.origins(rows, root)) is None:
            return None
        loaded = loaded.iloc[places[real := places >= 0]]
    stride = max(len(loaded) // _MOST_COMPARED, 1)
    is_same = same(loaded.iloc[::stride, 0], values.iloc[real].iloc[::stride])
    return (loaded.iloc[:, 1], real) if is_same else None


def _of_values(values: pd.Series[Any], how: str, *, is_grouped: bool) -> Facts:
    if not len(values):
        is_test = how.startswith(("all", "is_")) or (how in ("any", "sum") and types.is_bool_dtype(values))
        return frozenset({python_rules.vacuous()} if is_test and not is_grouped else ())
    operation = Operation(how, len(values), 1)
    if how in ("min", "max", "idxmin", "idxmax"):
        kind = order.sorts_wrongly(values, "" if is_grouped else how[-3:])
        if kind == "dates" or (kind and not is_label(values.name)):
            text = f"{operation} compared {named(values.name)} as text, though it holds {kind}"
            return frozenset({Concern(operation, "order", text)})
    if how in ("sum", "mean", "min", "max", "std") and (text := units.stand_ins(values)):
        return frozenset({Concern(operation, "units", f"{operation} {text}")})
    is_distinct = how == "nunique" and not is_grouped and spelling.is_text(values)
    if is_distinct and (alike := spelling.split_spellings(spelling.distinct(values))):
        text = f"{operation} counted spellings of one value apart in {named(values.name)}: "
        return frozenset({Concern(operation, "spelling", text + spelling.examples(alike, 4))})
    return NO_FACTS


def _repeats(side: Side, source: TracedValue, how: str, groups: Positions | None) -> Facts:
    values = source.value
    if (places := row_links.origins(rows_of(source), side.rows)) is None:
        return frozenset(
            {unchecked("a total over rows that were joined and then reshaped")} if side.suspect else ()
        )
    origin = np.where(places < 0, -1, side.positions[places].astype(np.int64))
    within = origin if groups is None or side.suspect else origin * (int(groups.max()) + 2) + groups
    again = pd.Series(within).duplicated().to_numpy() & (origin >= 0)
    if how == "count":
        again &= values.to_numpy(bool, na_value=False) if types.is_bool_dtype(values) else True
        effect = f"the count rose by {again.sum():,}" if again.any() else ""
    else:
        effect = _effect(values.rename(side.column or values.name), again, how, groups)
    concern = Concern(side.join, "repeats", f"{side.join} {side.cause}; {effect}")
    if groups is not None:  # One group may be picked that it does not touch.
        concern = replace(concern, rows=source.trace.rows, positions=row_links.compact(np.flatnonzero(again)))
    return frozenset({concern} if effect else ())


def _effect(values: pd.Series[Any], again: Any, how: str, groups: Positions | None) -> str:
    if not again.any() or spelling.is_text(values) or values.dtype.kind in "mM":
        return ""
    amounts, name = pd.Series(values.to_numpy(float, na_value=np.nan)), named(values.name)
    if how == "sum":
        excess = amounts[again].sum()
        return (
            f"the sum of {name} {'rose' if excess > 0 else 'fell'} by {figure(abs(excess))}" if excess else ""
        )
    keys = np.zeros(len(values)) if groups is None else groups
    got, right = (one.groupby(keys).agg(how) for one in (amounts, amounts.mask(again)))
    worst: Any = (got - right).abs().fillna(0).idxmax()
    if not abs(got[worst] - right[worst]) > 1e-9 * abs(got[worst]):
        return ""
    return f"a {how} of {name} is {figure(got[worst])}, and {figure(right[worst])} with each row once"
