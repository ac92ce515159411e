"""Exact facts about the columns of a frame."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from contextfields.identity.row_hashes import codes_of, is_plain_dtype, mix_into
from contextfields.inference.cells import look_of
from contextfields.inference.grid import PIECE, TEXT, as_numpy
from contextfields.inference.numbers import decimal_places
from contextfields.support.parallel import mapped

CATEGORIES = 30
# Counting nearly distinct values costs memory in proportion to the rows, so past this it is sampled.
EXACT_DISTINCT_ROWS = 10_000_000
SAMPLE_ROWS = 100_000
_PROBES = 500


@dataclass(frozen=True)
class ColumnProfile:
    """What is known of a column. None means not known, or not applicable.

    Attributes:
        common: Its commonest values with their counts; all of them, if there are few.
        variants: Groups of values that differ only by case or spaces, with an example pair.
        looks_like: "number" or "date", for text that mostly is one; `strays` are values that are not.
        sampled: `distinct`, `common` and `variants` come from a sample of this many rows.
        values: Some of its distinct values, to find joins with.
    """

    name: object
    dtype: str
    count: int
    nulls: int
    low: Any = None
    high: Any = None
    negatives: int = 0
    places: int | None = None
    distinct: int | None = None
    common: tuple[tuple[Any, int], ...] = ()
    variants: tuple[int, str, str] | None = None
    looks_like: str | None = None
    strays: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    sampled: int | None = None
    values: Any = None

    @property
    def is_unique(self) -> bool:
        return self.distinct == (self.sampled or self.count) > 1


@dataclass(frozen=True)
class TableProfile:
    """What is known of a table. `columns` may stop short of `names`, since only so many can be shown."""

    rows: int
    names: list[object]
    columns: list[ColumnProfile]
    duplicates: int | None = None
    caveat: str = ""

    def with_dtypes(self, dtypes: list[str]) -> TableProfile:
        """This profile with the types named as the table's own library names them."""
        return replace(
            self, columns=[replace(c, dtype=d) for c, d in zip(self.columns, dtypes, strict=False)]
        )


def profile_frame(frame: pd.DataFrame, most_columns: int) -> TableProfile:
    each = mapped if len(frame) > SAMPLE_ROWS else map
    columns = list(each(lambda item: profile_column(*item), frame.iloc[:, :most_columns].items()))
    return TableProfile(len(frame), list(frame.columns), columns, _duplicates(frame, columns))


def profile_column(name: object, column: pd.Series[Any]) -> ColumnProfile:
    try:
        return _profile_through_arrow(name, column)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        return _profile_objects(name, column)


def _profile_through_arrow(name: object, column: pd.Series[Any]) -> ColumnProfile:
    array = pa.array(column, from_pandas=True)
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    dtype = str(column.dtype)
    if dtype == "decimal":
        dtype = "decimal (cells are Decimals, not floats)"
    if dtype == "object" and not _is_text(array.type):
        if pa.types.is_nested(array.type):
            return _profile_objects(name, column)
        if (first := pc.index(array.is_valid(), True).as_py()) >= 0:
            dtype = f"object ({type(column.iloc[first]).__name__})"
    return _profile_array(name, dtype, array)


def _profile_array(name: object, dtype: str, array: Any) -> ColumnProfile:
    profile = ColumnProfile(name, dtype, len(array) - array.null_count, array.null_count)
    present, kind = array.drop_null() if array.null_count else array, array.type
    if not profile.count:
        return profile
    if _is_text(kind):
        return _with_text(profile, present.cast(TEXT))
    if pa.types.is_boolean(kind):
        return _counted(profile, present)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return _with_numbers(profile, as_numpy(present))
    is_date_or_time = pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind)
    if is_date_or_time or pa.types.is_decimal(kind):
        extremes = pc.min_max(present)
        try:
            profile = replace(profile, low=extremes["min"].as_py(), high=extremes["max"].as_py())
        except (OverflowError, ValueError):  # A year that Python's dates cannot hold.
            return profile
    if pa.types.is_decimal(kind):
        return replace(profile, places=kind.scale, negatives=pc.sum(pc.less(pc.sign(present), 0)).as_py())
    return profile


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def _profile_objects(name: object, column: pd.Series[Any]) -> ColumnProfile:
    if isinstance(column.dtype, pd.SparseDtype):
        return replace(profile_column(name, pd.Series(column.to_numpy())), dtype=str(column.dtype))
    present = column.dropna()
    types = sorted(kind.__name__ for kind in set(map(type, present)))
    examples = tuple((value, 1) for value in present.iloc[:3])
    return ColumnProfile(
        name, str(column.dtype), len(present), len(column) - len(present), common=examples, types=tuple(types)
    )


