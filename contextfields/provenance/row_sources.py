"""Which file, sheet and line a row came from.

A loaded frame carries no hidden column. A row's index label says where to look, and its values must
confirm it; that is how a reset index, a merge or a groupby is noticed and refused.
"""

from __future__ import annotations

import weakref
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from contextfields.errors import InputError
from contextfields.loaded import Loaded, SourceRows
from contextfields.support.kinds import is_frame, is_relation

if TYPE_CHECKING:
    import pandas as pd

_ADVICE = (
    "Pass whole rows of a table loaded from a file, filtered or sorted, such as source(df[df.amount < 0]). "
    "Rows whose labels or values have changed can be followed only by a run's row checks."
)


@dataclass(frozen=True, eq=False)
class _Tracked:
    frames: list[tuple[pd.DataFrame, tuple[SourceRows, ...]]]
    trace: str | None


_tracked: dict[object, _Tracked] = {}
# Load notes by the identity of their value. An entry goes when the value does, or else holds on to it.
_accounts: dict[int, Loaded] = {}
_held: dict[str, list[Loaded]] = {}
_recent: dict[str, int] = {}
_RECENT_TABLES, _RECENT_BYTES = 200, 512 << 20


def track(name: str, loaded: Loaded) -> None:
    """Remember a named input for as long as the process lives."""
    _remember(name, loaded)
    if not _keep_account(loaded) and (loaded.notes or loaded.files):
        # The first copy is the variable, and the latest may still be in use.
        _held[name] = [*_held.get(name, [])[:1], loaded]


def track_while_alive(loaded: Loaded) -> None:
    """Remember a table only while the caller holds it."""
    value: Any = loaded.value
    _keep_account(loaded)
    for member, origins in loaded.origins.items():
        frame, key = value if member is None else value[member], object()
        _remember(key, Loaded(frame, origins={None: origins}))
        weakref.finalize(frame, _tracked.pop, key, None)
    if loaded.trace:
        _remember(key := object(), loaded)
        weakref.finalize(value, _tracked.pop, key, None)


def track_recent(key: str, loaded: Loaded) -> None:
    """Remember a table that a step read, so that parts of it can be cited. The oldest make room."""
    _remember(key, loaded)
    _recent.pop(key, None)
    _recent[key] = sum(int(frame.memory_usage().sum()) for frame, _ in _tracked[key].frames)
    while len(_recent) > 1 and (len(_recent) > _RECENT_TABLES or sum(_recent.values()) > _RECENT_BYTES):
        forget(next(iter(_recent)))
    if not _keep_account(loaded):
        _held[key] = [loaded]


def forget(key: str) -> None:
    for known in (_recent, _tracked, _held):
        known.pop(key, None)


def is_tracked(key: str) -> bool:
    return key in _tracked


def tables() -> dict[tuple[str, int], tuple[pd.DataFrame, tuple[SourceRows, ...]]]:
    """Each table as it was loaded, by the name that it is tracked under and its place there."""
    named = [(key, tracked) for key, tracked in _tracked.copy().items() if isinstance(key, str)]
    return {(key, at): table for key, tracked in named for at, table in enumerate(tracked.frames)}


def copies() -> list[pd.DataFrame]:
    """The shallow copies that are kept of tables."""
    return [frame for tracked in _tracked.copy().values() for frame, _ in tracked.frames]


def as_loaded(value: object) -> Loaded:
    """The value with its load notes, if it came from a file."""
    if account := _accounts.get(id(value)):
        return replace(account, value=value)
    held = (loaded for copies in _held.copy().values() for loaded in copies)
    return next((loaded for loaded in held if loaded.value is value), Loaded(value))


def _remember(key: object, loaded: Loaded) -> None:
    """Keep shallow copies of an input's tables. They share its data, yet no later edit reaches them."""
    value: Any = loaded.value
    frames = [
        ((value if member is None else value[member]).copy(deep=False), origins)
        for member, origins in loaded.origins.items()
    ]
    _tracked[key] = _Tracked(frames, loaded.trace)


def _keep_account(loaded: Loaded) -> bool:
    try:
        weakref.finalize(loaded.value, _accounts.pop, id(loaded.value), None)
    except TypeError:  # A dict, a list or a str.
        return False
    _accounts[id(loaded.value)] = replace(loaded, value=None, origins={})
    return True


def source(rows: Any, name: str | None = None) -> pd.DataFrame:
    """The `file`, `sheet` and `line` of each row, under the rows' own index. A document's have a `page` too.

    `rows` is a row, a column or a filtered or sorted part of a loaded table. `name` picks the input,
    when several hold the same rows. Raises `InputError` rather than cite a line that may be wrong.
    """
    return without_boxes(locate(rows, name))


def without_boxes(located: pd.DataFrame) -> pd.DataFrame:
    """Located rows with only the columns that `source` gives."""
    return located.drop(columns="box") if "box" in located else located


def locate(rows: Any, name: str | None = None) -> pd.DataFrame:
    """Each row's location as `source` gives it, with the `box` of a PDF's rows as well."""
    from contextfields.provenance import citing

    inputs = [tracked for key, tracked in _tracked.copy().items() if name in (None, key)]
    if is_relation(rows):
        from contextfields.query.querying import MAX_RESULT_BYTES
        from contextfields.query.relations import fetch

        rows = fetch(rows, MAX_RESULT_BYTES)
    readings = [rows] if is_frame(rows) else citing.as_frames(rows)
    if not readings:
        raise InputError(f"source() cannot trace a {type(rows).__name__}. {_ADVICE}")
    tables = [(part, *table) for part in readings for tracked in inputs for table in tracked.frames]
    attempts = [
        *(citing.by_label(*table, exact=True) for table in tables),
        *(citing.by_value(part, tracked.trace) for part in readings for tracked in inputs if tracked.trace),
    ]
    if all(citation is None for citation in attempts):
        attempts = [citing.by_label(*table, exact=False) for table in tables]
    found = [citation for citation in attempts if citation is not None]
    if not found:
        raise InputError(f"These rows cannot be tied to their lines for certain. {_ADVICE}")
    if not all(citation.equals(found[0]) for citation in found):
        raise InputError("These rows are in several loaded tables. Name the input: source(rows, 'NAME').")
    return found[0]
