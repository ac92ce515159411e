"""How calls, actions and decisions read, to the model and on one line to a person."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from contextfields.support.shape import shape
from rlm import events as e
from rlm.abilities.handle import RunHandle
from rlm.presentation.jsonable import as_text
from rlm.support.text import one_line
from rlm.views import actions

_LISTED = 12
_STATES: dict[e.ActionState, str] = {
    "submitted": "still in progress",
    "receipted": "done",
    "failed": "failed",
    "unknown": "outcome unknown, so do not repeat it",
    "not_done": "did not take place",
}


def brief(value: Any, chars: int = 80, redact: Callable[[str], str] = str) -> str:
    if getattr(value, "ndim", 0):
        return f"<{shape(value)}>"
    text = one_line(redact(as_text(value)), chars)  # Redacted first: a hook would not know half a secret.
    return repr(text) if isinstance(value, str) else text


def call(tool: str, arguments: Mapping[str, Any], show: Callable[[Any], str] = brief) -> str:
    return one_line(f"{tool}({', '.join(f'{name}={show(value)}' for name, value in arguments.items())})", 300)


def for_model(run: RunHandle, value: Any) -> str:
    """A value as the model may see it: in brief, or only its shape where values are withheld."""
    if run.prompt.withholding.is_on:
        return f"<{run.prompt.withholding.labels(shape(value))}>"
    return brief(value, redact=run.prompt.redact)


def call_for_model(run: RunHandle, tool: str, arguments: Mapping[str, Any]) -> str:
    return call(tool, arguments, lambda value: for_model(run, value))


def action(run: RunHandle, taken: actions.Action) -> str:
    text = (
        f"action {taken.number}, {call_for_model(run, taken.tool, taken.arguments)}: {_STATES[taken.state]}"
    )
    if taken.error:
        return f"{text} ({one_line(run.prompt.redact(taken.error), 300)})"
    return text if taken.receipt is None else f"{text}, with the receipt {for_model(run, taken.receipt)}"


def latest_actions(run: RunHandle, submitted: Sequence[e.ActionSubmitted]) -> list[str]:
    known = actions.outcomes(run.journal)
    latest = (actions.as_action(event, known.get(event.number), live=True) for event in submitted[-_LISTED:])
    earlier = [f"{len(submitted) - _LISTED:,} earlier actions"] if len(submitted) > _LISTED else []
    return [*earlier, *(action(run, taken) for taken in latest)]


def rejection(decided: e.RequestDecided) -> str:
    return f" The user says: {decided.answer}" if decided.answer else ""
