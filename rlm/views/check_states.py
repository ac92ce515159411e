"""What each check is still worth, read from the journal one event at a time."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from rlm import events as e
from rlm.store.journal import Events
from rlm.views.candidates import Candidate, name_of
from rlm_kernels.reports import Changes

Standing = Literal["passed", "failed", "stale", "constant", "replaced", "retired", "undone"]


@dataclass(frozen=True)
class CheckState:
    check: e.CheckMade
    candidate: Candidate | None
    standing: Standing
    why: str = ""
    """What explains the standing, if the check's own outcome does not."""

    def __str__(self) -> str:
        verbs = {"passed": "passed", "failed": "failed", "stale": "is stale", "constant": "is no evidence"}
        verb = verbs.get(self.standing, f"was {self.standing}")
        text = f'"{self.check.claim}" (step {self.check.step}) {verb}'
        return f"{text}: {self.why}" if self.why else text


@dataclass(eq=False)
class _Watched:
    check: e.CheckMade
    candidate: Candidate | None
    changed: set[str] = field(default_factory=set)
    rerun: bool | str | None = None
    withdrawn: Literal["replaced", "retired", "undone"] | None = None


class CheckStates:
    """The standing of every check in a run.

    Reading a step costs only as much as the checks that it touches.
    """

    def __init__(self, events: Events, run: int) -> None:
        self._events, self._run = events, run
        self._start_over(frozenset())

    def all(self) -> list[CheckState]:
        self._update()
        return [self._state(watched) for watched in self._checks.values()]

    def newly_stale(self) -> list[CheckState]:
        """The checks that have gone stale since this was last asked."""
        self._update()
        touched = list(self._touched)
        self._touched.clear()
        return [state for watched in touched if (state := self._state(watched)).standing == "stale"]

    def _start_over(self, undone: frozenset[int]) -> None:
        self._undone = undone
        self._read: int | None = None
        self._checks: dict[int, _Watched] = {}
        self._by_claim: defaultdict[str, list[_Watched]] = defaultdict(list)
        self._readers: defaultdict[str, list[_Watched]] = defaultdict(list)
        self._in_step: list[_Watched] = []
        self._of_candidate: list[_Watched] = []
        self._touched: dict[_Watched, None] = {}
        self._candidate: Candidate | None = None
        self._offered_in = 0
        self._sent_back = False
        self._retired: set[str] = set()

    def _update(self) -> None:
        if not (checks := self._events.of(e.CheckMade, self._run)):
            return
        restorations = self._events.of(e.KernelRestored, self._run)
        if (
            undone := frozenset(step for restoration in restorations for step in restoration.undone)
        ) != self._undone:
            self._start_over(undone)  # What a step changed counts for nothing once it is rolled back.
        if self._read is None:
            self._read = (self._events.last(e.RunStarted, self._run) or checks[0]).seq - 1
        for event in self._events.since(self._read):
            if event.run != self._run or (isinstance(event, e.RunFinished) and event.answer):
                break
            self._apply(event)
            self._read = event.seq

    def _apply(self, event: e.Event) -> None:
        match event:
            case e.StepStarted():
                self._in_step = []
            case e.CheckMade():
                self._add(event)
            case e.Drafted() | e.Answered():
                self._offer(event, event.step)
            case e.DraftSelected():
                self._offer(self._events.of(e.Drafted, self._run)[event.version - 1], event.step)
            case e.AnswerRefused():
                self._sent_back = True  # Checks that follow are about its repair.
            case e.StepFinished() if event.step not in self._undone:
                self._finish_step(_names(event.report.changes))
            case e.ChecksSettled():
                for watched in self._in_step:
                    watched.changed = set(event.changed.get(watched.check.number, watched.changed))
            case e.PersonRan():
                self._change(_names(event.cell.changes))
            case e.Committed():
                self._change(_names(event.changes))
            case e.KernelRestored():
                self._change(event.lost)
            case e.ChecksRerun():
                for number, outcome in event.outcomes.items():
                    self._checks[number].rerun = outcome
            case e.PlanDecided():
                self._retire(set(event.retired) - self._retired)

    def _add(self, check: e.CheckMade) -> None:
        watched = self._checks[check.number] = _Watched(check, None if self._sent_back else self._candidate)
        if check.step in self._undone:
            watched.withdrawn = "undone"
        elif not check.constant:  # Or `check(claim, True)` would erase a failure.
            earlier = self._by_claim[check.claim]
            # One round of a loop does not take back another.
            if check.repeatable or not earlier or earlier[-1].check.step != check.step:
                self._withdraw(check.claim, "replaced")
            self._by_claim[check.claim].append(watched)
            self._in_step.append(watched)
            self._of_candidate.append(watched)

    def _offer(self, candidate: Candidate, step: int) -> None:
        """Makes a value the candidate. A step may check a value first and put it forward afterwards."""
        if self._offered_in != step:
            for watched in self._in_step:
                watched.candidate = candidate
        self._candidate, self._offered_in = candidate, step
        self._sent_back = False
        bound = [watched for watched in self._of_candidate if watched.candidate and not watched.withdrawn]
        self._touched |= dict.fromkeys(watched for watched in bound if self._is_of_another(watched))
        self._of_candidate = [watched for watched in bound if not self._is_of_another(watched)]

    def _finish_step(self, changed: set[str]) -> None:
        self._change(changed)
        for watched in self._in_step:
            # The step may have set these before its check. `ChecksSettled` says, unless a crash came first.
            watched.changed = changed.intersection(watched.check.reads)
            self._touched[watched] = None
            for name in watched.check.reads:
                self._readers[name].append(watched)

    def _change(self, names: Iterable[str]) -> None:
        for name in names:
            for watched in self._readers.pop(name, ()):
                if not watched.changed:
                    self._touched[watched] = None
                watched.changed.add(name)

    def _retire(self, claims: set[str]) -> None:
        self._retired |= claims
        for claim in claims:
            self._withdraw(claim, "retired")

    def _withdraw(self, claim: str, how: Literal["replaced", "retired"]) -> None:
        for watched in self._by_claim.pop(claim, ()):
            watched.withdrawn = how

    def _is_of_another(self, watched: _Watched) -> bool:
        return bool(
            watched.candidate and self._candidate and watched.candidate.value != self._candidate.value
        )

    def _state(self, watched: _Watched) -> CheckState:
        return CheckState(watched.check, watched.candidate, *self._standing(watched))

    def _standing(self, watched: _Watched) -> tuple[Standing, str]:
        passed = watched.check.passed and watched.rerun is not False
        if watched.withdrawn:
            return watched.withdrawn, f"it had {'passed' if passed else 'failed'}"
        if watched.check.constant:
            return "constant", "its condition cannot come out any other way"
        if causes := self._causes_of_staleness(watched):
            return "stale", causes if passed else f"it failed, and then {causes}"
        if watched.rerun is None:
            return "passed" if passed else "failed", ""
        if isinstance(watched.rerun, str):
            return "passed", f"a clean kernel could not run it: {watched.rerun}"
        return ("passed", "it held in a clean kernel too") if passed else ("failed", "in a clean kernel")

    def _causes_of_staleness(self, watched: _Watched) -> str:
        causes = (
            [f"{', '.join(f'`{name}`' for name in sorted(watched.changed))} changed"]
            if watched.changed
            else []
        )
        if watched.candidate and self._is_of_another(watched):
            causes.append(f"the candidate is no longer {name_of(watched.candidate)}")
        return " and ".join(causes)


def _names(changes: Changes) -> set[str]:
    return {*changes.bound, *changes.deleted}
