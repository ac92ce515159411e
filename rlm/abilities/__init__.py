"""Which abilities a run has. One that is switched off is not imported."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from rlm.engine.ability import Ability

if TYPE_CHECKING:
    from rlm.engine.run import Run


def assemble(run: Run) -> list[Ability]:
    """In the order in which they speak, wrap tool calls and judge an answer."""
    settings, limits = run.settings, run.settings.limits
    switches: dict[str, object] = {
        "abilities.answering:Answering": True,
        "abilities.stalls:Stalls": True,
        "abilities.looking:Looking": True,
        "longtask.planning:Planning": settings.protocol != "off",
        "abilities.distilling:Distilling": settings.distill,
        "abilities.sub_calls:SubCalls": limits.sub_calls != 0,
        "abilities.recursion:Recursion": run.engine.depth < limits.depth and limits.sub_calls != 0,
        "abilities.toolbox:Toolbox": settings.tools,
        "longtask.pacing:Pacing": settings.protocol != "off",
        "longtask.acceptance:Acceptance": settings.accept,
        "longtask.proving:Proving": settings.protocol != "off",
        "longtask.reviewing:Reviewing": settings.protocol == "guide",
        "longtask.unused:Unused": settings.protocol != "guide"
        and (settings.review or settings.horizon == "long"),
    }
    return [resolve_name(f"rlm.{home}")(run) for home, on in switches.items() if on]
