"""Runs the steps behind an answer on other data, as a new session."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from contextfields.identity.profiles import Profile, profile_of
from contextfields.loaded import Loaded
from contextfields.loading import load
from contextfields.migrations import for_steps_of
from contextfields.options import Table, given_options
from rlm import events as e
from rlm.databases.registry import Registry
from rlm.engine.open_session import OpenSession
from rlm.errors import InputError
from rlm.evidence.analysis.steps import RerunSteps
from rlm.evidence.containment import containment_for, containment_for_export
from rlm.evidence.record import profiles
from rlm.evidence.record.inputs import find
from rlm.evidence.record.lookup import Source, recorded_run
from rlm.evidence.record.run_record import RunRecord
from rlm.evidence.reruns.plan import plan_of
from rlm.migrations import input_readings
from rlm.options.settings import Settings
from rlm.options.stored import lacking
from rlm.schema.contracts import SchemaContract
from rlm.sessions.opening import settings_of
from rlm.store.folder import SessionFolder
from rlm.support.threads import in_thread, run_blocking
from rlm.views import session_state
from rlm.views.result import Result

if TYPE_CHECKING:
    from rlm.models.protocol import ChatModel
    from rlm.models.spec import Model
    from rlm.options.tools import AnyAgent

_CONTROLS = ("expect_rows", "expect_total")
_OF_LAYOUT = ("header", "sheet", "encoding", "separator", "decimal")


def rerun(
    session_id: Source,
    inputs: Mapping[str, object] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    model: str | Model | ChatModel | None = None,
    agent: AnyAgent | None = None,
    run: int | None = None,
    sandbox: Literal["required", "off"] = "required",
) -> Result:
    """Replay a stored run, or an exported notebook or script, with these `inputs` in place of its own.

    No model writes any step. Saved files are copied to `out`. Sub-calls with new arguments need a `model`,
    and tools need their `agent`. Each external action waits for an approval. `sandbox` is as for `verify`.
    """
    work = recorded_run(session_id, run)
    settings = settings_for(
        work, agent._settings if agent else Settings(), sandbox, {"model": model} if model else {}
    )
    return run_blocking(replay(work, settings.updated(out=out or settings.out), inputs or {}))


def settings_for(work: RunRecord, agent: Settings, sandbox: str, options: Mapping[str, Any]) -> Settings:
    """The settings under which a run is replayed. With a model in `options`, new sub-calls may be made."""
    mode = "with a model" if options.keys() & {"model", "sub_model"} else "alone"
    if work.events is None:
        contained = containment_for_export(sandbox).sandbox
        if not agent.skills and any("discover" in cell.functions for cell in work.cells):
            agent = agent.updated(skills="builtin")
        if work.output_schema and agent.contract.schema is None:
            agent = agent.updated(output=SchemaContract(work.output_schema))
        return agent.updated(
            **options, sandbox=contained or "off", kernel=None, cluster=None, persist=True, replay=mode
        )
    started, began = work.events.of(e.SessionStarted)[0], work.events.of(e.RunStarted, work.run)[0]
    latest = session_state.latest_start(work.events, work.run) or began
    settings = settings_of(work.events, agent, for_run=False).updated(**options)
    wanting = tuple(
        name for name in lacking(latest.settings, settings) if name in ("redact", "accept", "tools")
    )
    if "redact" in wanting and mode != "alone":
        raise InputError(
            "That run hid text from its model with redact=, so new sub-calls need its agent too."
        )
    output = (
        settings.output
        if settings.contract.schema == began.output_schema
        else began.output_schema and SchemaContract(began.output_schema)
    )
    if not settings.cluster:
        contained = containment_for(started, same_access=False).sandbox
        settings = settings.updated(
            sandbox=contained or "off", kernel=settings.kernel if isinstance(settings.kernel, str) else None
        )
    return settings.updated(
        output=output,
        deliverables=latest.settings["deliverables"],
        limits=options.get("limits") or work.limits(work.run),
        out=agent.out,
        keep_alive=False,
        persist=True,
        replay=mode,
        wanting=wanting,
    )


async def replay(work: RunRecord, settings: Settings, given: Mapping[str, object]) -> Result:
    latest = work.latest_inputs(given)
    steps = RerunSteps(work)
    steps.require_one_version()
    old = await in_thread(lambda: {name: _as_it_was(work, stored) for name, stored in latest.items()})
    inputs, notes = {}, {}
    for name, stored in latest.items():
        source, notes[name] = await in_thread(_source, work, stored, given, old[name])
        inputs[name] = input_readings.stacked_as_then(stored, source, old[name])
    async with OpenSession.create(settings, inputs).using() as session:
        if any(old.values()):
            session.kernel.expect_frame()
        await session.add_inputs({name: for_steps_of(latest[name].reading, inputs[name]) for name in inputs})
        new = session_state.stored_inputs(session.journal)
        plan = await in_thread(plan_of, work, steps, settings, old, new, notes, session.folder.id)
        session.journal.append(plan)
        return await session.ask(work.task)


def _as_it_was(work: RunRecord, stored: e.StoredInput) -> Profile | None:
    profile = work.profiles.get(stored.name) or profiles.in_full(stored, work.stored_session)
    if profile and input_readings.lacks_units(stored):
        return profiles.of_its_file(stored) or profile
    return profile


def _source(
    work: RunRecord, stored: e.StoredInput, given: Mapping[str, object], old: Profile | None
) -> tuple[object, list[str]]:
    """What to load for an input, and notes on that choice."""
    name = stored.name
    if name in given:
        value = given[name]
        return (
            _with_options(value, Table(**stored.table), old)
            if isinstance(value, Path) and stored.table
            else (value, [])
        )
    if stored.database:
        if work.events and (database := Registry(SessionFolder.find(work.session_id).path).get(name)):
            return database, []
        raise InputError(
            f"{name!r} is a live database, and an export's word is not taken for its address. "
            f"Give {name}=URL."
        )
    found = find(stored, work.stored_session)
    return found.value if isinstance(found, Loaded) else found, []


def _with_options(path: Path, then: Table, old: Profile | None) -> tuple[object, list[str]]:
    """The new file with those of the old file's options that fit it, and notes on the others.

    The old file's control totals were its own, so they never apply.
    """
    options = given_options(then)
    notes = [
        f"{name}= was the old file's control, and was not applied."
        for name in _CONTROLS
        if options.pop(name, None)
    ]
    if not options or _has_columns(table := Table(path, **options), old):
        return Table(path, **options), notes
    layout = [name for name in _OF_LAYOUT if name in options]
    for unfit in (*([name] for name in options), layout, list(options)):
        kept = Table(path, **{name: value for name, value in options.items() if name not in unfit})
        if _has_columns(kept, old):
            return kept, [
                *notes,
                f"it was read without the old file's options ({', '.join(unfit)}), which do not fit it.",
            ]
    return table, notes


def _has_columns(source: Path | Table, old: Profile | None) -> bool:
    try:
        now = profile_of(load(source))
    except InputError:
        return False
    return all(
        table["columns"].keys() <= now.get(name, {}).get("columns", {}).keys()
        for name, table in (old or {}).items()
    )
