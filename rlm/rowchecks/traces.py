"""What is known of how a value came about."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from rlm.rowchecks import wording
from rlm.rowchecks.findings import Finding, Kind
from rlm.rowchecks.host import Host

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Positions = NDArray[np.integer[Any]]
    Mask = NDArray[np.bool_]


@dataclass
class _Current:
    """The step that is being watched. A process watches one at a time."""

    host: Host = field(default_factory=lambda: Host({}))
    step: int = 0
    numbers: itertools.count[int] = field(default_factory=itertools.count)


current = _Current()


@dataclass(frozen=True, eq=False)
class Numbered:
    """A part of a trace, which never changes. Whatever it refers to has a lower number."""

    number: int = field(default_factory=lambda: next(current.numbers), init=False)


@dataclass(frozen=True, eq=False)
class RowLink(Numbered):
    """Pairs each row at `own` with the parent's row at `theirs`. None is every row in turn; -1 is no row."""

    parent: Rows
    own: Positions | None = None
    theirs: Positions | Mask | None = None
    """A mask stands for the positions at which it is true."""
    fate: str = "filtered out"
    """What became of the parent's rows that are in no pair."""


@dataclass(frozen=True, eq=False)
class Rows(Numbered):
    """The rows of a table, and the rows that they were made from."""

    count: int
    links: tuple[RowLink, ...] = ()
    table: tuple[str, int] | None = None
    """The key of the input or loaded table that these are the rows of."""
    lost: bool = False
    """Whether they were made from other rows, and it is not known from which."""
    grouped: bool = False


@dataclass(frozen=True, eq=False)
class Operation(Numbered):
    """Something that a step did to rows, such as a merge or a sum."""

    name: str
    rows_in: int = 0
    rows_out: int = 0
    checked: bool = True
    step: int = field(default_factory=lambda: current.step)


@dataclass(frozen=True, eq=False)
class Concern(Numbered):
    """A finding about an operation. It goes wherever the value goes, and `str` gives its sentence."""

    operation: Operation
    finding: Finding
    rows: Rows | None = None
    positions: Positions | None = None
    """Those of `rows` that are in doubt. Once none of them matters, nor does the concern."""
    latent: bool = False
    """Whether it counts only once these values are added up."""
    column: str = ""
    """The column that has the nulls, for a concern that a later test for nulls answers."""
    lasting: bool = False
    """For a null key: whether a ranking of the groups is in doubt too."""
    spellings: tuple[Any, ...] = ()
    """The spellings that a filter missed."""

    @property
    def kind(self) -> Kind:
        return self.finding.kind

    def as_kind(self, kind: Kind) -> Concern:
        return replace(self, finding=replace(self.finding, kind=kind))

    @property
    def without_step(self) -> str:
        """Its sentence, as it is in any step that does the same work."""
        return self._sentence("")

    def __str__(self) -> str:
        return self._sentence(f" in step {self.operation.step}")

    def _sentence(self, when: str) -> str:
        subject, words = self.finding.subject, self.finding.words
        return words if subject is None else f"{subject or f'the {self.operation.name}'}{when} {words}"


@dataclass(frozen=True, eq=False)
class Side(Numbered):
    """Marks the columns that came from a side of a join, some of whose rows the join repeated."""

    join: Operation
    rows: Rows
    positions: Positions
    """For each of `rows`, the row of this side that it holds, or -1."""
    cause: Finding
    suspect: bool = False
    """Whether the repeats look like an accident, so that even counting the rows is in doubt."""
    counts: bool = False
    """Whoever counts its values means its rows."""
    column: str = ""
    """What to call the values, if they have another's name."""


@dataclass(frozen=True, eq=False)
class Used(Numbered):
    """A figure was taken from these rows."""

    rows: Rows
    column: str = ""
    added: bool = False
    total: float | None = None


