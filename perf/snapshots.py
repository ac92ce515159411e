"""What large variables add to a step, with snapshots and row checks on.

python -m perf.snapshots [--rows 5000000]
"""

import argparse
import contextlib
import statistics
import sys
import time

import pyarrow as pa

from perf.loading import ledger_blocks
from perf.measuring import judge, scratch_store
from rlm import Agent, ContextPolicy, Limits, Session
from rlm.testing import Completion, Message, ScriptedModel, step

STEPS, ROUNDS = 40, 5
RECORDS = "rows = ledger.to_dict('records')"


class Timed:
    """A session whose steps are timed from one model call to the next, which includes the snapshot."""

    def __init__(
        self, closing: contextlib.ExitStack, inputs: dict[str, object], setup: str, code: str
    ) -> None:
        self._code = code
        self._times: list[float] = []
        self.gaps: list[float] = []
        policy = ContextPolicy(budget_chars=6000, checkpoint=False)  # A long prompt would hide the snapshot.
        agent = Agent(ScriptedModel(self._reply), limits=Limits(steps=STEPS), context_policy=policy)
        self._session: Session = closing.enter_context(agent.session(inputs))
        self._session.execute(setup)

    def _reply(self, messages: list[Message]) -> Completion:
        self._times.append(time.perf_counter())
        return Completion(step(self._code.format(n=len(self._times))), 0, 0)

    def round(self) -> None:
        self._times.clear()
        if errors := [taken.error for taken in self._session.run("Go.").steps if taken.error]:
            sys.exit(errors[0])
        self.gaps.append((self._times[-1] - self._times[2]) / (STEPS - 3))


def peak_of_snapshot(frame: object) -> float:
    """The kernel's peak once the list is saved, over its peak at the end of the step that made it."""
    peak = "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    steps = [f"import resource\n{RECORDS}\n{peak}", peak, "final(len(rows))"]
    result = Agent(ScriptedModel(list(map(step, steps)))).run("Go.", {"ledger": frame})
    own, with_snapshot = (int(taken.output) for taken in result.steps[:2])
    return with_snapshot / own


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    frame = pa.concat_tables(ledger_blocks(parser.parse_args().rows)).to_pandas(date_as_object=False)
    inputs: dict[str, object] = {"ledger": frame}
    few: dict[str, object] = {"ledger": frame[:1_000_000]}
    alone, read = "n = {n}\nprint(n)", "n = {n}\nprint(ledger['amount'].iloc[n])"
    computed = "ledger = ledger[::-1].copy()\ntop = ledger.nlargest(5, 'amount')"
    cases = {
        "no data": ({}, "pass", alone, None),
        "beside a computed frame": (inputs, computed, alone, 1.5),
        "beside a list of a million dicts": (few, f"{RECORDS}\nfor row in rows: pass", alone, 3),
        "beside 10,000 variables": ({}, "globals().update({f'v{n}': [n] for n in range(10_000)})", alone, 3),
        "beside a dict of 2,000 frames": (
            few,
            "parts = dict(list(ledger[:50_000].groupby('vendor')))",
            alone,
            3,
        ),
        "reading an input": (
            inputs,
            "ledger.duplicated().sum();",
            read,
            None,
        ),  # Every page is then resident.
        "reading a computed frame": (inputs, computed, read, None),
    }
    with scratch_store(), contextlib.ExitStack() as closing:
        sessions = {name: Timed(closing, *case[:3]) for name, case in cases.items()}
        for _ in range(ROUNDS):
            for session in sessions.values():
                session.round()
        closing.close()
        memory = peak_of_snapshot(few["ledger"])
    cost = {name: statistics.median(session.gaps) * 1000 for name, session in sessions.items()}
    for name, milliseconds in cost.items():
        print(f"{name}: {milliseconds:.1f} ms a step, {milliseconds / cost['no data']:.2f} times no data")
    met = [judge(name, cost[name] / cost["no data"], aim) for name, (*_, aim) in cases.items() if aim]
    return int(not all([*met, judge("peak memory of the list's snapshot / the step's own", memory, 1.3)]))


if __name__ == "__main__":
    sys.exit(main())
