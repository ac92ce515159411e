"""Asks a follow-up question of a stored session, whether or not a program has it open."""

import contextlib
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from contextfields.options import Table
from rlm import events as e
from rlm.engine.open_session import OpenSession
from rlm.options.declared import RunOptions
from rlm.options.inputs import Inputs
from rlm.options.settings import Settings
from rlm.options.stored import lacking
from rlm.sessions import opening
from rlm.sessions.interrupting import keeping_kernel
from rlm.sessions.visits import Visit
from rlm.store.folder import SessionFolder, SessionInUse
from rlm.store.inbox import Message
from rlm.views.result import Result

FOR_ONE_TASK: dict[str, Any] = {"output": None, "accept": None, "deliverables": ()}
"""An agent's own task has these. Another question need not fit them."""


async def open_for_questions(settings: Settings, session_id: str, **options: Any) -> OpenSession:
    """Opens a stored session for follow-up questions.

    It may lack its tools, but not a hook that guards what a model sees.
    """
    async with (await opening.reopen(settings, session_id, **options)).using(keep_open=True) as session:
        started = session.journal.of(e.SessionStarted)[0]
        missing = lacking(started.settings, session.settings)
        if not set(missing) <= {"tools", "accept"}:
            opening.require_code(session.journal, session.settings)
        if "tools" in missing:
            session.notices.append("This session's tools are not here. Pass --agent MODULE:NAME for them.")
        return session


async def ask(
    settings: Settings, session_id: str, task: str, inputs: Inputs, options: Mapping[str, Any]
) -> Result:
    """Answers a question in its turn.

    `options` replace the session's own.

    A program that has the session open is asked to answer. Otherwise this process does, once it is free.
    """
    folder = SessionFolder.find(session_id)
    while True:
        with Visit(folder, _as_message(settings, task, inputs, options)) as visit:
            while not visit.is_taken():
                if visit.may_open_session():
                    with contextlib.suppress(SessionInUse):
                        if result := await _ask_here(visit, folder, settings, task, inputs, options):
                            return result
                await visit.pause(settings.on_event)
            if result := await visit.outcome(settings.on_event):
                return result


async def _ask_here(
    visit: Visit,
    folder: SessionFolder,
    settings: Settings,
    task: str,
    inputs: Inputs,
    options: Mapping[str, Any],
) -> Result | None:
    """Answers the question in this process. Returns None if another program took it first."""

    async with (await open_for_questions(settings, folder.id, **options)).using() as session:
        return await keeping_kernel(session, session.ask(task, inputs)) if visit.withdraw() else None


def _as_message(settings: Settings, task: str, inputs: Inputs, options: Mapping[str, Any]) -> Message:
    """The question as another program can take it. `unsendable` names what that program must refuse."""
    plain = {name: value for name, value in options.items() if name in RunOptions.__annotations__}
    plain |= {"limits": dataclasses.asdict(options["limits"])} if "limits" in options else {}
    odd = [f"--{name.replace('_', '-')}" for name in options.keys() - {*plain, *FOR_ONE_TASK, "keep_alive"}]
    files = {name: value for name, value in inputs.items() if isinstance(value, Path | Table)}
    if odd := [*odd, *inputs.keys() - files.keys()]:
        return Message(task, {}, {"unsendable": odd[0]})
    return Message(task, files, plain | {"out": settings.out and str(settings.out)})
