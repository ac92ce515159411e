"""What a large live frame adds to a step that only reads it, with snapshots on.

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
        if errors := [one.error for one in self._session.run("Go.").steps if one.error]:
            sys.exit(errors[0])
        self.gaps.append((self._times[-1] - self._times[2]) / (STEPS - 3))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    frame = pa.concat_tables(ledger_blocks(parser.parse_args().rows)).to_pandas(date_as_object=False)
    read = "print(ledger['amount'].iloc[{n}])"
    touch = "ledger.duplicated().sum();"  # Every page is then resident.
    with scratch_store(), contextlib.ExitStack() as closing:
        cases = {
            "no data": Timed(closing, {}, "pass", "print({n})"),
            "an input": Timed(closing, {"ledger": frame}, touch, read),
            "a frame computed in the kernel": Timed(
                closing, {"ledger": frame}, "ledger = ledger[::-1].copy()", read
            ),
        }
        for _ in range(ROUNDS):
            for case in cases.values():
                case.round()
    cost = {name: statistics.median(case.gaps) * 1000 for name, case in cases.items()}
    for name, milliseconds in cost.items():
        print(f"{name}: {milliseconds:.1f} ms a step, {milliseconds / cost['no data']:.2f} times no data")
    return int(not judge("an input / no data", cost["an input"] / cost["no data"], 1.5))


if __name__ == "__main__":
    sys.exit(main())
