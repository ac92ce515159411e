"""What a change of type loses. Each check gives the rows that it befell, or None."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api import types

from contextfields.column_names import is_amount, is_label
from rlm.rowchecks import wording
from rlm.rowchecks.checks import order, spelling
from rlm.rowchecks.checks.series import as_mask
from rlm.rowchecks.checks.spelling import is_text
from rlm.rowchecks.checks.subjects import Conversion
from rlm.rowchecks.lineage import doubts
from rlm.rowchecks.traces import Concern, Operation

if TYPE_CHECKING:
    from rlm.rowchecks.traces import Mask

_BLANKS = ("", "n/a", "na", "n.a.", "null", "none", "nan", "nat", "<na>", "-", "--", "—", "?", "tbc", "tbd")
_BLANKS += ("unknown", "missing")  # type: ignore[assignment]


_DENIALS = ("n", "no", "false", "f", "0")
_PARSERS = ("astype", "to_numeric", "to_datetime", "to_timedelta", "floor", "trunc", "fix", "floordiv")
_MOST_APPLIED = 1_000_000


def is_blank(values: pd.Series[Any]) -> Mask:
    return (values.isna() | values.astype("str").str.strip().str.lower().isin(_BLANKS)).to_numpy(bool)


def nulled(before: pd.Series[Any], after: pd.Series[Any]) -> Mask | None:
    """The rows that had a real value and now have none, or None if there are none."""
    if not after.hasnans:
        return None
    lost = after.isna().to_numpy(copy=True)
    lost[lost] = ~is_blank(before[lost])
    return lost if lost.any() else None


def cut(before: pd.Series[Any], after: pd.Series[Any]) -> tuple[Mask, float] | None:
    """The rows that rounding would have taken the other way, and what the total fell by."""
    if types.is_integer_dtype(before) or types.is_bool_dtype(before) or is_text(before):
        return None
    was, now = _floats(before), _floats(after)
    fallen = np.abs(was - now) > 0.5
    return (fallen, float(np.nansum(was - now))) if fallen.any() else None


def values_made_null(change: Conversion) -> Iterator[Concern]:
    before, after = change.before, change.after
    is_parsed = _function(change) in _PARSERS or (order.meaning(before) and not is_text(after))
    if is_parsed and (lost := nulled(before, after)) is not None:
        yield change.concern(
            wording.values_made_null(*_affected(change, lost)), lost, column=str(before.name)
        )


def amounts_truncated(change: Conversion) -> Iterator[Concern]:
    if not (_truncates(change) and (found := cut(change.before, change.after))):
        return
    (which, loss), was = found, _floats(change.before)
    is_float_error = (
        np.nanmax(np.abs(was - was.round())) < 1e-6
    )  # All were meant to be whole, as 19.99 * 100 is.
    is_clear = is_amount(change.before.name) or is_float_error
    if is_clear or change.method == "astype":
        problem = wording.amounts_truncated(*_affected(change, which), loss)
        yield change.concern(problem, which, latent=not is_clear)


def type_too_narrow(change: Conversion) -> Iterator[Concern]:
    before, after, word = change.before, change.after, wording.too_few_digits
    if types.is_bool_dtype(after) and is_text(before):
        word, which = (
            wording.text_made_true,
            as_mask(before.astype("str").str.strip().str.lower().isin(_DENIALS)),
        )
    elif str(after.dtype).lower() in ("float32", "float16") and types.is_numeric_dtype(before):
        which = np.abs(_floats(before) - _floats(after)) >= 0.005
    elif types.is_integer_dtype(before) and types.is_integer_dtype(after) and after.dtype.itemsize < 8:  # type: ignore[union-attr]
        which = as_mask(before != after)
    else:
        return
    if which.any():
        yield change.concern(word(*_affected(change, which)), which)


def day_and_month_swapped(change: Conversion) -> Iterator[Concern]:
    """Find dates that were read month first where others show that the day comes first, or the reverse."""
    before, after, pattern = change.before, change.after, r"^\s*(\d\d?)[-/.](\d\d?)[-/.]\d{2,4}"
    if not is_text(before) or not types.is_datetime64_any_dtype(after):
        return
    if not before.iloc[:1000].astype("str").str.match(pattern).any():
        return
    codes, values = pd.factorize(before)
    parts = pd.Series(values).astype("str").str.extract(pattern).astype(float)
    day_first, month_first = order.is_day_first(pd.Series(values)), bool((parts[1] > 12).any())
    if day_first == month_first:
        return
    months = parts[int(day_first)].reindex(codes).to_numpy()
    if (swapped := np.abs(_floats(after.dt.month) - months) > 0).any():
        yield change.concern(wording.day_and_month_swapped(*_affected(change, swapped)), swapped)


def sign_stripped(change: Conversion) -> Iterator[Concern]:
    """Find negative amounts whose sign went with the other marks that were stripped."""
    before, after = change.before, change.after
    if is_label(before.name) or not (is_text(before) and is_text(after)) or order.meaning(after) != "numbers":
        return
    was, now = before.astype("str"), after.astype("str")
    negative = was.str.fullmatch(r"\s*(?:\(.*\d\.\d\d\s*\)|[$€£]?\s*-.*\d\.\d\d|.*\d\.\d\d-)\s*")
    if (which := as_mask(negative & now.str.fullmatch(r"\s*[\d,.]+\s*"))).any():
        yield change.concern(wording.sign_stripped(which.sum(), before.name, before[which].iloc[:1]), which)


def spellings_treated_differently(change: Conversion) -> Iterator[Concern]:
    """Find spellings of one value to which the code's own function gave different results."""
    values, result = change.before, change.after
    if (
        not change.call.returned
        or not is_text(values)
        or len(values) > _MOST_APPLIED
        or order.meaning(values)
    ):
        return
    alike = spelling.split_spellings(spelling.distinct(values))
    firsts = (values.isin(alike) & ~values.duplicated()).to_numpy()
    outcomes = spelling.folded(result[firsts]).fillna("").groupby(spelling.folded(values[firsts]).to_numpy())
    if len(split := values[firsts][(outcomes.transform("nunique") > 1).to_numpy()]):
        found = wording.spellings_treated_differently(values.name, split)
        operation = Operation("function", len(values), len(values))
        yield doubts.about(operation, found, change.rows, as_mask(values.isin(split)))


def _function(change: Conversion) -> str:
    """The name of the method, or of the function that `apply` was given."""
    return (
        getattr(change.call.option(0, "func"), "__name__", "") if change.method == "apply" else change.method
    )


def _truncates(change: Conversion) -> bool:
    if change.method == "floordiv":
        return change.call.args[0].is_literal and change.call.args[0].value == 1
    if change.method == "astype":
        return types.is_integer_dtype(change.after)
    return _function(change) in ("int", "floor", "trunc", "fix")


def _affected(change: Conversion, which: Mask) -> tuple[int, object, list[Any]]:
    """How many rows, of which column, and a few of their old values."""
    return int(which.sum()), change.before.name, spelling.some(change.before[which])


def _floats(values: pd.Series[Any]) -> Any:
    return values.to_numpy(float, na_value=np.nan)
