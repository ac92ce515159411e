"""Makes external actions, each journalled first, and settles those whose outcome was lost."""

import asyncio
import dataclasses
import uuid
import weakref
from typing import Any

from rlm import events as e
from rlm.abilities import ancestry
from rlm.abilities.ability import Proceed
from rlm.abilities.approvals import requests, wording
from rlm.abilities.handle import RunHandle
from rlm.options.tools import IDEMPOTENCY_KEY, ToolCall
from rlm.store.journal import Journal
from rlm.support.threads import call_users
from rlm.views import actions
from rlm_kernels import codec
from rlm_kernels.errors import CodecError

_RULINGS: dict[str, e.ActionState] = {"done": "receipted", "not-done": "not_done", "unknown": "unknown"}
_CUT_OFF = (TimeoutError, ConnectionResetError, ConnectionAbortedError, BrokenPipeError, EOFError)
_CUT_OFF_NAMES = frozenset({"RemoteProtocolError", "ServerDisconnectedError", "SMTPServerDisconnected"})
"""The same fault in httpx, aiohttp and smtplib, which give it no built-in cause."""

_in_flight: weakref.WeakKeyDictionary[Journal, dict[int, asyncio.Task[Any]]] = weakref.WeakKeyDictionary()


def route(run: RunHandle, call: ToolCall) -> tuple[str, ...]:
    return ancestry.route_to(call.tool, ancestry.top(run).settings.tools) or (call.tool.name,)


def identical(run: RunHandle, call: ToolCall) -> actions.Action | None:
    """The session's latest action with this tool and these arguments."""
    journal = ancestry.top(run).journal
    index = actions.Index.of(journal)
    if not (same := index.alike(route(run, call), codec.encode(call.arguments))):
        return None
    live = same[-1].number in _in_flight.get(journal, ())
    return actions.as_action(same[-1], index.outcomes.get(same[-1].number), live=live)


async def perform(
    run: RunHandle, call: ToolCall, proceed: Proceed, *, step: int | None, request: str | None
) -> Any:
    """Journals an external action, and then makes it.

    The call outlives the cell that made it, so that a dying kernel does not lose the receipt.
    """
    journal, earlier = ancestry.top(run).journal, identical(run, call)
    submitted = e.ActionSubmitted(
        number=len(journal.of(e.ActionSubmitted)) + 1,
        # Another try at what may have half happened keeps its key, so that the service can tell.
        key=earlier.key if earlier and earlier.state not in ("receipted", "submitted") else uuid.uuid4().hex,
        tool=route(run, call),
        arguments=codec.encode(call.arguments),
        step=step,
        child=ancestry.child_id(run),
        request=request,
    )
    journal.append(submitted, durable=True)
    if earlier and earlier.state != "not_done":
        _flag_repeat(run, earlier, submitted)
    if call.tool.takes_key:
        call = dataclasses.replace(call, arguments={**call.arguments, IDEMPOTENCY_KEY: submitted.key})
    flying = _in_flight.setdefault(journal, {})
    task = flying[submitted.number] = asyncio.create_task(_make(journal, submitted.number, call, proceed))
    task.add_done_callback(lambda _: (flying.pop(submitted.number), task.cancelled() or task.exception()))
    return await (task if call.tool.agent else asyncio.shield(task))  # A child stops with its parent.


