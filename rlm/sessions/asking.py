"""A further question to a stored session, whether or not a program has it open."""

import asyncio
import contextlib
import dataclasses
import os
from collections.abc import Awaitable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from contextfields.options import Table
from rlm import events as e
from rlm.engine.open_session import OpenSession
from rlm.errors import InputError, RLMError
from rlm.options.declared import RunOptions
from rlm.options.inputs import Inputs
from rlm.options.limits import Limits
from rlm.options.settings import Settings
from rlm.options.stored import lacking
from rlm.schema.contracts import SchemaContract
from rlm.sessions import opening
from rlm.store.folder import SessionFolder
from rlm.store.inbox import CANCEL, Inbox, Message
from rlm.store.journal import Events
from rlm.views.result import Result, read_result

T = TypeVar("T")

FOR_ONE_TASK: dict[str, Any] = {"output": None, "accept": None, "deliverables": ()}
"""An agent's own task has these. Another question need not fit them."""
_QUESTIONS = "questions"
_POLL_SECONDS = 0.1


async def open_for_questions(settings: Settings, session_id: str, **options: Any) -> OpenSession:
    """It may go on without its tools, but not without a hook that guards what a model sees."""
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
    """`options` replace the session's own. A program that has the session open is asked to answer."""
    folder = SessionFolder.find(session_id)
    if folder.is_driven() and (result := await _ask_its_host(folder, settings, task, inputs, options)):
        return result
    if task.strip(". ").lower() == "go on" and (began := _unfinished_rerun(folder.read())):
        task = (
            "Go on. The steps above were replayed on new data, and gave no answer. "
            f"The task is:\n{began.task}"
        )
        schema = began.output_schema and SchemaContract(began.output_schema)
        own = {"output": settings.output or schema, "deliverables": began.settings["deliverables"]}
        options = {**options, **{name: value for name, value in own.items() if not options.get(name)}}
    async with (await open_for_questions(settings, folder.id, **options)).using() as session:
        return await session.ask(task, inputs)


def _unfinished_rerun(events: Events) -> e.RunStarted | None:
    finished = events.last(e.RunFinished, events.run)
    is_unfinished = events.of(e.Replayed, events.run) and finished and finished.answer is None
    return events.last(e.RunStarted) if is_unfinished else None


async def _ask_its_host(
    folder: SessionFolder, settings: Settings, task: str, inputs: Inputs, options: Mapping[str, Any]
) -> Result | None:
    """None if that program let go of the session first."""
    questions = Inbox(folder.path, _QUESTIONS)
    plain = {name: value for name, value in options.items() if name in RunOptions.__annotations__}
    plain |= {"limits": dataclasses.asdict(options["limits"])} if "limits" in options else {}
    odd = [f"--{name.replace('_', '-')}" for name in options.keys() - {*plain, *FOR_ONE_TASK, "keep_alive"}]
    files = {name: value for name, value in inputs.items() if isinstance(value, Path | Table)}
    if odd := [*odd, *inputs.keys() - files.keys()]:
        raise InputError(f"Session {folder.id} is open in another program, which cannot be given {odd[0]}.")
    with contextlib.closing(folder.journal()) as journal:
        name = questions.post(
            Message(task, files, plain | {"asker": os.getpid(), "out": settings.out and str(settings.out)})
        )
        try:
            while True:
                driven, reply = folder.is_driven(), questions.take_reply(name)
                for event in journal.refresh() if settings.on_event else ():
                    settings.on_event(event)
                if reply or not driven:
                    break
                await asyncio.sleep(_POLL_SECONDS)
        except asyncio.CancelledError:
            if not questions.remove(name):
                Inbox(folder.path).signal(CANCEL)
            raise
    if reply is None and questions.remove(name):
        return None
    if reply and "error" in reply:
        raise InputError(reply["error"])
    return read_result(folder.read(), run=reply["run"] if reply else None)


class Visitors:
    """Answers other processes' questions, whenever the program that has the session open asks none."""

    def __init__(self, session: OpenSession) -> None:
        self._session, self._questions = session, Inbox(session.folder.path, _QUESTIONS)
        self._turn = asyncio.Lock()
        self._serving = asyncio.create_task(self._serve())

    async def after(self, work: Awaitable[T]) -> T:
        """The program's own work waits for a question that is being answered."""
        async with self._turn:
            pass
        return await work

    async def close(self) -> None:
        self._serving.cancel()
        await asyncio.gather(self._serving, return_exceptions=True)
        await self._session.close()

    async def _serve(self) -> None:
        while True:
            await asyncio.sleep(2 * _POLL_SECONDS)
            for name in [] if self._session.is_busy else self._questions.names()[:1]:
                async with self._turn:
                    await self._answer(name)

    async def _answer(self, name: str) -> None:
        try:
            try:
                question = self._questions.read(name)
            finally:
                is_ours = self._questions.remove(name)
            options = {**FOR_ONE_TASK, **question.options}
            if is_ours and _is_alive(options.pop("asker")):
                options |= {"limits": Limits(**options["limits"])} if "limits" in options else {}
                options = {key: value for key, value in options.items() if value or key != "out"}
                await self._session.ask(question.text, question.inputs, options)
                self._questions.reply(name, run=self._session.journal.run)
        except RLMError as error:
            self._questions.reply(name, error=str(error))


def _is_alive(pid: int) -> bool:
    """A question whose asker was killed must not be paid for days later."""
    import psutil

    return psutil.pid_exists(pid)
