"""Operations that test each row."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rlm.rowchecks.calls import Call
from rlm.rowchecks.checks import order
from rlm.rowchecks.checks.series import as_mask
from rlm.rowchecks.checks.subjects import Comparison
from rlm.rowchecks.checks.table import concerns_about
from rlm.rowchecks.lineage import doubts
from rlm.rowchecks.traces import (
    Fact,
    Facts,
    Mark,
    Operation,
    Rows,
    concerns_in,
    recast,
    without,
    without_plain_repeats,
)

METHODS = (*order.COMPARISONS, "between", "isin", "contains", "startswith", "endswith", "match", "fullmatch")


def compared(call: Call, facts: Facts, rows: Rows) -> Facts:
    """The rule for one of METHODS."""
    values, matches = call.receiver.value, as_mask(call.result)
    found: set[Fact] = set(without_plain_repeats(facts))
    if (other := call.argument(0, "other", "values", "pat", "left")) and len(values):
        operation = Operation("comparison", len(values), int(np.count_nonzero(matches)))
        found |= concerns_about(Comparison(call.name, operation, rows, call, values, other, matches))
    if call.name == "eq" and call.args and isinstance(sought := call.args[0].value, str):
        found.add(Mark("looked for", sought))
    if call.name in ("lt", "le", "gt", "ge") and call.args and isinstance(call.args[0].value, pd.Series):
        found.update(Mark("limit", str(side.value.name)) for side in (call.receiver, call.args[0]))
    return without(found, "cut") if call.name in ("eq", "ne") else frozenset(found)


def combined(call: Call, facts: Facts, rows: Rows) -> Facts:
    """The rule for `&` and `|`. A doubt about one test matters only where the other leaves it open."""
    left, right = call.receiver, call.args[0]
    if not all(getattr(test.value, "shape", None) == call.result.shape for test in (left, right)):
        return facts
    found = facts - left.trace.values - right.trace.values
    for test, other in ((left, right), (right, left)):
        if not concerns_in(test.trace.values):
            found |= test.trace.values
            continue
        matter = as_mask(other.value) == (call.name == "and")
        for concern in concerns_in(other.trace.values) if call.name == "and" else ():
            doubted = doubts.marked(concern, rows)
            matter = matter | (True if doubted is None else doubted)
        found |= doubts.narrowed(test.trace.values, rows, matter)
    if call.name == "and":
        return recast(found, "nothing", "spelling")
    return without(found, "nothing") if as_mask(call.result).any() else found


def negated(call: Call, facts: Facts, rows: Rows) -> Facts:
    """The rule for `~`. The rows that are not null show no nulls, and "all but none" is no empty result."""
    kept = (fact for fact in facts if not (isinstance(fact, Mark) and fact.kind == "nulls seen"))
    return without(kept, "nothing")


def nulls_tested(call: Call, facts: Facts, rows: Rows) -> Facts:
    """The rule for `isna`. Code that looks for the nulls of a column knows about them."""
    table = call.receiver.value
    names = [
        *(table.columns if table.ndim == 2 else [table.name]),
        *(concern.column for concern in concerns_in(facts, "lost")),
    ]
    return facts | {Mark("nulls seen", str(name)) for name in names}
