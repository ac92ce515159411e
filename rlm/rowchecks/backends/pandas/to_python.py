"""Operations whose result is no pandas value and no total, such as a list or a dict."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from contextfields.support.kinds import holds_numbers
from rlm.rowchecks import wording
from rlm.rowchecks.backends.pandas.columns import rows_of
from rlm.rowchecks.calls import Call
from rlm.rowchecks.checks.spelling import some
from rlm.rowchecks.lineage import doubts
from rlm.rowchecks.traces import Concern, Mark, Operation, Trace, Used, facts_of, vacuous, without

_RECORDS = (
    "iterrows", "itertuples", "to_dict", "to_records", "items", "tolist", "to_list", "list", "zip",
    "enumerate", "values", "to_numpy", "array", "asarray", "sorted",
)  # fmt: skip
_SETS = ("unique", "set", "frozenset")
_TESTS = ("allclose", "array_equal", "equals")


def converted(call: Call) -> Trace:
    source, name = call.receiver, call.name
    rows, table = rows_of(source), source.value
    facts = doubts.settled(source.trace.everything, rows) | facts_of(call.given) | call.results
    facts |= {Used(rows, str(table.name or "") if table.ndim == 1 else "")}
    if name in _SETS:
        facts = without(facts, "twice", "sorted")
    if name in _RECORDS and not rows.grouped:
        facts |= {Mark("records")}
    if not len(table) and name in (*_RECORDS, *_SETS, *_TESTS):
        facts |= {vacuous() if name in _TESTS else Mark("no rows")}
    if table.ndim == 1 and name == "to_dict":
        facts = facts.union(_overwritten(pd.Series(table.index.to_flat_index()), table))
    elif (
        table.ndim == 1
        and name == "zip"
        and len(call.args) == 1
        and isinstance(call.args[0].value, pd.Series)
    ):
        clashes = _overwritten(table, call.args[0].value)  # They matter only if the pairs become a dict.
        facts |= {replace(concern.as_kind("pairs"), latent=True) for concern in clashes}
    return Trace(facts)


def _overwritten(keys: pd.Series[Any], values: pd.Series[Any]) -> Iterator[Concern]:
    """Find keys with several amounts, of which a dict keeps only the last."""
    if len(keys) != len(values) or not holds_numbers(values.dtype) or keys.is_unique:
        return
    pairs = pd.DataFrame({"key": keys.array, "value": values.array}).dropna().drop_duplicates()
    if len(clashing := pairs["key"][pairs["key"].duplicated()]):
        found = wording.dict_kept_last(values.name, clashing.nunique(), some(clashing))
        yield Concern(Operation("dict", len(keys), keys.nunique()), found)
