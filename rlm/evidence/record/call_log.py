"""Answers host calls from the journal, so that a re-run reaches no tool and no model."""

import builtins
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal

from rlm.engine.host_calls import key_of
from rlm.events import HostCalled, ToolCalled
from rlm.migrations.saved_files import has_older_layout
from rlm.support.names import FETCHING, tools_among
from rlm_kernels.errors import HostCallError, StopStep
from rlm_kernels.kernel import HostCall

Outcome = dict[str, Any]
"""A host call as exports store it.

It has `step` (0 for a person), `name`, `key`, and `result` or `error`. Exports store this form.

`receipt` marks an acknowledgement.
"""


def outcomes(calls: Iterable[HostCalled]) -> list[Outcome]:
    return [
        {"step": call.step or 0, "name": call.name, "key": call.key}
        | ({"result": call.result} if call.error is None else {"error": call.error})
        | ({"receipt": True} if _is_acknowledgement(call) else {})
        for call in calls
    ]


def taken_on_trust(calls: Iterable[Outcome], functions: Collection[str], origin: str) -> list[str]:
    """A sentence on the calls whose recorded results stand in for the world, if there are any."""
    served = {call["name"] for call in calls if call.get("result") is not None and not call.get("receipt")}
    tools = tools_among(functions)
    trusted = served & {*tools, *FETCHING, "_query"} | tools.intersection(dir(builtins))
    names = ", ".join(sorted("a database" if name == "_query" else f"{name}()" for name in trusted))
    return [f"The results of {names} come from {origin}, and are taken on trust."] if trusted else []


def _is_acknowledgement(call: HostCalled) -> bool:
    """Whether the host only took note of something, such as a file or a check, and gave back no data."""
    numbered = type(call.result) is int and not call.name.startswith("_")  # Those fetch for guest code.
    plain = call.result is None or numbered
    return plain and call.error is None and not isinstance(call, ToolCalled)


