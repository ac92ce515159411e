"""A concern about some rows lasts for as long as one of them matters."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rlm.rowchecks.lineage import citing, row_links
from rlm.rowchecks.tracing.traces import Concern, Fact, Facts, Kind, Operation, Rows, concerns_in

if TYPE_CHECKING:
    from rlm.rowchecks.tracing.traces import Mask


def about(
    operation: Operation, kind: Kind, text: str, rows: Rows | None, which: Mask, **more: Any
) -> Concern:
    text = f"{operation} {text}{'' if text.endswith(')') else citing.whereabouts(rows, which)}"
    return Concern(operation, kind, text, rows, row_links.compact(np.flatnonzero(which)), **more)


def marked(concern: Concern, rows: Rows | None) -> Mask | None:
    """Which of these rows are in doubt. None if that is not known."""
    if concern.rows is None or concern.positions is None or rows is None:
        return None
    return row_links.carried(concern.rows, concern.positions, rows)


def narrowed(facts: Iterable[Fact], rows: Rows | None, matter: Mask | None = None, *kinds: Kind) -> Facts:
    """Less the concerns, of these kinds or of any, that touch none of the rows that matter."""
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
    """For a value that all of these rows have a say in."""
    return frozenset(
        replace(one, rows=None, positions=None) if isinstance(one, Concern) and one.rows else one
        for one in narrowed(facts, rows)
    )


def about_groups(facts: Facts) -> Facts:
    """A ranking of groups misses no row without a key, unless a group lacks it for want of another key."""
    return facts - {one for one in concerns_in(facts, "null key") if not one.lasting}
