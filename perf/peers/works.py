"""The works: what each system is made to do, and the figures taken from it."""

import bisect
import functools
import itertools
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from perf.peers import environments, systems, trial
from perf.peers.drivers.job import ledger
from perf.peers.systems import System
from perf.peers.trial import Script, Step, TrialFailed
from tests.endpoint import Request

Figures = dict[str, float]
MODEL_SECONDS = 0.05


@dataclass(frozen=True)
class Sizes:
    live_rows: int = 1_000_000
    handed_rows: int = 5_000_000
    timed_steps: int = 30
    long_steps: int = 200
    sub_calls: int = 200


QUICK = Sizes(live_rows=20_000, handed_rows=50_000, timed_steps=8, long_steps=25, sub_calls=20)
_HELLO = Step("print('product', 6 * 7)", "product 42")


def start(system: System, _: Sizes, *, guarded: bool = False) -> Figures:
    """The second figure shows whatever a system puts off until after its first request."""
    runs_code = system.kind != "floor"
    seen = trial.run(system, Script([_HELLO] if runs_code else [], "42", 42), guarded=guarded)
    times = [turn.time - seen.launched for turn in seen.turns]
    return dict(zip(("first_request", "first_observation"), times, strict=False))


def step(system: System, sizes: Sizes) -> Figures:
    """Each step reads the frame and changes a variable, so each has a snapshot to write."""
    settle, count = 3, sizes.timed_steps
    delays = [0.0] * (settle + count) + [MODEL_SECONDS] * (count // 2)
    totals = list(itertools.accumulate(_first_cents(sizes.live_rows, len(delays))))
    code = "total = {} + int(ledger['cents'].iat[{}])\nprint('total', total)"
    steps = [
        Step(code.format("total" if n else 0, n), f"total {totals[n]}", delay)
        for n, delay in enumerate(delays)
    ]
    turns = trial.run(system, Script(steps, "total", totals[-1], sizes.live_rows)).turns
    gaps = [after.time - before.time for before, after in itertools.pairwise(turns)][settle:]
    return {
        "step": statistics.median(gaps[:count]) * 1000,
        "step_slow_model": (statistics.median(gaps[count:]) - MODEL_SECONDS) * 1000,
    }


@functools.cache
def _first_cents(rows: int, count: int) -> list[int]:
    return list(map(int, ledger(rows)["cents"][:count]))


def handover(system: System, sizes: Sizes) -> Figures:
    seen = trial.run(system, _checksum(sizes.handed_rows))
    return {"handover": seen.turns[1].time - seen.began}


def memory(system: System, sizes: Sizes) -> Figures:
    """A run of its own, because reading a process's memory slows it."""
    return {"memory": trial.run(system, _checksum(sizes.handed_rows), watch_memory=True).peak_bytes / 1e6}


@functools.cache
def _checksum(rows: int) -> Script:
    """It reads every column, so that mapping a file and touching none of it wins nothing."""
    checksum = (
        "sum([int(ledger[name].sum()) for name in ['id', 'cents', 'quantity', 'rate']])"
        " + sum([int((ledger[name] == ledger[name].iat[0]).sum())"
        " for name in ['day', 'vendor', 'department', 'currency']])"
    )
    value = eval(checksum, {"ledger": ledger(rows)})
    return Script(
        [Step(f"total = {checksum}\nprint('total', total)", f"total {value}")], "total", value, rows
    )


def context(system: System, sizes: Sizes) -> Figures:
    """Each step prints 2,000 characters. Requests for summaries count too."""
    pages = [f"page {n:04} " for n in range(sizes.long_steps)]
    steps = [Step(f"print({page!r} * 200)", (page * 200).strip()) for page in pages]
    steps[0] = Step(f"first = list(range(1000))\n{steps[0].code}", steps[0].prints)
    seen = trial.run(system, Script(steps, "sum(first)", 499_500))
    return {
        "largest_prompt": max(len(request.prompt) for request in seen.turns + seen.others) / 1000,
        "weighted": (cache_weighted(seen.turns) + cache_weighted(seen.others)) / 1000,
    }


def cache_weighted(requests: Sequence[Request]) -> float:
    """A prefix that the request before also had counts a tenth, as providers price it."""
    pairs = itertools.pairwise(["", *(request.prompt for request in requests)])
    return sum(len(now) - 0.9 * _shared(before, now) for before, now in pairs)


def _shared(before: str, now: str) -> int:
    return bisect.bisect(range(1, len(before) + 1), False, key=lambda n: not now.startswith(before[:n]))


def sub_calls(system: System, sizes: Sizes) -> Figures:
    """The total is weighted by position, so replies out of order fail."""
    total = sum(n**3 for n in range(sizes.sub_calls))
    code = (
        f"replies = {system.batch}([{trial.SUB_CALL!r} + str(n) for n in range({sizes.sub_calls})])\n"
        "total = sum([n * int(reply) for n, reply in enumerate(replies)])\nprint('total', total)"
    )
    seen = trial.run(system, Script([_HELLO, Step(code, f"total {total}")], "total", total))
    if len(seen.others) != sizes.sub_calls:
        raise TrialFailed(f"{system.name} made {len(seen.others)} sub-calls, not {sizes.sub_calls}.")
    return {"sub_calls": seen.turns[2].time - seen.turns[1].time}


def help_text(system: System, _: Sizes) -> Figures:
    command = [environments.python(system.environment).with_name("rlm"), "--help"]
    env = trial.variables(system.environment, environments.CACHE)
    call = functools.partial(subprocess.run, command, capture_output=True, text=True, check=True)
    started = time.monotonic()
    shown = call(env=env).stdout
    seconds = time.monotonic() - started
    traced = call(env={**env, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in traced.splitlines()}
    if "usage" not in shown.lower() or "rlm.cli" not in imported:
        raise TrialFailed(f"`rlm --help` printed:\n{shown}")
    return {"help": seconds, "help_imports": len(imported & {"pandas", "litellm"})}


@dataclass(frozen=True)
class Work:
    measure: Callable[[System, Sizes], Figures]
    systems: Sequence[System]
    once: bool = False
    """For figures that do not depend on the clock."""


WORKS = {
    "start": Work(start, (*systems.AGENTS, systems.BARE_LITELLM)),
    "step": Work(step, systems.AGENTS),
    "handover": Work(handover, systems.AGENTS + systems.BY_PICKLE),
    "memory": Work(memory, systems.AGENTS + systems.BY_PICKLE, once=True),
    "context": Work(context, systems.AGENTS, once=True),
    "sub_calls": Work(sub_calls, [system for system in systems.AGENTS if system.batch]),
    "help": Work(help_text, [systems.DIRECT]),
}
