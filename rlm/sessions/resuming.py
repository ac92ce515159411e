"""Resumes a waiting run, given the decision that it waits for."""

import contextlib
import time
from typing import Any

from rlm import events as e
from rlm.abilities.approvals.decisions import decision
from rlm.abilities.approvals.tool_approval import approved_call
from rlm.engine.open_session import OpenSession
from rlm.errors import InputError
from rlm.options.settings import Settings
from rlm.sessions import opening
from rlm.sessions.interrupting import keeping_kernel
from rlm.sessions.visits import Visit
from rlm.store.folder import SessionFolder
from rlm.store.inbox import Inbox, Message
from rlm.store.journal import Events
from rlm.views.listing import state_of
from rlm.views.pending import decision_on, is_cancelled, open_request, pending_of
from rlm.views.result import Result

_CLOSING_SECONDS = 20
"""For a host that has asked to save its variables and let go of the session."""


def session_of(reference: str) -> str:
    """The id of a session, from that id or from the id of one of its requests."""
    return reference.partition("-")[0] if isinstance(reference, str) else reference


def checked(reference: str, approve: object, answer: object) -> e.RequestDecided:
    """The decision as it would be journalled. Raises `InputError`, having changed nothing."""
    folder = SessionFolder.find(session_of(reference))
    number = reference.partition("-")[2]
    return _decide(folder.read(), f"{folder.id}-{number}" if number else None, approve, answer)


async def resume(
    settings: Settings, reference: str, approve: object = None, answer: object = None, **options: Any
) -> Result:
    if approve is None and answer is None:
        return await opening.resume(settings, session_of(reference), **options)
    request = checked(reference, approve, answer).request
    folder = SessionFolder.find(session_id := session_of(request))
    if folder.is_driven() and (result := await _await_host(folder, settings, request, approve, answer)):
        return result
    options = {name: value for name, value in options.items() if value is not None}
    async with (await opening.reopen(settings, session_id, for_run=True, **options)).using() as session:
        return await keeping_kernel(session, _go_on(session, session.settings, request, approve, answer))


async def resume_open(
    session: OpenSession, approve: object, answer: object, request: str | None = None, **options: Any
) -> Result:
    """Resumes the run of a session that is open here.

    The run's own options, such as its output type, still hold.
    """
    if session.journal.run == 0:
        raise InputError(f"Session {session.folder.id} has no run to resume.")
    options = {name: value for name, value in options.items() if value is not None}
    settings = opening.settings_of(session.journal, session.run.settings, for_run=True).updated(**options)
    if approve is not None or answer is not None:
        return await _go_on(session, settings, request, approve, answer)
    return await opening.resume_unless_finished(session, settings)


async def _go_on(
    session: OpenSession, settings: Settings, request: str | None, approve: object, answer: object
) -> Result:
    # Again, now that no other process can write.
    decided = _decide(session.journal, request, approve, answer)
    opening.require_code(session.journal, settings)
    if (asked := open_request(session.journal)) and asked.kind == "tool" and decided.approved:
        approved_call(settings, asked)
    return await session.resume(settings, decided)


async def _await_host(
    folder: SessionFolder, settings: Settings, request: str, approve: object, answer: object
) -> Result | None:
    """Offers a decision to the program that has the session open.

    Returns the result if that program resumes the run, or None once it has let go of the session.
    """
    inbox, deadline = Inbox(folder.path), time.monotonic() + _CLOSING_SECONDS
    message = Message("", {}, {"decision": {"request": request, "approve": approve, "answer": answer}})
    with contextlib.closing(folder.journal()) as journal, Visit(folder, message) as visit:
        try:
            while folder.is_driven() and not visit.is_taken():
                if time.monotonic() > deadline:
                    raise InputError(
                        f"Session {folder.id} is still open in its program. Decide there, with "
                        "session.resume(), or try again once it has closed."
                    )
                _decide(journal, request, approve, answer)
                inbox.signal(request)
                await visit.pause(settings.on_event)
                journal.refresh()
        finally:
            inbox.take(request)
        return None if visit.withdraw() else await visit.outcome(settings.on_event)


def _decide(journal: Events, request: str | None, approve: object, answer: object) -> e.RequestDecided:
    pending = pending_of(journal)
    if pending is None or request not in (None, pending.id):
        raise InputError(f"{_why_not(journal, request)} Nothing was changed.")
    return decision(pending, approve, answer, "resume")


def _why_not(journal: Events, request: str | None) -> str:
    session, requests = journal.session_id, journal.of(e.Requested)
    asked = (
        next((made for made in requests if made.id == request), None)
        if request
        else journal.last(e.Requested)
    )
    if request and asked is None:
        return f"Session {session} has no request {request}."
    if is_cancelled(journal) and open_request(journal):
        return f"Session {session} was cancelled. `rlm resume {session}` puts its request again."
    state = state_of(journal, driven=False)
    now = f"Session {session} is " + ("not waiting." if state == "interrupted" else f"{state}, not waiting.")
    if pending := pending_of(journal):
        now = f"Session {session} now waits for request {pending.id}."
    if asked is None:
        return now
    if (decided := decision_on(journal, asked)) is None:
        return f"Request {asked.id} has lapsed. {now}"
    verb = "rejected" if not decided.approved else "answered" if decided.answer else "approved"
    return f"Request {asked.id} was already {verb}. {now}"
