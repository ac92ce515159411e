"""`Agent.map`: many runs, each in a session of its own, under one budget."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import secrets
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, overload

from contextfields.identity.fingerprint import fingerprint
from contextfields.loaded import Loaded
from rlm import events as e
from rlm.abilities.ability import Stop
from rlm.engine.budget import Budget
from rlm.engine.listeners import Listeners
from rlm.errors import InputError, RLMError, StoreError
from rlm.options.inputs import Inputs, check_names, path_of
from rlm.options.limits import Limits
from rlm.options.settings import Settings
from rlm.sessions import opening
from rlm.store.folder import SessionFolder, home
from rlm.store.journal import Events
from rlm.support import files
from rlm.support.threads import each, in_thread
from rlm.views import session_state
from rlm.views.result import Result, read_result
from rlm.views.usage import Usage, usage_of

FORMAT = 1

Task = str | tuple[str, Inputs]


@dataclass(frozen=True, eq=False)
class Batch(Sequence[Result]):
    """The results of `Agent.map`: one `Result` per task, in the tasks' order.

    Attributes:
        name: Pass it to `map` again, to resume the unfinished tasks. None with `persist=False`.
        usage: Of all the tasks, over every call with this name.
    """

    name: str | None
    usage: Usage
    _results: tuple[Result, ...]

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | Sequence[Result]:
        return self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        statuses = Counter(result.status for result in self)
        return f"<Batch {self.name}: {', '.join(f'{n:,} {s}' for s, n in statuses.items()) or 'empty'}>"


@dataclass(frozen=True)
class _Item:
    task: str
    inputs: Inputs
    key: str = ""
    """The same only for the same question on the same data, so that no stale answer is reused."""


@dataclass(frozen=True)
class BatchOptions:
    """The arguments of `Agent.map` that are about the batch as a whole."""

    concurrency: int
    budget: Limits | None
    name: str | None
    progress: bool | None

    def __post_init__(self) -> None:
        if type(self.concurrency) is not int or self.concurrency < 1:
            raise InputError(f"concurrency must be a whole number from 1, not {self.concurrency!r}.")
        if not isinstance(self.budget, Limits | None):
            raise InputError(f"budget must be Limits(...), such as Limits(dollars=20), not {self.budget!r}.")


async def run_batch(
    settings: Settings, tasks: Iterable[Task], inputs: Inputs | None, batch: BatchOptions
) -> Batch:
    name = batch.name
    if name is not None and not settings.persist:
        raise InputError("A named batch is resumed from stored sessions, so it cannot go with persist=False.")
    items = _items(tasks, check_names(inputs, settings), settings)
    if settings.persist:
        name, items = secrets.token_hex(6) if name is None else name, await in_thread(_keyed, items, settings)
    with contextlib.closing(_BatchLog(name)) as log:
        runner = _Runner(settings, log, batch.budget, len(items), batch.progress)
        results = await runner.run(items, batch.concurrency)
    return Batch(
        name, usage_of([call for result in results for call in result._events.of(e.Spending)]), results
    )


class _Runner:
    def __init__(
        self, settings: Settings, log: _BatchLog, limits: Limits | None, total: int, progress: bool | None
    ) -> None:
        self._budget = Budget(limits, Events(""), 0) if limits else None
        self._settings, self._log = settings.updated(shared_budget=self._budget), log
        self._listeners, self._total = Listeners(settings.on_event), total
        self._prints = sys.stderr.isatty() if progress is None else progress
        self._done = self._failed = 0

    async def run(self, items: Sequence[_Item], concurrency: int) -> tuple[Result, ...]:
        earlier = await in_thread(lambda: [self._log.journal_of(item.key) for item in items])
        for call in (call for journal in earlier if journal for call in journal.of(e.Spending)):
            if self._budget:
                self._budget.count(call)
                self._budget.sub_calls += call.is_sub_call

        async def work(at: int) -> Result:
            self._report(result := await self._attempt(items[at], earlier[at]))
            return result

        results = await each(work, range(len(items)), concurrency)
        await self._listeners.drain()
        return tuple(results)

    async def _attempt(self, item: _Item, earlier: Events | None) -> Result:
        """Runs one task. Its failure becomes its own result, and never fails the batch."""
        sessions: list[str] = []

        def listen(event: e.Event) -> object:
            if isinstance(event, e.RunStarted) and not sessions and not earlier:
                sessions.append(event.session_id)
                self._log.add(item.key, event.session_id)
            if self._budget and isinstance(event, e.ModelCalled | e.ModelFailed):
                self._budget.count(event)  # A child's arrive here too.
            return self._settings.on_event(event) if self._settings.on_event else None

        settings = self._settings.updated(on_event=listen)
        try:
            if self._budget and not (earlier and session_state.is_finished(earlier)):
                self._budget.require("tokens", "dollars", "seconds")
            if earlier:
                return await opening.resume(settings, earlier.session_id)
            return await opening.run_once(settings, item.task, item.inputs)
        except Stop as stop:
            return _without_run(earlier, "halted", f"The batch's budget was spent before its turn. {stop}")
        except (RLMError, OSError) as error:
            return _without_run(earlier, "failed", str(error))

    def _report(self, result: Result) -> None:
        self._done += 1
        self._failed += not result.answered
        done, label = self._done, f"batch {self._log.name or ''}".strip()
        self._listeners(e.Progress(label=label, done=done, total=self._total, failed=self._failed))
        if self._prints:
            ending = "\r" if done < self._total and sys.stderr.isatty() else "\n"
            text = f"{label}: {done:,} of {self._total:,}, {self._failed:,} without an answer"
            print(text, end=ending, file=sys.stderr, flush=True)


class _BatchLog:
    """The record of which session has which task. Each line is written before the task's first model call."""

    def __init__(self, name: str | None) -> None:
        self.name, self._file = name, None
        self._sessions: dict[str, str] = {}
        if name is None:
            return
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]{0,99}", name)):
            raise InputError(f"A batch's name has letters, digits, '.', '-' and '_' only, unlike {name!r}.")
        try:
            home().mkdir(mode=0o700, parents=True, exist_ok=True)
            (home() / "batches").mkdir(mode=0o700, exist_ok=True)
            self._file = (home() / "batches" / f"{name}.jsonl").open("a+", buffering=1)
            files.lock(self._file)
            self._file.seek(0)
            self._read(self._file.read())
        except BaseException as error:
            self.close()
            if isinstance(error, BlockingIOError):
                raise InputError(f"The batch {name!r} is already running.") from None
            if isinstance(error, OSError | ValueError):
                raise StoreError(f"The batch {name!r} cannot be used: {error}") from error
            raise

    def _read(self, text: str) -> None:
        for line in text.splitlines():
            with contextlib.suppress(json.JSONDecodeError):  # A crash may have torn the last line.
                entry = json.loads(line)
                files.require_format(entry["format"], FORMAT)
                self._sessions[entry["key"]] = entry["session"]

    def add(self, key: str, session: str) -> None:
        if self._file:
            self._file.write("\n" + json.dumps({"format": FORMAT, "key": key, "session": session}))
            self._file.flush()

    def journal_of(self, key: str) -> Events | None:
        """The journal of a task's session, or None if it never started or has been deleted."""
        with contextlib.suppress(KeyError, InputError):
            return SessionFolder.find(self._sessions[key]).read()
        return None

    def close(self) -> None:
        if self._file:
            self._file.close()


