"""Operations that make one figure of many rows. This is where a repeated or a skipped row is noticed."""

from __future__ import annotations

import numbers
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api import types

from rlm.rowchecks import wording
from rlm.rowchecks.backends.pandas.columns import columns_of, is_vector, listed_keys, rows_of
from rlm.rowchecks.calls import Call
from rlm.rowchecks.checks import spelling
from rlm.rowchecks.checks.subjects import Total
from rlm.rowchecks.checks.table import concerns_about
from rlm.rowchecks.findings import Finding
from rlm.rowchecks.lineage import doubts, row_links
from rlm.rowchecks.traces import (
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
    from rlm.rowchecks.traces import Positions

SYNONYMS = {
    "nansum": "sum", "fsum": "sum", "dot": "sum", "average": "mean", "nanmean": "mean", "len": "size",
    "shape": "size", "count_nonzero": "sum", "amax": "max", "amin": "min", "nanmax": "max", "nanmin": "min",
}  # fmt: skip
METHODS = (
    *SYNONYMS, "sum", "mean", "median", "count", "size", "min", "max", "nunique", "std", "var", "quantile",
    "prod", "any", "all", "idxmax", "idxmin", "argmax", "argmin", "is_unique", "is_monotonic_increasing",
    "empty", "first", "last",
)  # fmt: skip
_AVERAGES = ("mean", "median")


def reduced(call: Call) -> Trace:
    """The rule for one of METHODS."""
    source, result, how = call.receiver, call.result, SYNONYMS.get(call.name, call.name)
    rows, given = rows_of(source), facts_of(call.given)
    operation = Operation("count" if how in ("size", "empty") else how, rows.count, 1)
    if how in ("size", "empty"):
        whole = TracedValue(
            pd.Series(index=pd.RangeIndex(rows.count), dtype=object), Trace(source.trace.facts, {}, rows)
        )
        return Trace(judged(whole, how) | given | {operation, Used(rows)})
    found = {
        key: judged(column, how) | {_used(column, how, result if key is None else None)}
        for key, column in columns_of(source).items()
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
    """The rows that a figure used. A sum does not use those that have no value."""
    rows, values = rows_of(source), source.value
    if how == "sum" and values.hasnans:
        rows = row_links.kept(rows, values.notna().to_numpy(), "without a value")
    is_figure = how == "sum" and isinstance(result, numbers.Number) and not types.is_bool_dtype(values)
    return Used(rows, str(values.name or ""), how == "sum", float(result) if is_figure else None)


def aggregated(call: Call) -> Trace:
    """The rule for `describe`, and for `agg` with a list or a dict of functions."""
    source, plan = call.receiver, call.option(0, "func") if call.name != "describe" else ["mean"]
    rows, facts = rows_of(source), set[Fact]()
    for key, column in columns_of(source).items():
        wanted = plan.get(key, list(plan.values()) if key is None else []) if isinstance(plan, dict) else plan
        for how in (getattr(function, "__name__", function) for function in listed_keys(wanted)):
            facts |= judged(column, SYNONYMS.get(how, how)) | {
                Used(rows, str(column.value.name or ""), how == "sum")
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
    if rows.grouped and groups is None and (how != "sum" or is_count):
        kept = doubts.about_groups(kept)  # The figure is about the groups that there are.
    found = concerns_about(Total(how, Operation(how, len(values), 1), rows, values, groups))
    return kept | (doubts.settled(found, rows) if groups is None else found)


def _repeats(side: Side, source: TracedValue, how: str, groups: Positions | None) -> Facts:
    """Work out what the rows that a join repeated did to a total."""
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
        found = wording.count_of_repeats(side.cause, again.sum()) if again.any() else None
    else:
        found = _effect(side.cause, values.rename(side.column or values.name), again, how, groups)
    if found is None:
        return NO_FACTS
    if groups is None:
        return frozenset({Concern(side.join, found)})
    # The code may yet pick one group that the repeats do not touch.
    return frozenset({Concern(side.join, found, source.trace.rows, doubts.positions_of(again))})


def _effect(
    cause: Finding, values: pd.Series[Any], again: Any, how: str, groups: Positions | None
) -> Finding | None:
    if not again.any() or spelling.is_text(values) or values.dtype.kind in "mM":
        return None
    amounts = pd.Series(values.to_numpy(float, na_value=np.nan))
    if how == "sum":
        excess = amounts[again].sum()
        return wording.sum_of_repeats(cause, values.name, excess) if excess else None
    keys = np.zeros(len(values)) if groups is None else groups
    got, right = (version.groupby(keys).agg(how) for version in (amounts, amounts.mask(again)))
    worst: Any = (got - right).abs().fillna(0).idxmax()
    if not abs(got[worst] - right[worst]) > 1e-9 * abs(got[worst]):
        return None
    return wording.average_of_repeats(cause, f"a {how}", values.name, got[worst], right[worst])
