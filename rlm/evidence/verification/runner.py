"""Runs a recorded run's steps again in a clean kernel, with no model and no tools."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from typing import Any

from contextfields.loaded import Loaded
from contextfields.values import portable
from rlm import events as e
from rlm.evidence.containment import Containment
from rlm.evidence.record.call_log import RecordedCalls
from rlm.evidence.record.run_record import RunRecord
from rlm.evidence.verification.clean_kernel import clean_kernel
from rlm.support.text import one_line
from rlm.views.code.cells import Binding, Cell
from rlm.views.row_flow import concerns_of
from rlm.views.steps import shown
from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs
from rlm_kernels.errors import KernelDied
from rlm_kernels.kernel import HostCall, Kernel
from rlm_kernels.reports import StepReport, ValueReport

_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
_SAVED_SIZE = re.compile(r"(?m)^(Saved .*[( ])[\d,]+(?= bytes\)\.)")  # Files are compared by their hashes.
_ENDINGS = {"ok": "ran through", "error": "failed", "timeout": "timed out", "stopped": "stopped"}


class Verifier:
    """Runs a recorded run's steps once, and keeps what they gave and where they first differed."""

    def __init__(self, work: RunRecord, inputs: Sequence[Loaded]) -> None:
        """Prepares to run `work` on `inputs`, which are in the order of `work.inputs`."""
        self._work, self._inputs = work, inputs
        self.recording = RecordedCalls(work.calls)
        self.findings: list[str] = []
        self.first_difference: int | None = None
        self.answers: list[Any] = []
        """The encoded answer, in a list that is empty if the steps gave none."""
        self.outputs: dict[int, str] = {}
        """What each step printed."""
        self.ran, self.strayed = 0, False
        self.failure = ""
        """The error of the first step that failed now and not in the run."""
        self._accounts: dict[tuple[str, str], ValueReport] = {}

    @property
    def concerns(self) -> Sequence[str]:
        known = self._work.concerns
        return concerns_of(list(self._accounts.values())) if known is None else known

    async def run(self, containment: Containment) -> None:
        work = self._work
        kernelspec = work.events and work.events.of(e.SessionStarted)[0].settings.get("kernel")
        memory_mb = work.limits(work.run).memory_mb
        async with clean_kernel(
            kernelspec, containment.sandbox, self._inputs, memory_mb, self._serve
        ) as opened:
            with contextlib.suppress(KernelDied):
                await self._play(*opened)

    async def _play(self, kernel: Kernel, blobs: Blobs) -> None:
        loaded, defined = iter(self._inputs), None
        if self._work.had_cluster:
            await kernel.invoke("rlm.guest.cluster:prepare")
        if self._work.needs_watching or self._work.concerns is None:
            await kernel.invoke("rlm.guest.row_checks:install")
        for entry in self._work.entries:
            if isinstance(entry, Binding):
                sent = {
                    stored.name: pickles.send(portable.pack(next(loaded)), blobs) for stored in entry.inputs
                }
                await (kernel.add_inputs(sent) if sent else kernel.assign(entry.values))
                if entry.lost:
                    await kernel.invoke("rlm.guest.replay:forget", names=entry.lost)
            elif entry.rerun:
                if entry.functions != defined:
                    await kernel.define(defined := entry.functions)
                await self._run(kernel, entry)

    async def _run(self, kernel: Kernel, cell: Cell) -> None:
        number, recording, is_export = cell.step.number, self.recording, self._work.events is None
        stops = cell.step.status == "stopped"
        recording.begin(None if is_export and not stops else number, stops=stops)
        try:
            report, saving = await kernel.run(
                cell.rerun, label=str(number), seconds=self._work.limits(cell.run).step_seconds
            )
            await saving
        except KernelDied as death:
            self._differs(cell, f"the kernel was lost, because {death}")
            raise
        self.ran += 1
        self.outputs[number] = shown(report)
        self._accounts |= {
            (account.to, account.name): account for account in report.accounts if account.to != "check"
        }
        if number == self._work.answer_step or (is_export and recording.answers):
            self.answers = recording.answers[-1:] if is_export else recording.answers[:1]
        if report.status in ("error", "timeout") and cell.step.status not in ("error", "timeout"):
            self.failure = (
                self.failure or f"{cell.title} fails: {one_line(report.error or 'it timed out', 300)}"
            )
            self.strayed |= is_export  # The export would end here.
        if strays := recording.strays:
            self.strayed |= cell.needed  # It may have caught the refusal, and reached its answer by luck.
            self._differs(cell, f"it called {strays[0]}() with other arguments than the journal has")
        elif cell.step.status == "timeout":
            self.findings.append(f"{cell.title} had timed out, so only its finished statements ran.")
        elif difference := _difference(cell, report):
            self._differs(cell, difference)
        elif variants := recording.variants:
            self._differs(cell, f"what it gave to {variants[0]}() is not what it gave then")

    def _differs(self, cell: Cell, how: str) -> None:
        if self.first_difference is None:
            self.findings.append(f"{cell.title} is the first to differ: {how}.")
            self.first_difference = cell.step.number

    async def _serve(self, call: HostCall) -> Any:
        return self.recording.serve(call)


def comparable_lines(output: str) -> list[str]:
    """The lines of an output, less the addresses and sizes that vary from run to run."""
    return _SAVED_SIZE.sub(r"\1…", _ADDRESS.sub("0x…", output)).split("\n")


def _difference(cell: Cell, now: StepReport) -> str:
    was = cell.report
    if now.status != cell.step.status or (was and was.line != now.line):
        then = _ending(cell.step.status, was.line if was else None)
        cause = f" ({one_line(now.error, 300)})" if now.error else ""
        return f"it {then} then, and {_ending(now.status, now.line)} now{cause}"
    if was is None:
        return ""
    lines = (comparable_lines(f"{report.output}\n{report.value or ''}") for report in (was, now))
    for before, after in itertools.zip_longest(*lines, fillvalue=""):
        if before != after:
            return f"it showed {one_line(before, 200)!r} then, and {one_line(after, 200)!r} now"
    for name, shape in was.changes.bound.items():
        if now.changes.bound.get(name, shape) != shape:
            return f"`{name}` was {shape} then, and is {now.changes.bound[name]} now"
    return ""


def _ending(status: str, line: int | None) -> str:
    return _ENDINGS[status] + (f" at line {line}" if line else "")
