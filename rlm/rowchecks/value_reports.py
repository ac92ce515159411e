"""Reads the trace of each value that a step hands over, and of those that it leaves behind."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from contextfields.support.kinds import is_a
from rlm.rowchecks import wording
from rlm.rowchecks.calls import Call
from rlm.rowchecks.host import Role
from rlm.rowchecks.trace_store import TraceStore
from rlm.rowchecks.traces import (
    NO_FACTS,
    Concern,
    Facts,
    Mark,
    Operation,
    Trace,
    TracedValue,
    Used,
    concerns_in,
    current,
    has_mark,
    without,
)

if TYPE_CHECKING:
    from contextfields.provenance.citations import RowCitations

_MOST_OPERATIONS = 200


class Entry(NamedTuple):
    """An operation behind a value. One that has two concerns gets two entries."""

    operation: Operation
    concern: Concern | None = None


@dataclass(frozen=True)
class HandedOver:
    """How a value that was given to `final`, `save` or `check` came about."""

    to: Role
    name: str
    """The file, or the claim."""
    entries: list[Entry] = field(default_factory=list)
    """Its operations, in the order in which they ran."""
    flows: list[dict[str, Any]] = field(default_factory=list)
    """What became of each table's rows, as `lineage.flows` gives it."""
    row_citations: dict[str, RowCitations] = field(default_factory=dict)
    """Where each row came from: for a table under "", and for the tables in a dict under their keys."""


@dataclass(frozen=True)
class Report:
    """What the row checks found in one step."""

    concerns: list[Concern]
    """Those that have become clear in this step, about its variables or about what it showed."""
    handed_over: list[HandedOver]


class Reporter:
    """Collects the report of one step. `told` has earlier reports' sentences, which are not repeated."""

    def __init__(self, store: TraceStore, told: set[str]) -> None:
        self._store, self._told = store, told
        self.always: Facts = NO_FACTS
        """The facts that could not be tied to a value, and so bear on every one."""
        self._first = next(current.numbers)
        self._shown: Facts = NO_FACTS
        self._handed_over: dict[tuple[str, str], HandedOver] = {}

    def before_call(self, call: Call, control: Facts) -> None:
        """Report on an answer now, since `final` may never return. `control` is what led to the call."""
        if call.role == "final" and (given := call.argument(0, "value")):
            self._add("final", "", given, control if given.is_literal else NO_FACTS)

    def after_call(self, call: Call) -> None:
        if call.role == "save" and (given := call.argument(0, "value")):
            self._add("save", str(call.option(1, "filename")), given)
        elif call.role == "check" and (given := call.argument(1, "condition")):
            claim = call.option(0, "claim")
            if call.result:
                self._add("check", claim, given, call.results)
            else:  # A check that fails has told of the trouble itself.
                self._handed_over["check", claim] = HandedOver("check", claim)
        elif call.name in ("print", "display"):
            self._shown = self._shown.union(*map(_relevant, call.operands))

    def shown(self, given: TracedValue) -> None:
        self._shown |= _relevant(given) if given.value is not None else NO_FACTS

    def report(self, traces: Iterable[Trace]) -> Report:
        facts = self._shown.union(*(trace.everything for trace in set(traces)))
        new = []
        for concern in _standing(facts, is_claim=False):
            if concern.number > self._first and str(concern) not in self._told:
                self._told.add(str(concern))
                new.append(concern)
        return Report(new, list(self._handed_over.values()))

    def _add(self, to: Role, name: str, given: TracedValue, more: Facts = NO_FACTS) -> None:
        facts = _relevant(given) | more | self.always
        is_claim = to == "check" or isinstance(given.value, bool) or is_a(given.value, "numpy", "bool_")
        entries = _entries(facts, _standing(facts, is_claim=is_claim))
        if to == "check":  # In a loop, each round stands.
            earlier = self._handed_over.get((to, name), HandedOver(to, name))
            self._handed_over[to, name] = HandedOver(to, name, earlier.entries + entries)
            return
        # The concerns are kept first, so that they stand even if finding the rows fails.
        self._handed_over[to, name] = value = HandedOver(to, name, entries)
        value.flows.extend(_flows(given, facts))
        value.row_citations.update(self._row_citations(given))

    def _row_citations(self, given: TracedValue) -> Iterator[tuple[str, RowCitations]]:
        parts = given.value if type(given.value) is dict else {}
        tables = {key: part for key, part in parts.items() if type(key) is str and self._store.is_table(part)}
        traces = {key: self._store.of(table) for key, table in tables.items()}
        for key, trace in (traces | {"": given.trace}).items():
            rows, table = trace and trace.cited_rows, tables.get(key, given.value)
            if rows or self._store.is_table(table):
                from rlm.rowchecks.lineage import citing

                if citations := (rows and citing.cite_by_trace(rows)) or citing.cite_by_value(table):
                    yield key, citations


