"""A few whole rows of a table, or all the rows of a tiny one."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from contextfields.query.relations import fetch
from contextfields.summary.outline import Line, Rank
from contextfields.summary.tables import as_frame, has_labels, value_text
from contextfields.support.kinds import is_relation
from contextfields.support.shape import counted

TINY_ROWS = 12
_FEW_ROWS = 3
_CELL_CHARS = 200
_CHARS = 1500
_MOST_COLUMNS = _CHARS // 3


def row_lines(table: Any, rows: int) -> list[Line]:
    """Lines that show a table's first rows, each whole or not at all.

    `table` has `rows` rows, or is the start of a table that has.
    """
    head = _head(table, rows if rows <= TINY_ROWS else _FEW_ROWS)
    if head.empty or head.shape[1] > _MOST_COLUMNS:
        return []
    labelled = has_labels(head)
    shown = [", ".join(map(_cell, row)) for row in head.itertuples(index=labelled, name=None)]
    if sum(map(len, shown)) > _CHARS:
        del shown[_FEW_ROWS:]
    while sum(map(len, shown)) > _CHARS:
        shown.pop()
    which = f"All {counted(rows, 'row')}" if len(shown) == rows else f"First {counted(len(shown), 'row')}"
    heading = f"{which}{', each after its index' * labelled}:"
    return [Line("\n".join([heading, *shown]), Rank.PREVIEW, noun="preview")] if shown else []


def _head(table: Any, rows: int) -> pd.DataFrame:
    if is_relation(table):
        return fetch(table, limit=rows)
    return as_frame(table.iloc[:rows] if hasattr(table, "iloc") else table[:rows])


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "null" if np.isnan(value) else str(value)
    if isinstance(value, np.integer | np.bool_):
        return str(value)
    return "null" if value is None else value_text(value, chars=_CELL_CHARS)