def _items(tasks: Iterable[Task], shared: Inputs, settings: Settings) -> list[_Item]:
    if isinstance(tasks, str | Mapping) or not isinstance(tasks, Iterable):
        raise InputError("tasks must be a list, of questions or of (question, inputs) pairs.")
    items = []
    for number, given in enumerate(tasks):
        task, own = given if isinstance(given, tuple | list) and len(given) == 2 else (given, None)
        if not isinstance(task, str) or not task.strip():
            raise InputError(f"tasks[{number}] must be a question, or a (question, inputs) pair.")
        items.append(_Item(task, {**shared, **check_names(own, settings)}))
    return items


def _keyed(items: Sequence[_Item], settings: Settings) -> list[_Item]:
    values = {id(value): value for item in items for value in item.inputs.values()}
    identities = {place: _identity(value) for place, value in values.items()}
    repeats, keyed = Counter[str](), []
    for item in items:
        inputs = {name: identities[id(value)] for name, value in item.inputs.items()}
        question = json.dumps(
            [item.task, inputs, settings.instructions, settings.contract.schema], sort_keys=True
        )
        digest = hashlib.sha256(question.encode()).hexdigest()[:32]
        repeats[digest] += 1
        keyed.append(replace(item, key=f"{digest}.{repeats[digest]}"))
    return keyed


def _identity(value: Any) -> str:
    try:
        if path := path_of(value):
            options = None if isinstance(value, Path) else replace(value, path=path)
            return ascii((options, sorted(_stamps(path))))
        if hasattr(type(value), "__dask_tokenize__"):
            return str(value.__dask_tokenize__())
        return fingerprint(Loaded(value)).content
    except Exception:  # Its run will say what is wrong with it, if anything is.
        return secrets.token_hex(16)


def _stamps(path: Path) -> Iterator[tuple[str, int, int]]:
    below = (Path(root, name) for root, _, names in os.walk(path) for name in names)
    for file in below if path.is_dir() else [path]:
        stat = file.stat()
        yield str(file), stat.st_size, stat.st_mtime_ns


def _without_run(earlier: Events | None, status: e.Status, reason: str) -> Result:
    return replace(read_result(earlier or Events("")), status=status, reason=reason)
