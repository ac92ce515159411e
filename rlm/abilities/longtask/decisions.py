"""The arguments of `decide`, and what the decisions so far mean for a run."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError

from rlm import events as e
from rlm.abilities.handle import RunHandle
from rlm.events.longtask import Horizon, Intent
from rlm.options.tools import Tool
from rlm.schema.contracts import Mismatch
from rlm_kernels import codec

SUBMITTING = ("submit_current", "submit_uncertain")
_RETIRED_KEPT = 20
_PROBLEMS_SHOWN = 5

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
_Texts = Annotated[tuple[_Text, ...], BeforeValidator(lambda given: [given] if type(given) is str else given)]


class _Arguments(BaseModel):
    """The arguments of `decide`.

    What is left out of the charter stays as it was. The sizes keep it small enough for any prompt.
    """

    model_config = ConfigDict(extra="forbid", defer_build=True)

    horizon: Horizon | None = None
    confidence: float | None = Field(None, ge=0, le=1)
    expected_steps: int | None = Field(None, ge=0)
    expected_milestones: int | None = Field(None, ge=0)
    objective: _Text | None = None
    constraints: _Texts | None = Field(None, max_length=8)
    milestone: _Text | None = None
    assumptions: _Texts | None = Field(None, max_length=8)
    done_when: _Text | None = None
    next: _Texts = Field((), max_length=3)
    retired: _Texts = Field((), max_length=8)
    plan: Literal["continue", "replan"] = "continue"
    intent: Intent
    reason: _Text
    candidate: int | None = None
    next_call: tuple[str, dict[str, Any]] | None = None


def read_decision(
    run: RunHandle, step: int, arguments: Mapping[str, Any]
) -> tuple[e.PlanDecided, int | None]:
    """The decision, and the draft that it selects. Raises `Mismatch`."""
    given = _validate(arguments)
    last = run.last(e.PlanDecided)
    revised = {name: value for name in e.Charter.model_fields if (value := getattr(given, name)) is not None}
    lasting = {"horizon", "confidence", "expected_steps", "expected_milestones"}
    fields: dict[str, Any] = last.model_dump(include=lasting) if last else {"horizon": "unknown"}
    fields |= given.model_dump(include={*lasting, "next", "plan", "intent", "reason"}, exclude_none=True)
    decided = e.PlanDecided(
        step=step,
        **fields,
        charter=(last.charter if last else e.Charter()).model_copy(update=revised),
        retired=tuple(dict.fromkeys((*(last.retired if last else ()), *given.retired)))[-_RETIRED_KEPT:],
        next_call=_declared_call(run.settings.tools, *given.next_call) if given.next_call else None,
    )
    _require_sense(decided, given.candidate, drafts=len(run.of(e.Drafted)))
    return decided, given.candidate


def _validate(arguments: Mapping[str, Any]) -> _Arguments:
    try:
        return _Arguments.model_validate(arguments)
    except ValidationError as error:
        problems = [f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors()[:_PROBLEMS_SHOWN]]
        raise Mismatch("; ".join(dict.fromkeys(problems))) from None


def _require_sense(decided: e.PlanDecided, candidate: int | None, drafts: int) -> None:
    if decided.intent in SUBMITTING and decided.next_call:
        raise Mismatch(f"next_call: {decided.intent} switches tools off")
    if decided.intent not in SUBMITTING and not decided.next:
        raise Mismatch("next: name one to three actions")
    if decided.horizon == "long" and not decided.charter.objective:
        raise Mismatch("objective: a long task needs one")
    if candidate is not None and not 1 <= candidate <= drafts:
        raise Mismatch(f"candidate: there is no draft {candidate}")


def _declared_call(tools: Sequence[Tool], name: str, arguments: Mapping[str, Any]) -> str:
    if (tool := next((tool for tool in tools if tool.name == name), None)) is None:
        raise Mismatch(f"next_call: there is no tool {name!r}")
    try:
        return fingerprint(tool, tool.bind((), arguments))
    except Mismatch:  # Its message may quote the arguments, which must not be kept.
        raise Mismatch(f"next_call: the arguments do not fit {tool.doc[:200]}") from None


def fingerprint(tool: Tool, arguments: Mapping[str, Any]) -> str:
    text = json.dumps([tool.name, codec.encode(arguments)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def is_guided(run: RunHandle) -> bool:
    return bool(run.settings.protocol == "guide")


def is_long(run: RunHandle) -> bool:
    """Whether the task is long, as the caller says, or else as the model last decided."""
    decided = run.last(e.PlanDecided)
    return (run.settings.horizon or (decided.horizon if decided else None)) == "long"


def submission(run: RunHandle) -> e.PlanDecided | None:
    """The decision to submit, unless the answer has been sent back since."""
    decided, refused = run.last(e.PlanDecided), run.last(e.AnswerRefused)
    stands = decided and decided.intent in SUBMITTING and not (refused and refused.seq > decided.seq)
    return decided if stands else None


def as_text(decided: e.PlanDecided) -> str:
    parts = {
        "horizon": decided.horizon,
        **decided.charter.model_dump(),
        "next": decided.next,
        "intent": f"{decided.intent}, because {decided.reason}",
        "retired, not to be repeated": decided.retired,
    }
    lines = [
        f"{name}: {part if isinstance(part, str) else '; '.join(part)}"
        for name, part in parts.items()
        if part
    ]
    return "\n".join([f"Your plan as of step {decided.step}, which is a claim and no evidence:", *lines])
