"""A session's external actions and the state of each, read from the journal."""

import json
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from rlm import events as e
from rlm.store.journal import Events
from rlm_kernels import codec


@dataclass(frozen=True, kw_only=True)
class Action:
    """One call to a tool that has an effect or needs approval.

    Attributes:
        number: From 1, across all the runs of a session.
        key: What the tool got as `idempotency_key`.
        state: submitted, receipted (it returned), failed, unknown or not_done.
        receipt: What the tool, or its `reconcile` hook, returned.
        child: The session of the child agent that made the call.
    """

    number: int
    tool: str
    arguments: Mapping[str, Any]
    key: str
    state: e.ActionState
    receipt: Any = None
    error: str | None = None
    step: int | None = None
    child: str | None = None


class Index:
    """Finds the actions with a tool and arguments. It reads each event once, however many there are."""

    _kept: ClassVar[weakref.WeakKeyDictionary[Events, "Index"]] = weakref.WeakKeyDictionary()

    def __init__(self) -> None:
        self.outcomes: dict[int, e.ActionSettled] = {}
        self._by_call: dict[str, list[e.ActionSubmitted]] = {}
        self._read = 0

    @classmethod
    def of(cls, journal: Events) -> "Index":
        index = cls._kept.setdefault(journal, cls())
        for event in journal.since(index._read):
            if isinstance(event, e.ActionSubmitted):
                index._by_call.setdefault(_call_key(event.tool, event.arguments), []).append(event)
            elif isinstance(event, e.ActionSettled):
                index.outcomes[event.number] = event
            index._read += 1
        return index

    def alike(self, tool: tuple[str, ...], arguments: Any) -> list[e.ActionSubmitted]:
        """The actions with this tool and these encoded arguments, the oldest first."""
        return self._by_call.get(_call_key(tool, arguments), [])


def _call_key(tool: tuple[str, ...], arguments: Any) -> str:
    """A key that is equal for equal calls, in which 5.0 is the same argument as 5."""
    text = json.dumps([tool, arguments])
    plain = json.loads(text, parse_float=lambda digits: int(n) if (n := float(digits)).is_integer() else n)
    return json.dumps(plain, sort_keys=True)


def outcomes(journal: Events) -> dict[int, e.ActionSettled]:
    """The latest word on each action, by its number."""
    return {settled.number: settled for settled in journal.of(e.ActionSettled)}


def as_action(submitted: e.ActionSubmitted, outcome: e.ActionSettled | None, *, live: bool = False) -> Action:
    """An action with its state. Without a `live` host, an action that has no outcome will never get one."""
    return Action(
        number=submitted.number,
        tool=submitted.tool[-1],
        arguments=codec.decode(submitted.arguments),
        key=submitted.key,
        state=outcome.state if outcome else "submitted" if live else "unknown",
        receipt=codec.decode(outcome.receipt) if outcome else None,
        error=outcome.error if outcome else None,
        step=submitted.step,
        child=submitted.child,
    )


def actions_of(journal: Events, run: int | None = None, *, live: bool = False) -> list[Action]:
    known = outcomes(journal)
    return [
        as_action(submitted, known.get(submitted.number), live=live)
        for submitted in journal.of(e.ActionSubmitted, run)
    ]


def unsettled(journal: Events) -> list[e.ActionSubmitted]:
    """The actions whose outcome is not known, and that no person has yet ruled on."""
    known = outcomes(journal)
    return [
        submitted
        for submitted in journal.of(e.ActionSubmitted)
        if (outcome := known.get(submitted.number)) is None
        or (outcome.state == "unknown" and outcome.by != "user")
    ]
