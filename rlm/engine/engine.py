"""An open session: its journal, its kernel and its models, and the runs that use them in turn."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import shutil
from collections.abc import AsyncIterator, Iterable, Mapping
from pathlib import Path
from typing import Any

from contextfields.kinds import is_frame
from rlm import events as e
from rlm.context import wording
from rlm.context.policy import output_chars
from rlm.context.prompt import Prompt
from rlm.context.sizes import bound
from rlm.context.transcript import Transcript
from rlm.engine import calls, links, positions, supervision
from rlm.engine.bench import Bench
from rlm.engine.inputs import check_names, unused_fields
from rlm.engine.listeners import Listeners, notebook_view
from rlm.engine.models import Models, OpenModel
from rlm.engine.run import Run
from rlm.errors import CellFailed, InputError
from rlm.result import Result, read_result
from rlm.settings import Settings
from rlm.steps import Step
from rlm.store import retention
from rlm.store.folder import SessionFolder
from rlm.store.journal import Journal
from rlm.store.settings import to_stored
from rlm.type_text import type_text
from rlm_kernels import codec
from rlm_kernels.errors import KernelError
from rlm_kernels.sandbox import Sandbox


class Engine:
    model: OpenModel
    sub_model: OpenModel
    prompt: Prompt
    """These three are there once `open_models` has returned."""

    def __init__(
        self,
        folder: SessionFolder,
        journal: Journal,
        settings: Settings,
        sandbox: Sandbox | None,
        *,
        read: Iterable[Path] = (),
        parent: Run | None = None,
    ) -> None:
        """Made by `opening`."""
        self.folder, self.journal, self.settings, self.sandbox = folder, journal, settings, sandbox
        self.parent, self._held = parent, contextlib.ExitStack()
        self.ancestry: tuple[str, ...] = (*(parent.engine.ancestry if parent else ()), folder.id)
        self.depth = len(self.ancestry) - 1
        listener = settings.on_event or (None if settings.rehearse else notebook_view())
        self.listeners: Listeners = parent.engine.listeners if parent else Listeners(listener)
        self._models: Models = parent.engine._models if parent else Models()
        self._has_models = self._busy = False
        self._servers = contextlib.AsyncExitStack()
        self.halt_request: asyncio.Future[str] | None = None
        link = links.open_link(folder, settings, sandbox, read)
        self.bench = Bench(folder, journal, link, lambda call: calls.serve(self.run, call))
        self.run = Run(self, settings, journal.run)
        """The latest run. Before the first, a stand-in that lets people's cells call tools."""
        self.run.offer_functions()
        journal.listen(lambda event: self.run.budget.count(event))
        journal.listen(self.listeners)

    def hold(self, resources: contextlib.ExitStack) -> None:
        """Release these when the session closes."""
        self._held.push(resources)

    @property
    def shows_samples(self) -> bool:
        """A derived value may come from any input, so one input that hides its values hides them all."""
        own = all(policy.samples for policy in self.settings.context_fields.values())
        return own and (self.parent is None or self.parent.engine.shows_samples)

    def redact(self, text: str) -> str:
        """Through this agent's hook, and those of the agents above it."""
        hook = self.settings.redact
        if hook and not (self.parent and hook is self.parent.settings.redact):
            text = hook(text)
            if not isinstance(text, str):
                raise InputError(f"redact must return text, not {type(text).__name__}.")
        return self.parent.engine.redact(text) if self.parent else text

    async def open_models(self) -> None:
        model, sub_model = await self._models.open(self.settings)
        if self._has_models:
            return
        self.model, self.sub_model, self._has_models = model, sub_model, True
        policy = self.settings.context_policy
        most = bound(model.info, policy.budget_chars)
        chars = output_chars(policy, model.info.context_window, most.safe_chars)
        policy = dataclasses.replace(policy, output_chars=chars)
        transcript = Transcript(
            self.journal, model.ruler, policy, self.redact, images=model.info.takes_images
        )
        self.prompt = Prompt(self.journal, transcript, policy, most)
        told = {warned.text for warned in self.journal.of(e.Warned)}
        for notice in dict.fromkeys((*model.info.notices, *sub_model.info.notices)):
            if notice not in told and not self.parent:
                self.journal.append(e.Warned(text=notice, lasting=True))

    async def open_servers(self) -> None:
        """Connect to the MCP servers, whose tools then are tools like any other."""
        if self.settings.mcp and not any(tool.server for tool in self.settings.tools):
            from rlm.knowledge.mcp_client import with_servers

            self.settings = await with_servers(self.settings, self._servers)
            self.run = Run(self, self.settings, self.journal.run)
            self.run.offer_functions()

    async def add_inputs(self, inputs: Mapping[str, object] | None) -> None:
        """The kernel binds them in the background, unless that could fail."""
        await links.require_reachable(self)
        if not (inputs := check_names(inputs, self.settings)):
            return
        if any(map(is_frame, inputs.values())):
            self.bench.expect_frame()
        intake = links.intake_for(self, inputs)
        opening = asyncio.create_task(self.open_models())
        try:
            added = await intake.take()
            await opening
        finally:
            opening.cancel()
            await asyncio.gather(opening, return_exceptions=True)
        if len(added.summary) > self.prompt.input_chars:
            added = added.model_copy(update={"summary": await intake.summary(self.prompt.input_chars)})
        if again := inputs.keys() & positions.stored_inputs(self.journal).keys():
            added = added.model_copy(update={"summary": f"{added.summary}\n{wording.replaced(again)}"})
        await self.adapt_kernel(self.run.settings, (Path(path) for one in added.inputs for path in one.reads))
        if not intake.surely_loads:
            await self._try_loading(added)
        self.journal.append(added)
        self.bench.warm_up()

    async def _try_loading(self, added: e.InputsAdded) -> None:
        await self.bench.ready()
        try:
            await self.bench.kernel.try_inputs({one.name: one.parcel for one in added.inputs})
        except KernelError as error:
            raise InputError(str(error)) from error

    async def adapt_kernel(self, settings: Settings, read: Iterable[Path] = ()) -> None:
        if links.widen(self.bench.link, read, settings.limits.memory_mb):
            await self.bench.restart("it needed access to a new input, or another memory limit")

    async def ask(
        self, task: str, inputs: Mapping[str, object] | None = None, options: Mapping[str, Any] = {}
    ) -> Result:
        if not isinstance(task, str) or not task.strip():
            raise InputError("The task must be a question or an instruction, as text.")
        settings = self.settings.updated(**options) if options else self.settings
        async with self._exclusively():
            await self.add_inputs(inputs)
            await self.open_models()
            unused = unused_fields(settings, positions.stored_inputs(self.journal))
            schema = settings.contract.schema
            started = e.RunStarted(
                task=task, settings=to_stored(settings), output=type_text(schema), output_schema=schema
            )
            run = Run(self, settings, self.journal.run + 1, task)
            await run.prepare()
            self.prompt.require_room(run.system(), wording.task(started, list(inputs or ())), new_run=True)
            return await self._conduct(run, started, unused)

    async def resume(self, settings: Settings | None = None, decision: e.Event | None = None) -> Result:
        """Go on with the latest run. A `decision` is journalled only once the run can go on."""
        started, settings = self.journal.last(e.RunStarted), self._still_capped(settings or self.settings)
        assert started
        async with self._exclusively():
            await asyncio.gather(self.open_models(), self.bench.ready())
            run, elapsed = (
                Run(self, settings, started.run, started.task),
                positions.seconds_spent(self.journal),
            )
            await run.prepare()
            run.budget.clock.reset(elapsed)
            if decision:
                self.journal.append(decision, durable=True)
            return await self._conduct(run, e.RunResumed(settings=to_stored(settings), elapsed=elapsed))

    def _still_capped(self, settings: Settings) -> Settings:
        """`Limits(steps=60)` must not lift a dollar limit. Only one that was reached can become None."""
        latest = self.journal.last(e.RunResumed, self.journal.run) or self.journal.last(e.RunStarted)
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
        await self.adapt_kernel(run.settings)
        self.run = run
        run.offer_functions()
        self.journal.append(beginning)
        for warning in warnings:
            run.warn(warning)
        await supervision.conduct(run)
        return read_result(self.journal, run.settings.contract)

    def halt(self, reason: str) -> None:
        """End the run in progress as `halted`. A step in flight is rolled back."""
        if self.halt_request and not self.halt_request.done():
            self.halt_request.set_result(reason)

    def _refuse_own_tools(self) -> None:
        if self.folder.id in calls.origin().waiting:
            raise InputError("The session's kernel waits for this call. Pass the value as an argument.")

    async def execute(self, code: str) -> Step:
        self._refuse_own_tools()
        report = await self.bench.execute(code, self.settings.limits.step_seconds)
        output = "\n".join(part for part in (report.output.rstrip("\n"), report.value) if part)
        if report.status != "ok":
            raise CellFailed("\n".join(filter(None, (output, report.error or "It passed the time limit."))))
        plots = tuple(display.png for display in report.displays if display.png)
        return Step(0, "", code, output, status="ok", plots=plots, seconds=report.seconds)

    async def get(self, name: str) -> Any:
        self._refuse_own_tools()
        await self.bench.ready()
        return codec.decode(await self.bench.kernel.get(name))

    async def close(self, *, discard: bool = False) -> None:
        """With `discard`, nothing of the session stays."""
        keep_seconds = None if discard else self.settings.keep_seconds
        try:
            async with contextlib.AsyncExitStack() as closing:
                if not self.parent:
                    closing.push_async_callback(self._models.close)
                    closing.push_async_callback(self.listeners.drain)
                closing.push_async_callback(self._servers.aclose)
                closing.push_async_callback(self.bench.close, keep_seconds)
                while self._busy:  # A question that is still being prepared cannot be halted yet.
                    self.halt("The session was closed.")
                    await asyncio.sleep(0.01)
        finally:
            self._held.close()
            self._tidy(discard)

    def _tidy(self, discard: bool) -> None:
        if self.parent:
            retention.drop_variables(self.folder)
        elif discard or not self.settings.persist:
            shutil.rmtree(
                self.folder.path if self.settings.persist else self.folder.path.parent, ignore_errors=True
            )
        elif self.journal.run == 0 or positions.is_finished(self.journal):
            retention.retain(self.folder)

    @contextlib.asynccontextmanager
    async def _exclusively(self) -> AsyncIterator[None]:
        if self._busy:
            raise InputError(f"Session {self.folder.id} is already answering a question. Use one at a time.")
        self._busy = True
        try:
            yield
        finally:
            self._busy = False
