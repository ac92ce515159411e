"""Opens sessions, new or stored."""

import contextlib
import dataclasses
from typing import Any

from rlm import events as e
from rlm.engine import kernel_placement
from rlm.engine.open_session import OpenSession
from rlm.errors import InputError, StoreError
from rlm.migrations.sandboxes import NOW_CONTAINED
from rlm.options.declared import RunOptions
from rlm.options.inputs import Inputs
from rlm.options.settings import Settings
from rlm.options.stored import lacking, stored_options
from rlm.schema.contracts import SchemaContract
from rlm.store import retention
from rlm.store.folder import SessionFolder
from rlm.store.journal import Events
from rlm.support.threads import in_thread
from rlm.views import session_state
from rlm.views.input_files import changed_files, readable
from rlm.views.result import Result, read_result


async def reopen(
    settings: Settings, session_id: str, *, for_run: bool = False, **options: Any
) -> OpenSession:
    """A stored session, with its stored options wherever `settings` and `options` give none.

    With `for_run`, those of its latest run too.
    """
    folder = SessionFolder.find(session_id)
    with contextlib.ExitStack() as held:
        held.enter_context(folder.lock())
        journal = held.enter_context(contextlib.closing(folder.journal(write=True)))
        if (started := journal.last(e.SessionStarted)) is None:
            raise StoreError(f"Session {folder.id} ended before anything was recorded.")
        if retention.is_expired(folder):
            raise InputError(
                f"The variables of session {folder.id} are no longer kept. Its journal and artifacts are: "
                f"see `rlm show {folder.id}`."
            )
        sandbox = kernel_placement.keep_sandbox(started, settings)
        settings = settings_of(journal, settings, for_run=for_run).updated(**options, persist=True)
        exposure = kernel_placement.keep_place(started.settings, settings, sandbox)
        warnings = [*filter(None, [exposure]), *await in_thread(_check_files, journal)]
        files = readable(session_state.stored_inputs(journal).values())
        session = OpenSession(folder, journal, settings, sandbox, files)
        if sandbox and started.sandbox is None:
            session.notices.append(NOW_CONTAINED)
        for warning in warnings:
            journal.append(e.Warned(text=warning, lasting=True))
        session.hold(held.pop_all())
    retention.release(folder)
    return session


def settings_of(journal: Events, given: Settings, *, for_run: bool) -> Settings:
    started, run = journal.last(e.SessionStarted), journal.last(e.RunStarted)
    assert started
    latest = session_state.latest_start(journal)
    stored = latest.settings if latest and for_run else started.settings
    options = stored_options(stored)
    if not for_run:
        options = {
            name: value
            for name, value in options.items()
            if name not in (*RunOptions.__annotations__, "replay")
        }
    defaults = Settings()
    passed = given.given.difference(stored.get("insisted", ()))
    own = {
        name: value
        for name, value in given.values().items()
        if name in passed or value != getattr(defaults, name)
    }
    if for_run and "limits" in own:  # The run may have been given less to spend than its agent has.
        caps = {name: getattr(options["limits"], name) for name in ("tokens", "dollars")}
        lower = {name: min(most, getattr(given.limits, name) or most) for name, most in caps.items() if most}
        own["limits"] = dataclasses.replace(given.limits, **lower)
    models = {name: options.pop(name, None) for name in ("model", "sub_model")}
    settings = defaults.updated(**models).updated(**options | own)  # A new name keeps the stored address.
    if for_run and run and run.output_schema != settings.contract.schema:
        settings = settings.updated(output=SchemaContract(run.output_schema) if run.output_schema else None)
    return settings


def require_code(journal: Events, settings: Settings) -> None:
    """Raises `InputError` if `settings` lack code that the session had, such as a redact hook or a gate."""
    latest = journal.last(e.RunStarted) or journal.last(e.SessionStarted)
    if latest and not settings.replay and (missing := lacking(latest.settings, settings)):
        raise InputError(
            f"Session {journal.session_id} was started with {' and '.join(missing)}, which cannot be stored. "
            "Resume it with the same Agent, or pass --agent module:attribute."
        )


def _check_files(journal: Events) -> list[str]:
    warnings = []
    for stored in session_state.stored_inputs(journal).values():
        if changed := next(changed_files(stored), None):
            if stored.reads:
                raise InputError(
                    f"{changed} has changed or gone since this session loaded it as {stored.name!r}. It is "
                    "read at query time, so old and new figures would mix. Start a new run."
                )
            warnings.append(
                f"{changed} has changed or gone since it was loaded. `{stored.name}` is as it was then."
            )
    return warnings


async def run_once(settings: Settings, task: str, inputs: Inputs | None) -> Result:
    async with OpenSession.create(settings, inputs).using() as session:
        return await session.ask(task, inputs)


async def open_ready(
    settings: Settings, inputs: Inputs | None, session_id: str | None, *, open_models: bool = False
) -> OpenSession:
    """Opens a new or a stored session, and waits until its kernel has the inputs.

    Its models are opened only with `open_models`, but a misspelt name is refused either way.
    """
    opened = (
        await reopen(settings, session_id) if session_id is not None else OpenSession.create(settings, inputs)
    )
    async with opened.using(keep_open=True) as session:
        require_code(session.journal, session.settings)
        await session.add_inputs(inputs, session.open_models if open_models else session.check_model_names)
        await session.kernel.ready()
        return session


async def resume(settings: Settings, session_id: str, **options: Any) -> Result:
    journal = SessionFolder.find(session_id).read()
    if journal.run == 0:
        raise InputError(f"Session {journal.session_id} has no run to resume.")
    if session_state.is_finished(journal):
        return read_result(journal, settings_of(journal, settings, for_run=True).contract)
    options = {name: value for name, value in options.items() if value is not None}
    async with (await reopen(settings, session_id, for_run=True, **options)).using() as session:
        return await resume_unless_finished(session, session.settings)  # Another process may have ended it.


async def resume_unless_finished(session: OpenSession, settings: Settings) -> Result:
    if session_state.is_finished(session.journal):
        return read_result(session.journal, settings.contract)
    require_code(session.journal, settings)
    return await session.resume(settings)
