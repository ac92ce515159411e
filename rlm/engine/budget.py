"""What a run has spent, against its limits and those of the runs above it."""

from __future__ import annotations

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Iterator

from rlm.abilities.ability import Stop
from rlm.events import ChildStarted, Event, Spending
from rlm.options.limits import Limits
from rlm.store.journal import Events
from rlm_kernels.clock import Clock


class Budget:
    """The `BudgetHandle` of a run, or the shared budget of a batch."""

    def __init__(self, limits: Limits, journal: Events, run: int, parent: Budget | None = None) -> None:
        self.limits, self._parent = limits, parent
        self.clock = Clock()
        self.steps = self.tokens = 0
        self.dollars = 0.0
        self._dearest = (0, 0.0)
        self._in_flight = 0
        self._landed = asyncio.Event()
        self.slots: asyncio.Semaphore = parent.slots if parent else asyncio.Semaphore(limits.concurrency)
        for spending in journal.of(Spending, run):
            self.count(spending)
        self.sub_calls = sum(spending.is_sub_call for spending in journal.of(Spending, run))
        self.sub_calls += sum(child.role == "child" for child in journal.of(ChildStarted, run))

    def count(self, event: Event) -> None:
        if isinstance(event, Spending):
            tokens, dollars = event.input_tokens + event.output_tokens, event.dollars or 0.0
            self.steps += event.role == "actor" and event.outcome == "answered"
            self.tokens += tokens
            self.dollars += dollars
            self._dearest = max(self._dearest[0], tokens), max(self._dearest[1], dollars)

    def chain(self) -> Iterator[Budget]:
        """This budget, and then those of the runs and the batch above it."""
        yield self
        if self._parent:
            yield from self._parent.chain()

    def left(self, limit: str) -> float | None:
        """How much is left under the tightest limit in the chain. Each run counts its own steps."""
        rooms = [
            most - (budget.clock.elapsed if limit == "seconds" else getattr(budget, limit))
            for budget in ([self] if limit == "steps" else self.chain())
            if (most := getattr(budget.limits, limit)) is not None
        ]
        return min(rooms, default=None)

    def require(self, *limits: str) -> None:
        for limit in limits:
            if (left := self.left(limit)) is not None and left <= 1e-12:
                raise self.reached(limit)

    def most(self, limit: str) -> float:
        limits: Iterator[float | None] = (getattr(budget.limits, limit) for budget in self.chain())
        return min((most for most in limits if most is not None), default=math.inf)

    def reached(self, limit: str) -> Stop:
        return Stop("halted", f"It reached the limit {limit}={self.most(limit):,.12g}.")

    def require_step(self) -> None:
        if self.limits.steps is not None and self.steps >= self.limits.steps:
            raise Stop(
                "halted", f"It reached the limit steps={self.limits.steps:,} without an accepted answer."
            )

    def take_sub_call(self) -> None:
        self.require("sub_calls")
        for budget in self.chain():
            budget.sub_calls += 1

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        with contextlib.ExitStack() as pauses:
            for budget in self.chain():
                pauses.enter_context(budget.clock.paused())
            yield

    @contextlib.asynccontextmanager
    async def call(self) -> AsyncIterator[None]:
        """Admits one model call. Near a limit, calls go one at a time, so that at most one call passes it."""
        *_, root = self.chain()
        while root._in_flight and root._is_crowded(self):
            root._landed.clear()
            await root._landed.wait()
        self.require("tokens", "dollars", "seconds")
        root._in_flight += 1
        try:
            yield
        finally:
            root._in_flight -= 1
            root._landed.set()

    def _is_crowded(self, caller: Budget) -> bool:
        rooms = caller.left("tokens"), caller.left("dollars")
        return any(
            room is not None and room <= self._in_flight * dearest
            for room, dearest in zip(rooms, self._dearest, strict=True)
        )
