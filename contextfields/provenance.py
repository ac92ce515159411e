"""Which file, sheet and line a row came from.

A loaded frame carries no hidden column. A row's index label says where to look, and its values must
confirm it; that is how a reset index, a merge or a groupby is noticed and refused.
"""

from __future__ import annotations

import threading
import weakref
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from contextfields.errors import InputError
from contextfields.kinds import is_frame, is_relation
from contextfields.loaded import Loaded, Span

if TYPE_CHECKING:
    import pandas as pd

_ADVICE = (
    "Pass whole rows of a table loaded from a file, filtered or sorted, such as source(df[df.amount < 0]). "
    "reset_index, merge and groupby lose a row's place."
)


@dataclass(frozen=True, eq=False)
class _Tracked:
    frames: list[tuple[pd.DataFrame, tuple[Span, ...]]]
    trace: str | None
    loaded: Loaded | None


_tracked: dict[object, _Tracked] = {}
_lock = threading.RLock()


def track(key: object, loaded: Loaded) -> None:
    """Remember a table as it was loaded. A shallow copy shares its data, yet no later edit reaches it."""
    value: Any = loaded.value
    frames = [
        ((value if member is None else value[member]).copy(deep=False), spans)
        for member, spans in loaded.origins.items()
    ]
    with _lock:
        _tracked[key] = _Tracked(frames, loaded.trace, loaded if isinstance(key, str) else None)


def track_while_alive(loaded: Loaded) -> None:
    """Outside a kernel, remember a table only while the caller holds it."""
    value: Any = loaded.value
    for member, spans in loaded.origins.items():
        frame, key = value if member is None else value[member], object()
        track(key, Loaded(frame, origins={None: spans}))
        weakref.finalize(frame, _tracked.pop, key, None)
    if loaded.trace:
        track(key := object(), loaded)
        weakref.finalize(value, _tracked.pop, key, None)


def as_loaded(value: object) -> Loaded:
    """The value with its load notes, if it is a named input."""
    inputs = (tracked.loaded for tracked in _tracked.copy().values() if tracked.loaded)
    return next((loaded for loaded in inputs if loaded.value is value), Loaded(value))


def source(rows: Any, name: str | None = None) -> pd.DataFrame:
    """The `file`, `sheet` and `line` of each row, under the rows' own index.

    `rows` is a row, a column or a filtered or sorted part of a loaded table. `name` picks the input,
    when several hold the same rows. Raises `InputError` rather than cite a line that may be wrong.
    """
    from contextfields import citing

    with _lock:
        inputs = [tracked for key, tracked in _tracked.copy().items() if name in (None, key)]
    if is_relation(rows):
        from contextfields.querying import MAX_RESULT_BYTES, fetch

        rows = fetch(rows, MAX_RESULT_BYTES)
    readings = [rows] if is_frame(rows) else citing.as_frames(rows)
    if not readings:
        raise InputError(f"source() cannot trace a {type(rows).__name__}. {_ADVICE}")
    attempts = [
        *(citing.by_label(part, *table) for part in readings for one in inputs for table in one.frames),
        *(citing.by_value(part, one.trace) for part in readings for one in inputs if one.trace),
    ]
    found = [citation for citation in attempts if citation is not None]
    if not found:
        raise InputError(f"These rows cannot be tied to their lines for certain. {_ADVICE}")
    if not all(citation.equals(found[0]) for citation in found):
        raise InputError("These rows are in several loaded tables. Name the input: source(rows, 'NAME').")
    return found[0]
