"""The checks on pandas' comparisons. They read the call, and `filters` judges the values."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd
from pandas.api import types

from rlm.rowchecks.checks import filters, spelling
from rlm.rowchecks.checks.series import has_column
from rlm.rowchecks.checks.subjects import Comparison
from rlm.rowchecks.lineage import row_links, tables
from rlm.rowchecks.traces import Concern

_MOST_SPELLINGS = 100
_ANCHORS = {"contains": "{}", "endswith": "(?:{})$", "fullmatch": "^(?:{})$"}


def bounds(test: Comparison) -> Iterator[Concern]:
    limits = [(test.method, test.other.value)]
    if test.method == "between":
        is_closed = test.call.option(2, "inclusive", "both") in ("both", "right")
        limits = [("ge", test.other.value), ("le" if is_closed else "lt", test.call.option(1, "right"))]
    for comparison, limit in limits:
        yield from _concerns(test, filters.bound(test.values, comparison, limit))


def equality(test: Comparison) -> Iterator[Concern]:
    values, other, is_denial = test.values, test.other.value, test.method == "ne"
    if types.is_datetime64_any_dtype(values):
        yield from _concerns(test, filters.bound(values, "le", other))
    elif isinstance(other, pd.Series):
        yield from _concerns(test, filters.pairs(values, other, test.matches if is_denial else ~test.matches))
    elif test.other.is_literal:
        yield from _literals(test, [other], may_be_empty=is_denial)


def membership(test: Comparison) -> Iterator[Concern]:
    if not isinstance(given := test.other.value, Collection):
        return
    wanted = given if isinstance(given, pd.Series) else pd.Series(list(given))
    if test.other.is_literal:
        yield from _literals(test, wanted.tolist(), may_be_empty=len(wanted) > filters.FEW)
    else:
        yield from _concerns(test, filters.members(test.values, ~test.matches, wanted))


def patterns(test: Comparison) -> Iterator[Concern]:
    call, pattern = test.call, test.other.value
    if call.receiver.via != "str" or not isinstance(pattern, str) or not test.other.is_literal:
        return
    if call.option(None, "case") is False or "flags" in call.kwargs:
        return
    is_plain = test.method in ("startswith", "endswith") or call.option(None, "regex") is False
    if is_plain or not filters.has_character_classes(pattern):
        expression = _ANCHORS.get(test.method, "^(?:{})").format(re.escape(pattern) if is_plain else pattern)
        yield from _concerns(test, filters.pattern(test.values, ~test.matches, pattern, expression))


def _concerns(test: Comparison, found: filters.Found) -> Iterator[Concern]:
    for problem, which in found:
        missed = spelling.distinct(test.values[which]) if problem.kind == "spelling" else pd.Series()
        yield test.concern(problem, which, spellings=tuple(missed.iloc[:_MOST_SPELLINGS]))


def _literals(test: Comparison, wanted: list[Any], *, may_be_empty: bool) -> Iterator[Concern]:
    yield from (misspelt := list(_concerns(test, filters.literals(test.values, wanted))))
    if misspelt or may_be_empty or test.matches.any():
        return
    if filters.is_about_text(test.values, wanted) and not _is_in_whole_table(test, wanted):
        yield test.concern(filters.nothing(test.values, wanted))


def _is_in_whole_table(test: Comparison, wanted: list[Any]) -> bool:
    """Whether a wanted value is a real one, which this part of the table happens to lack."""
    name, wholes = test.values.name, map(tables.table_of, row_links.ancestry([test.rows]))
    columns = (whole.frame[name] for whole in wholes if whole and has_column(whole.frame, name))
    return any(len(values) != len(test.values) and values.isin(wanted).any() for values in columns)
