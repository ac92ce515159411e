"""The dtype `decimal` and its array, by pandas' interface for extension types."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partialmethod
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas._libs.hashtable import ObjectFactorizer  # type: ignore[import-not-found]
from pandas.api.extensions import ExtensionArray, ExtensionDtype, no_default, register_extension_dtype
from pandas.api.indexers import check_array_indexer
from pandas.api.types import infer_dtype, is_integer, is_list_like, is_numeric_dtype, pandas_dtype
from pandas.core.reshape import merge

from contextfields.decimals import aggregation, arithmetic, operands, scaled
from contextfields.decimals.scalar import NUMBERS, OPERATORS, DecimalScalar
from contextfields.decimals.scaled import MOST_DIGITS, Scaled, TooManyDigitsError

_CONTAINERS = (pd.Series, pd.DataFrame, pd.Index)
_PICKING = ("min", "max", "first", "last", "cummin", "cummax")
"""Operations whose results are among the column's own values."""


@register_extension_dtype
class DecimalDtype(ExtensionDtype):
    """The dtype of a column of exact decimals.

    It has no fixed places, so nothing is rounded when pandas casts a result back to its column's dtype.
    """

    name = "decimal"
    type = Decimal
    na_value = np.nan
    _is_numeric = True

    def __repr__(self) -> str:
        return self.name

    @classmethod
    def construct_array_type(cls) -> Any:
        return DecimalArray

    def __from_arrow__(self, column: pa.Array | pa.ChunkedArray) -> DecimalArray:
        return DecimalArray(column)

    def _get_common_dtype(self, dtypes: list[Any]) -> Any:
        return self if all(is_numeric_dtype(dtype) and dtype.kind not in "bc" for dtype in dtypes) else None


