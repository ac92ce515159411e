"""Values that differ only in how they were written."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from rlm.rowchecks import wording
from rlm.rowchecks.checks.subjects import Total
from rlm.rowchecks.traces import Concern

_MOST_FOLDED_CLOSELY = 200_000
_MOST_WORDS = 2_000
_FOLDS = (
    (r"[\s\p{Z}\x{200b}\x{feff}]+", ""),
    (r"^(\d+)\.0+$", r"\1"),
    (r"(\pL)[-_/](\w)", r"\1\2"),
    (r"(\pL)[.,']+", r"\1"),
    (r"(^|\pL)0+(\d)", r"\1\2"),
)


def is_text(values: pd.Series[Any]) -> bool:
    kind = values.dtype.categories.dtype if isinstance(values.dtype, pd.CategoricalDtype) else values.dtype
    if types.is_object_dtype(kind):
        return any(isinstance(value, str) for value in values.iloc[:1000])
    return types.is_string_dtype(kind)


def distinct(values: pd.Series[Any]) -> pd.Series[Any]:
    return pd.Series(values.unique()).dropna().reset_index(drop=True)


def folded(values: pd.Series[Any], *, among: int = 0) -> pd.Series[str]:
    """The values as text without case, spaces, leading zeros or punctuation in words.

    `among` is how many values are being compared. Very many are folded less closely.
    """
    text = pc.utf8_lower(pa.array(values.astype("str")))
    if types.is_float_dtype(values) or max(among, len(values)) <= _MOST_FOLDED_CLOSELY:
        for pattern, replacement in _FOLDS:
            text = pc.replace_substring_regex(text, pattern, replacement)
    if max(among, len(values)) > _MOST_FOLDED_CLOSELY:
        text = pc.utf8_ltrim(pc.utf8_trim_whitespace(text), "0")
    return pd.Series(pd.array(text, "str"), values.index)


def other_spellings(present: pd.Series[Any], wanted: Collection[object]) -> list[Any]:
    """The distinct values in `present` that are another spelling of a wanted value."""
    have, want = folded(present), folded(pd.Series(list(wanted), dtype=object), among=len(present))
    if len(present) <= _MOST_WORDS:
        have, want = have.map(_stem), want.map(_stem)
    return [value for value in present[have.isin(want.dropna())].tolist() if value not in wanted]


def split_spellings(present: pd.Series[Any]) -> list[Any]:
    """The distinct values that have another spelling among them, with like ones side by side."""
    keys = folded(present)
    return present[keys[keys.duplicated(keep=False)].sort_values(kind="stable").index].tolist()


def missed_by_case(present: pd.Series[Any], pattern: str) -> list[Any]:
    """The values that hold the pattern as a whole word, in another case only."""
    exact, loose = re.compile(pattern), re.compile(rf"\b(?:{pattern})(?:\b|(?<=\W))", re.IGNORECASE)
    texts = (text for text in present.iloc[:_MOST_FOLDED_CLOSELY].tolist() if isinstance(text, str))
    return [text for text in texts if loose.search(text.strip()) and not exact.search(text)]


def some(values: pd.Series[Any]) -> list[Any]:
    """A few distinct values, to give as examples."""
    return list(distinct(values.iloc[:1000]).iloc[:3])


def spellings_counted_apart(total: Total) -> Iterator[Concern]:
    values = total.values
    if (
        total.groups is None
        and len(values)
        and is_text(values)
        and (alike := split_spellings(distinct(values)))
    ):
        yield total.concern(wording.spellings_counted_apart(values.name, alike))


def _stem(word: object) -> object:
    """Cancelled and canceled are one word, and so are service and services."""
    is_word = isinstance(word, str) and word.isalpha() and len(word) > 5
    return re.sub(r"([lpt])\1", r"\1", str(word)).removesuffix("s") if is_word else word
