"""Which statements of a session a rerun replays.

All that completed are replayed, since any may have set a seed or written a file. The exceptions are those
that reach beyond the kernel without need, and those that build on them.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from rlm import events as e
from rlm.errors import InputError
from rlm.evidence.record.run_record import RunRecord
from rlm.support.names import ASKING_MODELS, tools_among
from rlm.views.code.cells import Binding, Cell, answering_in, dependencies_of
from rlm.views.code.dependencies import Executed, behind

_DELIVERING = {"save", "check"}
_OF_ONE_QUESTION = {*_DELIVERING, "draft", "decide"}


class RerunSteps:
    """The statements of a recorded run, sorted into those that a rerun needs, keeps and leaves out.

    Attributes:
        needed: The statements that the answer, or one of its question's files or checks, builds on.
        tools: The names of the earlier run's tools.
    """

    def __init__(self, work: RunRecord) -> None:
        self._work = work
        self._answering = work.answering_cell
        self._cells = {at: entry for at, entry in enumerate(work.entries) if isinstance(entry, Cell)}
        last = next((at for at, cell in self._cells.items() if cell is self._answering), len(work.entries))
        self._entries = work.entries[: last + 1]
        self._statements = dependencies_of(self._entries, self._answering).cells
        self.tools = tools_among(name for cell in work.cells for name in cell.functions)
        self.behind_answer = behind(answering_in(self._statements.get(last, [])))
        delivering = (
            executed
            for executed in self._all()
            if executed.calls & _DELIVERING and self._is_delivery(executed)
        )
        self.needed = self.behind_answer | behind(delivering)
        in_use = {executed.cell for executed in self.needed}
        self.needed |= behind(
            executed for executed in self._all() if executed.cell in in_use and executed.statement.is_guard
        )

    def cell_of(self, executed: Executed) -> Cell:
        return self._cells[executed.cell]

    def code_behind(self, cell: Cell) -> str:
        """The code of a cell's statements, and of all that they build on."""
        own = (executed for executed in self._all() if self.cell_of(executed) is cell)
        return "\n".join(executed.statement.code for executed in behind(own))

    def needed_in_order(self) -> list[Executed]:
        return [executed for executed in self._all() if executed in self.needed]

    def require_one_version(self) -> None:
        """Refuses an answer that uses two inputs of one name, since a rerun has one value for each name."""
        hashes: dict[str, list[str]] = {}
        for stored in self._work.inputs:
            hashes.setdefault(stored.name, []).append(stored.content_hash)
        for name, version in (pair for executed in self.needed for pair in executed.inputs.items()):
            if hashes[name][version - 1] != hashes[name][-1]:
                raise InputError(
                    f"This answer uses two inputs that were both called {name!r}, and a rerun takes one. "
                    "Ask the question in a session where each has a name of its own."
                )

    @cached_property
    def planned(self) -> tuple[e.PlannedCell, ...]:
        """The cells that a rerun runs, in order."""
        return tuple(self._plan())

    def _plan(self) -> Iterator[e.PlannedCell]:
        values: dict[str, Any] = {}
        written: set[str] = set()
        is_waiting = True
        for at, entry in enumerate(self._entries):
            if isinstance(entry, Binding):
                values |= entry.values if is_waiting else {}
                # A rerun binds all its inputs at the start.
                if again := [stored.name for stored in entry.inputs if stored.name in written]:
                    yield e.PlannedCell(code="\n".join(f"{name} = inputs.{name}" for name in again), step=-1)
                continue
            statements = self._statements.get(at, [])
            kept = [executed for executed in statements if executed not in self._left_out]
            is_waiting = not statements or statements[-1] in kept
            written.update(name for executed in kept for name in executed.writes)
            if kept:
                yield self._planned(entry, kept, values)
                values = {}

    def remarks(self) -> Iterator[str]:
        """A sentence for each of this question's calls to tools that is not made again."""
        events = self._work.events
        acted = {action.step for action in events.of(e.ActionSubmitted)} if events else None
        for executed in (executed for executed in self._all() if executed in self._left_out):
            cell = self.cell_of(executed)
            if cell.run == self._work.run and (acted is None or cell.step.number in acted):
                for tool in sorted(executed.calls & self.tools):
                    yield (
                        f"The call to {tool}() in step {cell.step.number} of the earlier run was not made "
                        "again: that step did not go through, and the answer does not use the call."
                    )

    def _planned(self, cell: Cell, kept: list[Executed], values: dict[str, Any]) -> e.PlannedCell:
        code = "\n".join(executed.statement.code for executed in kept).lstrip("\n")
        starts, line = {}, code.count("\n") + 2
        for executed in reversed(kept):
            line -= executed.statement.code.count("\n") + 1
            starts[executed] = max(line, 1)
        last = kept[-1]
        gave_answer = cell.answers and cell is not self._answering and "final" in last.calls
        return e.PlannedCell(
            code=code,
            step=cell.step.number,
            needed=not self.needed.isdisjoint(kept),
            spare=tuple(starts[executed] for executed in kept if executed not in self.needed),
            answers=cell is self._answering,
            fails_at=starts[last] if last.ending == "error" else None,
            fails_with=cell.report.error_type if cell.report and last.ending == "error" else None,
            stops_at=starts[last] if last.ending == "stopped" or gave_answer else None,
            is_earlier=cell.run != self._work.run,
            values=values,
        )

    @cached_property
    def _left_out(self) -> set[Executed]:
        left_out: set[Executed] = set()
        for executed in self._all():
            cell = self.cell_of(executed)
            cannot_run = executed.ending == "timeout" or cell.unrepeatable
            is_useless = self._reaches_out(executed, cell) or executed.needs & left_out
            if cannot_run or (executed not in self.needed and is_useless):
                left_out.add(executed)
        return left_out

    def gaps(self) -> Iterator[str]:
        """A sentence for each cell that the answer builds on, and that cannot be replayed."""
        cells = map(self.cell_of, self.needed & self._left_out)
        for cell in {cell.seq: cell for cell in cells}.values():
            why = cell.unrepeatable or "it was interrupted"
            yield f"{cell.title} of the earlier run cannot be replayed in full, since {why}."

    def _reaches_out(self, executed: Executed, cell: Cell) -> bool:
        """Whether a statement would ask or tell someone, or leave a record that is not this question's."""
        if cell.is_persons or executed.calls & ASKING_MODELS:
            return True
        if cell.run != self._work.run and (executed.statement.names | executed.writes) & {"plt"}:
            return True
        if cell.run != self._work.run and executed.calls & _OF_ONE_QUESTION:
            return True
        went_through = cell is self._answering or (cell.step.status in ("ok", "stopped") and not cell.answers)
        is_own_work = cell.run == self._work.run and went_through
        return not is_own_work and bool(executed.calls & {*self.tools, "ask_user", "remember"})

    def _is_delivery(self, executed: Executed) -> bool:
        cell = self.cell_of(executed)
        return cell.run == self._work.run and not cell.is_persons

    def _all(self) -> Iterator[Executed]:
        return (executed for statements in self._statements.values() for executed in statements)
