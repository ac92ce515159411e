"""One review, by an agent that has a copy of the variables and has seen none of the steps."""

import asyncio
import dataclasses
import itertools
from dataclasses import dataclass
from typing import Any

from contextfields.options import ContextField
from rlm import events as e
from rlm.abilities.core import reserves
from rlm.abilities.handle import RunHandle
from rlm.abilities.longtask.recheck import without_actions
from rlm.context import wording
from rlm.events.longtask import Opinion
from rlm.prompts import prompt
from rlm.support.text import clip
from rlm.views import session_state
from rlm.views.code.cell_graph import cell_graph_of
from rlm.views.evidence import evidence_of
from rlm.views.result import Result
from rlm_kernels import codec

STEPS = 8
_EVIDENCE_CHARS, _VARIABLE_CHARS = 5000, 1500


@dataclass(frozen=True)
class Review:
    verdict: Opinion
    findings: str = ""


async def review(run: RunHandle, answer: e.Answered) -> e.Reviewed:
    try:
        async with asyncio.timeout(reserves.spare_seconds(run)):
            result = await _ask(run, answer)
    except TimeoutError:
        return e.Reviewed(step=answer.step, verdict=None, findings="The reviewer ran out of time.")
    except Exception as error:  # Whatever broke, the answer is worth more than its review.
        return e.Reviewed(step=answer.step, verdict=None, findings=f"The reviewer could not work: {error}")
    verdict, findings = _opinion(result, run.prompt.withholding.text(result.reason))
    return e.Reviewed(step=answer.step, verdict=verdict, findings=findings, reviewer=result.session_id)


async def _ask(run: RunHandle, answer: e.Answered) -> Result:
    variables = run.prompt.withholding.shapes(cell_graph_of(run.journal).variables)
    taken = {*variables, *session_state.stored_inputs(run.journal)}
    names = itertools.chain(["candidate"], (f"candidate_{number}" for number in itertools.count(2)))
    name = next(name for name in names if name not in taken)
    settings = without_actions(
        run,
        output=Review,
        limits=dataclasses.replace(run.settings.limits, steps=STEPS, depth=0),
        context_fields={name: ContextField(samples=False)} if run.prompt.withholding.is_on else {},
    )
    task = _brief(run, answer, name, variables)
    inputs: dict[str, Any] = {name: codec.decode(answer.value)}
    return await run.children.run(settings, task, inputs, role="reviewer", copy_state=True)


def _brief(run: RunHandle, answer: e.Answered, name: str, variables: dict[str, str]) -> str:
    """Writes the reviewer's task.

    It quotes the caller's own task, word for word, so that the model under review cannot narrow it.
    """
    additions = (f"The user adds: {told.text}" for told in run.of(e.Told) if told.by_user)
    room = run.prompt.room(1)
    newest_first = dict(reversed(variables.items()))
    return prompt(
        "longtask_review",
        task="\n".join([run.task, *additions]),
        name=name,
        variables=wording.variables(newest_first, min(_VARIABLE_CHARS, room // 20)) or "none",
        evidence=wording.delimited(
            clip(run.prompt.redact(_evidence(run, answer)), min(_EVIDENCE_CHARS, room // 6))
        ),
    )


def _evidence(run: RunHandle, answer: e.Answered) -> str:
    shown = (item for item in evidence_of(run.journal, run.number) if item.kind in ("check", "review"))
    lines = [
        f"{item}; condition: {item.condition}" if item.condition else str(item)
        for item in shown
        if item.status not in ("replaced", "undone")
    ]
    if (decided := run.last(e.PlanDecided)) and decided.charter.assumptions:
        lines.append(f"claim, assumed: {'; '.join(decided.charter.assumptions)}")
    if answer.uncertain:
        lines.append(f"claim, a gap that it discloses: {answer.uncertain}")
    return "\n".join(lines) or "It recorded none."


def _opinion(result: Result, reason: str) -> tuple[Opinion | None, str]:
    if not result.answered:
        return None, f"The reviewer {result.status}: {reason}"
    given: Review = result.output
    doubts = result.status == "uncertain" and given.verdict == "ready"
    return "uncertain" if doubts else given.verdict, " ".join(filter(None, (given.findings, reason)))
