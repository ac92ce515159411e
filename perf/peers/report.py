"""The medians and the ratios that we aim for, as Markdown."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from perf.peers import systems
from perf.peers.systems import System
from perf.peers.works import MODEL_SECONDS, Sizes

Samples = dict[str, dict[str, list[float]]]
"""By figure, then by system."""

_TITLES = {
    "first_request": "Process start to first request, s",
    "first_observation": "Process start to first observation, s",
    "step": "Step with {live_rows:,} rows live, ms",
    "step_slow_model": f"The same beyond a model's {MODEL_SECONDS * 1000:g} ms, ms",
    "handover": "Frame of {handed_rows:,} rows to first observation, s",
    "memory": "Peak memory with that frame, MB",
    "largest_prompt": "Largest prompt over {long_steps} steps, 1,000 characters",
    "weighted": "Cache-weighted total over {long_steps} steps, 1,000 characters",
    "sub_calls": "{sub_calls} sub-calls at 100 ms, s",
    "help": "`rlm --help`, s",
    "help_imports": "`rlm --help`, imports of pandas or litellm",
}


@dataclass(frozen=True)
class Target:
    figure: str
    most: float
    against: Sequence[System]
    """The best of these is the yardstick. With none, `most` bounds the figure itself."""
    ours: Sequence[System] = (systems.DIRECT, systems.LITELLM)


_ISOLATED = (systems.RLMS_KERNEL, systems.DSPY)
_PEERS = (*_ISOLATED, systems.RLMS, systems.SMOLAGENTS)
TARGETS = (
    Target("first_request", 1.0, [systems.RLMS_KERNEL], [systems.DIRECT]),
    Target("first_request", 1.1, [systems.BARE_LITELLM], [systems.LITELLM]),
    Target("step", 1.0, _ISOLATED),
    Target("handover", 0.6, _ISOLATED),
    Target("handover", 0.6, systems.BY_PICKLE),
    Target("handover", 1.3, (systems.RLMS, systems.SMOLAGENTS), [systems.DIRECT]),
    Target("memory", 0.8, _ISOLATED),
    Target("memory", 0.8, systems.BY_PICKLE),
    Target("largest_prompt", 0.1, _PEERS),
    Target("weighted", 0.35, _PEERS),
    Target("sub_calls", 0.7, _PEERS),
    Target("help", 0.3, [], [systems.DIRECT]),
    Target("help_imports", 0, [], [systems.DIRECT]),
)


@dataclass(frozen=True)
class Verdict:
    figure: str
    system: str
    against: str | None
    value: float
    most: float
    met: bool


def verdicts(samples: Samples) -> Iterator[Verdict]:
    for target in TARGETS:
        medians = {name: statistics.median(taken) for name, taken in samples.get(target.figure, {}).items()}
        rivals = [peer.name for peer in target.against if peer.name in medians]
        best = min(rivals, key=medians.__getitem__, default=None)
        for ours in target.ours:
            if ours.name in medians and (best or not target.against):
                value = medians[ours.name] / (medians[best] if best else 1)
                yield Verdict(target.figure, ours.name, best, value, target.most, value <= target.most)


def markdown(samples: Samples, sizes: Sizes) -> str:
    titles = {figure: title.format(**vars(sizes)) for figure, title in _TITLES.items() if figure in samples}
    names = [system.name for system in systems.ALL if any(system.name in taken for taken in samples.values())]
    medians = [
        [title, *(_cell(samples[figure].get(name)) for name in names)] for figure, title in titles.items()
    ]
    ratios = [
        [
            titles[verdict.figure],
            verdict.system,
            verdict.against or "–",
            f"{verdict.value:.3f}" + "×" * bool(verdict.against),
            f"{verdict.most:g}",
            "met" if verdict.met else "**missed**",
        ]
        for verdict in verdicts(samples)
    ]
    judged = _table(["Work", "Route", "Against", "Measured", "At most", ""], ratios)
    return f"{_table(['Median', *names], medians)}\n\n{judged}"


def _cell(taken: list[float] | None) -> str:
    if not taken:
        return "–"
    median = statistics.median(taken)
    return f"{median:,.{0 if median >= 100 or not median else 1 if median >= 10 else 2}f}"


def _table(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])
