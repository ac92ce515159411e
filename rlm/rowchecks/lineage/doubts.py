"""A concern about some rows lasts for as long as one of them matters."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rlm.rowchecks.findings import Finding, Kind
from rlm.rowchecks.lineage import citing, row_links
from rlm.rowchecks.traces import Concern, Fact, Facts, Operation, Rows, concerns_in

if TYPE_CHECKING:
    from rlm.rowchecks.traces import Mask, Positions


def about(operation: Operation, found: Finding, rows: Rows | None, which: Mask, **more: Any) -> Concern:
    """A concern about the rows that `which` marks. It cites their first few lines."""
    return Concern(operation, found.plus(citing.whereabouts(rows, which)), rows, positions_of(which), **more)


def positions_of(which: Mask) -> Positions:
    return row_links.compact(np.flatnonzero(which))


def marked(concern: Concern, rows: Rows | None) -> Mask | None:
    """Which of these rows are in doubt. None if that is not known."""
    if concern.rows is None or concern.positions is None or rows is None:
        return None
    return row_links.carried(concern.rows, concern.positions, rows)


def narrowed(facts: Iterable[Fact], rows: Rows | None, matter: Mask | None = None, *kinds: Kind) -> Facts:
    """Drop the concerns, of these kinds or of any, that touch none of the rows that matter."""
    kept = []
    for fact in facts:
        if (
            not isinstance(fact, Concern)
            or (kinds and fact.kind not in kinds)
            or (doubted := marked(fact, rows)) is None
        ):
            kept.append(fact)
        elif (left := doubted if matter is None else doubted & matter).any():
            is_same = rows is fact.rows and np.array_equal(left, doubted)
            kept.append(
                fact
                if is_same
                else replace(fact, rows=rows, positions=row_links.compact(np.flatnonzero(left)))
            )
    return frozenset(kept)


def settled(facts: Iterable[Fact], rows: Rows | None) -> Facts:
    """The facts of a value that all of these rows went into, which no later filter can clear."""
    return frozenset(
        replace(fact, rows=None, positions=None) if isinstance(fact, Concern) and fact.rows else fact
        for fact in narrowed(facts, rows)
    )


def about_groups(facts: Facts) -> Facts:
    """The facts that bear on a ranking of groups.

    A ranking misses no row without a key, unless a group lacks it for want of another key.
    """
    return facts - {concern for concern in concerns_in(facts, "null key") if not concern.lasting}
