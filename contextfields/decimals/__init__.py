"""Columns of exact decimals that work in pandas as columns of floats do.

pandas' own Arrow decimals round a mean to the column's places, and refuse much else. These follow one rule:
a result is a decimal where 38 digits hold it exactly, and a float64 where they do not.

- `scalar.py` has the value of one cell, a `Decimal` that mixes with floats.
- `scaled.py` holds a column as whole numbers of its last decimal place, such as cents.
- `operands.py` brings integers, floats and lists into that form.
- `arithmetic.py` and `aggregation.py` compute on those whole numbers.
- `array.py` is what pandas sees. `for_pandas.py` and `for_dask.py` have what those need besides.

This package imports nothing else of ours, so that it can be sent to a cluster alone.
"""

from contextfields.decimals import for_pandas  # noqa: F401
from contextfields.decimals.array import DecimalArray, DecimalDtype
from contextfields.decimals.scalar import DecimalScalar

__all__ = ["DecimalArray", "DecimalDtype", "DecimalScalar"]