class DecimalArray(ExtensionArray):
    """Exact decimals, stored as Arrow's. A missing value is NaN, and compares as it does among floats."""

    dtype = DecimalDtype()
    __pandas_priority__ = 1500  # Above pandas' other arrays, so that `integers * decimals` comes here.

    def __init__(self, column: pa.Array | pa.ChunkedArray) -> None:
        column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
        if not pa.types.is_decimal128(column.type) or not 0 <= column.type.scale <= column.type.precision:
            column = column.cast(pa.decimal128(MOST_DIGITS, max(column.type.scale, 0)))
        self._column = column

    # Making one, and converting it

    @classmethod
    def _from_sequence(cls, scalars: Any, *, dtype: Any = None, copy: bool = False) -> Any:
        """The values as decimals, or as floats if one is infinite.

        That happens because pandas makes decimals of a whole row that has an amount and a ratio.
        """
        try:
            return cls._of(scalars)
        except TooManyDigitsError:
            return operands.as_floats(scalars)

    @classmethod
    def _of(cls, values: Any) -> DecimalArray:
        values = values.array if isinstance(values, pd.Series | pd.Index) else values
        if isinstance(values, DecimalArray):
            return values.copy()
        if isinstance(values, np.ndarray) and values.shape[:-1] == (1,):  # A frame's column, in `where`.
            values = values[0]
        return cls(scaled.joined([operands.exactly(values) or scaled.from_objects(values)]).to_arrow())

    _from_sequence_of_strings = _from_sequence

    @classmethod
    def _from_scalars(cls, scalars: Any, *, dtype: Any) -> DecimalArray:
        """The results of a user's function as a decimal column, provided that they are decimals."""
        kinds = set(map(type, pd.Series(scalars, dtype=object).dropna()))
        if not kinds - {int} or not all(issubclass(kind, Decimal) or kind is int for kind in kinds):
            raise TypeError("These are not decimals.")
        return cls(scaled.from_objects(scalars).to_arrow())

    @classmethod
    def _from_factorized(cls, values: Any, original: Any) -> DecimalArray:
        return cls._of(values)

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence[Any]) -> Any:
        if not all(isinstance(array, DecimalArray) for array in to_concat):
            return np.concatenate(to_concat)
        if len({array._column.type for array in to_concat}) > 1:
            return cls(scaled.joined(array._scaled() for array in to_concat).to_arrow())
        chunks = [chunk for array in to_concat for chunk in array._column.chunks]
        return cls(pa.chunked_array(chunks, to_concat[0]._column.type))

    def _scaled(self) -> Scaled:
        return scaled.from_arrow(self._column)

    def __arrow_array__(self, type: pa.DataType | None = None) -> pa.ChunkedArray:
        return self._column if type is None else self._column.cast(type)

    def __reduce__(self) -> tuple[Any, ...]:
        return DecimalArray, (self._column.combine_chunks(),)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """The values as floats, since numpy has no decimals, or as objects if a sum could lose a cent."""
        if copy is False:
            raise ValueError("A decimal column cannot become a numpy array without a copy.")
        if dtype is not None:
            return self.to_numpy(dtype)
        # `nlargest` has no hook. It asks here for values to order, and refuses objects.
        if sys._getframe(1).f_globals.get("__name__") == "pandas.core.methods.selectn":
            return aggregation.ordinals(self._scaled())
        floats = self._scaled().floats()
        is_too_large = scaled.floats_could_lose_a_cent(np.nansum(np.abs(floats)), len(floats))
        return self.to_numpy() if is_too_large else floats

    def to_numpy(self, dtype: Any = None, copy: bool = False, na_value: Any = no_default) -> NDArray[Any]:
        kind = np.dtype(object if dtype is None else dtype)
        values = self._scaled().floats() if kind.kind == "f" else np.fromiter(self, object, len(self))
        if na_value is not no_default:
            values[self.isna()] = na_value
        return values.astype(kind, copy=False)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        dtype = pandas_dtype(dtype)
        if isinstance(dtype, pd.ArrowDtype) and dtype.kind != "f":
            return pd.arrays.ArrowExtensionArray(self._column.cast(dtype.pyarrow_dtype))
        if isinstance(dtype, pd.StringDtype):
            return pd.array(self.to_numpy(), dtype)
        kind = dtype.kind if isinstance(dtype, ExtensionDtype) else None
        if kind in ("i", "u"):
            if (whole := self._scaled().trimmed(0)).places:
                raise TypeError(f"Cannot cast decimals with fractions to {dtype}. Round them first.")
            return pd.Series(whole.units, dtype=object).mask(whole.missing).astype(dtype).array
        if kind == "f":
            return pd.Series(self.to_numpy(float)).astype(dtype).array
        return super().astype(dtype, copy=copy)

    def reshape(self, *shape: Any, **options: Any) -> NDArray[Any]:
        """The values as a numpy array of this shape, as in `column.values.reshape(-1, 1)`."""
        return np.asarray(self).reshape(*shape, **options)

    def flatten(self) -> DecimalArray:
        return self.copy()

    def _values_for_json(self) -> NDArray[Any]:
        return np.asarray(self)

    def _formatter(self, boxed: bool = False) -> Callable[[Any], str]:
        return lambda value: f"{value:f}" if isinstance(value, Decimal) else str(value)

    # Reading and writing cells

    def __len__(self) -> int:
        return len(self._column)

    @property
    def nbytes(self) -> int:
        return int(self._column.nbytes)

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), 10_000):
            texts = self._column.slice(start, 10_000).cast(pa.string()).to_pylist()
            yield from (np.nan if text is None else DecimalScalar(text) for text in texts)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):  # pandas asks for `[..., rows]`, and matplotlib for `[:, None]`.
            if any(part is None for part in key):
                return np.asarray(self)[key]
            [key] = [part for part in key if part is not Ellipsis]
        if is_integer(key):
            value = self._column[key].as_py()
            return np.nan if value is None else DecimalScalar(value)
        if key is Ellipsis or (isinstance(key, slice) and key.step in (None, 1)):
            start, stop, _ = (slice(None) if key is Ellipsis else key).indices(len(self))
            return DecimalArray(self._column.slice(start, max(stop - start, 0)))
        return self.take(self._positions(key))

    def _positions(self, key: Any) -> NDArray[np.intp]:
        return np.atleast_1d(np.arange(len(self))[check_array_indexer(self, key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        """Store a value. The column gains decimal places if the value needs them."""
        if self._readonly:  # type: ignore[attr-defined]
            raise ValueError("Cannot modify read-only array")
        positions = self._positions(key)
        given = self._of(value if is_list_like(value) else [value])
        sources = np.arange(len(self))
        sources[positions] = np.arange(len(self), len(self) + len(given))
        if len(positions):
            self._column = self._concat_same_type([self, given]).take(sources)._column

    def take(self, indices: Any, *, allow_fill: bool = False, fill_value: Any = None) -> DecimalArray:
        positions = np.asarray(indices, np.intp)
        if not allow_fill:
            return DecimalArray(self._column.take(np.where(positions < 0, positions + len(self), positions)))
        taken = DecimalArray(self._column.take(pa.array(positions, mask=positions == -1)))
        if not pd.isna(fill_value):
            taken[positions == -1] = fill_value
        return taken

    def copy(self) -> DecimalArray:
        return DecimalArray(self._column)

    def isna(self) -> NDArray[np.bool_]:
        return np.array(self._column.is_null())

    def map(self, mapper: Any, na_action: Any = None) -> Any:
        if isinstance(mapper, dict | pd.Series) and infer_dtype(list(mapper.keys())) == "floating":
            return pd.Series(self.to_numpy(float)).map(mapper, na_action=na_action).array
        results = pd.Series(self.to_numpy(), dtype=object).map(mapper, na_action=na_action)
        if results.dtype == object:
            return self._cast_pointwise_result(results.to_numpy())  # type: ignore[attr-defined]
        return results.to_numpy() if isinstance(results.dtype, np.dtype) else results.array

    # Order and equality

    def _values_for_argsort(self) -> NDArray[np.float64]:
        return aggregation.ordinals(self._scaled())

    def _values_for_factorize(self) -> tuple[NDArray[Any], Any]:
        return self.to_numpy(), np.nan

    def _hash_pandas_object(self, **options: Any) -> NDArray[np.uint64]:
        """Hash each value's text without its trailing zeros, so that 1.5 and 1.50 hash alike."""
        texts = pc.replace_substring_regex(self._column.cast(pa.string()), r"^0E.*", "0")
        texts = pc.replace_substring_regex(texts, r"\.0*(E|$)|(\.\d*?)0+(E|$)", r"\1\2\3")
        return pd.util.hash_array(texts.to_numpy(), **options)

    def factorize(self, use_na_sentinel: bool = True) -> tuple[NDArray[np.intp], DecimalArray]:
        encoded = self._column.combine_chunks().dictionary_encode("mask" if use_na_sentinel else "encode")
        return np.array(encoded.indices.fill_null(-1), np.intp), DecimalArray(encoded.dictionary)

    def unique(self) -> DecimalArray:
        return DecimalArray(self._column.unique())

    def duplicated(self, keep: Any = "first") -> NDArray[np.bool_]:
        return np.array(pd.Series(self.factorize()[0]).duplicated(keep))

    def value_counts(self, dropna: bool = True) -> pd.Series[int]:
        codes, values = self.factorize(use_na_sentinel=dropna)
        return pd.Series(np.bincount(codes[codes >= 0]), index=pd.Index(values), name="count")

    def _mode(self, dropna: bool = True) -> DecimalArray:
        counts = self.value_counts(dropna)
        return self._of(counts.index[counts == counts.max()].sort_values())

    def isin(self, values: Any) -> NDArray[np.bool_]:
        if not isinstance(values, DecimalArray):
            values = [value for value in values if isinstance(value, NUMBERS) and abs(value) != math.inf]
        codes, _ = self._concat_same_type([self, self._of(values)]).factorize()
        found: NDArray[np.bool_] = np.isin(codes[: len(self)], codes[len(self) :])
        return found

    def _compare(self, other: Any, operation: Callable[[Any, Any], Any]) -> Any:
        if isinstance(other, _CONTAINERS):
            return NotImplemented
        if (right := self._operand(other)) is None:
            return operation(self.to_numpy(float), operands.as_floats(other))
        left = self._scaled()
        verdicts = operation(*arithmetic.aligned(left, right)[:2])
        return np.where(left.missing | right.missing, operation is operator.ne, verdicts)

    # Arithmetic

    def _operand(self, other: Any) -> Scaled | None:
        if is_list_like(other) and len(other) != len(self):
            raise ValueError(f"Lengths must match: {len(self)} and {len(other)}")
        return operands.exactly(other if is_list_like(other) else np.atleast_1d(other))

    def _calculate(self, other: Any, operation: Callable[[Any, Any], Any], *, reflected: bool = False) -> Any:
        if isinstance(other, _CONTAINERS):
            return NotImplemented
        order = -1 if reflected else 1
        if (operand := self._operand(other)) is not None:
            with suppress(TooManyDigitsError):
                if result := arithmetic.EXACT[operation](*(self._scaled(), operand)[::order]):
                    return DecimalArray(result.to_arrow())
        with np.errstate(all="ignore"):
            return operation(*(self.to_numpy(float), operands.as_floats(other))[::order])

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self._calculate(other, operator.floordiv), self._calculate(other, operator.mod)

    def __neg__(self) -> DecimalArray:
        return DecimalArray(pc.negate(self._column))

    def __pos__(self) -> DecimalArray:
        return self.copy()

    def __abs__(self) -> DecimalArray:
        return DecimalArray(pc.abs(self._column))

    def round(self, decimals: int = 0, *args: Any, **kwargs: Any) -> DecimalArray:
        """Round half to even, as pandas does."""
        column = self._scaled()
        return DecimalArray(column.at(min(decimals, column.places)).to_arrow())

    def interpolate(self, *, index: pd.Index, method: Any, limit_direction: Any, **options: Any) -> Any:
        limits = {"limit": options["limit"], "limit_area": options["limit_area"]}
        line = pd.Series(self.to_numpy(float), index).interpolate(
            method, limit_direction=limit_direction, order=options.get("order"), **limits
        )
        return self.fillna(line.to_numpy())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if any(isinstance(value, _CONTAINERS) for value in inputs):
            return NotImplemented
        if method == "__call__" and not kwargs:
            if ufunc in (np.maximum, np.minimum):
                return self._calculate(inputs[1] if inputs[0] is self else inputs[0], ufunc)
            if ufunc in _EXACT_UFUNCS:
                return _EXACT_UFUNCS[ufunc](self)
        if method == "reduce" or (ufunc in _OPERATOR_UFUNCS and method == "__call__" and not kwargs):
            return super().__array_ufunc__(ufunc, method, *inputs, **kwargs)
        return getattr(ufunc, method)(*map(operands.as_floats, inputs), **kwargs)

    # Aggregation

    def _reduce(self, name: str, *, skipna: bool = True, keepdims: bool = False, **kwargs: Any) -> Any:
        if name not in ("sum", "mean", "median", "min", "max"):
            values = self._values_for_argsort() if name.startswith("arg") else self.to_numpy(float)
            result = getattr(pd.Series(values), name)(skipna=skipna, **kwargs)
            return np.array([result]) if keepdims else result
        present = len(self) - self._column.null_count
        fewest = kwargs.get("min_count", 0) if name == "sum" else 1
        if present < fewest or (present < len(self) and not skipna):
            result = np.nan
        elif name == "median":
            result = self._quantile(np.array([0.5]), "linear")[0]
        elif name in ("min", "max"):
            result = DecimalScalar(pc.min_max(self._column)[name].as_py())
        else:
            column = self._scaled()
            total = column.scalar(column.with_room(column.largest * len(self)).sum())
            result = total if name == "sum" else total / present
        return self._from_sequence([result]) if keepdims else result

    def _reduce_as_numpy(
        self, name: str, axis: Any = None, dtype: Any = None, out: Any = None, **kwargs: Any
    ) -> Any:
        """Reduce the values as a numpy array's method would, as in `column.values.sum()`."""
        if name in ("std", "var"):
            kwargs.setdefault("ddof", 0)
        return self._reduce(name, **kwargs)

    def cumsum(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        """The running sum for `column.values.cumsum()`, which, as in numpy, skips no missing value."""
        return self._accumulate("cumsum", skipna=False)

    def _accumulate(self, name: str, *, skipna: bool = True, **kwargs: Any) -> Any:
        ids = np.zeros(len(self), np.intp)
        return self._groupby_op(
            how=name, has_dropped_na=False, min_count=-1, ngroups=1, ids=ids, skipna=skipna
        )

    def _quantile(self, qs: NDArray[np.float64], interpolation: str) -> Any:
        starts, ends = np.array([0]), np.array([len(self)])
        return self._groupby_quantile(qs=qs, interpolation=interpolation, starts=starts, ends=ends)

    def _groupby_quantile(self, *, qs: Any, interpolation: str, starts: Any, ends: Any, **_: Any) -> Any:
        """The quantiles of each group, one group after another. pandas has sorted the rows by group."""
        column, ngroups, ids = self._scaled(), len(starts), np.full(len(self), -1, np.intp)
        for group, (start, end) in enumerate(zip(starts, ends, strict=True)):
            ids[start:end] = group
        found = scaled.joined(aggregation.quantiles(column, ids, ngroups, q, interpolation) for q in qs)
        return _stored(found.take(np.arange(len(qs) * ngroups).reshape(len(qs), ngroups).T.ravel()))

    def _groupby_op(self, *, how: str, min_count: int, ngroups: int, ids: Any, **kwargs: Any) -> Any:
        column, skipna = self._scaled(), kwargs.get("skipna", True)
        if how == "cumsum":
            return _stored(aggregation.running_sums(column, ids, skipna=skipna))
        if how in ("sum", "mean", "median"):
            sizes = aggregation.sizes(~column.missing, ids, ngroups)
            unknown = sizes < (min_count if how == "sum" else 1)
            if not skipna:
                unknown |= aggregation.sizes(column.missing, ids, ngroups) > 0
            if how == "median":
                return _stored(aggregation.without(aggregation.quantiles(column, ids, ngroups, 0.5), unknown))
            totals = _stored(aggregation.without(aggregation.sums(column, ids, ngroups), unknown))
            return totals if how == "sum" else totals / sizes
        by_order = how in (*_PICKING, "rank", "idxmin", "idxmax")
        values = aggregation.ordinals(column) if by_order else column.floats()
        stand_in: Any = pd.arrays.FloatingArray(values, column.missing.copy())
        result = stand_in._groupby_op(how=how, min_count=min_count, ngroups=ngroups, ids=ids, **kwargs)
        if isinstance(result, pd.arrays.BooleanArray):
            return result.to_numpy(bool, na_value=True)
        result = result.to_numpy(float, na_value=np.nan) if isinstance(result, ExtensionArray) else result
        if how not in _PICKING:
            return result
        distinct, rows = np.unique(values, return_index=True)
        found = np.append(rows, -1)[np.searchsorted(distinct, result)]
        return self.take(np.where(np.isnan(result), -1, found), allow_fill=True)


class _Factorizer(ObjectFactorizer):  # type: ignore[misc]
    """Numbers the keys of a merge of decimals with integers or floats."""

    def factorize(self, values: Any, *args: Any, **kwargs: Any) -> Any:
        return super().factorize(values.to_numpy(), *args, **kwargs)


# pandas looks a numeric key's type up in this private table. Without it, only such merges would fail.
getattr(merge, "_factorizers", {})[Decimal] = _Factorizer


def _add_operators() -> None:
    def add(name: str, method: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        setattr(DecimalArray, name, partialmethod(method, *args, **kwargs))

    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
        operation = getattr(operator, name)
        add(f"__{name}__", DecimalArray._calculate, operation=operation)
        add(f"__r{name}__", DecimalArray._calculate, operation=operation, reflected=True)
    for name in ("sum", "mean", "min", "max", "std", "var", "prod"):
        add(name, DecimalArray._reduce_as_numpy, name)
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        add(f"__{name}__", DecimalArray._compare, operation=getattr(operator, name))


_add_operators()
_OPERATOR_UFUNCS = frozenset(OPERATORS) - {np.maximum, np.minimum}
_EXACT_UFUNCS: dict[np.ufunc, Callable[[Any], Any]] = {
    np.absolute: abs,
    np.fabs: abs,
    np.negative: operator.neg,
    np.rint: lambda array: array.round(),
    np.floor: lambda array: array // 1,
    np.ceil: lambda array: -(-array // 1),
    np.square: lambda array: array * array,
}


def _stored(result: Scaled) -> Any:
    try:
        return DecimalArray(result.to_arrow())
    except TooManyDigitsError:
        return result.floats()
