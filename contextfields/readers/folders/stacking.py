"""The columns that say which file and sheet each row of a stacked table came from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from contextfields.large_tables import summed_elsewhere
from contextfields.loaded import Loaded
from contextfields.notes import Notes, listed
from contextfields.readers.folders.listing import Folder


def with_origins(
    table: Loaded, folder: Folder, files: Sequence[Path], notes: Notes, *, sheets: bool
) -> Loaded:
    """The table with a column `file`, and `sheet` if asked. A name that is taken gets underscores."""
    value: Any = table.value
    taken = {str(name).casefold() for name in value.columns}

    def free(name: str) -> str:
        return free(f"{name}_") if name in taken else name

    names = [free("file"), free("sheet")] if sheets else [free("file")]
    notes.add(f"Stacked as asked, though their names are no series: {folder.names(files, 50)}.")
    if table.trace and summed_elsewhere.get():  # Dask reads the files themselves.
        return table
    notes.add(f"Each row's origin is in {listed([*map(repr, names)])}.")
    return _lazily(table, folder, files, names) if table.trace else _in_memory(table, folder, names)


def _in_memory(table: Loaded, folder: Folder, names: list[str]) -> Loaded:
    import pandas as pd

    frame: Any = table.value
    spans = table.origins[None]
    span_of_row = np.repeat(np.arange(len(spans)), [len(span.lines) for span in spans])
    labels = [folder.name(Path(span.file)) for span in spans], [span.sheet for span in spans]
    columns = (pd.array(texts, dtype="str").take(span_of_row) for texts in labels)
    return replace(table, value=frame.assign(**dict(zip(names, columns, strict=False))))


def _lazily(table: Loaded, folder: Folder, files: Sequence[Path], names: list[str]) -> Loaded:
    from contextfields.query.connection import FILE, SHEET, identifier, literal
    from contextfields.readers.tables.lazy import lazy_table

    known = {str(path): folder.name(file) for file in files for path in (file.resolve(), file)}
    cases = " ".join(f"WHEN {literal(path)} THEN {literal(name)}" for path, name in known.items())
    labels = f"CASE {FILE} {cases} END", f"nullif({SHEET}, '')"
    columns = ", ".join(f"{label} AS {identifier(name)}" for name, label in zip(names, labels, strict=False))
    labelled = lazy_table(f"SELECT *, {columns} FROM ({table.trace})", {}, (), 1, Notes())
    return replace(table, value=labelled.value, trace=labelled.trace)
