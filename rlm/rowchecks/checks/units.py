"""Values that cannot be added up as they stand: those in several units, and stand-ins for no value."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import pandas as pd

from contextfields.support.kinds import holds_numbers
from contextfields.support.shape import counted
from rlm.rowchecks.checks import spelling
from rlm.rowchecks.checks.amounts import named

_SAMPLE = 100_000
_NINES = (999, 9_999, 99_999, 999_999, 9_999_999)


def mixed(amount: Hashable, units: pd.Series[Any], groups: Any) -> str:
    if not spelling.is_text(units):
        return ""
    if groups is None and len(units) > _SAMPLE and (text := mixed(amount, units.iloc[:_SAMPLE], None)):
        return text
    if len(held := units.dropna().unique() if units.hasnans else units.unique()) < 2:
        return ""
    kinds = pd.factorize(spelling.folded(pd.Series(held)))[0]
    if not kinds.any():
        return ""
    if groups is not None:
        codes = pd.factorize(units)[0]
        real = (codes >= 0) & (groups >= 0)
        if not pd.Series(kinds[codes[real]]).groupby(groups[real]).nunique().gt(1).any():
            return ""
    return f"added up {named(amount)} across values of {named(units.name)}: {spelling.examples(held)}"


def _is_far(values: pd.Series[Any], end: float, sign: int) -> bool:
    return not ((sign * values >= sign * end / 10) & (values != end)).any()


def stand_ins(values: pd.Series[Any]) -> str:
    """Such as -999, where it is far beyond every other value."""
    if not holds_numbers(values.dtype) or values.dtype.kind == "u" or len(values) < 10:
        return ""
    for sign, end in ((-1, values.min()), (1, values.max())):
        if pd.isna(end) or sign * end not in _NINES[sign > 0 :]:
            continue
        is_far = _is_far(values.iloc[:_SAMPLE], end, sign) and _is_far(values, end, sign)
        if is_far and (count := int((values == end).sum())) < values.count():
            held = counted(count, "row")
            return f"took in {held} where {named(values.name)} is {end:.0f}, a likely stand-in for none"
    return ""
