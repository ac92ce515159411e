"""Reads the trace of each value that a step hands over, and of those that it leaves behind."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator
from typing import Any

from contextfields.support.kinds import is_a
from rlm.rowchecks.tracing.calls import Call, is_pandas
from rlm.rowchecks.tracing.trace_store import TraceStore
from rlm.rowchecks.tracing.traces import (
    NO_FACTS,
    Concern,
    Facts,
    Mark,
    Operation,
    Trace,
    TracedValue,
    Used,
    clock,
    concerns_in,
    has_mark,
    without,
)

_MOST_OPERATIONS = 200


class Accounts:
    def __init__(self, memory: TraceStore) -> None:
        self._memory = memory
        self.always: Facts = NO_FACTS
        """What could not be tied to a value."""
        self._first = next(clock.numbers)
        self._shown: Facts = NO_FACTS
        self._accounts: dict[tuple[str, str], dict[str, Any]] = {}

    def prepare(self, call: Call, control: Facts) -> None:
        """`final` never returns."""
        if _is_kernels(call, "final") and (given := call.argument(0, "value")):
            self._add("final", "", given, control if given.is_literal else NO_FACTS)

    def record(self, call: Call) -> None:
        if _is_kernels(call, "save") and (given := call.argument(0, "value")):
            self._add("save", str(call.option(1, "filename")), given)
        elif type(call.function).__name__ == "Check" and (given := call.argument(1, "condition")):
            claim = call.option(0, "claim")
            if call.result:
                self._add("check", claim, given, call.results)
            else:  # It has told of the trouble itself.
                self._accounts["check", claim] = {"to": "check", "name": claim}
        elif call.name in ("print", "display"):
            self._shown = self._shown.union(*(_relevant(one) for one in call.operands))

    def shown(self, given: TracedValue) -> None:
        self._shown |= _relevant(given) if given.value is not None else NO_FACTS

    def report(self, traces: Iterable[Trace]) -> dict[str, Any]:
        facts = self._shown.union(*(trace.everything for trace in set(traces)))
        new = (one for one in _open(facts, "") if one.number > self._first)
        told = [one.text for one in new if one.text not in clock.told]
        clock.told.update(told)
        return {"concerns": list(dict.fromkeys(told)), "accounts": list(self._accounts.values())}

    def _add(self, to: str, name: str, given: TracedValue, more: Facts = NO_FACTS) -> None:
        facts = _relevant(given) | more | self.always
        is_claim = to == "check" or isinstance(given.value, bool) or is_a(given.value, "numpy", "bool_")
        concerns = _open(facts, "check" if is_claim else to)
        account: dict[str, Any] = {"to": to, "name": name, "operations": _operations(facts, concerns)}
        if to == "check" and (to, name) in self._accounts:  # In a loop, each round stands.
            account["operations"] = [*self._accounts[to, name].get("operations", ()), *account["operations"]]
        self._accounts[to, name] = account
        if to != "check":
            account |= _sources(given, facts) | {"row_citations": dict(self._row_citations(given))}

    def _row_citations(self, given: TracedValue) -> Iterator[tuple[str, Any]]:
        parts = given.value if type(given.value) is dict else {}
        tables = {key: one for key, one in parts.items() if type(key) is str and is_pandas(one)}
        traces = {key: self._memory.of(one) for key, one in tables.items()}
        for key, trace in (traces | {"": given.trace}).items():
            rows, table = trace and trace.cited_rows, tables.get(key, given.value)
            if rows or is_pandas(table):
                citing = importlib.import_module("rlm.rowchecks.lineage.citing")
                if citations := (rows and citing.cite_by_trace(rows)) or citing.cite_by_value(table):
                    yield key, vars(citations)


def _is_kernels(call: Call, name: str) -> bool:
    return (
        is_a(call.function, "rlm_kernels.guest.namespace", "KernelFunction")
        and call.function.__name__ == name
    )


def _relevant(given: TracedValue) -> Facts:
    if given.trace.rows is None:
        return given.facts
    doubts = importlib.import_module("rlm.rowchecks.lineage.doubts")  # It needs numpy, which is there by now.
    facts: Facts = doubts.narrowed(given.facts, given.trace.rows)
    return facts


def _open(facts: Facts, to: str) -> list[Concern]:
    """Nulls that the value itself tests for are known to whoever made it."""
    seen = {one.column for one in facts if isinstance(one, Mark) and one.kind == "nulls seen"}
    if to != "check":
        facts = without(facts, "vacuous")
    else:  # A control total may mix currencies, and a claim may be that a selection is empty.
        is_hollow = concerns_in(facts, "vacuous") or has_mark(facts, "no rows")
        facts = without(facts, "units") if is_hollow else without(facts, "units", "nothing")
    found = (one for one in concerns_in(facts) if not one.latent)
    sought = {one.column for one in facts if isinstance(one, Mark) and one.kind == "looked for"}
    found = (one for one in found if not (one.spellings and sought.issuperset(one.spellings)))
    kept = (one for one in found if one.kind not in ("lost", "null key", "skipped") or one.column not in seen)
    return sorted(kept, key=lambda one: one.number)


def _worded(concerns: list[Concern]) -> Iterator[tuple[Operation, str, str]]:
    """Each with its kind. A loop over groups may take many sums of what one join repeated."""
    alike: dict[tuple[Operation, str], dict[str, str]] = {}
    for concern in concerns:
        start = concern.text.partition(" by ")[0] if concern.kind == "repeats" else concern.text
        alike.setdefault((concern.operation, start), {})[concern.text] = concern.kind
    for (operation, _), kinds in alike.items():
        first = next(iter(kinds))
        count = f" in one of {len(kinds)} sums that are too large" if len(kinds) > 1 else ""
        yield operation, first + count, kinds[first]


def _operations(facts: Facts, concerns: list[Concern]) -> list[dict[str, Any]]:
    """Each once, in the order in which they ran. An operation with two concerns is there twice."""
    doubted = {one.operation for one in concerns}
    entries: list[tuple[Operation, str | None, str]] = list(_worded(concerns))
    entries += [(one, None, "") for one in facts if isinstance(one, Operation) and one not in doubted]
    told: dict[object, dict[str, Any]] = {}
    for one, concern, kind in sorted(entries, key=lambda entry: entry[0].number):
        fields = {"step": one.step, "operation": one.name, "rows_in": one.rows_in, "rows_out": one.rows_out}
        fields |= {"concern": concern, "kind": kind, "checked": one.checked}
        told.setdefault(concern or tuple(fields.values()), {"number": one.number, **fields})
    listed = list(told.values())
    kept = [
        one for at, one in enumerate(listed) if at < _MOST_OPERATIONS or one["concern"] or not one["checked"]
    ]
    if left := len(listed) - len(kept):
        kept.append(
            {
                **listed[-1],
                "operation": f"{left:,} more operations",
                "rows_in": 0,
                "rows_out": 0,
                "concern": None,
            }
        )
    return kept


def _sources(given: TracedValue, facts: Facts) -> dict[str, Any]:
    uses = sorted((one for one in facts if isinstance(one, Used)), key=lambda one: one.number)
    rows = given.trace.cited_rows
    if rows and not rows.lost:
        uses = [one if one.rows is rows else Used(rows, one.column, one.added) for one in uses]
    elif any(isinstance(one, Operation) and not one.checked for one in facts):
        return {}  # Rows that seem left out may have been used out of sight.
    elif any(one.added for one in uses):
        uses = [one for one in uses if one.added]
    if not uses:
        return {}
    return {"flows": importlib.import_module("rlm.rowchecks.lineage.flows").flows_of(uses)}