async def land(run: RunHandle, seconds: float | None = None) -> None:
    """Waits for the calls in flight. Those still going after `seconds` are recorded as unknown."""
    if tasks := list(_in_flight.get(run.journal, {}).values()):
        await asyncio.wait(tasks, timeout=seconds)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def settle_unknown(run: RunHandle) -> None:
    """Settles each action of unknown outcome, by the tool's `reconcile` hook or else by asking the user.

    The action itself is never tried again.
    """
    await land(run)
    for submitted in actions.unsettled(run.journal):
        if (outcome := actions.outcomes(run.journal).get(submitted.number)) is None:
            lost = e.ActionSettled(
                number=submitted.number, state="unknown", error="Its host ended.", by="runtime"
            )
            outcome = run.journal.append(lost)
        action = actions.as_action(submitted, outcome)
        asked = next(
            (r for r in run.of(e.Requested) if r.kind == "action" and r.action == submitted.number), None
        )
        settled = None if asked else await _reconcile(run, submitted, action)
        settled = run.journal.append(settled or await _ask_user(run, submitted, action, asked), durable=True)
        run.prompt.tell(f"Now settled: {wording.action(run, actions.as_action(submitted, settled))}.")


async def _make(journal: Journal, number: int, call: ToolCall, proceed: Proceed) -> Any:
    outcome: dict[str, Any] = {"state": "unknown", "error": "The run was stopped during the call."}
    try:
        value = await proceed(call)
        outcome = {"state": "receipted", "receipt": codec.encode(value)}
        return value
    except Exception as error:
        outcome = {"state": _state_after(error), "error": str(error)}
        raise
    finally:
        journal.append(e.ActionSettled(number=number, **outcome), durable=True)


def _state_after(error: BaseException) -> e.ActionState:
    """Gives the state of an action that raised this error.

    A request that timed out, or lost its connection, may well have arrived.
    """
    if isinstance(error.__cause__, CodecError):
        return "receipted"  # The tool returned, but a value that cannot be kept.
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    names = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    cut_off = any(isinstance(cause, _CUT_OFF) for cause in causes) or names & _CUT_OFF_NAMES
    return "unknown" if cut_off or any("Timeout" in name for name in names) else "failed"


def _flag_repeat(run: RunHandle, earlier: actions.Action, repeat: e.ActionSubmitted) -> None:
    """Warns that an action was repeated. It warns once, however often a loop makes the call."""
    top = ancestry.top(run)
    first = actions.Index.of(top.journal).alike(repeat.tool, repeat.arguments)[0]
    warning = f"A later call repeats action {first.number}: {wording.call(earlier.tool, earlier.arguments)}."
    if all(warned.text != warning for warned in top.of(e.Warned)):
        top.warn(warning)
        run.prompt.tell(
            f"You have repeated an external action. The earlier one was {wording.action(run, earlier)}."
        )


async def _reconcile(
    run: RunHandle, submitted: e.ActionSubmitted, action: actions.Action
) -> e.ActionSettled | None:
    tool = ancestry.tool_at(submitted.tool, run.settings.tools)
    if tool is None or tool.reconcile is None:
        return None
    try:
        found = await call_users(tool.reconcile, action)
        if found is None:
            return None
        receipt = None if isinstance(found, bool) else codec.encode(found)
        if found is not False and receipt in ("", 0, [], {}):
            raise ValueError(f"it returned {found!r}, which could mean either; return False or a receipt")
    except Exception as error:
        run.warn(f"reconcile did not settle action {submitted.number}: {type(error).__name__}: {error}")
        return None
    state: e.ActionState = "not_done" if found is False else "receipted"
    return e.ActionSettled(number=submitted.number, state=state, receipt=receipt, by="reconcile")


async def _ask_user(
    run: RunHandle, submitted: e.ActionSubmitted, action: actions.Action, asked: e.Requested | None
) -> e.ActionSettled:
    if asked:
        decided = await requests.decided(run, asked)
    else:
        text = (
            f"Did {wording.call(action.tool, action.arguments)}, with the key {submitted.key}, take effect?"
        )
        details = {
            "tool": submitted.tool,
            "arguments": submitted.arguments,
            "action": submitted.number,
            "step": submitted.step,
        }
        decided = await requests.ask(run, "action", text, can_wait=True, choices=tuple(_RULINGS), **details)
    return e.ActionSettled(number=submitted.number, state=_RULINGS[decided.answer], by="user")
