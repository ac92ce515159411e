"""Tests of each row that miss what they were meant to find."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from rlm.rowchecks import wording
from rlm.rowchecks.checks import keys, order, spelling
from rlm.rowchecks.findings import Finding

Found = Iterator[tuple[Finding, Any]]
"""Each finding, with a mask of the rows in doubt."""
FEW = 3
"""A longer list of values that match nothing is taken for a watch list."""


def bound(values: pd.Series[Any], comparison: str, limit: Any) -> Found:
    """Judge a comparison with a limit, such as `values <= limit`."""
    if found := order.misordered(values, comparison, limit):
        meaning, wrong = found
        yield wording.compared_as_text(values.name, meaning, wrong.sum(), spelling.some(values[wrong])), wrong
    elif comparison in ("le", "gt") and (later := order.rest_of_day(values, limit)) is not None:
        day = [] if isinstance(limit, pd.Series) else [str(limit)[:10]]
        yield wording.day_cut_short(day, values.name, later.sum()), later


def literals(values: pd.Series[Any], wanted: list[Any]) -> Found:
    """Judge a search for values that the code wrote out."""
    if not is_about_text(values, wanted):
        return
    if others := spelling.other_spellings(spelling.distinct(values), wanted):
        missed, held_as = values.isin(others).to_numpy(bool), _other_type(others[0], wanted[0])
        yield wording.spellings_missed(wanted, values.name, missed.sum(), others, held_as), missed


def _other_type(held: object, wanted: object) -> str:
    if isinstance(held, str):
        return "" if isinstance(wanted, str) else "text"
    return "dates" if isinstance(held, datetime.date) else "numbers"


def is_about_text(values: pd.Series[Any], wanted: list[Any]) -> bool:
    is_time = types.is_datetime64_any_dtype(values) or isinstance(values.dtype, pd.PeriodDtype)
    texts = [value for value in wanted if isinstance(value, str)]
    return bool(wanted) and not is_time and "" not in texts and (bool(texts) or spelling.is_text(values))


def nothing(values: pd.Series[Any], wanted: list[Any]) -> Finding:
    return wording.nothing_matched(wanted, values.name, spelling.distinct(values))


def pattern(values: pd.Series[Any], unmatched: Any, shown: str, expression: str) -> Found:
    """Judge a search by pattern. `shown` is the pattern as written, and `expression` is it as a regex."""
    if others := spelling.missed_by_case(spelling.distinct(values[unmatched]), expression):
        missed = values.isin(others).to_numpy(bool)
        yield wording.other_case_missed([shown], values.name, missed.sum(), others), missed


def has_character_classes(expression: str) -> bool:
    """Whether a pattern has classes such as `[A-Z]`. Whoever writes those means their case."""
    return bool(re.search(r"[\[\\]", expression))


def members(values: pd.Series[Any], unmatched: Any, wanted: pd.Series[Any]) -> Found:
    """Judge a search for the values of another column."""
    if keys.may_miss([values], [wanted]) and (misses := keys.near_misses([values[unmatched]], [wanted])):
        lost = np.array(unmatched)
        lost[unmatched] = misses.found
        yield misses.finding(lost.sum()), lost


def pairs(values: pd.Series[Any], others: pd.Series[Any], differ: Any) -> Found:
    """Judge a comparison of two columns, row by row."""
    if not differ.any() or len(others) != len(values) or not spelling.is_text(values):
        return
    ours, theirs = (spelling.folded(side[differ].reset_index(drop=True)) for side in (values, others))
    alike = np.array(differ)
    alike[differ] = (ours == theirs).to_numpy(bool)
    if alike.any():
        pair = [side[alike].iloc[0] for side in (values, others)]
        yield wording.spellings_compared_unequal(alike.sum(), pair), alike
