"""`context_map=`: what earlier runs learned about the same data, for as long as it is the same."""

import functools
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from rlm.abilities import ancestry
from rlm.abilities.ability import Ability, functions_of
from rlm.abilities.approvals.step_approval import decision_on_cell
from rlm.abilities.core.typed_figures import typed_drafts
from rlm.abilities.handle import RunHandle
from rlm.abilities.knowledge import helpers
from rlm.abilities.knowledge.helpers import Helper
from rlm.abilities.knowledge.learning import Learning, Suggestion
from rlm.abilities.knowledge.notes import Item, NotesFile, Tie
from rlm.abilities.knowledge.run_story import figures, value_text
from rlm.errors import CellFailed
from rlm.events import Answered, PersonRan, Status, StepFinished, StoredInput, ToolCalled
from rlm.presentation.jsonable import as_json
from rlm.support.printed import shows_figure
from rlm.support.text import one_line
from rlm.views import session_state
from rlm.views.code.cell_graph import cell_graph_of
from rlm.views.steps import shown

_HEADING = "# A helper from the context map\n"
_KINDS = ("layout", "field", "constant", "quirk", "result", "error")


def map_file(path: str | Path) -> NotesFile:
    return NotesFile(Path(path), "context map", "rlm-map", default_chars=4000)


def standing(item: Item, inputs: Mapping[str, StoredInput]) -> Literal["holds", "stale", "elsewhere"]:
    """Says whether a note holds for these inputs.

    It is `elsewhere` if it is about an input that this run does not have.
    """
    for name, tie in item.data.items():
        now = inputs.get(name)
        if now and (tie.structure != now.schema_hash or tie.content not in (None, now.content_hash)):
            return "stale"
    return "holds" if item.data.keys() <= inputs.keys() else "elsewhere"


