"""Prompt size and time per step over long runs, for each context policy.

python -m perf.context [--steps 200] [--long 2000]
"""

import argparse
import itertools
import json
import os
import statistics
import sys
import time
from dataclasses import dataclass, field

from perf.measuring import judge, scratch_store
from rlm import Agent, Limits
from rlm.options.context_policy import Preset
from rlm.testing import Message, ScriptedModel, step

PRESETS: tuple[Preset, ...] = ("full", "checkpointed", "adaptive", "lean")
CHECKPOINT = json.dumps(
    {"goal": "Read the pages.", "facts": [f"step {n}: " + "a finding. " * 8 for n in range(20)]}
)


@dataclass
class Meter:
    """A repeated prefix counts a tenth, as providers price it."""

    sizes: list[int] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    weighted: float = 0.0
    _last: str = ""

    def add(self, messages: list[Message]) -> None:
        text = "".join(message.content for message in messages)
        extends = text.startswith(self._last)
        cached = len(self._last if extends else os.path.commonprefix([self._last, text]))
        self.weighted += len(text) - 0.9 * cached
        self.sizes.append(len(text))
        self.times.append(time.perf_counter())
        self._last = text


def run(preset: Preset, steps: int) -> tuple[Meter, Meter]:
    actor, summariser = Meter(), Meter()

    def act(messages: list[Message]) -> str:
        actor.add(messages)
        model.calls.clear()
        if (number := len(actor.sizes)) == 1:
            return step("first = list(range(1000))")
        return step(
            "final(sum(first))"
            if number > steps
            else f"page = 'page {number:05} ' * 181 + 'x' * 8\nprint(page)"
        )

    def summarise(messages: list[Message]) -> str:
        summariser.add(messages)
        return CHECKPOINT

    model = ScriptedModel(act)
    agent = Agent(
        model, sub_model=ScriptedModel(summarise), context_policy=preset, limits=Limits(steps=steps + 1)
    )
    if (total := agent.run("Read the pages.").output) != 499_500:
        sys.exit(f"The variable from step 1 gave {total}.")
    return actor, summariser


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--long", type=int, default=2000)
    args = parser.parse_args()
    with scratch_store():
        runs = {preset: run(preset, args.steps) for preset in PRESETS}
        long = run("checkpointed", args.long)[0]
    weighted = {preset: actor.weighted + summariser.weighted for preset, (actor, summariser) in runs.items()}
    print(
        "| Preset | Largest prompt | Compactions | Cache-weighted | Against `full` |\n|---|---|---|---|---|"
    )
    for preset, (actor, summariser) in runs.items():
        share = weighted[preset] / weighted["full"]
        print(
            f"| `{preset}` | {max(actor.sizes):,} | {len(summariser.sizes)} "
            f"| {weighted[preset]:,.0f} | {share:.2f} |"
        )
    gaps = [after - before for before, after in itertools.pairwise(long.times)][2:]
    early, late = (statistics.median(part) * 1000 for part in (gaps[: args.steps], gaps[-args.steps :]))
    print(
        f"\n{args.long:,} steps: largest prompt {max(long.sizes):,}; "
        f"{early:.2f} ms a step at first, {late:.2f} at last"
    )
    checks = [
        judge("largest prompt / 40,000", max(*runs["checkpointed"][0].sizes, *long.sizes) / 40_000, 1),
        judge("cache-weighted / plain replay", weighted["checkpointed"] / weighted["full"], 0.35),
        judge("time per step, last steps / first steps (0.1 allows for noise)", late / early, 1.1),
    ]
    return int(not all(checks))


if __name__ == "__main__":
    sys.exit(main())
