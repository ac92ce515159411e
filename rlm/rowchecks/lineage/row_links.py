"""Which rows were made from which."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from rlm.rowchecks.traces import RowLink, Rows

if TYPE_CHECKING:
    from rlm.rowchecks.traces import Mask, Positions


CELLS = "cells"
"""The fate on a link from the cells of one row, taken as a Series, to that row."""


def compact(positions: Any) -> Positions:
    """A copy of the positions, in as few bytes as will do."""
    return np.array(positions, np.min_scalar_type(-1 - int(np.asarray(positions).max(initial=0))))


def kept(parent: Rows, mask: Mask, fate: str = "filtered out") -> Rows:
    return Rows(int(np.count_nonzero(mask)), (RowLink(parent, None, np.array(mask), fate),))


def chosen(parent: Rows, positions: Any, fate: str = "filtered out") -> Rows:
    return Rows(len(positions), (RowLink(parent, None, compact(positions), fate),))


def found_by_label(parent: Rows, labels: Any, wanted: Any) -> Rows:
    """The parent's rows that have the `wanted` labels. `labels` are the parent's."""
    if (
        labels.is_unique
        and labels.nlevels == wanted.nlevels
        and (found := labels.get_indexer(wanted)).min(initial=0) >= 0
    ):
        return chosen(parent, found)
    return untraced(len(wanted), parent)


def untraced(count: int, *parents: Rows | None) -> Rows:
    return Rows(count, tuple(RowLink(parent) for parent in parents if parent), lost=True)


def pairs(link: RowLink) -> tuple[Positions, Positions]:
    if link.theirs is None:
        theirs: Any = np.arange(link.parent.count, dtype=np.int32)
    else:
        theirs = np.flatnonzero(link.theirs) if link.theirs.dtype == bool else link.theirs
    own = np.arange(len(theirs), dtype=np.int32) if link.own is None else link.own
    real = (own >= 0) & (theirs >= 0)
    return (own, theirs) if real.all() else (own[real], theirs[real])


def ancestry(starts: Iterable[Rows]) -> list[Rows]:
    """These and all that they came from, the latest first."""
    found: set[Rows] = set()
    pending = list(starts)
    while pending:
        if (rows := pending.pop()) not in found:
            found.add(rows)
            pending += [link.parent for link in rows.links]
    return sorted(found, key=lambda rows: -rows.number)


def carried(ancestor: Rows, positions: Positions, rows: Rows) -> Mask | None:
    """Which of `rows` were made from those positions. None if that is not known."""
    marked = {ancestor: mask_of(positions, ancestor.count)}
    for made in reversed(ancestry([rows])):
        links = [link for link in made.links if link.parent in marked]
        if links and made.lost:
            return None
        for link in links:
            own, theirs = pairs(link)
            marked.setdefault(made, np.zeros(made.count, bool))[own[marked[link.parent][theirs]]] = True
    return marked.get(rows)


def origins(rows: Rows, ancestor: Rows) -> Positions | None:
    """For each row, the one row of the ancestor that it is a copy of, or -1. None if that is not known."""
    known: dict[Rows, Positions] = {ancestor: np.arange(ancestor.count, dtype=np.int32)}
    for made in reversed(ancestry([rows])):
        for link in () if made.lost or made.grouped else made.links:
            if link.parent in known:
                own, theirs = pairs(link)
                known.setdefault(made, np.full(made.count, -1, np.int32))[own] = known[link.parent][theirs]
    return known.get(rows)


def mask_of(positions: Positions, count: int) -> Mask:
    """A mask that is true at these positions. A position of -1 marks nothing."""
    mask = np.zeros(count + 1, bool)
    mask[positions] = True
    return mask[:-1]
