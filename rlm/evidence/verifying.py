"""Runs a session's steps again in a clean kernel, with no model and no tools."""

import contextlib
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from contextfields import portable
from rlm import events as e
from rlm.errors import InputError
from rlm.evidence import sources
from rlm.evidence.clean_kernel import clean_kernel, containment_for
from rlm.evidence.comparing import compare
from rlm.evidence.recording import Recording, outcomes
from rlm.options.limits import Limits
from rlm.store.folder import SessionFolder
from rlm.support.text import one_line
from rlm.support.threads import run_blocking
from rlm.views import positions
from rlm.views.cells import Binding, Cell, RunCells
from rlm.views.row_flow import accounts_of, concerns_of
from rlm_kernels import codec, pickles
from rlm_kernels.blobs import Blobs
from rlm_kernels.errors import KernelDied
from rlm_kernels.kernel import HostCall, Kernel
from rlm_kernels.reports import StepReport

_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
_ENDINGS = {"ok": "ran through", "error": "failed", "timeout": "timed out", "stopped": "stopped"}


@dataclass(frozen=True, kw_only=True)
class Verification:
    """What `verify` found. It is true if the same inputs gave the same answer, and prints as a verdict.

    Attributes:
        answer: What came out this time. None if nothing did.
        changed_inputs: The names of those whose values differ from the run's.
        first_difference: The first step that went otherwise. A step may print a time, say, and leave the
            answer the same.
        steps: How many cells ran.
        findings: All of the above that is amiss or worth knowing, in words.
    """

    session_id: str
    same_answer: bool
    answer: Any = field(repr=False)
    changed_inputs: tuple[str, ...]
    first_difference: int | None
    steps: int
    findings: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.same_answer and not self.changed_inputs

    def __str__(self) -> str:
        cells = f"{self.steps} step{'s' * (self.steps != 1)}"
        if self:
            verdict = f"Verified: in a clean kernel, {cells} gave the same answer from the same inputs."
        elif self.same_answer:
            verdict = "NOT verified: the answer is the same, but not the inputs."
        else:
            verdict = "NOT verified."
        return "\n".join([verdict, *self.findings])


def verify(
    session_id: str,
    inputs: Mapping[str, object] | None = None,
    *,
    run: int | None = None,
    same_access: bool = False,
) -> Verification:
    """Check the answer of a stored run, by default its session's latest.

    `inputs` supplies those that were passed in memory, and replaces any that have moved. The steps can
    read what they could then, but write only to a scratch folder and reach no network, unless
    `same_access` gives them all that they had.
    """
    work = RunCells(SessionFolder.find(session_id).read(), run)
    if work.answer is None:
        raise InputError(f"Session {work.events.session_id} has no accepted answer to verify.")
    return run_blocking(_Rerun(work, _reload(work, inputs or {})).verify(same_access=same_access))


def _reload(work: RunCells, given: Mapping[str, object]) -> list[sources.Reloaded]:
    """In the order of `work.inputs`."""
    latest = {stored.name: stored for stored in work.inputs}
    for name in given.keys() - latest.keys():
        raise InputError(f"The run had no input {name!r}. It had: {', '.join(latest) or 'none'}.")
    for stored in latest.values():
        sources.require_hash(stored)
    if missing := [name for name, stored in latest.items() if not stored.path and name not in given]:
        raise InputError(
            f"Passed in memory, so needed again: {', '.join(missing)}. Give {missing[0]}=PATH to "
            f"`rlm verify`, or inputs={{{missing[0]!r}: value}} to rlm.evidence.verify."
        )
    reloaded = []
    for stored in work.inputs:
        if stored.name in given and stored is latest[stored.name]:
            reloaded.append(sources.reload(stored, given[stored.name], for_dask=work.had_cluster))
        elif source := sources.source_of(stored):
            if not Path(stored.path or "").exists():
                raise InputError(f"{stored.path} is gone. If it has moved, give {stored.name}=PATH.")
            reloaded.append(sources.reload(stored, source, for_dask=work.had_cluster))
        else:  # An earlier question had another value under this name.
            reloaded.append(sources.stored_copy(work.events.session_id, stored))
    return reloaded


