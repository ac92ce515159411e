"""Operations whose result has a value for each row of their operands."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from contextfields.column_names import is_label
from rlm.rowchecks.backends.pandas import comparing, converting, totals
from rlm.rowchecks.backends.pandas.columns import aligned, carried, column, is_vector, renamed
from rlm.rowchecks.lineage import doubts
from rlm.rowchecks.tracing.calls import Call
from rlm.rowchecks.tracing.traces import (
    NO_FACTS,
    Facts,
    Mark,
    Rows,
    Side,
    Trace,
    TracedValue,
    Used,
    deciding,
    facts_of,
    without,
)

_BY_VALUE = ("isin", "map", "replace", "rename", "set_axis", "searchsorted", "set_index")
"""Their arguments are not lined up with the rows."""
_RANKS = ("rank", "cumsum", "duplicated", "shift", "diff", "cummax", "cummin", "pct_change")


def row_by_row(call: Call, operands: list[TracedValue]) -> Trace:
    """`operands` are those with a value for each row, the receiver first."""
    source, result = operands[0], call.result
    operands = operands[:1] if call.name in _BY_VALUE else operands
    rows = source.trace.rows if call.name in _BY_VALUE else aligned(result, operands)
    assert rows
    others = [one for one in call.given if not any(one.value is each.value for each in operands)]
    added = _of_arguments(call, others) | call.results
    added = added.union(*(one.trace.values | (one.trace.facts - source.trace.facts) for one in operands[1:]))
    added |= {Mark("moved")} if _moves_values(call) else NO_FACTS
    parts = dict(_source_parts(call, source))
    if isinstance(result, pd.DataFrame):
        if (
            call.name in ("astype", "fillna", "apply", "isna", "isnull")
            and source.value.shape == result.shape
        ):
            for key in result.columns.drop_duplicates(keep=False).intersection(source.value.columns):
                inner = Call(call.name, column(source, key), call.args, call.kwargs, result=result[key])
                parts[key] = _examined(inner, parts.get(key, NO_FACTS), rows)
        parts = {key: parts.get(key, NO_FACTS) | added for key in result.columns} if added or parts else {}
        return Trace(source.trace.facts, parts, rows)
    facts = NO_FACTS.union(added, *parts.values())
    if call.name in _RANKS:
        facts = doubts.settled(facts, rows)
    return Trace(source.trace.facts, {None: _examined(call, facts, rows)}, rows)


def _moves_values(call: Call) -> bool:
    """A row's new value may be another row's."""
    is_by_column = call.name in ("apply", "transform") and call.option(None, "axis", 0) in (0, "index")
    return call.name == "shift" or (
        is_by_column and any(np.ndim(one.value) and not is_vector(one.value) for _, one in call.returned)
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
        return {
            None: frozenset(
                one for one in facts if len(read) == 1 or not isinstance(one, Side) or one.suspect
            )
        }
    return carried(source, result)


def _of_arguments(call: Call, others: list[TracedValue]) -> Facts:
    if call.name not in _BY_VALUE:
        return facts_of(others)
    held = NO_FACTS.union(*(doubts.settled(one.trace.everything, one.trace.rows) for one in others))
    used = (Used(one.trace.rows) for one in others if one.trace.rows and call.name == "isin")
    return without(deciding(held), "null key", "twice").union(used)


def _examined(call: Call, facts: Facts, rows: Rows) -> Facts:
    name, source, result = call.name, call.on, call.result
    if name in converting.FILLS:
        is_literal = name in ("fillna", "nan_to_num") and all(one.is_literal for one in call.given)
        return converting.filled(facts, result, rows, by_literal=is_literal)
    if source is None:
        return facts
    if name in ("isna", "isnull"):
        return comparing.nulls_tested(source, facts)
    if not isinstance(source.value, pd.Series) or not isinstance(result, pd.Series):
        return facts
    if name == "invert":
        return comparing.negated(facts)
    if name in ("and", "or"):
        return comparing.combined(call, facts, rows)
    if name in converting.ARITHMETIC:
        return converting.calculated(call, facts, rows)
    if len(result) != len(source.value):
        return facts
    if name in comparing.METHODS:
        return comparing.compared(call, facts, rows)
    table = call.argument(0, "func", "arg")
    if name == "map" and table and isinstance(table.value, Mapping | pd.Series):
        return facts | converting.looked_up(call, table, rows)
    if name in (*converting.CONVERSIONS, "map") and not source.via:
        call.name = "apply" if name == "map" else name
        facts |= comparing.told_apart(call, rows) if call.name == "apply" else NO_FACTS
        return facts | converting.converted(call, source.value, result, rows)
    if name == "clip":  # The excess over a limit that each row looked up.
        return frozenset(one for one in facts if not isinstance(one, Side) or one.suspect)
    if name == "cumsum":
        return totals.judged(source, "sum") - source.trace.facts | facts
    if source.via == "str":  # Its digits are wanted, and not its amount.
        facts = without(facts, "cut")
    if name in ("replace", "strip", "lstrip") and not is_label(source.value.name):
        return facts | converting.stripped(call, rows)
    return facts
