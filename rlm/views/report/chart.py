"""Prompt size and cost by step, as the geometry of two bar charts."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from rlm import events as e
from rlm.store.journal import Events
from rlm.views.usage import usage_of

_LEFT, _WIDTH, _TOP, _HEIGHT = 58, 330, 10, 120
"""The plotting area, inside a drawing of 400 by 165."""
_WIDEST_BAR = 34
_STEP_LABELS = 10


@dataclass(frozen=True)
class Bar:
    x: float
    y: float
    width: float
    height: float
    label: str
    tooltip: str


@dataclass(frozen=True)
class Chart:
    title: str
    bars: list[Bar]
    ticks: list[tuple[float, str]]
    """The height and the label of each grid line."""
    caption: str


def charts(events: Events, run: int) -> list[Chart]:
    prompts: dict[int, float] = {}
    spent: defaultdict[int, list[e.Spending]] = defaultdict(list)
    calls = events.of(e.Spending, run)
    step = next((call.step for call in calls if isinstance(call, e.ModelCalled) and call.step), 0)
    for call in calls:
        if isinstance(call, e.ModelCalled) and call.role == "actor" and call.step:
            step = call.step
            prompts[step] = call.prompt_chars
        spent[step].append(call)
    if not prompts:
        return []
    checked = events.last(e.BudgetChecked, run)
    bound = f" The bound is {checked.max_chars:,}." if checked and checked.max_chars else ""
    caption = f"The largest had {max(prompts.values()):,} characters.{bound}"
    size = _chart("Prompt size by step, in characters", prompts, "{:,.0f}".format, caption)
    usage = {number: usage_of(spent[number]) for number in prompts}
    if (dollars := usage_of(calls).dollars) is None:
        tokens = {number: used.tokens for number, used in usage.items()}
        caption = "Sub-calls included. A model's price is unknown."
        return [size, _chart("Cost by step, in tokens", tokens, "{:,.0f}".format, caption)]
    costs = {number: used.dollars or 0 for number, used in usage.items()}
    return [size, _chart("Cost by step", costs, _dollars, f"${dollars:,.4f} in all, sub-calls included.")]


def _chart(title: str, values: Mapping[int, float], text: Callable[[float], str], caption: str) -> Chart:
    unit = _round_up(max(values.values()) / 4)
    lines = max(math.ceil(max(values.values()) / unit), 1)
    scale, slot = _HEIGHT / (lines * unit), _WIDTH / len(values)
    width, every = min(slot * 0.7, _WIDEST_BAR), math.ceil(len(values) / _STEP_LABELS)
    bars = [
        Bar(
            x=round(_LEFT + slot * (at + 0.5) - width / 2, 2),
            y=round(_TOP + _HEIGHT - value * scale, 2),
            width=round(width, 2),
            height=round(value * scale, 2),
            label="" if at % every else str(step),
            tooltip=f"Step {step}: {text(value)}",
        )
        for at, (step, value) in enumerate(values.items())
    ]
    ticks = [(round(_TOP + _HEIGHT - at * unit * scale, 2), text(at * unit)) for at in range(lines + 1)]
    return Chart(title, bars, ticks, caption)


def _round_up(value: float) -> float:
    """Round up to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value or 1))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= value)


def _dollars(amount: float) -> str:
    return "$" + f"{amount:,.6f}".rstrip("0").rstrip(".")