@dataclass(frozen=True, eq=False)
class Mark(Numbered):
    """Something about a value that is no problem, but changes how later operations are judged."""

    kind: Literal["records", "nulls seen", "no rows", "looked up", "sorted", "moved", "looked for", "limit"]
    """records: it holds rows as Python objects.
    nulls seen: the code tested `column` for nulls.
    no rows: a test ran on no rows.
    looked up: a lookup may have left nulls in it.
    sorted: its rows are in an order that the code asked for.
    moved: its values may have come from other rows.
    looked for: the code tested for the text that `column` holds here.
    limit: each row was compared with the looked-up `column`.
    """
    column: str = ""


Fact = Operation | Concern | Side | Used | Mark
Facts = frozenset[Fact]
NO_FACTS: Facts = frozenset()


@dataclass(frozen=True, eq=False)
class Trace(Numbered):
    """The facts about a value, and the rows that it holds."""

    facts: Facts = NO_FACTS
    """The facts that bear on all of the value, such as on which rows it has."""
    parts: Mapping[Hashable, Facts] = field(default_factory=dict)
    """The facts that bear on one column or key. A Series has those of its values under None."""
    rows: Rows | None = None

    @property
    def values(self) -> Facts:
        return NO_FACTS.union(*self.parts.values())

    @property
    def everything(self) -> Facts:
        return self.facts | self.values

    @property
    def cited_rows(self) -> Rows | None:
        """The rows to cite for it, or None if all of its values have moved to other rows."""
        is_moved = self.parts and all(has_mark(part, "moved") for part in self.parts.values())
        return None if is_moved else self.rows

    def part(self, key: Hashable) -> Facts:
        return self.parts.get(key, NO_FACTS)

    def adding(self, facts: Iterable[Fact]) -> Trace:
        return replace(self, facts=self.facts.union(facts))


NO_TRACE = Trace()


@dataclass(frozen=True, eq=False)
class TracedValue:
    """A value that a step computed."""

    value: Any
    trace: Trace = NO_TRACE
    name: str = ""
    """The variable that it was read from."""
    via: str = ""
    """The accessor, such as `loc` or `str`, through which the step is using `value`."""
    base: TracedValue | None = None
    """What it was taken out of."""

    @property
    def facts(self) -> Facts:
        """All that bears on it, for a value that is made from it."""
        rows = self.trace.rows
        return self.trace.everything.union([Used(rows)] if rows else [])

    @property
    def is_literal(self) -> bool:
        """The step wrote it out, and did not take it from data."""
        return not (self.trace.rows or self.trace.everything)


def facts_of(values: Iterable[TracedValue]) -> Facts:
    return NO_FACTS.union(*(value.facts for value in values))


def deciding(facts: Iterable[Fact]) -> Facts:
    """The facts that pass on from a value that only chooses rows or branches, and is in no amount."""
    kept = (fact for fact in facts if isinstance(fact, Operation | Concern | Mark))
    return frozenset(fact for fact in kept if not (isinstance(fact, Concern) and fact.latent))


def concerns_in(facts: Iterable[Fact], *kinds: Kind) -> list[Concern]:
    return [fact for fact in facts if isinstance(fact, Concern) and (not kinds or fact.kind in kinds)]


def recast(facts: Iterable[Fact], old: Kind, new: Kind) -> Facts:
    """The same facts, with each concern of one kind changed to another."""
    return frozenset(
        fact.as_kind(new) if isinstance(fact, Concern) and fact.kind == old else fact for fact in facts
    )


def without(facts: Iterable[Fact], *kinds: Kind) -> Facts:
    return frozenset(fact for fact in facts if not (isinstance(fact, Concern) and fact.kind in kinds))


def without_plain_repeats(facts: Iterable[Fact]) -> Facts:
    """Leave out the rows that a join repeated on purpose, for values that are no longer their amounts."""
    return frozenset(fact for fact in facts if not isinstance(fact, Side) or fact.suspect)


def has_mark(facts: Iterable[Fact], kind: str) -> bool:
    return any(isinstance(fact, Mark) and fact.kind == kind for fact in facts)


def unchecked(what: str) -> Operation:
    """An operation that stands for work that could not be watched."""
    return Operation(f"not checked: {what}", checked=False)


def vacuous() -> Concern:
    """A concern that a test passed only because it had no rows."""
    return Concern(Operation("test", 0, 0), wording.tested_no_rows())