class RecordedCalls:
    """Serves the host calls of a re-run from the record, and notes where they part from it."""

    def __init__(self, recorded: Sequence[Outcome]) -> None:
        self._unused: defaultdict[tuple[str, str], list[Outcome]] = defaultdict(list)
        self._used: dict[tuple[str, str], Outcome] = {}
        self._acknowledgements: dict[tuple[str, int | None], Outcome] = {}
        self._loads: dict[str, list[dict[str, str]]] = defaultdict(list)
        for outcome in recorded:
            if outcome["name"] == "_loaded" and "result" in outcome:
                self._loads[outcome["result"]["name"]].append(outcome["result"])
            self._unused[outcome["name"], outcome["key"]].append(outcome)
            if outcome.get("receipt"):
                self._acknowledgements[outcome["name"], outcome["step"]] = outcome
                self._acknowledgements[outcome["name"], None] = outcome
        self.changed_files: list[str] = []
        """The files that a step loaded, and that have other bytes and other values than in the run."""
        self.reread_files: list[str] = []
        """The files that have the same bytes, and were read otherwise."""
        self.saved: dict[str, Literal["same", "differs", "older layout"]] = {}
        """How the latest revision of each saved file compares with the run's."""
        self.hashes: dict[str, str] = {}
        """The SHA-256 that each saved file has now."""
        self.gave_doubt = False
        """Whether the last answer came with `uncertain=`."""
        self.checks: dict[str, bool] = {}
        """Whether each claim passed when it was last checked."""
        self._saves_due = sum(
            outcome["name"] == "save" and bool(outcome["step"]) and "error" not in outcome
            for outcome in recorded
        )
        self._step: int | None = None
        self._stops = False
        self.answers: list[Any] = []
        """What `final` was given since `begin`, encoded."""
        self.strays: list[str] = []
        """The functions that were refused since `begin`, because the journal has no such call."""
        self.variants: list[str] = []
        """The functions that got the acknowledgement of a call with other arguments."""

    def begin(self, step: int | None, *, stops: bool = False) -> None:
        """Starts to serve a step's calls.

        With None, any step's record serves, and more than once, since a person may repeat a cell.
        """
        self._step, self._stops = step, stops
        self.answers, self.strays, self.variants = [], [], []

    def serve(self, call: HostCall) -> Any:
        """Gives a call's recorded result, encoded, or raises as the host did."""
        if call.name == "_loaded":
            self._compare_load(call.args[0])
            return None
        if call.name == "_sub_calls_failed":  # It only tells the host what the recorded replies show.
            return None
        if call.name == "check" and len(call.args) > 2:
            self.checks[str(call.args[0])] = bool(call.args[2])
        if (outcome := self._find(call)) is not None:
            if "error" in outcome:
                raise HostCallError(outcome["error"])
            if call.name == "save":
                self._compare_save(call, outcome)
            return outcome["result"]
        if call.name == "final" and self._step != 0:
            self._take_answer(call)
        if self._stops:  # A call that stops its step has no outcome to record.
            raise StopStep
        if call.name != "final":
            self.strays.append(call.name)
            raise HostCallError(f"{call.name}() was not called with these arguments in the recorded run.")
        return None

    def _compare_load(self, now: dict[str, str]) -> None:
        """Notes a loaded file that differs from the run's.

        A step may load one name several times, with other options.
        """
        then = self._loads[now["name"]]
        if then and all(load.get("values") != now.get("values") for load in then):
            is_same_file = any(load.get("bytes") == now.get("bytes") for load in then)
            (self.reread_files if is_same_file else self.changed_files).append(now["name"])

    def _compare_save(self, call: HostCall, outcome: Outcome) -> None:
        """Notes whether a saved file is the run's.

        The call holds the file's hash. A file of an earlier layout need not have the same.
        """
        name, self._saves_due = str(call.args[0]), self._saves_due - 1
        is_older = has_older_layout(name, outcome["result"])
        is_same, self.hashes[name] = outcome["key"] == key_of(call), str(call.args[1])
        self.saved[name] = "same" if is_same else "older layout" if is_older else "differs"
        if self.saved[name] == "older layout" and call.name in self.variants:
            self.variants.remove(call.name)  # The step did as it did then.

    @property
    def same_files(self) -> bool:
        return self._saves_due <= 0 and "differs" not in self.saved.values()

    def file_findings(self) -> list[str]:
        said = {
            "differs": "{} is not the file that the run saved: it now has other bytes.",
            "older layout": "{} was not compared, since an earlier release laid it out otherwise.",
        }
        found = [said[verdict].format(name) for name, verdict in self.saved.items() if verdict != "same"]
        if self._saves_due > 0:
            found.append("The steps now save fewer files than in the run.")
        return found

    def findings(self) -> list[str]:
        changed = (f"{name}, which a step loaded, has changed." for name in self.changed_files)
        reread = (f"{name} has the same bytes, and is now read otherwise." for name in self.reread_files)
        return list(dict.fromkeys([*changed, *reread]))

    def _find(self, call: HostCall) -> Outcome | None:
        identity = (call.name, key_of(call))
        if outcome := self._take(identity):
            return outcome
        if self._step is None and identity in self._used:
            return self._used[identity]
        if acknowledgement := self._acknowledgements.get((call.name, self._step)):
            self.variants.append(call.name)
        return acknowledgement

    def _take(self, identity: tuple[str, str]) -> Outcome | None:
        waiting = self._unused.get(identity, [])
        for at, outcome in enumerate(waiting):
            if self._step in (None, outcome["step"]):
                self._used[identity] = waiting.pop(at)
                return outcome
        return None

    def _take_answer(self, call: HostCall) -> None:
        given = [*call.args, *(value for name, value in call.kwargs.items() if name == "value")]
        if not given or len(call.args) > 2 or call.kwargs.keys() - {"value", "uncertain", "intended"}:
            raise HostCallError("final() takes one value.")
        self.answers.append(given[0])
        self.gave_doubt = any([*call.args[1:], call.kwargs.get("uncertain")])
