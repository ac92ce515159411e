"""What a change of type loses. Each check gives the rows that it befell, or None."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api import types

from rlm.rowchecks.checks import order
from rlm.rowchecks.checks.spelling import is_text

if TYPE_CHECKING:
    from rlm.rowchecks.tracing.traces import Mask

_BLANKS = ("", "n/a", "na", "n.a.", "null", "none", "nan", "nat", "<na>", "-", "--", "—", "?", "tbc", "tbd")
_BLANKS += ("unknown", "missing")  # type: ignore[assignment]


def is_blank(values: pd.Series[Any]) -> Mask:
    return (values.isna() | values.astype("str").str.strip().str.lower().isin(_BLANKS)).to_numpy(bool)


def nulled(before: pd.Series[Any], after: pd.Series[Any]) -> Mask | None:
    if not after.hasnans:
        return None
    lost = after.isna().to_numpy(copy=True)
    lost[lost] = ~is_blank(before[lost])
    return _any(lost)


def cut(before: pd.Series[Any], after: pd.Series[Any]) -> tuple[Mask, float] | None:
    """Those that rounding would have taken the other way, and what the total fell by."""
    if types.is_integer_dtype(before) or types.is_bool_dtype(before) or is_text(before):
        return None
    was, now = (one.to_numpy(float, na_value=np.nan) for one in (before, after))
    fallen = np.abs(was - now) > 0.5
    return (fallen, float(np.nansum(was - now))) if fallen.any() else None


def is_float_error(before: pd.Series[Any]) -> bool:
    """They were all meant to be whole, as 19.99 * 100 is."""
    values = before.to_numpy(float, na_value=np.nan)
    return bool(np.nanmax(np.abs(values - values.round())) < 1e-6)


def blurred(before: pd.Series[Any], after: pd.Series[Any]) -> Mask | None:
    """By a float type with too few digits."""
    was = before.to_numpy(float, na_value=np.nan)
    return _any(np.abs(was - after.to_numpy(float, na_value=np.nan)) >= 0.005)


def overflowed(before: pd.Series[Any], after: pd.Series[Any]) -> Mask | None:
    return _any((before != after).fillna(False).to_numpy(bool))


def denials(before: pd.Series[Any]) -> Mask | None:
    """Any text is true, even "no"."""
    return _any(
        before.astype("str").str.strip().str.lower().isin(("n", "no", "false", "f", "0")).to_numpy(bool)
    )


def swapped(before: pd.Series[Any], after: pd.Series[Any]) -> Mask | None:
    """Dates read month first where others show that the day comes first, or the reverse."""
    pattern = r"^\s*(\d\d?)[-/.](\d\d?)[-/.]\d{2,4}"
    if not is_text(before) or not types.is_datetime64_any_dtype(after):
        return None
    if not before.iloc[:1000].astype("str").str.match(pattern).any():
        return None
    codes, values = pd.factorize(before)
    parts = pd.Series(values).astype("str").str.extract(pattern).astype(float)
    day_first, month_first = order.is_day_first(pd.Series(values)), bool((parts[1] > 12).any())
    if day_first == month_first:
        return None
    months = parts[int(day_first)].reindex(codes).to_numpy()
    return _any(np.abs(after.dt.month.to_numpy(float, na_value=np.nan) - months) > 0)


def unsigned(before: pd.Series[Any], after: pd.Series[Any]) -> Mask | None:
    """Negative amounts whose sign went with the other marks that were stripped."""
    if not (is_text(before) and is_text(after)) or order.meaning(after) != "numbers":
        return None
    was, now = before.astype("str"), after.astype("str")
    negative = was.str.fullmatch(r"\s*(?:\(.*\d\.\d\d\s*\)|[$€£]?\s*-.*\d\.\d\d|.*\d\.\d\d-)\s*")
    return _any((negative & now.str.fullmatch(r"\s*[\d,.]+\s*")).to_numpy(bool))


def _any(found: Mask) -> Mask | None:
    return found if found.any() else None
