"""Operations whose result is no pandas value and no total, such as a list or a dict."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pandas as pd

from contextfields.support.kinds import holds_numbers
from contextfields.support.shape import counted
from rlm.rowchecks.backends.pandas.columns import rows_of
from rlm.rowchecks.checks.amounts import named
from rlm.rowchecks.checks.spelling import some
from rlm.rowchecks.lineage import doubts
from rlm.rowchecks.tracing import python_rules
from rlm.rowchecks.tracing.calls import Call
from rlm.rowchecks.tracing.traces import Concern, Mark, Operation, Trace, Used, facts_of, without

_RECORDS = (
    "iterrows", "itertuples", "to_dict", "to_records", "items", "tolist", "to_list", "list", "zip",
    "enumerate", "values", "to_numpy", "array", "asarray", "sorted",
)  # fmt: skip
_SETS = ("unique", "set", "frozenset")
_TESTS = ("allclose", "array_equal", "equals")


def left(call: Call) -> Trace:
    source, name = call.receiver, call.name
    rows, table = rows_of(source), source.value
    facts = doubts.settled(source.trace.everything, rows) | facts_of(call.given) | call.results
    facts |= {Used(rows, str(table.name or "") if table.ndim == 1 else "")}
    if name in _SETS:
        facts = without(facts, "twice", "sorted")
    if name in _RECORDS and not rows.grouped:
        facts |= {Mark("records")}
    if not len(table) and name in (*_RECORDS, *_SETS, *_TESTS):
        facts |= {python_rules.vacuous() if name in _TESTS else Mark("no rows")}
    if table.ndim == 1 and name == "to_dict":
        facts |= _overwritten(pd.Series(table.index.to_flat_index()), table)
    elif (
        table.ndim == 1
        and name == "zip"
        and len(call.args) == 1
        and isinstance(call.args[0].value, pd.Series)
    ):
        facts |= {replace(one, latent=True, kind="pairs") for one in _overwritten(table, call.args[0].value)}
    return Trace(facts)


def _overwritten(keys: pd.Series[Any], values: pd.Series[Any]) -> frozenset[Concern]:
    """A dict keeps only the last amount of each key."""
    if len(keys) != len(values) or not holds_numbers(values.dtype) or keys.is_unique:
        return frozenset()
    pairs = pd.DataFrame({"key": keys.array, "value": values.array}).dropna().drop_duplicates()
    if (clashing := pairs["key"][pairs["key"].duplicated()]).empty:
        return frozenset()
    operation = Operation("dict", len(keys), keys.nunique())
    text = f"{operation} kept only the last {named(values.name, 'value')} of "
    text += counted(clashing.nunique(), "key")
    return frozenset({Concern(operation, "other", f"{text} with several, such as {some(clashing)}")})
