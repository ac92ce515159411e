"""The tables that rows begin in: those that were loaded from files, and inputs that came from memory."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from contextfields.loaded import SourceRows
from contextfields.provenance import row_sources
from contextfields.support.kinds import is_frame
from rlm.rowchecks.traces import Rows, current

_IN_MEMORY = -1
_MOST_COMPARED = 100_000
_roots: weakref.WeakValueDictionary[tuple[str, int], Rows] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class SourceTable:
    name: str
    frame: pd.DataFrame
    spans: tuple[SourceRows, ...]
    """Empty if it came from no file."""


def root_of(frame: pd.DataFrame, name: str) -> Rows | None:
    """The rows of the table that this frame is, as it was handed over."""
    keys = [key for key, (loaded, _) in row_sources.tables().items() if _is_same(frame, loaded)]
    if len(keys) > 1:
        keys = [key for key in keys if key[0] == name] or keys
    if not keys and name in current.host.input_names():
        given = table_of(Rows(len(frame), table=(name, _IN_MEMORY)))
        keys = [(name, _IN_MEMORY)] if given and _is_same(frame, given.frame) else []
    if len(keys) != 1:
        return None
    known = _roots.get(keys[0])
    rows = _roots[keys[0]] = known if known and known.count == len(frame) else Rows(len(frame), table=keys[0])
    return rows


def table_of(rows: Rows) -> SourceTable | None:
    if rows.table is None:
        return None
    name, place = rows.table
    inputs = current.host.input_names()
    if place == _IN_MEMORY:
        frame = current.host.input(name) if name in inputs else None
        return SourceTable(name, frame, ()) if is_frame(frame) and len(frame) == rows.count else None  # type: ignore[arg-type]
    loaded = row_sources.tables()
    if rows.table not in loaded or len(loaded[rows.table][0]) != rows.count:
        return None
    frame, spans = loaded[rows.table]
    if name not in inputs or (name, 1) in loaded:
        name = " ".join(filter(None, (Path(spans[0].file).name, spans[0].sheet)))
    return SourceTable(name, frame, spans)


def _is_same(frame: pd.DataFrame, loaded: pd.DataFrame) -> bool:
    """Whether a frame is still the loaded table.

    A large table is compared by a sample. A row is compared again before it is cited.
    """
    if frame.shape != loaded.shape or not frame.columns.equals(loaded.columns):
        return False
    rows: Any = np.linspace(0, len(frame) - 1, 64).astype(int) if len(frame) > _MOST_COMPARED else slice(None)
    return bool(frame.iloc[rows].equals(loaded.iloc[rows]))
