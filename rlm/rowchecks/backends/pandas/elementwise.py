"""Operations whose result has a value for each row of their operands."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rlm.rowchecks.backends.pandas import comparing, converting, totals
from rlm.rowchecks.backends.pandas.columns import aligned, carried, column, is_vector, renamed
from rlm.rowchecks.calls import Call
from rlm.rowchecks.lineage import doubts
from rlm.rowchecks.traces import (
    NO_FACTS,
    Facts,
    Mark,
    Rows,
    Trace,
    TracedValue,
    Used,
    deciding,
    facts_of,
    without,
    without_plain_repeats,
)

_BY_VALUE = ("isin", "map", "replace", "rename", "set_axis", "searchsorted", "set_index")
"""The methods whose arguments are not lined up with the rows."""
_RANKS = ("rank", "cumsum", "duplicated", "shift", "diff", "cummax", "cummin", "pct_change")


def row_by_row(call: Call, operands: list[TracedValue]) -> Trace:
    """The trace of a result with a value for each row of `operands`. The receiver comes first."""
    source, result = operands[0], call.result
    operands = operands[:1] if call.name in _BY_VALUE else operands
    rows = source.trace.rows if call.name in _BY_VALUE else aligned(result, operands)
    assert rows
    others = [given for given in call.given if not any(given.value is operand.value for operand in operands)]
    added = _of_arguments(call, others) | call.results
    added = added.union(
        *(operand.trace.values | (operand.trace.facts - source.trace.facts) for operand in operands[1:])
    )
    added |= {Mark("moved")} if _moves_values(call) else NO_FACTS
    parts = dict(_source_parts(call, source))
    if isinstance(result, pd.DataFrame):
        if (
            call.name in ("astype", "fillna", "apply", "isna", "isnull")
            and source.value.shape == result.shape
        ):
            for key in result.columns.drop_duplicates(keep=False).intersection(source.value.columns):
                inner = Call(call.name, column(source, key), call.args, call.kwargs, result=result[key])
                parts[key] = _column_facts(inner, parts.get(key, NO_FACTS), rows)
        parts = {key: parts.get(key, NO_FACTS) | added for key in result.columns} if added or parts else {}
        return Trace(source.trace.facts, parts, rows)
    facts = NO_FACTS.union(added, *parts.values())
    if call.name in _RANKS:
        facts = doubts.settled(facts, rows)
    return Trace(source.trace.facts, {None: _column_facts(call, facts, rows)}, rows)


def _moves_values(call: Call) -> bool:
    """Whether a row's new value may be another row's."""
    is_by_column = call.name in ("apply", "transform") and call.option(None, "axis", 0) in (0, "index")
    return call.name == "shift" or (
        is_by_column
        and any(np.ndim(given.value) and not is_vector(given.value) for _, given, _ in call.returned)
    )


def _source_parts(call: Call, source: TracedValue) -> Mapping[Any, Facts]:
    table, result = source.value, call.result
    if (
        table.ndim == result.ndim == 2
        and table.shape == result.shape
        and call.name not in ("sort_index", "reindex")
    ):
        return renamed(source.trace.parts, table.columns, result.columns) if source.trace.parts else {}
    if call.name == "duplicated" and table.ndim == 2 and (subset := call.option(0, "subset")):
        return {None: deciding(NO_FACTS.union(*map(source.trace.part, np.atleast_1d(subset).tolist())))}
    if call.name in ("apply", "eval") and table.ndim == 2 and result.ndim == 1:  # Only some columns are read.
        code = getattr(call.option(0, "func"), "__code__", None)
        words = (*code.co_consts, *code.co_names) if code else str(call.option(0, "expr"))
        read = [source.trace.part(key) for key in table.columns if str(key) in words] or [source.trace.values]
        facts = NO_FACTS.union(*read)
        return {None: facts if len(read) == 1 else without_plain_repeats(facts)}
    return carried(source, result)


def _of_arguments(call: Call, others: list[TracedValue]) -> Facts:
    if call.name not in _BY_VALUE:
        return facts_of(others)
    held = NO_FACTS.union(*(doubts.settled(other.trace.everything, other.trace.rows) for other in others))
    used = (Used(other.trace.rows) for other in others if other.trace.rows and call.name == "isin")
    return without(deciding(held), "null key", "twice").union(used)


def _column_facts(call: Call, facts: Facts, rows: Rows) -> Facts:
    """The facts of one column of a result, given those that it inherits."""
    source, result = call.on, call.result
    if rule := _ANY_SHAPE.get(call.name):
        return rule(call, facts, rows) if source or call.name in converting.FILLS else facts
    if not (source and isinstance(source.value, pd.Series) and isinstance(result, pd.Series)):
        return facts
    if rule := _ALIGNED_SERIES.get(call.name):
        return rule(call, facts, rows)
    if len(result) != len(source.value):
        return facts
    if source.via == "str" and call.name not in comparing.METHODS:  # Its digits are wanted, not its amount.
        facts = without(facts, "cut")
    rule = _SAME_ROWS.get(call.name)
    return rule(call, facts, rows) if rule else facts


def _filled(call: Call, facts: Facts, rows: Rows) -> Facts:
    is_literal = call.name in ("fillna", "nan_to_num") and all(given.is_literal for given in call.given)
    return converting.filled(facts, call.result, rows, by_literal=is_literal)


def _clipped(call: Call, facts: Facts, rows: Rows) -> Facts:
    """The rule for `clip`, which mostly takes each row's excess over a limit that the row looked up."""
    return without_plain_repeats(facts)


def _accumulated(call: Call, facts: Facts, rows: Rows) -> Facts:
    return totals.judged(call.receiver, "sum") - call.receiver.trace.facts | facts


_Rules = dict[str, Callable[[Call, Facts, Rows], Facts]]
_ANY_SHAPE: _Rules = {
    **dict.fromkeys(converting.FILLS, _filled),
    **dict.fromkeys(("isna", "isnull"), comparing.nulls_tested),
}
_ALIGNED_SERIES: _Rules = {
    "invert": comparing.negated,
    **dict.fromkeys(("and", "or"), comparing.combined),
    **dict.fromkeys(converting.ARITHMETIC, converting.calculated),
}
"""The rules for a Series whose result may have other rows, since pandas lines two operands up by label."""
_SAME_ROWS: _Rules = {
    **dict.fromkeys(comparing.METHODS, comparing.compared),
    **dict.fromkeys(converting.CONVERSIONS, converting.converted),
    **dict.fromkeys(("replace", "strip", "lstrip"), converting.checked),
    "map": converting.mapped,
    "clip": _clipped,
    "cumsum": _accumulated,
}
"""The rules for a Series whose result has a value for each of its rows."""
