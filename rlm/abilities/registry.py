"""Which abilities a run has. One that is switched off is not imported."""

from pkgutil import resolve_name

from rlm.abilities import ancestry
from rlm.abilities.ability import Ability
from rlm.abilities.core.databases import Databases
from rlm.abilities.core.tools import needs_catalogue
from rlm.abilities.handle import RunHandle
from rlm.databases.registry import Registry

_FOR_A_MODEL = (
    "core.stalls:Stalls",
    "core.distilling:Distilling",
    "knowledge.playbook:Playbook",
    "knowledge.context_map:ContextMap",
    "knowledge.context_map:MapHelpers",
    "longtask.reminders:Reminders",
    "longtask.deadline:Deadline",
    "longtask.reviewing:Reviewing",
    "longtask.planning:Unused",
    "auditing.second_opinion:SecondOpinion",
    "approvals.plan_first:PlanFirst",
)
"""These guide or judge a model's work, so a run whose steps come from elsewhere has none of them."""


def assemble(run: RunHandle, databases: Registry, *, for_model: bool) -> list[Ability]:
    """The run's abilities, in the order in which they speak, wrap tool calls and judge an answer."""
    settings, limits = run.settings, run.settings.limits
    is_top = run.parent is None
    switches: dict[str, object] = {
        "auditing.rerun_checks:RerunChecks": settings.replay,
        "core.dry_run:DryRunActions": settings.rehearse,
        "core.answering:Answering": not settings.replay,  # A rerun's checks have a `final` of their own.
        "core.stalls:Stalls": True,
        "core.inspection:Inspection": True,
        "core.files:Files": True,
        "core.input_watch:InputWatch": True,
        "core.cluster:Cluster": settings.cluster,
        "core.cluster:RemoteFiles": settings.kernel,
        "longtask.planning:Planning": settings.protocol != "off",
        "core.distilling:Distilling": settings.distill,
        "core.sub_calls:SubCalls": limits.sub_calls != 0,
        "core.recursion:Recursion": ancestry.depth(run) < limits.depth and limits.sub_calls != 0,
        "core.steering:Steering": is_top,
        "approvals.questions:Questions": is_top,
        "approvals.tool_approval:ToolApproval": settings.tools,
        "deliverables.saving:Deliverables": is_top or settings.deliverables,
        "deliverables.work_notes:WorkNotes": is_top,
        "core.tools:Tools": settings.tools,
        "knowledge.tool_catalogue:ToolCatalogue": needs_catalogue(run),
        "knowledge.skills:Skills": settings.skills,
        "knowledge.recalling:Recalling": settings.memory is not None,
        "knowledge.playbook:Playbook": settings.playbook,
        "knowledge.context_map:ContextMap": settings.context_map,
        "longtask.reminders:Reminders": settings.protocol != "off",
        "longtask.deadline:Deadline": settings.protocol == "guide" and limits.seconds,
        "longtask.acceptance:Acceptance": settings.accept,
        "longtask.checks:Checks": settings.protocol != "off",
        "longtask.reviewing:Reviewing": settings.protocol == "guide",
        "longtask.planning:Unused": settings.protocol != "guide"
        and (settings.review or settings.horizon == "long"),
        # After the other judges, since an answer that these send back may yet stand.
        "auditing.second_opinion:SecondOpinion": settings.second_opinion,
        "core.doubts:Doubts": True,
        "auditing.row_checks:RowChecks": settings.row_checks,
        # Last, so that nobody is asked about a cell that another ability would refuse.
        "approvals.plan_first:PlanFirst": settings.plan_first,
        "knowledge.context_map:MapHelpers": settings.context_map,
        "approvals.step_approval:StepApproval": ancestry.approves_steps(run),
        "core.dry_run:ScriptedUser": settings.rehearse,
    }
    if not for_model:
        switches |= dict.fromkeys(_FOR_A_MODEL, False)
    chosen = [resolve_name(f"rlm.abilities.{home}")(run) for home, is_on in switches.items() if is_on]
    return [*chosen, Databases(run, databases)]
