"""Steps as people and the `history` function see them, read from the journal."""

from dataclasses import dataclass, replace
from typing import Literal

from rlm.events import KernelRestored, ModelCalled, ReplyRefused, StepFinished, StepStarted, StepSupplied
from rlm.store.journal import Events
from rlm_kernels.reports import StepReport


@dataclass(frozen=True)
class Step:
    """One reply of the model, and what its code did.

    Attributes:
        number: From 1, across all the runs of a session.
        output: What it printed, and then the value of its last expression.
        status: `stopped` is by `final` or to wait for a person; `undone` is rolled back after a crash.
        plots: PNG files in base64.
    """

    number: int
    reply: str
    code: str = ""
    output: str = ""
    error: str | None = None
    status: Literal["ok", "error", "timeout", "stopped", "undone", "not_run"] = "not_run"
    plots: tuple[str, ...] = ()
    seconds: float = 0.0


def failure_of(report: StepReport) -> str | None:
    """Why a step did not run to its end, if it failed or was interrupted."""
    if report.status != "timeout":
        return report.error
    return f"It stopped because {report.cause}." if report.cause else "It was interrupted at the time limit."


def shown(report: StepReport) -> str:
    return "\n".join(part for part in (report.output.rstrip("\n"), report.value) if part)


def steps_of(events: Events, run: int | None = None) -> list[Step]:
    replies = (call for call in events.of(ModelCalled, run) if call.role == "actor" and call.step)
    steps = {supplied.step: Step(supplied.step, supplied.text) for supplied in events.of(StepSupplied, run)}
    steps |= {call.step or 0: Step(call.step or 0, call.text) for call in replies}

    def update(number: int, **fields: object) -> None:
        if number in steps:
            steps[number] = replace(steps[number], **fields)  # type: ignore[arg-type]

    for refused in events.of(ReplyRefused, run):
        update(refused.step, error=refused.reason)
    for started in events.of(StepStarted, run):
        update(started.step, code=started.code, status="undone", error="It did not finish.")
    for finished in events.of(StepFinished, run):
        report = finished.report
        plots = tuple(display.png for display in report.displays if display.png)
        error = failure_of(report)
        update(finished.step, output=shown(finished.report), error=error, status=report.status)
        update(finished.step, plots=plots, seconds=report.seconds)
    for restored in events.of(KernelRestored):
        for number in restored.undone:
            update(number, status="undone", error=f"It was rolled back: {restored.cause}.")
        if restored.output and restored.undone:
            update(restored.undone[-1], output=restored.output)
    return [steps[number] for number in sorted(steps)]
