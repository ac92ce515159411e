"""Runs checks again in a kernel that has the saved variables and nothing else of the first one's state."""

import dataclasses
from collections.abc import Sequence

from rlm.abilities.handle import RunHandle
from rlm.abilities.services import KernelHandle
from rlm.errors import RLMError
from rlm.events import CheckMade
from rlm.options.settings import Settings
from rlm.support.text import one_line


async def rerun(run: RunHandle, checks: Sequence[CheckMade]) -> dict[int, bool | str]:
    """Runs checks again. Gives each condition's value, or why it has none, by the check's number."""
    outcomes: dict[int, bool | str] = {
        check.number: "it uses a name from a loop or a function" for check in checks if not check.repeatable
    }
    if not (wanted := [check for check in checks if check.repeatable]):
        return outcomes
    limits = dataclasses.replace(run.settings.limits, sub_calls=0)
    try:
        async with run.children.copy_kernel(without_actions(run, limits=limits)) as copy:
            for check in wanted:
                outcomes[check.number] = await _evaluate(copy, check.condition, limits.step_seconds)
    except (RLMError, OSError) as error:
        return {check.number: one_line(str(error), 200) for check in wanted} | outcomes
    return outcomes


def without_actions(run: RunHandle, **options: object) -> Settings:
    """The settings for a kernel that only looks.

    It has no tools, since one that is not marked as having an effect may have one.
    """
    return run.settings.for_child(
        tools=(), memory=None, cluster=None, protocol="off", row_checks=False, **options
    )


async def _evaluate(copy: KernelHandle, condition: str, seconds: float | None) -> bool | str:
    report = await copy.execute(f"True if ({condition}) else False", seconds)
    if report.status == "ok":
        return report.value == "True"
    return one_line(report.cause or "it passed the time limit", 200)