def _relevant(given: TracedValue) -> Facts:
    """The facts of a value, less the concerns about rows that it no longer has."""
    if given.trace.rows is None:
        return given.facts
    from rlm.rowchecks.lineage import doubts  # It imports numpy, which a value with rows has loaded already.

    return doubts.narrowed(given.facts, given.trace.rows)


def _standing(facts: Facts, *, is_claim: bool) -> list[Concern]:
    """The concerns that count for a value, less those about nulls and spellings that the code tests for."""
    marks = [fact for fact in facts if isinstance(fact, Mark)]
    nulls_seen = {mark.column for mark in marks if mark.kind == "nulls seen"}
    sought = {mark.column for mark in marks if mark.kind == "looked for"}
    if is_claim:  # A control total may mix currencies, and a claim may be that a selection is empty.
        is_hollow = concerns_in(facts, "vacuous") or has_mark(facts, "no rows")
        facts = without(facts, "units") if is_hollow else without(facts, "units", "nothing")
    else:
        facts = without(facts, "vacuous")

    def is_known(concern: Concern) -> bool:
        if concern.spellings and sought.issuperset(concern.spellings):
            return True
        return concern.kind in ("lost", "null key", "skipped") and concern.column in nulls_seen

    kept = (concern for concern in concerns_in(facts) if not concern.latent and not is_known(concern))
    return sorted(kept, key=lambda concern: concern.number)


def _merged(concerns: list[Concern]) -> Iterator[Concern]:
    """Give each concern once. A loop over groups may take many sums of what one join repeated."""
    alike: dict[object, dict[str, Concern]] = {}
    for concern in concerns:
        figures = dict(concern.finding.figures)
        excess = figures.pop("excess", None) if concern.kind == "repeats" else None
        sums = excess and (excess > 0, concern.finding.problem, concern.finding.columns, *figures.values())
        alike.setdefault((concern.operation, sums or str(concern)), {}).setdefault(str(concern), concern)
    for first, *others in map(dict.values, alike.values()):
        yield (
            replace(first, finding=first.finding.plus(wording.among_sums(len(others) + 1)))
            if others
            else first
        )


def _entries(facts: Facts, concerns: list[Concern]) -> list[Entry]:
    """List each operation once. Beyond the first 200, sound ones are only counted."""
    doubted = {concern.operation for concern in concerns}
    entries = [Entry(concern.operation, concern) for concern in _merged(concerns)]
    entries += [Entry(fact) for fact in facts if isinstance(fact, Operation) and fact not in doubted]
    distinct: dict[object, Entry] = {}
    for entry in sorted(entries, key=lambda entry: entry.operation.number):
        done = entry.operation
        key = str(entry.concern) if entry.concern else (done.step, done.name, done.rows_in, done.rows_out)
        distinct.setdefault(key, entry)
    kept = [
        entry
        for at, entry in enumerate(distinct.values())
        if at < _MOST_OPERATIONS or entry.concern or not entry.operation.checked
    ]
    if left := len(distinct) - len(kept):
        kept.append(Entry(Operation(f"{left:,} more operations")))
    return kept


def _flows(given: TracedValue, facts: Facts) -> list[dict[str, Any]]:
    uses = sorted((fact for fact in facts if isinstance(fact, Used)), key=lambda use: use.number)
    rows = given.trace.cited_rows
    if rows and not rows.lost:
        uses = [use if use.rows is rows else Used(rows, use.column, use.added) for use in uses]
    elif any(isinstance(fact, Operation) and not fact.checked for fact in facts):
        return []  # Rows that seem left out may have been used out of sight.
    elif any(use.added for use in uses):
        uses = [use for use in uses if use.added]
    if not uses:
        return []
    from rlm.rowchecks.lineage.flows import flows_of

    return flows_of(uses)