class _Rerun:
    def __init__(self, work: RunCells, inputs: list[sources.Reloaded]) -> None:
        self._work, self._inputs = work, inputs
        self._recording = Recording(outcomes(work.calls))
        self._findings = [text for one in inputs for text in (one.change, one.note) if text]
        self._first: int | None = None
        self._answers: list[Any] = []
        self._ran, self._strayed = 0, False

    async def verify(self, *, same_access: bool) -> Verification:
        answer = self._work.answer
        assert answer
        started = self._work.events.of(e.SessionStarted)[0]
        containment = containment_for(started, same_access=same_access)
        loaded, memory_mb = [one.loaded for one in self._inputs], self._limits(self._work.run).memory_mb
        starting = clean_kernel(started, containment.sandbox, loaded, memory_mb, self._serve)
        async with starting as (kernel, blobs):
            with contextlib.suppress(KernelDied):
                await self._play(kernel, blobs)
        same, said = compare(answer.value, self._answers[0]) if self._answers else (False, "")
        if not self._answers:
            said = f"Step {answer.step} gave no answer."
        elif not same:
            said = f"The answer differs: {said}."
        concerns = concerns_of(accounts_of(self._work.events, self._work.run, answer))
        hint = "" if self._answers else containment.withheld
        findings = (
            *self._recording.findings(),
            *self._findings,
            said,
            hint,
            containment.warning,
            *answer.warnings,
            *(f"It repeats, but may be wrong. {one}" for one in concerns),
        )
        changed = (
            stored.name for stored, now in zip(self._work.inputs, self._inputs, strict=True) if now.change
        )
        return Verification(
            session_id=self._work.events.session_id,
            same_answer=same and not self._strayed,
            answer=codec.decode(self._answers[0]) if self._answers else None,
            changed_inputs=tuple(dict.fromkeys([*changed, *self._recording.changed_files])),
            first_difference=self._first or (None if same else answer.step),
            steps=self._ran,
            findings=tuple(filter(None, findings)),
        )

    async def _play(self, kernel: Kernel, blobs: Blobs) -> None:
        reloaded, defined = iter(self._inputs), None
        if self._work.had_cluster:
            await kernel.invoke("rlm.guest.cluster:prepare")
        if self._work.needs_watching:
            await kernel.invoke("rlm.guest.rows.watcher:install")
        for entry in self._work.entries:
            if isinstance(entry, Binding):
                packed = (portable.pack(next(reloaded).loaded) for _ in entry.inputs)
                sent = {one.name: pickles.send(next(packed), blobs) for one in entry.inputs}
                await (kernel.add_inputs(sent) if sent else kernel.assign(entry.values))
                if entry.lost:
                    await kernel.invoke("rlm.guest.replay:forget", names=entry.lost)
            elif entry.rerun:
                if entry.functions != defined:
                    await kernel.define(defined := entry.functions)
                await self._run(kernel, entry)

    async def _run(self, kernel: Kernel, cell: Cell) -> None:
        number, seconds = cell.step.number, self._limits(cell.run).step_seconds
        self._recording.begin(number, stops=cell.step.status == "stopped")
        try:
            report, saving = await kernel.run(cell.rerun, label=str(number), seconds=seconds)
            await saving
        except KernelDied as death:
            self._differs(cell, f"the kernel was lost, because {death}")
            raise
        self._ran += 1
        if self._work.answer and number == self._work.answer.step:
            self._answers = self._recording.answers
        if strays := self._recording.strays:
            self._strayed |= cell.needed  # It may have caught the refusal, and reached its answer by luck.
            self._differs(cell, f"it called {strays[0]}() with other arguments than the journal has")
        elif cell.step.status == "timeout":
            self._findings.append(f"{cell.title} had timed out, so only its finished statements ran.")
        elif difference := _difference(cell, report):
            self._differs(cell, difference)
        elif variants := self._recording.variants:
            self._differs(cell, f"what it gave to {variants[0]}() is not what it gave then")

    def _differs(self, cell: Cell, how: str) -> None:
        if self._first is None:
            self._findings.append(f"{cell.title} is the first to differ: {how}.")
            self._first = cell.step.number

    async def _serve(self, call: HostCall) -> Any:
        return self._recording.serve(call)

    def _limits(self, run: int) -> Limits:
        began = positions.latest_start(self._work.events, run)
        return Limits(**began.settings["limits"]) if began else Limits()


def _difference(cell: Cell, now: StepReport) -> str:
    was = cell.report
    if now.status != cell.step.status or (was and was.line != now.line):
        then = _ending(cell.step.status, was.line if was else None)
        cause = f" ({one_line(now.error, 300)})" if now.error else ""
        return f"it {then} then, and {_ending(now.status, now.line)} now{cause}"
    if was is None:
        return ""
    lines = (_ADDRESS.sub("0x…", f"{one.output}\n{one.value or ''}").split("\n") for one in (was, now))
    for before, after in itertools.zip_longest(*lines, fillvalue=""):
        if before != after:
            return f"it showed {one_line(before, 200)!r} then, and {one_line(after, 200)!r} now"
    for name, shape in was.changes.bound.items():
        if now.changes.bound.get(name, shape) != shape:
            return f"`{name}` was {shape} then, and is {now.changes.bound[name]} now"
    return ""


def _ending(status: str, line: int | None) -> str:
    return _ENDINGS[status] + (f" at line {line}" if line else "")