class ContextMap(Learning):
    kind, share = "map", 0.2
    heading = "Notes from earlier runs over this data. They may err. Each helper is defined in the kernel."

    def __init__(self, run: RunHandle) -> None:
        super().__init__(run)
        self.file = map_file(run.settings.context_map or "")

    @functools.cached_property
    def _inputs(self) -> dict[str, StoredInput]:
        return session_state.stored_inputs(self.run.journal)

    @property
    def _stale(self) -> list[Item]:
        return [item for item in self.notes.items if standing(item, self._inputs) == "stale"]

    @property
    def _sandbox(self) -> dict[str, Any] | None:
        sandbox: dict[str, Any] | None = as_json(self.run.kernel.sandbox)
        return sandbox

    @property
    def _given_names(self) -> set[str]:
        return {*self._inputs, *functions_of(self.run), "inputs"}

    async def start(self) -> None:
        if retracted := [item.id for item in self._stale if self.knows(item.id)]:
            self.run.prompt.tell(
                f"The data has changed, so these notes no longer hold: {', '.join(retracted)}."
            )
        for item in self._stale:
            if item.is_persons:
                self.run.warn(
                    f"A pinned note is about other data, and was not shown: {one_line(item.text, 80)}"
                )
        if self.run.settings.plan_first:  # The plan can use the notes, though no helper may run yet.
            self.show([item for item in self._holding() if not item.code])

    async def show_with_helpers(self) -> None:
        defined = await self._define([item for item in self._holding() if item.code])
        self.show([item for item in self._holding() if not item.code or item in defined])

    def _holding(self) -> list[Item]:
        return [item for item in self.visible() if standing(item, self._inputs) == "holds"]

    async def _define(self, items: Sequence[Item]) -> list[Item]:
        """Defines helpers in the kernel, and returns those that can be used.

        Each runs as a cell of its own, so snapshots, exports and `verify` have it like any other code.
        """
        parsed: dict[str, tuple[Item, Helper]] = {}
        for item in items:
            if (helper := helpers.parse_helper(item.code or "")) is None:
                self._withhold(item, "its code is not imports and one function")
            elif not helpers.is_contained_as(item.sandbox, self._sandbox):
                self._withhold(item, "it was written in a tighter sandbox than this run's")
            elif helper.name not in self._given_names:
                parsed.setdefault(helper.name, (item, helper))
        producers = cell_graph_of(self.run.journal).producers
        present = {name for name, (_, helper) in parsed.items() if _is_cell_of(helper, producers.get(name))}
        # A name that the session has since used for something else stays the session's.
        free = {
            name: helper for name, (_, helper) in parsed.items() if name in present or name not in producers
        }
        for name, helper in helpers.self_sufficient(free, self._given_names).items():
            if name not in present and not await self._run_cell(parsed[name][0], _HEADING + helper.code):
                del free[name]
        return [parsed[name][0] for name in helpers.self_sufficient(free, self._given_names)]

    async def _run_cell(self, item: Item, code: str) -> bool:
        run = self.run
        if ancestry.approves_steps(run) and not (await decision_on_cell(run, None, code)).approved:
            return False
        try:
            report = await run.kernel.execute(code, run.settings.limits.step_seconds, helper=True)
            failure = "" if report.status == "ok" else report.cause or "it passed the time limit"
        except CellFailed as error:
            failure = str(error)
        if failure:
            self._withhold(item, one_line(failure, 200))
        return not failure

    def _withhold(self, item: Item, why: str) -> None:
        self.run.warn(f"The helper {one_line(item.text, 60)} of {self.file.path} was not loaded: {why}.")

    async def finish(self, status: Status) -> None:
        if status != "completed" or not self.may_learn:
            return
        proposal = await self.propose()
        notes = [note for suggestion in self.suggestions(proposal) if (note := self._note(suggestion))]
        called = helpers.names_behind_answer(self.run.journal, self.run.number)
        loaded = {
            helper.name: item for item in self.shown if (helper := helpers.parse_helper(item.code or ""))
        }
        new = self._new_helpers(called, loaded)
        replaced = [
            loaded[name] for name, item in new.items() if name in loaded and loaded[name].key != item.key
        ]
        await self.save(
            proposal,
            [*notes, *new.values()],
            stale=[*self._stale, *replaced],
            used=[item for name, item in loaded.items() if name in called],
        )

    def _new_helpers(self, called: Collection[str], loaded: Collection[str]) -> dict[str, Item]:
        trace, defined = self.trace, helpers.defined_helpers(self.run.journal)
        clean = {
            name: helper
            for name, helper in defined.items()
            if (trace.values or not trace.may_quote_values(helper.code))
            and trace.redact(helper.code) == helper.code
        }
        kept = helpers.self_sufficient(clean, self._given_names | (set(loaded) - defined.keys()))
        return {helper.name: self._helper(helper) for helper in helpers.with_dependencies(called, kept)}

    def _helper(self, helper: Helper) -> Item:
        ties = self._ties(self._inputs, content=self._quotes_a_result(helper.code, is_code=True))
        return self.item(kind="helper", text=helper.about, code=helper.code, data=ties, sandbox=self._sandbox)

    def _note(self, suggestion: Suggestion) -> Item | None:
        """Makes a note of a suggestion, tied to the data that it is about.

        Where the model's label is in doubt, the note is tied to more of the data, not less.
        """
        kind = suggestion.kind if suggestion.kind in _KINDS else "note"
        if kind in ("result", "note") or self._quotes_a_result(suggestion.text):
            ties = self._ties(self._inputs, content=True)
            return self.item(kind=kind, text=suggestion.text, data=ties) if self._results_are_sound else None
        about = [suggestion.about] if isinstance(suggestion.about, str) else suggestion.about
        names = about if about and set(about) <= self._inputs.keys() else self._inputs
        return self.item(kind=kind, text=suggestion.text, data=self._ties(names, content=None))

    def _ties(self, names: Collection[str], *, content: bool | None) -> dict[str, Tie]:
        """The fingerprints that tie a note to these inputs.

        With `content=None`, only text and records are tied by content, since their schema says nothing of
        their meaning.
        """
        ties = {}
        for name in names:
            stored = self._inputs[name]
            whole = not stored.tabular if content is None else content
            ties[name] = Tie(structure=stored.schema_hash, content=stored.content_hash if whole else None)
        return ties

    def _quotes_a_result(self, text: str, *, is_code: bool = False) -> bool:
        answer = self.run.last(Answered)
        sizes = (str(stored.length) for stored in self._inputs.values() if stored.length is not None)
        results = [value_text(answer.value) if answer else "", *sizes]
        printed = [*results, *(shown(step.report) for step in self.run.of(StepFinished))]
        return _quotes(figures(text, telling=True), printed) or (
            not is_code and _quotes(figures(text), results)
        )

    @property
    def _results_are_sound(self) -> bool:
        """Whether this run's results may be kept as notes.

        No fingerprint covers a tool's data or a person's cell, and a doubt must not become a fact.
        """
        answer = self.run.last(Answered)
        altered = any(ran.cell.changes.bound and not ran.helper for ran in self.run.journal.of(PersonRan))
        doubted = answer and (answer.warnings or typed_drafts(self.run.journal, answer))
        return bool(self._inputs) and not (altered or doubted or self.run.journal.of(ToolCalled))


class MapHelpers(Ability):
    """Defines the context map's helpers in the kernel.

    It starts after `PlanFirst`, so that no helper is defined before the plan is confirmed.
    """

    async def start(self) -> None:
        await self.run.abilities(ContextMap)[0].show_with_helpers()


def _quotes(quoted: Sequence[str], texts: Sequence[str]) -> bool:
    unsigned = [text.replace("-", " ") for text in texts]
    return any(shows_figure(text, figure) for figure in quoted for text in unsigned)


def _is_cell_of(helper: Helper, producer: object) -> bool:
    return isinstance(producer, PersonRan) and producer.cell.code == _HEADING + helper.code
