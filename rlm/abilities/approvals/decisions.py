"""Checks a person's reply against the request that it is for."""

from typing import Literal

from rlm import events as e
from rlm.errors import InputError
from rlm.views.pending import Pending

REASON_CHARS = 2000


def decision(
    pending: Pending, approve: object, answer: object, by: Literal["terminal", "callback", "resume"]
) -> e.RequestDecided:
    """Turns a person's reply into a decision, or raises `InputError` if it does not fit the request.

    Nothing but `True` approves.
    """
    if not isinstance(approve, bool | None):
        raise InputError(f"approve must be True or False, not {approve!r:.80}.")
    if not isinstance(answer, str | None):
        raise InputError(f"An answer is text, not {type(answer).__name__}.")
    if approve is False and pending.kind != "action":
        return e.RequestDecided(request=pending.id, approved=False, answer=_reason(answer or ""), by=by)
    if pending.takes_answer:
        if approve is not None or not (answer and answer.strip()):
            raise InputError(f"Request {pending.id} takes an answer{_offer(pending)}. {pending.text}")
        return e.RequestDecided(request=pending.id, approved=True, answer=_chosen(pending, answer), by=by)
    if approve is None:
        raise InputError(f"Request {pending.id} takes an approval or a rejection, not an answer.")
    if answer:
        raise InputError("An approval takes no text. Reject with a reason, or add a correction by steering.")
    return e.RequestDecided(request=pending.id, approved=True, by=by)


def _reason(text: str) -> str:
    if len(text) > REASON_CHARS:
        raise InputError(f"A reason has at most {REASON_CHARS:,} characters. Send longer text by steering.")
    return text.strip()


def _chosen(pending: Pending, answer: str) -> str:
    if not pending.choices or answer in pending.choices:
        return answer
    alike = [choice for choice in pending.choices if choice.casefold() == answer.strip().casefold()]
    if len(alike) != 1:
        raise InputError(f"{answer!r:.100} is not one of the choices{_offer(pending)}.")
    return alike[0]


def _offer(pending: Pending) -> str:
    return f": {', '.join(map(repr, pending.choices))}" if pending.choices else ""
