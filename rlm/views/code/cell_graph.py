"""Hindsight: which cells produced what is still live, judged from what each read and changed."""

import weakref
from collections.abc import Iterable
from typing import Literal

from rlm.events import Committed, Event, KernelRestored, PersonRan, StepFinished
from rlm.store.journal import Events
from rlm_kernels.reports import Changes

Verdict = Literal["live", "superseded", "looked", "dead end"]


class CellGraph:
    """Which cells depend on which. It is fed a journal's events in order, and knows a cell by its `seq`."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.variables: dict[str, str] = {}
        """The live variables with their shapes, the most recently changed last."""
        self.producers: dict[str, Event] = {}
        """The event that last changed each variable."""
        self.seen = 0
        """How many events it has been fed."""
        self._needs: dict[int, set[int]] = {}
        self._before_step: tuple[int, dict[str, Event]] = (0, {})
        for event in events:
            self.add(event)

    def add(self, event: Event) -> None:
        self.seen += 1
        match event:
            case StepFinished(report=report):
                self._before_step = (event.step, dict(self.producers))
                self._record(event, report.reads, report.changes)
            case PersonRan(cell=cell):
                self._record(event, cell.reads, cell.changes)
            case Committed(step=None):
                self._record(event, (), event.changes)
            case KernelRestored():
                step, before = self._before_step
                producers = before if step in event.undone else self.producers
                self.variables = dict(event.variables)
                self.producers = {name: producers[name] for name in event.variables if name in producers}

    def _record(self, event: Event, reads: Iterable[str], changes: Changes) -> None:
        reads = (name for name in reads if name not in ("pd", "np"))  # These need no import.
        self._needs[event.seq] = {self.producers[name].seq for name in reads if name in self.producers}
        for name in (*changes.deleted, *changes.bound):
            self.variables.pop(name, None)
            self.producers.pop(name, None)
        self.variables.update(changes.bound)
        self.producers.update(dict.fromkeys(changes.bound, event))

    def ancestors(self, cells: Iterable[int]) -> set[int]:
        """These cells, and all that they depend on."""
        found, pending = set(), list(cells)
        while pending:
            if (cell := pending.pop()) not in found:
                found.add(cell)
                pending.extend(self._needs.get(cell, ()))
        return found

    def verdicts(self, steps: Iterable[StepFinished]) -> dict[int, Verdict]:
        """The verdict on each step, by its number."""
        live = self.ancestors(event.seq for event in self.producers.values())
        return {step.step: _verdict(step, live) for step in steps}


_known: weakref.WeakKeyDictionary[Events, CellGraph] = weakref.WeakKeyDictionary()


def cell_graph_of(journal: Events) -> CellGraph:
    """The graph as of the journal's last event. Each call reads only what is new."""
    lineage = _known.setdefault(journal, CellGraph())
    for event in journal.since(lineage.seen):
        lineage.add(event)
    return lineage


def _verdict(step: StepFinished, live: set[int]) -> Verdict:
    if step.seq in live:
        return "live"
    if step.report.status in ("error", "timeout"):
        return "dead end"
    return "superseded" if step.report.changes.bound else "looked"
