"""Importing this tells Dask how to describe a result of decimals, and how to take their percentiles."""

from decimal import Decimal
from typing import Any

import pandas as pd
from dask.array.dispatch import percentile_lookup
from dask.dataframe.dispatch import make_meta_dispatch
from dask.dataframe.extensions import make_array_nonempty, make_scalar

from contextfields.decimals.array import DecimalArray, DecimalDtype
from contextfields.decimals.scalar import DecimalScalar

make_array_nonempty.register(DecimalDtype, lambda _: DecimalArray._of([1, 2]))
make_scalar.register(Decimal, lambda _: DecimalScalar(1))
make_meta_dispatch.register(Decimal, lambda _, index=None: DecimalScalar(1))
_percentiles_of_numpy = percentile_lookup.dispatch(pd.Series)


def _percentiles(values: Any, *args: Any, **kwargs: Any) -> Any:
    """The percentiles of a decimal column for Dask, which only estimates them, with numpy."""
    return _percentiles_of_numpy(
        values.astype(float) if values.dtype == "decimal" else values, *args, **kwargs
    )


percentile_lookup.register(pd.Series, _percentiles)
