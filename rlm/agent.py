"""The public entry point."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, Unpack, overload

from typing_extensions import TypeForm, TypeVar

from contextfields.options import ContextField
from rlm.context.policy import ContextPolicy, Preset
from rlm.engine import opening
from rlm.events import Event
from rlm.limits import Limits
from rlm.models.protocol import ChatModel
from rlm.models.spec import Model
from rlm.result import Result, T_co
from rlm.session import Session
from rlm.settings import Options, Settings, StrPath
from rlm.threads import Portal
from rlm_kernels.sandbox import Sandbox

if TYPE_CHECKING:
    import pandas as pd

    from rlm.batches import Batch
    from rlm.batches import Task as BatchTask
    from rlm.delivery.detaching import DetachedRun
    from rlm.telemetry.stream import EventStream
    from rlm.tuning.scoring import Metric
    from rlm.tuning.tasks import Task
    from rlm.tuning.tuned import Tuned

Inputs = Mapping[str, object]
U = TypeVar("U", default=Any)
_ANY_VALUE: Any = None


class Agent(Generic[T_co]):
    """A model, its tools and its limits. It holds no state, so any number of threads may share one."""

    def __init__(
        self,
        model: str | Model | ChatModel | None = None,
        *,
        sub_model: str | Model | ChatModel | None = None,
        output: TypeForm[T_co] = _ANY_VALUE,
        instructions: StrPath = "",
        tools: Sequence[Callable[..., Any] | Agent] = (),
        context_fields: Mapping[str, ContextField] | Sequence[str] | None = None,
        auto_upgrade: bool | int = True,
        context_policy: Preset | ContextPolicy = "checkpointed",
        protocol: Literal["guide", "observe", "off"] = "guide",
        limits: Limits | None = None,
        sandbox: Literal["auto", "required", "off"] | Sandbox = "auto",
        skills: StrPath | Sequence[StrPath] | None = None,
        memory: object = None,
        on_event: Callable[[Event], object] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._settings = Settings().chosen(
            model=model,
            sub_model=sub_model,
            output=output,
            instructions=instructions,
            tools=tools,
            context_fields=context_fields,
            auto_upgrade=auto_upgrade,
            context_policy=context_policy,
            protocol=protocol,
            limits=Limits() if limits is None else limits,
            sandbox=sandbox,
            skills=skills,
            memory=memory,
            on_event=on_event,
            **options,
        )

    @overload
    def run(
        self,
        task: str,
        inputs: Inputs | None = None,
        *,
        output: None = None,
        limits: Limits | None = None,
        **options: Unpack[Options],
    ) -> Result[T_co]: ...

    @overload
    def run(
        self,
        task: str,
        inputs: Inputs | None = None,
        *,
        output: TypeForm[U],
        limits: Limits | None = None,
        **options: Unpack[Options],
    ) -> Result[U]: ...

    def run(
        self,
        task: str,
        inputs: Inputs | None = None,
        *,
        output: Any = None,
        limits: Limits | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Answer `task` in a session of its own. In `inputs`, a `str` is text and a `Path` is loaded."""
        with Portal() as portal:
            result: Result = portal.call(self.arun(task, inputs, output=output, limits=limits, **options))
        return result

    @overload
    async def arun(
        self,
        task: str,
        inputs: Inputs | None = None,
        *,
        output: None = None,
        limits: Limits | None = None,
        **options: Unpack[Options],
    ) -> Result[T_co]: ...

    @overload
    async def arun(
        self,
        task: str,
        inputs: Inputs | None = None,
        *,
        output: TypeForm[U],
        limits: Limits | None = None,
        **options: Unpack[Options],
    ) -> Result[U]: ...

    async def arun(
        self,
        task: str,
        inputs: Inputs | None = None,
        *,
        output: Any = None,
        limits: Limits | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """`run`, on the caller's event loop."""
        return await opening.run_once(self._with(output=output, limits=limits, **options), task, inputs)

    def stream(
        self,
        task: str,
        inputs: Inputs | None = None,
        *,
        output: Any = None,
        limits: Limits | None = None,
        **options: Unpack[Options],
    ) -> EventStream:
        """`run`, as its events, for `for` or `async for`. Afterwards the stream has the `result`."""
        from rlm.telemetry.stream import EventStream

        return EventStream(self._with(output=output, limits=limits, **options), task, inputs)

    def map(
        self,
        tasks: Iterable[BatchTask],
        inputs: Inputs | None = None,
        *,
        concurrency: int = 4,
        budget: Limits | None = None,
        name: str | None = None,
        progress: bool | None = None,
        output: Any = None,
        limits: Limits | None = None,
        **options: Unpack[Options],
    ) -> Batch:
        """Run each question, or (question, inputs) pair, in a session of its own.

        `limits` hold for each run and `budget` for all together. With the `name` of an earlier batch, only
        its unfinished tasks run.
        """
        from rlm.batches import Plan, run_batch

        settings = self._with(output=output, limits=limits, **options)
        with Portal() as portal:
            return portal.call(run_batch(settings, tasks, inputs, Plan(concurrency, budget, name, progress)))

    async def amap(
        self,
        tasks: Iterable[BatchTask],
        inputs: Inputs | None = None,
        *,
        concurrency: int = 4,
        budget: Limits | None = None,
        name: str | None = None,
        progress: bool | None = None,
        output: Any = None,
        limits: Limits | None = None,
        **options: Unpack[Options],
    ) -> Batch:
        """`map`, on the caller's event loop."""
        from rlm.batches import Plan, run_batch

        settings = self._with(output=output, limits=limits, **options)
        return await run_batch(settings, tasks, inputs, Plan(concurrency, budget, name, progress))

    def session(
        self, inputs: Inputs | None = None, *, resume: str | None = None, **options: Unpack[Options]
    ) -> Session[T_co]:
        """Start a kernel for many questions, or reopen the stored session `resume`."""
        return Session(opening.open_ready(self._with(**options), inputs, resume))

    def start(
        self,
        task: str,
        inputs: Inputs | None = None,
        *,
        output: Any = None,
        limits: Limits | None = None,
        **options: Unpack[Options],
    ) -> DetachedRun:
        """`run`, in a process of its own. Returns as soon as the inputs are read."""
        from rlm.delivery import detaching

        return detaching.start(self, self._with(output=output, limits=limits, **options), task, inputs)

    def resume(
        self,
        session_id: str,
        *,
        approve: bool | None = None,
        answer: str | None = None,
        limits: Limits | None = None,
    ) -> Result[T_co]:
        """Go on with a run that waits, crashed, halted or failed. A finished run gives its result again.

        `approve` or `answer` decides the request in `Result.pending`, whose own id may be given instead.
        """
        from rlm.delivery import resuming

        with Portal() as portal:
            return portal.call(resuming.resume(self._settings, session_id, approve, answer, limits=limits))

    def evaluate(
        self,
        tasks: Sequence[Task | Mapping[str, Any]],
        metric: Metric | None = None,
        *,
        concurrency: int = 4,
        progress: bool = True,
    ) -> pd.DataFrame:
        """Run and score each task, with no external action. `metric(task, result)` gives the score."""
        from rlm.tuning.evaluation import evaluate

        return evaluate(self._settings, tasks, metric, concurrency, progress)

    def optimize(
        self,
        train: Sequence[Task | Mapping[str, Any]],
        metric: Metric | None = None,
        *,
        validation: Sequence[Task | Mapping[str, Any]] | None = None,
        budget: int = 100,
        dollars: float | None = None,
        checkpoint: StrPath | None = None,
        concurrency: int = 4,
        seed: int = 0,
        progress: bool = True,
    ) -> Tuned:
        """Search for better instructions, in at most `budget` runs. This agent is not changed."""
        from rlm.tuning.optimization import optimize

        return optimize(
            self._settings,
            train,
            metric=metric,
            validation=validation,
            budget=budget,
            dollars=dollars,
            checkpoint=checkpoint,
            concurrency=concurrency,
            seed=seed,
            progress=progress,
        )

    def _with(self, **options: Any) -> Settings:
        return self._settings.chosen(**{name: value for name, value in options.items() if value is not None})
