"""Comparisons that do not mean what they seem to."""

from __future__ import annotations

import datetime
import operator
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd
from pandas.api import types

from contextfields.column_names import is_label
from rlm.rowchecks import wording
from rlm.rowchecks.checks.series import has_column
from rlm.rowchecks.checks.spelling import is_text
from rlm.rowchecks.checks.subjects import Selection, Total
from rlm.rowchecks.traces import Concern, Operation

if TYPE_CHECKING:
    from rlm.rowchecks.traces import Mask

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")
}
_NUMBER = r"\s*[-+(]?[$€£]?\s*\d[\d,]*(?:\.\d+)?\)?\s*"
_DATE = r"\s*(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4})"
_SAMPLE = 200
_MOST_PARSED = 100_000


def meaning(texts: pd.Series[Any]) -> str:
    """What the text mostly holds: "numbers", "dates", or "" for neither."""
    if not is_text(texts) or isinstance(texts.dtype, pd.CategoricalDtype):
        return ""
    sample = texts.iloc[: _SAMPLE * 10].dropna().iloc[:_SAMPLE].astype("str")
    sample = sample[sample.str.contains(r"\d")] if sample.str.contains(r"\d").mean() > 0.5 else sample
    if sample.str.fullmatch(_NUMBER).mean() > 0.8:
        return "numbers"
    return "dates" if sample.str.match(_DATE).mean() > 0.8 else ""


def as_meant(texts: pd.Series[Any], kind: str, like: pd.Series[Any] | None = None) -> pd.Series[Any]:
    """Read text as numbers or dates, with null where that fails.

    Day and month are in the order that `like` shows.
    """
    codes, values = pd.factorize(texts)
    plain = pd.Series(values[:_MOST_PARSED]).astype("str").str.strip()
    if kind == "numbers":
        read = pd.to_numeric(plain.str.replace(r"[$€£,)\s]", "", regex=True).str.replace("(", "-"), "coerce")
    else:
        is_iso = plain.str.match(r"\d{4}")
        read = pd.to_datetime(plain.where(is_iso), format="mixed", errors="coerce", utc=True)
        day_first = is_day_first(texts if like is None else like)
        other = pd.to_datetime(
            plain.mask(is_iso), format="mixed", dayfirst=day_first, errors="coerce", utc=True
        )
        read = read.where(is_iso, other).dt.tz_localize(None)
    return read.reindex(codes).set_axis(texts.index)


def is_day_first(texts: pd.Series[Any]) -> bool:
    return bool(
        texts.iloc[:_MOST_PARSED].astype("str").str.match(r"\s*(?:1[3-9]|2\d|3[01])[-/.]\d\d?[-/.]").any()
    )


def misordered(texts: pd.Series[Any], comparison: str, bound: object) -> tuple[str, Mask] | None:
    """What the text means, and the rows that compare otherwise once it is read as that."""
    if not (kind := meaning(texts)):
        return None
    bounds = bound if isinstance(bound, pd.Series) else pd.Series([bound])
    if meaning(bounds) != kind:
        return None
    read, limits = as_meant(texts, kind), as_meant(bounds, kind, like=texts)
    limit, compare = limits if bounds is bound else limits.iloc[0], COMPARISONS[comparison]
    if kind == "dates" and comparison in ("le", "gt") and bounds is not bound and is_whole_day(bound):
        read = read.dt.normalize()
    differs = (compare(read, limit) != compare(texts, bound).fillna(False)) & read.notna() & pd.notna(limit)
    return (kind, differs.to_numpy(bool)) if differs.any() else None


def sorts_wrongly(texts: pd.Series[Any], ends: str = "") -> str:
    """What the text means, if that gives another order than the text does.

    With `ends` as "min" or "max", only that end of the order counts. Codes made of digits are left alone.
    """
    if not (kind := meaning(texts)) or (kind == "numbers" and is_label(texts.name)):
        return ""
    read = as_meant(pd.Series(texts.dropna().unique()).sort_values(), kind).dropna()
    if ends and len(read):
        return kind if read.agg(ends) != read.iloc[0 if ends == "min" else -1] else ""
    return "" if read.is_monotonic_increasing else kind


def sorted_as_text(sort: Selection) -> Iterator[Concern]:
    if "key" in sort.call.kwargs:
        return
    table = sort.table
    for values in [table[key] for key in sort.keys if has_column(table, key)] if table.ndim == 2 else [table]:
        if kind := sorts_wrongly(values):
            yield Concern(
                Operation("sort", len(table), len(table)), wording.sorted_as_text(values.name, kind)
            )
            return


def extreme_of_text(total: Total) -> Iterator[Concern]:
    end = total.method.removeprefix("idx") if total.groups is None else ""
    if len(total.values) and (kind := sorts_wrongly(total.values, end)):
        yield total.concern(wording.extreme_of_text(total.values.name, kind))


def is_whole_day(bound: Any) -> bool:
    """Whether the bound names a day, and no time in it."""
    if isinstance(bound, str):
        return ":" not in bound and bool(re.match(_DATE, bound))
    if isinstance(bound, datetime.date) or type(bound).__name__ == "datetime64":
        moment = pd.Timestamp(bound)
        return bool(moment == moment.normalize()) if pd.notna(moment) else False
    return False


def rest_of_day(moments: pd.Series[Any], end: Any) -> Mask | None:
    """The rows that are on the last day and after its first moment."""
    if not types.is_datetime64_any_dtype(moments):
        return None
    if isinstance(end, pd.Series):
        if not types.is_datetime64_any_dtype(end) or not end.dt.normalize().equals(end):
            return None
    elif is_whole_day(end):
        end = pd.Timestamp(end)
        end = end if end.tz else end.tz_localize(moments.dt.tz)
    else:
        return None
    later = ((moments > end) & (moments < end + pd.Timedelta(days=1))).fillna(False).to_numpy(bool)
    return later if later.any() else None
