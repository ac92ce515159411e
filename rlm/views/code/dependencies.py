"""Which statements of a session each statement builds on.

What the code may assign decides, and not what it happened to change: a filter that removed no row in May is
still part of the method. What the kernel saw a cell read and change is added to that.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from rlm.views.code.effects import SETTINGS, Effects
from rlm.views.code.statements import Statement, split_at, statements_of

_CUSTOMARY = {"pd", "np"}
"""The modules that a step may use without importing them."""


@dataclass(eq=False)
class Executed:
    """A statement as it ran.

    Attributes:
        cell: The key under which its cell was added.
        ending: "ok", or else how the cell ended in it: "error", "stopped" or "timeout".
        calls: The names that it reads and that no cell has bound, such as kernel functions and tools.
        inputs: Those that it reads, each with the number of times that its name had been given by then.
        needs: The statements whose work it may read.
    """

    statement: Statement
    cell: int
    ending: str = "ok"
    writes: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    inputs: dict[str, int] = field(default_factory=dict)
    needs: "set[Executed]" = field(default_factory=set, repr=False)


def behind(statements: Iterable[Executed]) -> set[Executed]:
    """These statements, and all that they build on."""
    found, pending = set(), list(statements)
    while pending:
        if (executed := pending.pop()) not in found:
            found.add(executed)
            pending.extend(executed.needs)
    return found


class Dependencies:
    """Works out what each statement builds on. It is fed a session's inputs and cells in order."""

    def __init__(self) -> None:
        self.cells: dict[int, list[Executed]] = {}
        self._writers: dict[str, list[Executed]] = {}
        """The statements that wrote each variable since it was last set outright."""
        self._functions: dict[str, Effects] = {}
        self._sharing: dict[str, set[str]] = {}
        self._modules, self._words = set(_CUSTOMARY), set[str]()
        self._given: dict[str, int] = {}
        self._intact: set[str] = set()
        """The inputs whose names have not been bound to something else."""

    def add_inputs(self, names: Iterable[str]) -> None:
        for name in names:
            self._forget(name)
            self._given[name] = self._given.get(name, 0) + 1
            self._intact.add(name)

    def add_values(self, names: Iterable[str]) -> None:
        """Record variables that the host bound, as the result of the call at which the last cell stopped."""
        waited = next((cell[-1] for cell in reversed(self.cells.values()) if cell), None)
        for name in names:
            self._forget(name)
            if waited and waited.ending == "stopped":
                waited.writes.add(name)
                self._writers[name] = [waited]

    def add_cell(
        self,
        key: int,
        code: str,
        status: str = "ok",
        line: int | None = None,
        *,
        reads: Collection[str] = (),
        changed: Collection[str] = (),
    ) -> None:
        """Record a cell.

        `line` is where it ended early. `reads` and `changed` are what the kernel saw of the whole cell.
        """
        statements = statements_of(code)
        done, unfinished = (statements, None) if status == "ok" else split_at(statements, line, status)
        ran = [Executed(statement, key) for statement in done]
        if unfinished:
            ran.append(Executed(unfinished, key, status))
        if changed and not ran:  # Such as a widget's callback, whose code is not known.
            ran.append(Executed(Statement(code, 1, ()), key))
        named = {name for part in statements for name in self._with_calls(part.effects).reads}
        unseen_reads = set(reads) - named - {name for part in statements for name in part.names}
        unseen_changes = set(changed) - {name for part in done for name in _may_write(part.effects)}
        self.cells[key] = []
        for executed in ran:
            effects = self._with_calls(executed.statement.effects)
            seen = unseen_changes & (effects.reads | effects.binds) | unseen_changes - named
            if executed.ending != "error" or seen or not _left_nothing(executed.statement, effects):
                effects.reads |= unseen_reads
                self._add(executed, effects, seen)

    def drop(self, names: Iterable[str]) -> None:
        """Forget variables that were deleted, or lost in a restart."""
        for name in names:
            self._forget(name)

    def _add(self, executed: Executed, effects: Effects, seen_changes: set[str]) -> None:
        own = executed.statement.effects
        self._words |= own.words
        reads = effects.reads | {SETTINGS}
        if effects.runs_built_text:
            reads |= self._words
        if effects.reads_anything:
            reads |= {*self._writers, *self._intact}
        executed.needs = {writer for name in reads for writer in self._writers.get(name, ())}
        executed.calls = effects.reads - self._writers.keys() - self._intact
        inputs = reads & self._intact | (self._given.keys() if "inputs" in reads else set())
        executed.inputs = {name: self._given[name] for name in inputs}
        for name in own.sets if executed.ending == "ok" else ():
            self._forget(name)
        self._functions |= own.functions
        self._modules |= own.imports
        for name, others in own.shares.items():
            self._share(name, others)
        changes = {other for name in effects.changes for other in self._sharing.get(name, {name})}
        configured = {other for name in effects.configures for other in self._sharing.get(name, {name})}
        if configured & (self._modules | effects.imports):
            changes.add(SETTINGS)
        executed.writes = (effects.binds | changes | seen_changes) - {"", *_CUSTOMARY}
        for name in executed.writes:
            self._writers.setdefault(name, []).append(executed)
        self.cells[executed.cell].append(executed)

    def _with_calls(self, own: Effects) -> Effects:
        """A statement's effects, with those of the session's functions that it names."""
        total = Effects()
        pending, functions = [own], self._functions | own.functions
        while pending:
            effects = pending.pop()
            pending += [functions[name] for name in effects.reads - total.reads if name in functions]
            for name in ("reads", "binds", "changes", "configures", "imports"):
                getattr(total, name).update(getattr(effects, name))
            total.runs_built_text |= effects.runs_built_text
            total.reads_anything |= effects.reads_anything
            if effects.changes_arguments:
                total.changes |= own.passes - functions.keys()
        return total

    def _forget(self, name: str) -> None:
        self._writers.pop(name, None)
        self._functions.pop(name, None)
        self._sharing.pop(name, set()).discard(name)
        self._intact.discard(name)
        self._modules -= {name} - _CUSTOMARY

    def _share(self, name: str, others: set[str]) -> None:
        known = (other for other in others if other in self._writers or other in self._intact)
        group = {member for other in (name, *known) for member in self._sharing.get(other, {other})}
        self._sharing.update(dict.fromkeys(group, group))


def _may_write(effects: Effects) -> set[str]:
    return effects.binds | effects.changes


def _left_nothing(statement: Statement, effects: Effects) -> bool:
    """Whether a statement that failed did nothing first. The arguments of `final` were worked out."""
    by_own_functions = _may_write(effects) - _may_write(statement.effects)
    return statement.is_atomic and not by_own_functions and "final" not in effects.reads
