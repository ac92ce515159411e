"""The last part of each limit, which is kept for delivering an answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rlm import events as e
from rlm.abilities.handle import RunHandle
from rlm.views import session_state

Stage = Literal["delivery", "finalisation"]


@dataclass(frozen=True)
class _Reserve:
    seconds: float
    share_of_deadline: float
    """The share that is kept of a deadline which is too short for `seconds`."""
    steps: int
    share: float
    """The share that is kept of tokens and dollars, and of steps where that is fewer than `steps`."""
    replies: float
    """However small the share, there is room for this many replies like the last."""
    greatest_share: float
    """The most that those replies may reserve, so that a slow or costly one does not end the work early."""


_RESERVES: dict[Stage, _Reserve] = {
    "finalisation": _Reserve(
        seconds=60, share_of_deadline=0.1, steps=2, share=0.08, replies=2.5, greatest_share=1 / 3
    ),
    "delivery": _Reserve(
        seconds=240, share_of_deadline=0.4, steps=6, share=0.2, replies=4.5, greatest_share=2 / 3
    ),
}


def reached(run: RunHandle) -> tuple[Stage, str] | None:
    """The later of the reserves that the run is in, and what it has left."""
    steps, most = steps_left(run), run.settings.limits.steps
    for stage, reserve in _RESERVES.items():
        if most and steps <= max(1, min(reserve.steps, reserve.share * most)):
            return stage, f"{steps:.0f} step{'s are' if steps != 1 else ' is'} left"
        if left := next(_low(run, reserve), None):
            return stage, left
    return None


def steps_left(run: RunHandle) -> float:
    left = run.budget.left("steps")
    return float("inf") if left is None else left


def nearly_spent(run: RunHandle) -> str | None:
    """What is left of the time, tokens or dollars, once that is only enough to finish."""
    return next(_low(run, _RESERVES["finalisation"]), None)


def can_send_back(run: RunHandle) -> bool:
    """Whether asking for another step leaves a fair chance of an answer."""
    return not run.settings.replay and steps_left(run) >= 1 and not nearly_spent(run)


def spare_seconds(run: RunHandle) -> float | None:
    """The seconds that are left before the finalisation reserve, or None if there is no deadline."""
    left = run.budget.left("seconds")
    return None if left is None else left - _size(run, "seconds", _RESERVES["finalisation"])


def is_finalising(run: RunHandle) -> bool:
    """Whether the model has been told to finish. A resumption may have raised the limit."""
    signalled, resumed = run.last(e.Signalled), run.last(e.RunResumed)
    return bool(
        signalled and signalled.signal == "finalisation" and not (resumed and resumed.seq > signalled.seq)
    )


def _low(run: RunHandle, reserve: _Reserve) -> Iterator[str]:
    for limit, amount in (("seconds", "{:,.0f} s"), ("tokens", "{:,.0f} tokens"), ("dollars", "${:,.3g}")):
        if (left := run.budget.left(limit)) is not None and left <= _size(run, limit, reserve):
            yield f"about {amount.format(max(left, 0))} of the limit is left"


def _size(run: RunHandle, limit: str, reserve: _Reserve) -> float:
    most = run.budget.most(limit)
    share = (
        min(reserve.seconds, reserve.share_of_deadline * most) if limit == "seconds" else reserve.share * most
    )
    replies = reserve.replies * _cost(session_state.last_reply(run.journal), limit)
    return float(max(share, min(replies, reserve.greatest_share * most)))


def _cost(reply: session_state.Reply | None, limit: str) -> float:
    if not isinstance(reply, e.ModelCalled):
        return 0
    tokens = reply.input_tokens + reply.output_tokens
    return {"seconds": reply.seconds, "tokens": tokens, "dollars": reply.dollars or 0}[limit]
