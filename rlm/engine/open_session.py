"""An open session: its journal, its kernel and its models, and the runs that use them in turn."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import shutil
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Any

from rlm import events as e
from rlm.abilities.ability import origin
from rlm.context import wording
from rlm.context.prompt import Prompt
from rlm.context.sizes import bound
from rlm.context.transcript import Transcript
from rlm.databases.registry import Registry
from rlm.engine import host_calls, kernel_placement, recovery, run_supervisor
from rlm.engine.inputs.add_inputs import Meanwhile, add_inputs
from rlm.engine.listeners import Listeners, notebook_view
from rlm.engine.models import Models, check_name
from rlm.engine.resources import Resources
from rlm.engine.run import Run, StepSource
from rlm.engine.session_kernel import SessionKernel
from rlm.engine.steps.from_model import ModelSteps
from rlm.errors import CellFailed, InputError
from rlm.models.connect import default_name
from rlm.options import opting_out
from rlm.options.context_policy import output_chars
from rlm.options.inputs import Inputs, check_names, path_of, unused_fields
from rlm.options.settings import Settings
from rlm.options.stored import to_stored
from rlm.schema.type_text import type_text
from rlm.store import retention
from rlm.store.folder import SessionFolder
from rlm.store.journal import Journal
from rlm.views import session_state
from rlm.views.input_files import readable
from rlm.views.result import Result, read_result
from rlm.views.steps import Step, shown
from rlm_kernels import codec
from rlm_kernels.containment.input_files import InputFiles
from rlm_kernels.sandbox import Sandbox


class OpenSession:
    """A session that this process holds. It opens no model until one is needed."""

    def __init__(
        self,
        folder: SessionFolder,
        journal: Journal,
        settings: Settings,
        sandbox: Sandbox | None,
        files: InputFiles,
        *,
        parent: Run | None = None,
    ) -> None:
        """Builds a session on its folder.

        Call `create` for a new one, or `rlm.sessions.opening` for a stored one.
        """
        self.folder, self.journal, self.settings, self.parent = folder, journal, settings, parent
        self.is_busy = False
        self.notices: list[str] = []
        """Warnings for each question that is asked while the session is open."""
        self._held, self._servers = contextlib.ExitStack(), contextlib.AsyncExitStack()
        link = kernel_placement.open_link(folder, settings, sandbox, files)
        setups = kernel_placement.setups_for(settings)
        self.kernel = SessionKernel(
            folder, journal, link, sandbox, setups, lambda call: host_calls.serve(self.run, call)
        )
        if parent:
            shared = parent.resources
            models, databases, listeners = shared.models, shared.databases, shared.listeners
        else:
            listener = settings.on_event or (None if settings.rehearse else notebook_view())
            models, databases, listeners = Models(), Registry(folder.path), Listeners(listener)
        ancestry = (*(parent.resources.ancestry if parent else ()), folder.id)
        self.resources = Resources(folder, journal, self.kernel, models, databases, listeners, ancestry)
        self.run: Run = self._new_run(settings, _source_for(settings), journal.run)
        """The latest run. Before the first, it is a stand-in that lets people's cells call tools."""
        self.run.offer_functions()
        journal.listen(lambda event: self.run.budget.count(event))
        journal.listen(listeners)

    @classmethod
    def create(
        cls, settings: Settings, inputs: Inputs | None, *, parent: Run | None = None, copy: bool = False
    ) -> OpenSession:
        """A new session, with its kernel on its way. `inputs` are only looked at, not yet added.

        A `copy` waits for its parent's variables, and can write nowhere that the parent could.
        """
        paths = filter(None, map(path_of, check_names(inputs, settings).values()))
        settings = opting_out.with_environment(settings)
        if parent and parent.settings.rehearse:
            settings = parent.settings.rehearse.applied(settings)
        if settings.model is None and not settings.replay:
            with contextlib.suppress(InputError):  # Whatever first needs a model will raise it.
                settings = settings.updated(model=default_name())
        if parent:
            sandbox, warning = kernel_placement.child_sandbox(settings, parent, read_only=copy)
            inherited = readable(session_state.stored_inputs(parent.journal).values())
            files = InputFiles.union([inherited, InputFiles.at(paths)])
            folder = SessionFolder.create(parent.journal.folder / "children")
        else:
            sandbox, warning = kernel_placement.choose_sandbox(settings)
            files = InputFiles.at(paths if sandbox else ())
            folder = SessionFolder.create() if settings.persist else SessionFolder.temporary()
        with contextlib.ExitStack() as unstarted, contextlib.ExitStack() as held:
            own = folder.path if parent or settings.persist else folder.path.parent
            unstarted.callback(shutil.rmtree, own, ignore_errors=True)
            held.enter_context(folder.lock())
            journal = held.enter_context(contextlib.closing(folder.journal(write=True)))
            session = cls(folder, journal, settings, sandbox, files, parent=parent)
            contained = dataclasses.asdict(sandbox) if sandbox else None
            above = parent.journal.session_id if parent else None
            journal.append(e.SessionStarted(settings=to_stored(settings), sandbox=contained, parent=above))
            if warning:
                journal.append(e.Warned(text=warning, lasting=True))
            session.hold(held.pop_all())
            unstarted.pop_all()
        if not copy:
            session.kernel.warm_up()
        return session

    def hold(self, resources: contextlib.ExitStack) -> None:
        """Keeps these resources until the session closes."""
        self._held.push(resources)

    @contextlib.asynccontextmanager
    async def using(self, *, keep_open: bool = False) -> AsyncIterator[OpenSession]:
        """Closes the session after the block. A new one that fails before its first run is deleted."""
        fresh = not self.journal.of(e.Committed) and self.journal.run == 0
        try:
            await self._open_servers()
            yield self
        except BaseException:
            await self.close(discard=fresh and self.journal.run == 0)
            raise
        if not keep_open:
            await self.close()

    async def open_models(self) -> None:
        """Opens the model that writes steps and the sub-model, and fits the prompt to the first."""
        settings, resources = self.settings, self.resources
        model = await resources.open_model(settings.model)
        await resources.open_model(settings.sub_model or settings.model)
        if resources.prompt is None:
            policy = settings.context_policy
            most = bound(model.info, policy.budget_chars)
            chars = output_chars(policy, model.info.context_window, most.safe_chars)
            policy = dataclasses.replace(policy, output_chars=chars)
            redact, images = self.run.prompt.redact, model.info.takes_images
            transcript = Transcript(self.journal, model.ruler, policy, redact, images=images)
            resources.prompt = Prompt(self.journal, transcript, policy, most)

    async def check_model_names(self) -> None:
        """Refuses a misspelt name among the models that the caller gave, without opening any."""
        settings = self.settings
        if settings.replay == "with a model":
            await check_name(settings.sub_model or settings.model)
        elif not settings.replay:
            for option in ("model", "sub_model"):
                if option in settings.given:
                    await check_name(getattr(settings, option))

    async def _open_servers(self) -> None:
        """Connects to the MCP servers, whose tools then are tools like any other."""
        if self.settings.mcp and not any(tool.server for tool in self.settings.tools):
            from rlm.mcp.client import with_servers

            self.settings = await with_servers(self.settings, self._servers)
            self.run = self._new_run(self.settings, self.run.source, self.journal.run)
            self.run.offer_functions()

    async def add_inputs(self, inputs: Inputs | None, meanwhile: Meanwhile | None = None) -> None:
        await add_inputs(self.resources, self.run.settings, inputs, meanwhile)

    async def ask(
        self,
        task: str,
        inputs: Inputs | None = None,
        options: Mapping[str, Any] = {},
        *,
        source: StepSource | None = None,
    ) -> Result:
        """Answers one question. By default its steps come from the model, or in a rerun from the plan."""
        if not isinstance(task, str) or not task.strip():
            raise InputError("The task must be a question or an instruction, as text.")
        source = source or _source_for(self.settings)
        if source.uses_model and self.settings.model is None:
            self.settings = self.settings.updated(model=default_name())
        settings = self.settings.chosen(**options) if options else self.settings
        async with self._exclusively():
            await self.add_inputs(inputs, self.open_models if source.uses_model else self.check_model_names)
            warnings = [*self.notices, *unused_fields(settings, session_state.stored_inputs(self.journal))]
            if self.settings.accept and not settings.accept:
                warnings.append("accept=None switched the agent's accept= off, so nothing gated this answer.")
            schema = settings.contract.schema
            started = e.RunStarted(
                task=task, settings=to_stored(settings), output=type_text(schema), output_schema=schema
            )
            run = self._new_run(settings, source, self.journal.run + 1, task)
            await run.prepare()
            run.prompt.require_room(wording.task(started, list(inputs or ())), new_run=True)
            return await self._conduct(run, started, warnings)

    async def resume(
        self, settings: Settings, decision: e.Event | None = None, *, source: StepSource | None = None
    ) -> Result:
        """Resumes the latest run. A `decision` is journalled only once the run can continue."""
        started, settings = self.journal.last(e.RunStarted), self._still_capped(settings)
        assert started
        source = source or _source_for(settings)
        async with self._exclusively():
            models = self.open_models() if source.uses_model else self.check_model_names()
            await asyncio.gather(models, self.kernel.ready())
            run = self._new_run(settings, source, started.run, started.task)
            elapsed = session_state.seconds_spent(self.journal)
            await run.prepare()
            run.budget.clock.reset(elapsed)
            if decision:
                self.journal.append(decision, durable=True)
            return await self._conduct(run, e.RunResumed(settings=to_stored(settings), elapsed=elapsed))

    def _new_run(self, settings: Settings, source: StepSource, number: int, task: str = "") -> Run:
        return Run(self.resources, settings, source, number, task, parent=self.parent, open_child=self.create)

    def _still_capped(self, settings: Settings) -> Settings:
        """Keeps the run's limits on tokens and dollars, unless it reached them or new ones are given.

        To resume with `Limits(steps=60)` must not lift a dollar limit.
        """
        latest = session_state.latest_start(self.journal)
        assert latest
        kept = {
            name: most
            for name in ("tokens", "dollars")
            if (most := latest.settings["limits"][name])
            and getattr(settings.limits, name) is None
            and getattr(self.run.budget, name) + 1e-12 < most
        }
        return settings.updated(limits=dataclasses.replace(settings.limits, **kept))

    async def _conduct(self, run: Run, beginning: e.Event, warnings: Iterable[str] = ()) -> Result:
        await self.resources.adapt_kernel(run.settings)
        self.run = run
        run.offer_functions()
        losses = recovery.losses_between_runs(self.journal)
        self.journal.append(beginning)
        for warning in (*losses, *warnings):
            run.warn(warning)
        await run_supervisor.conduct(run)
        return read_result(self.journal, run.settings.contract)

    def _refuse_own_tools(self) -> None:
        if self.folder.id in origin().waiting:
            raise InputError("The session's kernel waits for this call. Pass the value as an argument.")

    async def execute(self, code: str) -> Step:
        """Runs a person's cell. It is no step: it belongs to no question, and the model sees no output."""
        self._refuse_own_tools()
        report = await self.kernel.execute(code, self.settings.limits.step_seconds)
        output = shown(report)
        if report.status != "ok":
            raise CellFailed("\n".join(filter(None, (output, report.error or "It passed the time limit."))))
        plots = tuple(display.png for display in report.displays if display.png)
        return Step(0, "", code, output, status="ok", plots=plots, seconds=report.seconds)

    async def get(self, name: str) -> Any:
        self._refuse_own_tools()
        await self.kernel.ready()
        return codec.decode(await self.kernel.client.get(name))

    async def close(self, *, discard: bool = False) -> None:
        """Halts any run and releases all that the session holds. With `discard`, it is deleted too."""
        keep_seconds = None if discard else self.settings.keep_seconds
        try:
            async with contextlib.AsyncExitStack() as closing:
                if not self.parent:
                    closing.push_async_callback(self.resources.models.close)
                    closing.push_async_callback(self.resources.listeners.drain)
                closing.push_async_callback(self._servers.aclose)
                closing.push_async_callback(self.kernel.close, keep_seconds)
                while self.is_busy:  # A question that is still being prepared cannot be halted yet.
                    self.run.halt("The session was closed.")
                    await asyncio.sleep(0.01)
        finally:
            self._held.close()
            self._tidy(discard)

    def _tidy(self, discard: bool) -> None:
        if self.parent:
            retention.drop_variables(self.folder)
        elif discard or not self.settings.persist:
            own = self.folder.path if self.settings.persist else self.folder.path.parent
            shutil.rmtree(own, ignore_errors=True)
        elif self.journal.run == 0 or session_state.is_finished(self.journal):
            retention.retain(self.folder)

    @contextlib.asynccontextmanager
    async def _exclusively(self) -> AsyncIterator[None]:
        if self.is_busy:
            raise InputError(f"Session {self.folder.id} is already answering a question. Use one at a time.")
        self.is_busy = True
        try:
            yield
        finally:
            self.is_busy = False


def _source_for(settings: Settings) -> StepSource:
    if not settings.replay:
        return ModelSteps()
    from rlm.engine.steps.from_rerun import PlannedSteps

    return PlannedSteps()