def _with_numbers(profile: ColumnProfile, values: NDArray[Any]) -> ColumnProfile:
    low, high = values.min(), values.max()
    profile = replace(
        profile, low=low, high=high, negatives=int(np.count_nonzero(values < 0)) if low < 0 else 0
    )
    if values.dtype.kind == "f":
        return replace(profile, places=decimal_places(values))
    if (values[1:] > values[:-1]).all():
        distinct = values
    elif int(high) - int(low) <= 4 * len(values):
        seen = np.zeros(int(high) - int(low) + 1, bool)
        for start in range(0, len(values), PIECE):
            seen[values[start : start + PIECE].astype(np.int64, copy=False) - low.astype(np.int64)] = True
        distinct = np.flatnonzero(seen).astype(values.dtype) + low
    else:
        ordered = np.sort(values)
        distinct = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]
    return replace(profile, distinct=len(distinct), values=pa.array(distinct))


def with_counts(profile: ColumnProfile, values: pa.Array, counts: NDArray[np.int64]) -> ColumnProfile:
    """Add what follows from a column's distinct values and how often each occurs."""
    repeated = np.flatnonzero(counts > 1)
    candidates = np.union1d(repeated, np.arange(min(len(counts), CATEGORIES)))
    top = candidates[np.argsort(-counts[candidates], kind="stable")[:CATEGORIES]]
    common = tuple(zip(values.take(top).to_pylist(), counts[top].tolist(), strict=True))
    profile = replace(profile, distinct=len(values), common=common, values=values)
    return _with_looks(replace(profile, variants=_variants(values))) if _is_text(values.type) else profile


def _counted(profile: ColumnProfile, present: Any) -> ColumnProfile:
    values, counts = pc.value_counts(present).flatten()
    return with_counts(profile, values, as_numpy(counts))


def _with_text(profile: ColumnProfile, present: Any) -> ColumnProfile:
    if len(present) > SAMPLE_ROWS and _ascends(present[:1000]) and _ascends(present):  # No hash table needed.
        common = tuple((value, 1) for value in present[:3].to_pylist())
        return _with_looks(replace(profile, distinct=len(present), common=common, values=present))
    if len(present) > EXACT_DISTINCT_ROWS:
        sample = _spread(present, SAMPLE_ROWS)
        if len(sample.unique()) * 2 > len(sample):
            present, profile = sample, replace(profile, sampled=len(sample))
    return _counted(profile, present)


def _ascends(values: Any) -> bool:
    return bool(pc.all(pc.less(values[:-1], values[1:])).as_py())


def _spread(values: Any, count: int) -> Any:
    """Evenly spaced values. Taken chunk by chunk, since Arrow would first join the chunks."""
    step = max(len(values) // count, 1)
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    return pa.concat_arrays([chunk.take(np.arange(0, len(chunk), step)) for chunk in chunks])


def _variants(distinct: Any) -> tuple[int, str, str] | None:
    folded = pc.utf8_lower(pc.utf8_trim_whitespace(distinct))
    if len(distinct) <= SAMPLE_ROWS:
        folded = pc.replace_substring_regex(folded, r"[\s\x{a0}]+", " ")
    elif folded.equals(distinct) or pc.utf8_upper(folded).equals(distinct):
        return None
    groups = as_numpy(folded.dictionary_encode().indices)
    shared = np.flatnonzero(np.bincount(groups) > 1)
    if not len(shared):
        return None
    one, other = distinct.take(np.flatnonzero(groups == shared[0])[:2]).to_pylist()
    return len(shared), one, other


def _with_looks(profile: ColumnProfile) -> ColumnProfile:
    """Note whether a text column holds numbers or dates, which would sort and add wrongly as text."""
    probe = _spread(profile.values, _PROBES).to_pylist()
    looks = [look_of(value.strip()) for value in probe]
    for look in ("number", "date"):
        if looks.count(look) * 2 > len(looks):
            strays = tuple(value for value, other in zip(probe, looks, strict=True) if other != look)
            return replace(profile, looks_like=look, strays=strays[:3])
    return profile


def _duplicates(frame: pd.DataFrame, columns: list[ColumnProfile]) -> int | None:
    """How many rows repeat an earlier one. Each column rules rows out, so the costly ones see few."""
    if any(column.is_unique and not column.sampled and column.nulls < 2 for column in columns):
        return 0
    if len(frame) > EXACT_DISTINCT_ROWS or not columns:
        return None

    is_plain = [is_plain_dtype(dtype) for dtype in frame.dtypes]

    def promise(position: int) -> tuple[bool, int]:
        distinct = columns[position].distinct if position < len(columns) else 0
        return not is_plain[position], -(len(frame) // 2 if distinct is None else distinct)

    rows, hashes = np.arange(len(frame)), np.zeros(len(frame), np.uint64)
    order = sorted(range(frame.shape[1]), key=promise)
    for done, position in enumerate(order, 1):
        column = frame.iloc[:, position]
        if (codes := codes_of(column if len(rows) == len(frame) else column.iloc[rows])) is None:
            return None
        mix_into(hashes, codes)
        if done == len(order) or not is_plain[order[done]]:
            ordered = np.sort(hashes)
            repeats = ordered[1:][ordered[1:] == ordered[:-1]]
            if done == len(order) or not len(repeats):
                return len(repeats)
            keep = pd.Series(hashes).isin(repeats).to_numpy()
            rows, hashes = rows[keep], hashes[keep]
    return 0
