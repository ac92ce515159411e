"""Opens sessions, new or stored."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import AsyncIterator, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlm import events as e
from rlm.contracts import SchemaContract
from rlm.engine import links, positions
from rlm.engine.engine import Engine
from rlm.engine.inputs import changed_files, check_names, path_of
from rlm.errors import InputError, StoreError
from rlm.models.connect import default_name
from rlm.result import Result, read_result
from rlm.settings import RunOptions, Settings
from rlm.store import retention
from rlm.store.folder import SessionFolder
from rlm.store.journal import Events
from rlm.store.settings import lacking, stored_options, to_stored
from rlm.threads import in_thread

if TYPE_CHECKING:
    from rlm.engine.run import Run

Inputs = Mapping[str, object] | None


def create(
    settings: Settings,
    inputs: Inputs = None,
    *,
    parent: Run | None = None,
    read: Iterable[Path] = (),
    start: bool = True,
    read_only: bool = False,
) -> Engine:
    """A new session. `inputs` are only looked at, not yet added. With `start`, its kernel is on its way."""
    given = check_names(inputs, settings)
    if parent and parent.settings.rehearse:
        settings = parent.settings.rehearse.applied(settings)
    if settings.model is None:
        settings = settings.updated(model=default_name())
    sandbox, warning = links.choose_sandbox(settings)
    if parent:
        sandbox, warning = links.child_sandbox(settings, sandbox, parent.engine)
        if sandbox and read_only:
            readable = (*sandbox.read, *sandbox.write)
            sandbox = dataclasses.replace(sandbox, read=readable, write=(), network=bool(settings.cluster))
        folder = SessionFolder.create(parent.engine.folder.path / "children")
    else:
        folder = SessionFolder.create() if settings.persist else SessionFolder.temporary()
    files = [path for value in given.values() if (path := path_of(value)) and path.is_file()]
    with contextlib.ExitStack() as held:
        held.enter_context(folder.lock())
        journal = held.enter_context(contextlib.closing(folder.journal(write=True)))
        engine = Engine(folder, journal, settings, sandbox, read=[*files, *read], parent=parent)
        contained = dataclasses.asdict(sandbox) if sandbox else None
        above = parent.engine.folder.id if parent else None
        journal.append(e.SessionStarted(settings=to_stored(settings), sandbox=contained, parent=above))
        if warning:
            journal.append(e.Warned(text=warning, lasting=True))
        engine.hold(held.pop_all())
    if start:
        engine.bench.warm_up()
    return engine


async def reopen(settings: Settings, session_id: str, *, for_run: bool = False, **options: Any) -> Engine:
    """A stored session, with its stored options wherever `settings` and `options` leave the default.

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
        sandbox = links.keep_sandbox(started.sandbox, settings)
        settings = settings_of(journal, settings, for_run=for_run).updated(**options, persist=True)
        exposure = links.keep_place(started.settings, settings, sandbox)
        warnings = [*filter(None, [exposure]), *await in_thread(_check_files, journal)]
        read = [Path(path) for one in positions.stored_inputs(journal).values() for path in _readable(one)]
        engine = Engine(folder, journal, settings, sandbox, read=read)
        for warning in warnings:
            journal.append(e.Warned(text=warning, lasting=True))
        engine.hold(held.pop_all())
    retention.release(folder)
    return engine


def settings_of(journal: Events, given: Settings, *, for_run: bool) -> Settings:
    session, run = journal.last(e.SessionStarted), journal.last(e.RunStarted)
    assert session
    latest = journal.last(e.RunResumed, journal.run) or run
    stored = latest.settings if latest and for_run else session.settings
    options = stored_options(stored)
    if not for_run:
        options = {name: value for name, value in options.items() if name not in RunOptions.__annotations__}
    defaults = Settings()
    own = {name: value for name in _OPTIONS if (value := getattr(given, name)) != getattr(defaults, name)}
    if for_run and "limits" in own:  # The run may have been given less to spend than its agent has.
        caps = {name: getattr(options["limits"], name) for name in ("tokens", "dollars")}
        lower = {name: min(most, getattr(given.limits, name) or most) for name, most in caps.items() if most}
        own["limits"] = dataclasses.replace(given.limits, **lower)
    models = {name: options.pop(name, None) for name in ("model", "sub_model")}
    settings = defaults.updated(**models).updated(
        **{**options, **own}
    )  # A new name keeps the stored address.
    if for_run and run and run.output_schema != settings.contract.schema:
        settings = settings.updated(output=SchemaContract(run.output_schema) if run.output_schema else None)
    return settings


_OPTIONS = [spec.name for spec in dataclasses.fields(Settings)]


def require_code(journal: Events, settings: Settings) -> None:
    """Going on without a session's redact hook or gates would be wrong in silence."""
    latest = journal.last(e.RunStarted) or journal.last(e.SessionStarted)
    if latest and (missing := lacking(latest.settings, settings)):
        raise InputError(
            f"Session {journal.session_id} was started with {' and '.join(missing)}, which cannot be stored. "
            "Go on with the same Agent, or pass --agent module:attribute."
        )


def _readable(stored: e.StoredInput) -> list[str]:
    own_file = [file.path for file in stored.files if file.path == stored.path]
    return [*own_file, *stored.reads]


def _check_files(journal: Events) -> list[str]:
    warnings = []
    for stored in positions.stored_inputs(journal).values():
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


@contextlib.asynccontextmanager
async def using(engine: Engine, *, keep_open: bool = False) -> AsyncIterator[Engine]:
    """Close the engine afterwards. A new session that never got to a run leaves nothing behind."""
    fresh = not engine.journal.of(e.Committed) and engine.journal.run == 0
    try:
        await engine.open_servers()
        yield engine
    except BaseException:
        await engine.close(discard=fresh and engine.journal.run == 0)
        raise
    if not keep_open:
        await engine.close()


async def run_once(settings: Settings, task: str, inputs: Inputs) -> Result:
    async with using(create(settings, inputs)) as engine:
        return await engine.ask(task, inputs)


async def open_ready(settings: Settings, inputs: Inputs, session_id: str | None) -> Engine:
    opened = await reopen(settings, session_id) if session_id is not None else create(settings, inputs)
    async with using(opened, keep_open=True) as engine:
        require_code(engine.journal, engine.settings)
        await engine.add_inputs(inputs)
        await engine.bench.ready()
        return engine


async def resume(settings: Settings, session_id: str, **options: Any) -> Result:
    journal = SessionFolder.find(session_id).read()
    if journal.run == 0:
        raise InputError(f"Session {journal.session_id} has no run to resume.")
    if positions.is_finished(journal):
        return read_result(journal, settings_of(journal, settings, for_run=True).contract)
    options = {name: value for name, value in options.items() if value is not None}
    async with using(await reopen(settings, session_id, for_run=True, **options)) as engine:
        if positions.is_finished(engine.journal):  # Another process got there first.
            return read_result(engine.journal, engine.settings.contract)
        require_code(engine.journal, engine.settings)
        return await engine.resume()
