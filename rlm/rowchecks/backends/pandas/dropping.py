"""What `dropna` and `drop_duplicates` take with them. It matters only if what is left is added up."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import pandas as pd

from contextfields.column_names import is_amount
from contextfields.support.kinds import holds_numbers
from contextfields.support.shape import counted
from rlm.rowchecks.checks.amounts import named
from rlm.rowchecks.tracing.calls import Call
from rlm.rowchecks.tracing.traces import NO_FACTS, Concern, Facts, Operation

_MOST_COMPARED = 1_000_000
_FEW_COLUMNS = 3
"""So narrow a table was picked for the figure, and each of its columns is needed."""


def incomplete(call: Call, operation: Operation, table: Any, gone: Any) -> Facts:
    if table.ndim == 1 or call.args or call.kwargs.keys() - {"inplace"} or table.shape[1] <= _FEW_COLUMNS:
        return NO_FACTS
    column = named(table[gone].isna().sum().idxmax())
    return _latent(operation, f"dropped {_rows(gone)} for a null in any column, such as {column}")


def equal_amounts(operation: Operation, table: Any, keys: list[Any], gone: Any) -> Facts:
    names = keys or ([table.name] if table.ndim == 1 else list(table.columns))
    if not all(map(is_amount, names)):
        return NO_FACTS
    return _latent(operation, f"dropped {_rows(gone)} only because another has the same {named(names[0])}")


def other_amounts(operation: Operation, table: Any, keys: list[Any], gone: Any) -> dict[Hashable, Facts]:
    """By column: rows that were taken for copies, though their amounts differ."""
    found: dict[Hashable, Facts] = {}
    if not keys or len(table) > _MOST_COMPARED:
        return found
    for name, values in table.items():
        if name not in keys and is_amount(name) and holds_numbers(values.dtype):
            rows = pd.MultiIndex.from_frame(table[[*keys, name]])
            if (unlike := gone & ~rows.isin(rows[~gone])).any():
                text = (
                    f"dropped {_rows(unlike)} whose {named(name)} differs from that of the row that it kept"
                )
                found[name] = _latent(operation, text)
    return found


def _latent(operation: Operation, text: str) -> Facts:
    return frozenset({Concern(operation, "other", f"{operation} {text}", latent=True)})


def _rows(which: Any) -> str:
    return counted(int(which.sum()), "row")
