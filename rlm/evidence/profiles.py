"""What an input's tables hold, in brief, so that next month's can be compared with them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from contextfields import portable
from contextfields.kinds import is_a, is_frame, is_relation
from contextfields.loaded import Loaded
from contextfields.table_set import so_far
from rlm import events as e
from rlm.errors import InputError
from rlm.evidence import sources
from rlm.store.folder import SessionFolder
from rlm.views.cells import RunCells
from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs

Profile = dict[str, dict[str, Any]]
"""By table, "" for an input that is one: its `rows`, and for each of its `columns` the `kind`, and the
`values` of a category or the `range` of dates. Exports store this form."""

MOST_VALUES = 200
_SAMPLE_ROWS = 5000
_KINDS = {
    "b": "true or false",
    "i": "numbers",
    "u": "numbers",
    "f": "numbers",
    "M": "dates",
    "m": "durations",
}


def profile_of(loaded: Loaded) -> Profile:
    return dict(_tables(so_far(loaded.value)))


def as_it_was(stored: e.StoredInput, session_id: str | None) -> Loaded | None:
    """From the session's copy, or else from its file if that has not changed."""
    if stored.database:
        return sources.recorded_database(stored).loaded
    if session_id and stored.content_hash and not stored.by_kernel:
        with contextlib.suppress(Exception):  # Its variables have expired, or its files have gone.
            return as_handed_over(stored, SessionFolder.find(session_id))
    with contextlib.suppress(InputError):
        if stored.path and not (again := sources.reload(stored, sources.source_of(stored))).change:
            return again.loaded
    return None


def as_handed_over(stored: e.StoredInput, folder: SessionFolder) -> Loaded:
    return portable.unpack(
        stored.name, pickles.unpack(stored.parcel, Blobs(folder.kernel.inputs), verify=False)
    )


def for_export(work: RunCells) -> dict[str, Profile]:
    """With no values, if the run hid any from the model."""
    fields = work.events.of(e.SessionStarted)[0].settings.get("context_fields") or {}
    hides = not all(policy["samples"] for policy in fields.values())
    found = {}
    for stored in {one.name: one for one in work.inputs if not one.database}.values():
        if loaded := as_it_was(stored, work.events.session_id):
            found[stored.name] = profile = profile_of(loaded)
            for table in profile.values() if hides else ():
                table["columns"] = {name: {"kind": one["kind"]} for name, one in table["columns"].items()}
    return found


def _tables(value: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    if is_a(value, "contextfields.live_database", "LiveDatabase"):
        for name in value:
            yield (
                name,
                {"rows": None, "columns": {key: {"kind": kind} for key, kind in value.columns(name).items()}},
            )
        return
    for name, table in value.items() if type(value) is dict else [("", value)]:
        if is_frame(table):
            yield (
                str(name),
                {"rows": len(table), "columns": {str(key): _column(one) for key, one in table.items()}},
            )
        elif is_relation(table):  # It is too large to look through.
            columns = {str(key): {"kind": _column(one)["kind"]} for key, one in table.limit(0).df().items()}
            yield str(name), {"rows": None, "columns": columns}


def _column(values: Any) -> dict[str, Any]:
    kind = "numbers" if "decimal" in str(values.dtype) else _KINDS.get(values.dtype.kind, "text")
    if kind == "dates" and values.notna().any():
        return {"kind": kind, "range": [str(one)[:10] for one in (values.min(), values.max())]}
    with contextlib.suppress(TypeError):  # Cells that are lists.
        if kind == "text" and values.iloc[:_SAMPLE_ROWS].nunique() <= MOST_VALUES:
            found = values.unique()
            if len(found) <= MOST_VALUES:
                return {"kind": kind, "values": sorted(one for one in found if isinstance(one, str))}
    return {"kind": kind}
