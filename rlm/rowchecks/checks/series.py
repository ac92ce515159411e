"""Small questions about pandas values, which both the checks and the rules ask."""

from typing import Any

import numpy as np
import pandas as pd

from contextfields.column_names import is_amount
from contextfields.support.kinds import holds_numbers
from rlm.rowchecks import wording
from rlm.rowchecks.findings import Finding


def has_column(table: object, key: object) -> bool:
    return isinstance(table, pd.DataFrame) and pd.api.types.is_hashable(key) and key in table.columns


def as_mask(values: Any) -> Any:
    """The values as a numpy array of booleans, in which a null is false."""
    return (
        values.to_numpy(bool, na_value=False) if isinstance(values, pd.Series) else np.asarray(values, bool)
    )


def amount_held(table: Any, which: Any) -> Finding | None:
    """A clause with the total of the first amount that these rows of a frame or a Series hold."""
    for name, values in table.items() if table.ndim == 2 else [(table.name, table)]:
        if holds_numbers(values.dtype) and is_amount(name) and values[which].notna().any():
            return wording.holding(float(values[which].sum()), name)
    return None
