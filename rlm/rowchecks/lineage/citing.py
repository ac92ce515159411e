"""From rows to the lines that they were made of."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from contextfields.errors import InputError
from contextfields.provenance import row_sources
from contextfields.provenance.citations import RowCitations
from contextfields.provenance.citing import locate
from contextfields.provenance.runs import row_citations
from rlm.rowchecks import wording
from rlm.rowchecks.findings import Finding
from rlm.rowchecks.lineage import row_links
from rlm.rowchecks.lineage.tables import SourceTable, table_of
from rlm.rowchecks.traces import Rows

_MOST_PAIRS = 20_000_000
_MOST_CITED = 200_000
_NAMED_LINES = 3


def source(table: Any, rows: Rows, name: str | None, by_labels: pd.DataFrame | None) -> pd.DataFrame | None:
    """The lines behind each row of a table, or None unless that is certain.

    `by_labels` is what the rows' labels and values say, which may be another table that looks alike.
    """
    known = row_links.ancestry([rows])
    labels = table.index
    if table.ndim == 1 and [link.fate for link in rows.links] == [row_links.CELLS]:
        rows, labels = rows.links[0].parent, pd.Index([table.name])
    if len(labels) != rows.count or (cited := lines_of(rows, labels, name)) is None:
        files = {span.file for root in map(table_of, known) if root for span in root.spans}
        is_unknown = not any(ancestor.table for ancestor in known)
        return (
            by_labels if by_labels is not None and (is_unknown or set(by_labels["file"]) <= files) else None
        )
    if by_labels is not None and _places(by_labels) == _places(cited):
        return by_labels
    return row_sources.without_boxes(cited)


def whereabouts(rows: Rows | None, which: Any) -> Finding | None:
    """A clause that names the first few of these rows' lines."""
    first = np.flatnonzero(which)[:_NAMED_LINES]
    cited = (
        lines_of(row_links.chosen(rows, first), pd.RangeIndex(len(first)))
        if rows and not rows.grouped
        else None
    )
    if cited is None or cited.empty:
        return None
    file = cited["file"].iloc[0]
    lines = list(dict.fromkeys(cited["line"][cited["file"] == file]))
    return wording.see_lines(file, lines, bool(np.count_nonzero(which) > len(first)))


def _places(cited: pd.DataFrame) -> set[tuple[str, int]]:
    return set(zip(cited["file"], cited["line"], strict=True))


def lines_of(rows: Rows, labels: pd.Index[Any], name: str | None = None) -> pd.DataFrame | None:
    """Each line that went into each of the first rows, under its label. None unless that is certain."""
    if (found := _contributions(rows, len(labels))) is None:
        return None
    found = [entry for entry in found if name in (None, entry[0].name, entry[1])]
    own = np.concatenate([np.empty(0, int), *(pairs["own"] for *_, pairs in found)])
    if not found or not row_links.mask_of(own, len(labels)).all():
        return None
    cited = [
        locate(table.spans, pairs["theirs"].to_numpy(), labels[pairs["own"]]) for table, _, pairs in found
    ]
    return pd.concat(cited).iloc[np.argsort(own, kind="stable")]


def cite_by_trace(rows: Rows) -> RowCitations | None:
    """Cite each of these rows. None if that is not certain, or is more than anyone would look up."""
    if rows.count > _MOST_CITED or (
        rows.grouped and sum(link.parent.count for link in rows.links) > _MOST_CITED
    ):
        return None
    cited = lines_of(rows, pd.RangeIndex(rows.count))
    return None if cited is None or cited.empty else row_citations(cited)


def cite_by_value(table: Any) -> RowCitations | None:
    """Cite whole rows of an input that were picked out of sight, as by a skill."""
    if not isinstance(table, pd.DataFrame) or not 0 < len(table) <= _MOST_CITED:
        return None
    loaded = (frame for frame, _ in row_sources.tables().values())
    if not any(set(frame.columns) <= set(table.columns) for frame in loaded):
        return None
    try:
        return row_citations(row_sources.locate(table).set_axis(range(len(table))))
    except (InputError, ValueError):
        return None


def _contributions(rows: Rows, count: int) -> list[tuple[SourceTable, str, pd.DataFrame]] | None:
    start = np.arange(count, dtype=np.int32)
    reached = {rows: [pd.DataFrame({"own": start, "theirs": start})]}
    found = []
    for ancestor in row_links.ancestry([rows]):
        pairs = pd.concat(reached.pop(ancestor)).drop_duplicates()
        table = table_of(ancestor)
        if len(pairs) > _MOST_PAIRS or (len(pairs) and (ancestor.lost or (ancestor.table and not table))):
            return None
        if table and table.spans and ancestor.table:
            found.append((table, ancestor.table[0], pairs.sort_values(["own", "theirs"])))
        for link in ancestor.links:
            mine, parents = row_links.pairs(link) if len(pairs) else (start[:0], start[:0])
            wanted = row_links.mask_of(pairs["theirs"].to_numpy(), ancestor.count)[mine]
            step = pairs.merge(pd.DataFrame({"theirs": mine[wanted], "parent": parents[wanted]}))
            reached.setdefault(link.parent, []).append(step[["own"]].assign(theirs=step["parent"]))
    return found[::-1]
