"""Tests of each row that miss what they were meant to find."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from contextfields.notes import quoted
from contextfields.support.shape import counted
from rlm.rowchecks.checks import keys, order, spelling
from rlm.rowchecks.checks.amounts import named
from rlm.rowchecks.tracing.traces import Kind

Found = Iterator[tuple[Kind, str, Any]]
"""The kind of a concern, its words, and a mask of the rows in doubt if there is one."""
FEW = 3
"""A longer list of values that match nothing is taken for a watch list."""


def bound(values: pd.Series[Any], comparison: str, limit: Any) -> Found:
    name = named(values.name)
    if found := order.misordered(values, comparison, limit):
        kind, wrong = found
        text = f"compared {name} as text, though it holds {kind}, and so got {_rows(wrong)} wrong"
        yield "order", f"{text}, such as {spelling.some(values[wrong])}", wrong
    elif comparison in ("le", "gt") and (later := order.rest_of_day(values, limit)) is not None:
        day = "each day" if isinstance(limit, pd.Series) else quoted(str(limit)[:10])
        yield "order", f"took {day} to end at 00:00, though {name} is later that day in {_rows(later)}", later


def literals(values: pd.Series[Any], wanted: list[Any]) -> Found:
    if not is_about_text(values, wanted):
        return
    if others := spelling.other_spellings(spelling.distinct(values), wanted):
        missed = values.isin(others).to_numpy(bool)
        kind = _other_kind(others[0], wanted[0])
        text = f"looked for {spelling.examples(wanted)} in {named(values.name)}, and missed {_rows(missed)}"
        yield "spelling", f"{text} written as {kind}{spelling.examples(others)}", missed


def _other_kind(held: object, wanted: object) -> str:
    if isinstance(held, str):
        return "" if isinstance(wanted, str) else "text, "
    return "dates, " if isinstance(held, datetime.date) else "numbers, "


def is_about_text(values: pd.Series[Any], wanted: list[Any]) -> bool:
    is_time = types.is_datetime64_any_dtype(values) or isinstance(values.dtype, pd.PeriodDtype)
    texts = [one for one in wanted if isinstance(one, str)]
    return bool(wanted) and not is_time and "" not in texts and (bool(texts) or spelling.is_text(values))


def nothing(values: pd.Series[Any], wanted: list[Any]) -> Found:
    held = spelling.examples(spelling.distinct(values), 6)
    yield "nothing", f"found no {spelling.examples(wanted)} in {named(values.name)}, which holds {held}", None


def pattern(values: pd.Series[Any], unmatched: Any, shown: str, expression: str) -> Found:
    if others := spelling.missed_by_case(spelling.distinct(values[unmatched]), expression):
        missed = values.isin(others).to_numpy(bool)
        text = f"looked for {quoted(shown)} in {named(values.name)}, and missed {_rows(missed)}"
        yield "spelling", f"{text} in another case, such as {spelling.examples(others)}", missed


def tests_form(expression: str) -> bool:
    """A pattern with classes of characters means its case."""
    return bool(re.search(r"[\[\\]", expression))


def members(values: pd.Series[Any], unmatched: Any, wanted: pd.Series[Any]) -> Found:
    if keys.may_miss([values], [wanted]) and (misses := keys.near_misses([values[unmatched]], [wanted])):
        lost = np.array(unmatched)
        lost[unmatched] = misses.found
        yield "keys", misses.told(int(lost.sum()), ""), lost


def pairs(values: pd.Series[Any], others: pd.Series[Any], differ: Any) -> Found:
    if not differ.any() or len(others) != len(values) or not spelling.is_text(values):
        return
    ours, theirs = (spelling.folded(one[differ].reset_index(drop=True)) for one in (values, others))
    alike = np.array(differ)
    alike[differ] = (ours == theirs).to_numpy(bool)
    if alike.any():
        pair = " and ".join(quoted(one[alike].iloc[0]) for one in (values, others))
        yield "spelling", f"told apart two spellings of one value in {_rows(alike)}, such as {pair}", alike


def _rows(which: Any) -> str:
    return counted(int(which.sum()), "row")
