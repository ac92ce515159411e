"""Hands the model a decision that came after the cell which asked for it had stopped."""

import ast
import itertools

from rlm import events as e
from rlm.abilities.ability import functions_of
from rlm.abilities.approvals import requests, wording
from rlm.abilities.handle import RunHandle
from rlm.support.syntax import tree_of
from rlm.views import session_state
from rlm.views.code.cell_graph import cell_graph_of


async def bind(run: RunHandle, request: e.Requested, value: object, name: str) -> str:
    """Puts a value in the kernel, and returns the name of its variable.

    That is the variable which the stopped line was assigning, or else a free one like `name`.
    """
    taken = {*cell_graph_of(run.journal).variables, *functions_of(run)}
    free = (
        candidate for n in itertools.count(1) if (candidate := name if n == 1 else f"{name}_{n}") not in taken
    )
    variable = _target(run, request) or next(free)
    await run.kernel.assign({variable: value})
    return variable


def report(run: RunHandle, request: e.Requested, outcome: str, variable: str | None = None) -> None:
    made = [
        action
        for action in run.of(e.ActionSubmitted)
        if action.step == request.step and action.request != request.id
    ]
    lines = [_where(run, request), outcome]
    if made:
        lines.append(f"That step had already made these: {'; '.join(wording.latest_actions(run, made))}.")
    run.prompt.tell(" ".join([*lines, "Do not run the step again; go on from there."]))
    requests.close(run, request.id, variable)


def _finished(run: RunHandle, request: e.Requested) -> e.StepFinished | None:
    if request.step in session_state.undone_steps(run.journal):
        return None
    return next((step for step in run.of(e.StepFinished) if step.step == request.step), None)


def _where(run: RunHandle, request: e.Requested) -> str:
    child = (
        " The request came from a child agent, which has ended without an answer." if request.child else ""
    )
    if (finished := _finished(run, request)) is None:
        return f"Step {request.step} was waiting for the user when it was rolled back.{child}"
    line = f" at line {finished.report.line}" if finished.report.line else ""
    return (
        f"Step {request.step} stopped{line} to wait for the user. Its variables are kept, and nothing after "
        f"that point ran, not even the rest of a loop.{child}"
    )


def _target(run: RunHandle, request: e.Requested) -> str | None:
    """The name in `name = tool(...)`, where that statement is known to be the one that asked."""
    started = next((step for step in run.of(e.StepStarted) if step.step == request.step), None)
    tree = tree_of(started.code) if started and not request.child else None
    statements = tree.body if tree else []
    if (finished := _finished(run, request)) and finished.report.status == "stopped":
        line = finished.report.line or 0
        statements = [
            statement for statement in statements if statement.lineno <= line <= (statement.end_lineno or 0)
        ]
    asker = request.tool[-1] if request.tool else "ask_user"
    names = [
        node.id for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Name)
    ]
    match statements:
        case [ast.Assign(targets=[ast.Name(id=target)], value=ast.Call(func=ast.Name(id=called))), *_]:
            is_sole = called == asker and names.count(asker) == 1
            return target if is_sole and target not in functions_of(run) else None
    return None
