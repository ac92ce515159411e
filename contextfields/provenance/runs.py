"""Makes citations, by gathering rows that follow each other on one page into runs."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from contextfields.locations import Box, Locations
from contextfields.provenance.citations import Citation, RowCitations

MOST_RUNS = 50
"""How many runs one citation lists."""
MOST_FILES = 12
"""How many files are listed behind one row of a result."""


def citation_of(locations: Locations, chosen: NDArray[np.bool_]) -> Citation:
    """Cite the rows that a mask chooses. It must choose at least one."""
    if isinstance(locations.lines, range):
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
        starts, stops = edges[::2], edges[1::2]
    else:
        locations = locations.take(chosen)
        starts, stops = _runs(locations.lines, locations.pages)
    runs = map(locations.of_run, starts[:MOST_RUNS], stops[:MOST_RUNS])
    return Citation(int(np.count_nonzero(chosen)), tuple(runs))


def row_citations(located: pd.DataFrame) -> RowCitations:
    """Cite each row of a result. `located` is as `citing.locate` gives it, under those rows' positions."""
    located = located.assign(row=located.index, sheet=located["sheet"].fillna("")).reset_index(drop=True)
    located["file_number"] = located.groupby(["file", "sheet"], sort=False).ngroup()
    files = located.drop_duplicates("file_number")
    located["citation"] = located.groupby(["row", "file_number"], sort=False).ngroup()
    located = located.drop_duplicates(["citation", "line"]).sort_values(["citation", "line"])

    citations, lines = located["citation"].to_numpy(), located["line"].to_numpy()
    pages = located["page"].to_numpy(int, na_value=0) if "page" in located else None
    starts, stops = _runs(lines, citations, pages)
    rows, citations_of_runs = located["row"].to_numpy()[starts], citations[starts]
    run_rank = np.arange(len(starts)) - np.searchsorted(citations_of_runs, citations_of_runs)
    file_rank = citations_of_runs - citations_of_runs[np.searchsorted(rows, rows)]
    crowded, more = np.unique(rows[(run_rank == 0) & (file_rank >= MOST_FILES)], return_counts=True)
    is_listed = (run_rank < MOST_RUNS) & (file_rank < MOST_FILES)
    starts, stops = starts[is_listed], stops[is_listed]

    return RowCitations(
        files=tuple(zip(files["file"], [sheet or None for sheet in files["sheet"]], strict=True)),
        rows=tuple(rows[is_listed].tolist()),
        file_numbers=tuple(located["file_number"].to_numpy()[starts].tolist()),
        counts=tuple(np.bincount(citations)[citations[starts]].tolist()),
        lines=tuple(lines[starts].tolist()),
        last_lines=tuple(lines[stops - 1].tolist()),
        pages=() if pages is None else tuple(page or None for page in pages[starts].tolist()),
        boxes=_boxes(located["box"].tolist(), starts, stops) if "box" in located else (),
        more_files=tuple(zip(crowded.tolist(), more.tolist(), strict=True)),
    )


def _runs(lines: Any, *shared: NDArray[Any] | None) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each run of rising lines starts and stops. Its rows agree in each of the `shared` columns."""
    is_break = np.diff(lines) > 1
    for column in shared:
        if column is not None:
            is_break |= column[1:] != column[:-1]
    breaks = np.flatnonzero(is_break) + 1
    return np.append(0, breaks), np.append(breaks, len(lines))


def _boxes(boxes: list[Any], starts: NDArray[np.intp], stops: NDArray[np.intp]) -> tuple[Box | None, ...]:
    return tuple(
        Box.around(boxes[start:stop]) if isinstance(boxes[start], Box) else None
        for start, stop in zip(starts, stops, strict=True)
    )
