"""The public entry point."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Unpack, overload

from typing_extensions import TypeForm, TypeVar

from rlm.models.protocol import ChatModel
from rlm.models.spec import Model
from rlm.options.declared import OPTIONS, Options, StrPath
from rlm.options.inputs import Inputs
from rlm.options.limits import Limits
from rlm.options.settings import Settings
from rlm.session import Session
from rlm.sessions import opening
from rlm.support.threads import run_blocking
from rlm.views.result import Result, T_co

if TYPE_CHECKING:
    import pandas as pd

    from rlm.sessions.batches import Batch
    from rlm.sessions.batches import Task as BatchTask
    from rlm.sessions.detaching import DetachedRun
    from rlm.sessions.stream import EventStream
    from rlm.tuning.scoring import Metric
    from rlm.tuning.tasks import Task
    from rlm.tuning.tuned import Tuned

U = TypeVar("U", default=Any)
_ANY_VALUE: Any = None


class Agent(Generic[T_co]):
    """Answers questions about data, by having a model write Python that runs in a kernel beside it.

        agent = Agent(output=dict[str, Decimal])
        result = agent.run("What was each vendor paid?", {"ledger": Path("ledger.csv")})
        print(result.output, result.warnings)

    It holds no state, so any number of threads may share one. Its methods take the same options, for one
    call; there, None leaves the agent's own. Bad options raise `InputError` at once.
    """

    def __init__(
        self,
        model: str | Model | ChatModel | None = None,
        *,
        output: TypeForm[T_co] = _ANY_VALUE,
        limits: Limits | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._settings = Settings().chosen(model=model, output=output, limits=limits, **options)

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
        """Answer `task` in a session of its own, and wait for the `Result`.

        `inputs` become kernel variables: a `Path` or a `Table` is loaded, a `str` is text, and any other
        value is copied. Bad input raises `InputError`; a run that goes wrong says so in its `status`.
        """
        return run_blocking(
            opening.run_once(self._with(output=output, limits=limits, **options), task, inputs)
        )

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
        from rlm.sessions.stream import EventStream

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
        from rlm.sessions.batches import BatchOptions, run_batch

        settings = self._with(output=output, limits=limits, **options)
        return run_blocking(
            run_batch(settings, tasks, inputs, BatchOptions(concurrency, budget, name, progress))
        )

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
        from rlm.sessions.batches import BatchOptions, run_batch

        settings = self._with(output=output, limits=limits, **options)
        return await run_batch(settings, tasks, inputs, BatchOptions(concurrency, budget, name, progress))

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
        from rlm.sessions import detaching

        return detaching.start(self, self._with(output=output, limits=limits, **options), task, inputs)

    def resume(
        self,
        session_id: str,
        *,
        approve: bool | None = None,
        answer: str | None = None,
        limits: Limits | None = None,
    ) -> Result[T_co]:
        """Resume a run that waits, crashed, halted or failed. A finished run gives its result again.

        `approve` or `answer` decides the request in `Result.pending`, whose own id may be given instead.
        """
        from rlm.sessions import resuming

        return run_blocking(resuming.resume(self._settings, session_id, approve, answer, limits=limits))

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

        how = (budget, dollars, checkpoint, concurrency, seed, progress)
        return optimize(self._settings, train, metric, validation, *how)

    def _with(self, **options: Any) -> Settings:
        return self._settings.chosen(**{name: value for name, value in options.items() if value is not None})


def _document_options() -> None:
    """So that `help(Agent)` and `inspect.signature` show each option by name."""
    signature = inspect.signature(Agent.__init__)
    *named, rest = signature.parameters.values()
    named += (
        inspect.Parameter(name, rest.KEYWORD_ONLY, default=option.default)
        for name, option in OPTIONS.items()
        if name not in signature.parameters
    )
    Agent.__init__.__signature__ = signature.replace(parameters=[*named, rest])  # type: ignore[attr-defined]
    lines = (f"        {name}: {option.about}\n" for name, option in OPTIONS.items())
    Agent.__doc__ = f"{(Agent.__doc__ or '').rstrip()}\n\n    Options:\n{''.join(lines)}"


_document_options()
