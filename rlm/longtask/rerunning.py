"""Runs checks again in a kernel that has the saved variables and nothing else of the first one's state."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from rlm.context.wording import one_line
from rlm.engine import children
from rlm.engine.engine import Engine
from rlm.engine.run import Run
from rlm.errors import RLMError
from rlm.events import CheckMade
from rlm.longtask.copies import without_actions


async def rerun(run: Run, checks: Sequence[CheckMade]) -> dict[int, bool | str]:
    """By number: each condition's value, or why it has none."""
    outcomes: dict[int, bool | str] = {
        check.number: "it uses a name from a loop or a function" for check in checks if not check.repeatable
    }
    if not (wanted := [check for check in checks if check.repeatable]):
        return outcomes
    limits = dataclasses.replace(run.settings.limits, sub_calls=0)
    try:
        async with children.open_copy(run, without_actions(run, limits=limits)) as copy:
            for check in wanted:
                outcomes[check.number] = await _evaluate(copy, check.condition)
    except (RLMError, OSError) as error:
        return {check.number: one_line(str(error), 200) for check in wanted} | outcomes
    return outcomes


async def _evaluate(copy: Engine, condition: str) -> bool | str:
    report = await copy.bench.execute(f"True if ({condition}) else False", copy.settings.limits.step_seconds)
    if report.status == "ok":
        return report.value == "True"
    lines = [line for line in (report.error or "").splitlines() if "line " not in line.partition(":")[0]]
    return one_line(lines[0], 200) if lines else "it passed the time limit"
