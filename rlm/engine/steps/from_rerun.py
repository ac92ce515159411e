"""Steps that a rerun takes from its plan. `rlm/abilities/auditing/rerun_checks.py` judges what they do."""

from collections.abc import Mapping
from typing import Any

from rlm import events as e
from rlm.abilities.auditing import planned_cells
from rlm.engine.run import Run
from rlm.models.replies import fenced, parse
from rlm.views import session_state
from rlm_kernels import codec


class PlannedSteps:
    """Supplies the cells of a rerun's plan, in order.

    A cell is one step, or several if it continues after a wait or after a spare statement fails.
    """

    uses_model = False

    async def next_step(self, run: Run) -> None:
        cells, last = planned_cells.plan_of(run).cells, run.last(e.Replayed)
        if last and (code := _rest_of_cell(run, last)):
            position = last.cell
        else:
            position = last.cell + 1 if last else 0
            if position == len(cells):
                refused = run.last(e.AnswerRefused)
                cause = (
                    f"The answer was not accepted. {refused.reason}"
                    if refused
                    else "The steps gave no answer."
                )
                raise planned_cells.failure(run, cause)
            await _bind(run, cells[position].values)
            code = cells[position].code
        step = session_state.next_step(run.journal)
        run.journal.append(e.Replayed(step=step, text=fenced(code), cell=position))


def _rest_of_cell(run: Run, last: e.Replayed) -> str:
    """The code that the latest cell has yet to run."""
    cell = planned_cells.latest_cell(run)
    finished = next((step for step in run.of(e.StepFinished) if step.step == last.step), None)
    if finished is None or last.step in session_state.undone_steps(run.journal):
        resumed = run.last(e.RunResumed)
        if not (resumed and resumed.seq > last.seq):
            raise planned_cells.failure(run, f"Step {last.step} did not finish: {_why_not(run, last.step)}")
        return parse(last.text).code
    if finished.report.status == "ok":
        return ""
    statement, lines = planned_cells.ended_in(cell, finished), cell.code.split("\n")
    if _must_repeat(run, finished):
        return "\n".join(lines[statement.first - 1 :]).strip("\n")
    if planned_cells.is_unfinished(cell, statement) or _has_answered(run, last.step):
        return ""
    return "\n".join(lines[statement.last :]).strip("\n")


def _must_repeat(run: Run, step: e.StepFinished) -> bool:
    """Whether the run itself ended in this step, to wait or with a failure, and has been resumed."""
    ended = run.last(e.RunFinished)
    if not (ended and ended.seq > step.seq) or _has_answered(run, step.step):
        return False
    request = next((asked for asked in reversed(run.of(e.Requested)) if asked.step == step.step), None)
    if step.report.status != "stopped" or request is None:
        return True
    decided = next((decided for decided in run.of(e.RequestDecided) if decided.request == request.id), None)
    if request.kind == "tool" and decided and not decided.approved:
        cause = f"Step {step.step} cannot go on, since its call to {request.tool[-1]}() was rejected."
        raise planned_cells.failure(run, cause)
    return request.kind == "tool"


def _has_answered(run: Run, step: int) -> bool:
    return any(answer.step == step for answer in run.of(e.Answered))


def _why_not(run: Run, step: int) -> str:
    """Why a step did not finish."""
    refused, restored = run.last(e.ReplyRefused), run.last(e.KernelRestored)
    if refused and refused.step == step:
        return refused.reason
    return restored.cause if restored else "it was lost"


async def _bind(run: Run, values: Mapping[str, Any]) -> None:
    """Binds the variables that a late decision gave the earlier run. This run's own result comes first."""
    own = {name for committed in run.of(e.Committed) for name in committed.values}
    before = run.last(e.StepFinished)
    for name in values.keys() - own - set(before.report.changes.bound if before else ()):
        call = run.last(e.ToolCalled)
        if call and before and call.step == before.step and call.error is None:
            value = call.result
        else:
            run.warn(f"`{name}` has the value that the earlier run was given.")
            value = values[name]
        await run.kernel.assign({name: codec.decode(value)})
