"""From rows to the lines that they were made of."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from contextfields.citing import cite
from rlm.guest.rows import lineage
from rlm.guest.rows.flows import runs
from rlm.guest.rows.tables import Table, table_of
from rlm.guest.rows.traces import Rows, clock

if TYPE_CHECKING:
    pass

_MOST_PAIRS = 20_000_000


def source(table: Any, rows: Rows, name: str | None) -> pd.DataFrame | None:
    if len(table) != rows.count or (cited := lines_of(rows, table.index, name)) is None:
        return None
    clock.cited = True
    return cited


def lines_of(rows: Rows, labels: pd.Index[Any], name: str | None = None) -> pd.DataFrame | None:
    """Each line that went into each of the first rows, under its label. None unless that is certain."""
    if (found := _contributions(rows, len(labels))) is None:
        return None
    found = [one for one in found if name in (None, one[0].name, one[1])]
    own = np.concatenate([np.empty(0, int), *(pairs["own"] for *_, pairs in found)])
    if not found or not lineage.mask_of(own, len(labels)).all():
        return None
    cited = [cite(table.spans, pairs["theirs"].to_numpy(), labels[pairs["own"]]) for table, _, pairs in found]
    return pd.concat(cited).iloc[np.argsort(own, kind="stable")]


def row_lines(rows: Rows, count: int) -> list[str]:
    """The same in words, for a report."""
    if rows.grouped and sum(link.parent.count for link in rows.links) > 200_000:
        return []
    if (cited := lines_of(rows, pd.RangeIndex(min(count, rows.count)))) is None:
        return []
    places = cited["file"].map(lambda file: Path(file).name) + (" " + cited["sheet"].astype("str")).fillna("")
    told: dict[Any, list[str]] = {}
    for (row, place), lines in cited["line"].groupby([cited.index, places.to_numpy()], sort=False):
        numbers = np.unique(lines)
        spans = [str(first) if first == last else f"{first}–{last}" for first, last in runs(numbers)]
        more = f" and others, {len(numbers):,} in all" if len(spans) > 5 else ""
        told.setdefault(row, []).append(f"{place}: {', '.join(spans[:5])}{more}")
    return [
        "; ".join(places[:3]) + (f"; and {len(places) - 3} more" * (len(places) > 3))
        for places in told.values()
    ]


def _contributions(rows: Rows, count: int) -> list[tuple[Table, str, pd.DataFrame]] | None:
    start = np.arange(count, dtype=np.int32)
    reached = {rows: [pd.DataFrame({"own": start, "theirs": start})]}
    found = []
    for one in lineage.ancestry([rows]):
        pairs = pd.concat(reached.pop(one)).drop_duplicates()
        table = table_of(one)
        if len(pairs) > _MOST_PAIRS or (len(pairs) and (one.lost or (one.table and not table))):
            return None
        if table and table.spans and one.table:
            found.append((table, one.table[0], pairs.sort_values(["own", "theirs"])))
        for link in one.links:
            mine, parents = lineage.pairs(link)
            wanted = lineage.mask_of(pairs["theirs"].to_numpy(), one.count)[mine]
            step = pairs.merge(pd.DataFrame({"theirs": mine[wanted], "parent": parents[wanted]}))
            reached.setdefault(link.parent, []).append(step[["own"]].assign(theirs=step["parent"]))
    return found[::-1]
