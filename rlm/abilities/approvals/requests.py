"""Puts requests to the user: at once if someone is there, and otherwise by making the run wait."""

import asyncio
import weakref
from typing import Any

from rlm import events as e
from rlm.abilities import ancestry
from rlm.abilities.ability import Stop
from rlm.abilities.approvals import terminal
from rlm.abilities.approvals.decisions import decision
from rlm.abilities.handle import RunHandle
from rlm.store.inbox import Inbox
from rlm.store.journal import Journal
from rlm.support.threads import call_users
from rlm.views.pending import Pending, as_pending, decision_on, open_request

_turns: weakref.WeakKeyDictionary[Journal, asyncio.Lock] = weakref.WeakKeyDictionary()
"""A session asks one thing at a time, however many threads and children want to."""


async def ask(
    run: RunHandle, kind: e.RequestKind, text: str, *, can_wait: bool = True, **details: Any
) -> e.RequestDecided:
    """Journals a request, puts it to the user and returns the decision.

    If nobody decides now, it raises `Stop`: the run is `waiting`, or `halted` without `can_wait`.
    """
    journal = ancestry.top(run).journal
    async with _turns.setdefault(journal, asyncio.Lock()):
        if can_wait and (earlier := open_request(journal)):
            raise _stop(run, earlier)
        request = e.Requested(
            id=f"{journal.session_id}-{len(journal.of(e.Requested)) + 1}",
            kind=kind,
            text=text,
            child=ancestry.child_id(run),
            can_wait=can_wait,
            **details,
        )
        return await _put(run, journal.append(request, durable=True))


async def decided(run: RunHandle, request: e.Requested) -> e.RequestDecided:
    """The decision on an earlier request, which is put again if it is still open."""
    async with _turns.setdefault(run.journal, asyncio.Lock()):
        return decision_on(run.journal, request) or await _put(run, request)


def close(run: RunHandle, request: str, variable: str | None = None) -> None:
    ancestry.top(run).journal.append(e.RequestClosed(request=request, variable=variable))


def unclosed(run: RunHandle, kind: e.RequestKind) -> list[e.Requested]:
    """Requests whose cell had to stop, or was lost, before it heard the decision."""
    closed = {closing.request for closing in run.of(e.RequestClosed)}
    return [
        request
        for request in run.of(e.Requested)
        if request.kind == kind and request.can_wait and request.id not in closed
    ]


async def _put(run: RunHandle, request: e.Requested) -> e.RequestDecided:
    with run.budget.waiting():
        outcome = await _unless_taken_over(run, request)
    if outcome is None:
        raise _stop(run, request)
    return ancestry.top(run).journal.append(outcome, durable=True)


async def _unless_taken_over(run: RunHandle, request: e.Requested) -> e.RequestDecided | None:
    """Asks for a decision, but gives up if another process has it. That process then resumes the run."""
    hearing = asyncio.create_task(_hear(run, as_pending(request)))
    takeover = asyncio.create_task(Inbox(ancestry.top(run).journal.folder).signalled(request.id))
    try:
        await asyncio.wait([hearing, takeover], return_when=asyncio.FIRST_COMPLETED)
        return hearing.result() if hearing.done() else None
    finally:
        hearing.cancel()
        takeover.cancel()


async def _hear(run: RunHandle, pending: Pending) -> e.RequestDecided | None:
    callbacks = [level.settings.on_request for level in ancestry.chain(run) if level.settings.on_request]
    if not callbacks:
        return await terminal.ask(pending) if terminal.is_attended() else None
    try:
        reply = await call_users(callbacks[-1], pending)
        if reply is None:
            return None
        approve, answer = (None, reply) if isinstance(reply, str) else (reply, None)
        return decision(pending, approve, answer, "callback")
    except Exception as error:
        ancestry.top(run).warn(f"on_request did not decide {pending.id}: {type(error).__name__}: {error}")
        return None


def _stop(run: RunHandle, request: e.Requested) -> Stop:
    reason = as_pending(request).reason
    if request.can_wait:
        return Stop("waiting", reason)
    who = "A child agent" if run.parent else "A person's cell"
    return Stop(
        "halted", f"{reason} Nobody decided at once. {who} cannot wait for this, so nothing was done."
    )
