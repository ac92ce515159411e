"""An input as it would be if one doubtful thing were read the other way."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from contextfields.errors import InputError
from contextfields.loaded import Loaded, SourceRows
from contextfields.loading import load
from contextfields.notes import Doubt
from contextfields.options import Table


def other_reading(given: Path | Table, loaded: Loaded, doubt: Doubt) -> Loaded:
    """The input as it is if `doubt` is settled the other way. `loaded` is how it was first read."""
    options: dict[str, Any] = dict(doubt.options)
    other = (
        load(replace(given, **options) if isinstance(given, Table) else Table(given, **options))
        if options
        else loaded
    )
    if not (doubt.negated or doubt.lines):
        return other
    if not other.origins:
        raise InputError("a table that is too large for memory cannot be changed in that way")
    value: Any = other.value
    tables, origins = {}, {}
    for key, spans in other.origins.items():
        table = value if key is None else value[key]
        if doubt.negated in table.columns:
            table = table.assign(**{doubt.negated: -table[doubt.negated]})
        wanted = [_wanted(span, loaded, doubt) for span in spans]
        tables[key] = table[np.concatenate(wanted)].reset_index(drop=True)
        origins[key] = tuple(span.take(kept) for span, kept in zip(spans, wanted, strict=True))
    if None not in tables:
        value = value.copy() if type(value) is dict else dict(value)
        value.update(tables)
    return replace(other, value=tables.get(None, value), origins=origins)


def _wanted(span: SourceRows, first: Loaded, doubt: Doubt) -> Any:
    """A mask of the rows to keep: those of the first reading, with the ones in doubt taken the other way."""
    place = span.file, span.sheet
    earlier = [
        rows.lines for spans in first.origins.values() for rows in spans if (rows.file, rows.sheet) == place
    ]
    were_kept = np.isin(span.lines, np.concatenate([[], *earlier]))
    return were_kept ^ np.isin(span.lines, doubt.lines if place == doubt.place else ())
