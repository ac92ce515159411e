"""Operations that test each row."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from rlm.rowchecks.backends.pandas.columns import as_mask, has_column
from rlm.rowchecks.checks import filters, order, spelling
from rlm.rowchecks.checks.amounts import named
from rlm.rowchecks.lineage import doubts, row_links, tables
from rlm.rowchecks.tracing.calls import Call
from rlm.rowchecks.tracing.traces import (
    NO_FACTS,
    Concern,
    Fact,
    Facts,
    Mark,
    Operation,
    Rows,
    Side,
    TracedValue,
    concerns_in,
    recast,
    without,
)

METHODS = (*order.COMPARISONS, "between", "isin", "contains", "startswith", "endswith", "match", "fullmatch")
_MOST_APPLIED = 1_000_000


def compared(call: Call, facts: Facts, rows: Rows) -> Facts:
    values, matches = call.receiver.value, as_mask(call.result)
    operation = Operation("comparison", len(values), int(np.count_nonzero(matches)))
    found: set[Fact] = {one for one in facts if not isinstance(one, Side) or one.suspect}
    for kind, text, which in _examined(call, values, matches):
        if which is None:
            found.add(Concern(operation, kind, f"{operation} {text}"))
        else:
            missed = tuple(spelling.distinct(values[which]).iloc[:100]) if kind == "spelling" else ()
            found.add(doubts.about(operation, kind, text, rows, which, spellings=missed))
    if call.name == "eq" and call.args and isinstance(sought := call.args[0].value, str):
        found.add(Mark("looked for", sought))
    if call.name in ("lt", "le", "gt", "ge") and call.args and isinstance(call.args[0].value, pd.Series):
        found.update(Mark("limit", str(one.value.name)) for one in (call.receiver, call.args[0]))
    return without(found, "cut") if call.name in ("eq", "ne") else frozenset(found)


def told_apart(call: Call, rows: Rows) -> Facts:
    """The step's own function gave spellings of one value different results."""
    values, result = call.receiver.value, call.result
    if (
        not call.returned
        or not spelling.is_text(values)
        or len(values) > _MOST_APPLIED
        or order.meaning(values)
    ):
        return NO_FACTS
    firsts = (
        values.isin(spelling.split_spellings(spelling.distinct(values))) & ~values.duplicated()
    ).to_numpy()
    outcomes = spelling.folded(result[firsts]).fillna("").groupby(spelling.folded(values[firsts]).to_numpy())
    if (split := values[firsts][(outcomes.transform("nunique") > 1).to_numpy()]).empty:
        return NO_FACTS
    text = (
        f"treated spellings of one {named(values.name, 'value')} differently: {spelling.examples(split, 4)}"
    )
    operation = Operation("function", len(values), len(values))
    return frozenset({doubts.about(operation, "spelling", text, rows, as_mask(values.isin(split)))})


def combined(call: Call, facts: Facts, rows: Rows) -> Facts:
    """`&` and `|`. A doubt about one test matters only in the rows that the other leaves open."""
    left, right = call.receiver, call.args[0]
    if not all(getattr(one.value, "shape", None) == call.result.shape for one in (left, right)):
        return facts
    found = facts - left.trace.values - right.trace.values
    for one, other in ((left, right), (right, left)):
        if not concerns_in(one.trace.values):
            found |= one.trace.values
            continue
        matter = as_mask(other.value) == (call.name == "and")
        for concern in concerns_in(other.trace.values) if call.name == "and" else ():
            doubted = doubts.marked(concern, rows)
            matter = matter | (True if doubted is None else doubted)
        found |= doubts.narrowed(one.trace.values, rows, matter)
    if call.name == "and":
        return recast(found, "nothing", kind="spelling")
    return without(found, "nothing") if as_mask(call.result).any() else found


def negated(facts: Facts) -> Facts:
    return without(
        (one for one in facts if not (isinstance(one, Mark) and one.kind == "nulls seen")), "nothing"
    )


def nulls_tested(source: TracedValue, facts: Facts) -> Facts:
    table = source.value
    names = [
        *(table.columns if table.ndim == 2 else [table.name]),
        *(one.column for one in concerns_in(facts, "lost")),
    ]
    return facts | {Mark("nulls seen", str(name)) for name in names}


def _examined(call: Call, values: pd.Series[Any], matches: Any) -> filters.Found:
    given = call.argument(0, "other", "values", "pat", "left")
    if given is None or not len(values):
        return
    if call.name == "between":
        is_closed = call.option(2, "inclusive", "both") in ("both", "right")
        yield from filters.bound(values, "ge", given.value)
        yield from filters.bound(values, "le" if is_closed else "lt", call.option(1, "right"))
    elif call.name in ("lt", "le", "gt", "ge"):
        yield from filters.bound(values, call.name, given.value)
    elif call.name == "isin" and isinstance(given.value, Collection):
        wanted = given.value if isinstance(given.value, pd.Series) else pd.Series(list(given.value))
        if given.is_literal:
            yield from _literals(call.receiver, wanted.tolist(), matches.any() or len(wanted) > filters.FEW)
        else:
            yield from filters.members(values, ~matches, wanted)
    elif call.name not in ("eq", "ne"):
        yield from _pattern(call, values, given, matches)
    elif types.is_datetime64_any_dtype(values):
        yield from filters.bound(values, "le", given.value)
    elif isinstance(given.value, pd.Series):
        yield from filters.pairs(values, given.value, matches if call.name == "ne" else ~matches)
    elif given.is_literal:
        yield from _literals(call.receiver, [given.value], call.name == "ne" or matches.any())


def _literals(source: TracedValue, wanted: list[Any], may_be_empty: bool) -> filters.Found:
    yield from (found := list(filters.literals(source.value, wanted)))
    is_empty = not (found or may_be_empty) and filters.is_about_text(source.value, wanted)
    if is_empty and not _is_in_whole(source, wanted):
        yield from filters.nothing(source.value, wanted)


def _is_in_whole(source: TracedValue, wanted: list[Any]) -> bool:
    """The value is a real one, which this part of the table happens to lack."""
    name, rows = source.value.name, source.trace.rows
    wholes = (tables.table_of(one) for one in row_links.ancestry([rows] if rows else []))
    columns = (whole.frame[name] for whole in wholes if whole and has_column(whole.frame, name))
    return any(len(values) != len(source.value) and values.isin(wanted).any() for values in columns)


def _pattern(call: Call, values: pd.Series[Any], given: TracedValue, matches: Any) -> filters.Found:
    pattern = given.value
    if call.receiver.via != "str" or not isinstance(pattern, str) or not given.is_literal:
        return
    if call.option(None, "case") is False or "flags" in call.kwargs:
        return
    is_plain = call.name in ("startswith", "endswith") or call.option(None, "regex") is False
    if is_plain or not filters.tests_form(pattern):
        form = {"contains": "{}", "endswith": "(?:{})$", "fullmatch": "^(?:{})$"}.get(call.name, "^(?:{})")
        yield from filters.pattern(
            values, ~matches, pattern, form.format(re.escape(pattern) if is_plain else pattern)
        )
