"""Where a rerun stands in its plan. Both its source of steps and its checks read that here."""

from rlm import events as e
from rlm.abilities.ability import Stop
from rlm.abilities.handle import RunHandle
from rlm.views.code.statements import Statement, statements_of


def plan_of(run: RunHandle) -> e.RerunPlanned:
    return run.journal.of(e.RerunPlanned)[-1]


def latest_cell(run: RunHandle) -> e.PlannedCell:
    """The cell that is running, or that ran last."""
    return plan_of(run).cells[run.of(e.Replayed)[-1].cell]


def ended_in(cell: e.PlannedCell, step: e.StepFinished) -> Statement:
    """The statement of the cell at which one of its steps ended early. A step's code is the cell's tail."""
    skipped = cell.code.count("\n") - step.code.count("\n")
    line = skipped + (step.report.statement_line or step.report.line or 1)
    whole = Statement(cell.code, 1, ())
    return next((statement for statement in statements_of(cell.code) if line <= statement.last), whole)


def is_unfinished(cell: e.PlannedCell, statement: Statement) -> bool:
    """Whether the earlier run did not get past this statement either."""
    line = cell.fails_at or cell.stops_at
    return line is not None and statement.last >= line


def failure(run: RunHandle, cause: str) -> Stop:
    """Makes the ending of a rerun that cannot continue. Its reason names what changed in the data."""
    structural, session = plan_of(run).structural, run.journal.session_id
    changed = f" What changed: {' '.join(structural[:6])}" if structural else ""
    advice = f"A model can finish it: rlm ask {session} --take-over"
    return Stop("failed", f"{cause}{changed} {advice}", has_advice=True)
