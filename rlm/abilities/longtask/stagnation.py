"""Notices a run that is getting nowhere, in constant time for each step."""

from collections import Counter

from rlm import events as e
from rlm.events.longtask import Signal

REPEATS, NOTHING_NEW, NO_PROGRESS, NO_CANDIDATE = 3, 3, 6, 12


class Stagnation:
    """Counts the signs that a run is getting nowhere.

    It is fed the run's events in order, its own signals included, so a resumed run keeps its counts.
    """

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._repeats: Counter[int] = Counter()
        self._most_repeated = self._nothing_new = self._no_progress = self._steps = 0
        self._wants_candidate = True
        self._milestone = ""
        self._code = ""
        self._learned = self._advanced = False

    def due(self) -> list[tuple[Signal, str]]:
        """The signals that are due, each with its detail, and the most telling first."""
        due: list[tuple[Signal, str]] = []
        if self._most_repeated >= REPEATS:
            due.append(("repeats", f"the same step ran {self._most_repeated} times with the same result"))
        elif self._nothing_new >= NOTHING_NEW:
            due.append(("nothing_new", f"{self._nothing_new} steps in a row showed nothing new"))
        if self._no_progress >= NO_PROGRESS:
            due.append(("no_progress", f"{self._no_progress} steps in a row computed nothing to build on"))
        if self._wants_candidate and self._steps >= NO_CANDIDATE:
            due.append(("no_candidate", f"{self._steps} steps have given no candidate answer"))
        return due

    def add(self, event: e.Event) -> None:
        match event:
            case e.StepStarted():
                self._code, self._learned, self._advanced = event.code, False, False
            case e.StepFinished(report=report):
                changed = any(report.changes.bound.values())  # A module's shape is empty.
                self._advanced |= changed and report.status in ("ok", "stopped")
                self._count((report.output.strip(), report.value, report.error), changed)
            case e.KernelRestored() if event.undone:
                self._count(event.cause, changed=False)
            case e.ToolCalled() if event.error is None and self._is_new(event.key):
                self._learned, self._advanced = True, self._advanced or event.effect
            case e.LongTaskEvent() | e.Answered():
                self._note(event)

    def _note(self, event: e.Event) -> None:
        match event:
            case e.Drafted() | e.Answered():
                self._wants_candidate = False
                self._advanced |= self._is_new(("candidate", repr(event.value)))
            case e.CheckMade(passed=True, constant=False):
                self._advanced |= self._is_new(("check", event.claim))
            case e.PlanDecided():
                self._advanced |= event.charter.milestone != self._milestone
                self._milestone = event.charter.milestone
                self._learned |= event.plan == "replan" and self._is_new(("plan", event.next))
            case e.Signalled(signal="repeats" | "nothing_new"):
                self._forget_repeats()
                self._nothing_new = 0
            case e.Signalled(signal="no_progress"):
                self._no_progress = 0
            case e.Signalled(signal="no_candidate"):
                self._wants_candidate = False

    def _count(self, outcome: object, changed: bool) -> None:
        self._steps += 1
        moved = changed or self._advanced or self._learned
        if moved:
            self._forget_repeats()
        attempt = hash((self._code, outcome))
        self._repeats[attempt] += 1
        self._most_repeated = max(self._most_repeated, self._repeats[attempt])
        is_new = outcome != ("", None, None) and self._is_new(outcome)
        self._nothing_new = 0 if is_new or moved else self._nothing_new + 1
        self._no_progress = 0 if self._advanced else self._no_progress + 1

    def _forget_repeats(self) -> None:
        self._repeats.clear()
        self._most_repeated = 0

    def _is_new(self, thing: object) -> bool:
        known = len(self._seen)
        self._seen.add(hash(thing))
        return len(self._seen) > known
