"""Which abilities a run has. One that is switched off is not imported."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from rlm.delivery import lineup
from rlm.engine.ability import Ability

if TYPE_CHECKING:
    from rlm.engine.run import Run


def assemble(run: Run) -> list[Ability]:
    """In the order in which they speak, wrap tool calls and judge an answer."""
    settings, limits = run.settings, run.settings.limits
    is_top = run.engine.parent is None
    switches: dict[str, object] = {
        "tuning.rehearsal:Rehearsal": settings.rehearse,
        "abilities.answering:Answering": True,
        "abilities.stalls:Stalls": True,
        "abilities.looking:Looking": True,
        "abilities.input_watch:InputWatch": True,
        "cluster.ability:Cluster": settings.cluster,
        "cluster.ability:FarFiles": settings.kernel,
        "longtask.planning:Planning": settings.protocol != "off",
        "abilities.distilling:Distilling": settings.distill,
        "abilities.sub_calls:SubCalls": limits.sub_calls != 0,
        "abilities.recursion:Recursion": run.engine.depth < limits.depth and limits.sub_calls != 0,
        "delivery.steering:Steering": is_top,
        "delivery.questions:Questions": is_top,
        "delivery.gate:Gate": settings.tools,
        "delivery.deliverables:Deliverables": is_top or settings.deliverables,
        "delivery.continuity:Continuity": is_top,
        "abilities.toolbox:Toolbox": settings.tools,
        "knowledge.tool_catalogue:ToolCatalogue": settings.tools and _needs_catalogue(run),
        "knowledge.skills:Skills": settings.skills,
        "knowledge.recalling:Recalling": settings.memory is not None,
        "knowledge.playbook:Playbook": settings.playbook,
        "knowledge.mapping:ContextMap": settings.context_map,
        "longtask.pacing:Pacing": settings.protocol != "off",
        "longtask.deadline:Deadline": settings.protocol == "guide" and limits.seconds,
        "longtask.acceptance:Acceptance": settings.accept,
        "longtask.proving:Proving": settings.protocol != "off",
        "longtask.reviewing:Reviewing": settings.protocol == "guide",
        "longtask.unused:Unused": settings.protocol != "guide"
        and (settings.review or settings.horizon == "long"),
        # Last, so that nobody is asked about a cell that another ability would refuse.
        "delivery.planning:PlanFirst": settings.plan_first,
        "delivery.vetting:Vetting": any(one.settings.approve_steps for one in lineup.chain(run)),
        "tuning.rehearsal:Prompter": settings.rehearse,
    }
    return [resolve_name(f"rlm.{home}")(run) for home, on in switches.items() if on]


def _needs_catalogue(run: Run) -> bool:
    from rlm.abilities.toolbox import needs_catalogue

    return needs_catalogue(run)
