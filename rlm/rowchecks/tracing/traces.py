"""What is known of how a value came about."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Positions = NDArray[np.integer[Any]]
    Mask = NDArray[np.bool_]


@dataclass
class _Clock:
    step: int = 0
    numbers: itertools.count[int] = field(default_factory=itertools.count)
    told: set[str] = field(default_factory=set)
    """The concerns that a step has shown."""
    cited: bool = False
    """`source` has needed a trace in this step."""


clock = _Clock()


@dataclass(frozen=True, eq=False)
class Numbered:
    """Whatever it refers to was made earlier, and has a lower number."""

    number: int = field(default_factory=lambda: next(clock.numbers), init=False)


@dataclass(frozen=True, eq=False)
class RowLink(Numbered):
    """Pairs each row at `own` with the parent's row at `theirs`. None is every row in turn; -1 is no row."""

    parent: Rows
    own: Positions | None = None
    theirs: Positions | Mask | None = None
    """A mask stands for the positions at which it is true."""
    fate: str = "filtered out"
    """Of the parent's rows that are in no pair."""


@dataclass(frozen=True, eq=False)
class Rows(Numbered):
    """The rows of a table, and the rows that they were made from."""

    count: int
    links: tuple[RowLink, ...] = ()
    table: tuple[str, int] | None = None
    """The key of the input or loaded table that these are the rows of."""
    lost: bool = False
    """They were made from other rows, and it is not known from which."""
    grouped: bool = False


@dataclass(frozen=True, eq=False)
class Operation(Numbered):
    name: str
    rows_in: int = 0
    rows_out: int = 0
    checked: bool = True
    step: int = field(default_factory=lambda: clock.step)

    def __str__(self) -> str:
        return f"the {self.name} in step {self.step}"


Kind = Literal[
    "repeats", "twice", "keys", "null key", "nothing", "spelling", "lost", "order", "sorted", "skipped",
    "vacuous", "pairs", "split", "cut", "units", "no values", "other",
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Concern(Numbered):
    operation: Operation
    kind: Kind
    text: str
    rows: Rows | None = None
    positions: Positions | None = None
    """Those of `rows` that are in doubt. Once none of them matters, nor does the concern."""
    latent: bool = False
    """It is one only if these values are added up."""
    column: str = ""
    lasting: bool = False
    """Of a null key: a ranking of the groups is in doubt too."""
    spellings: tuple[Any, ...] = ()
    """Those that a filter missed."""


@dataclass(frozen=True, eq=False)
class Side(Numbered):
    """Marks the columns that came from a side of a join, some of whose rows the join repeated."""

    join: Operation
    rows: Rows
    positions: Positions
    """For each of `rows`, the row of this side that it holds, or -1."""
    cause: str
    suspect: bool = False
    """Its rows were repeated by what looks like an accident, so even counting them is in doubt."""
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
    kind: Literal["records", "nulls seen", "no rows", "looked up", "sorted", "moved", "looked for", "limit"]
    """Rows as Python objects; a test for nulls in `column`; a test of no rows; nulls that a lookup left; rows
    in an order that was asked for; values that may have come from other rows; a test for the text in
    `column`; a comparison of each row with the looked-up `column`."""
    column: str = ""


Fact = Operation | Concern | Side | Used | Mark
Facts = frozenset[Fact]
NO_FACTS: Facts = frozenset()


@dataclass(frozen=True, eq=False)
class Trace(Numbered):
    facts: Facts = NO_FACTS
    """They bear on all of the value, such as on which rows it has."""
    parts: Mapping[Hashable, Facts] = field(default_factory=dict)
    """They bear on one column or key. A Series has its values' under None."""
    rows: Rows | None = None

    @property
    def values(self) -> Facts:
        return NO_FACTS.union(*self.parts.values())

    @property
    def everything(self) -> Facts:
        return self.facts | self.values

    @property
    def cited_rows(self) -> Rows | None:
        """Unless all of its values have moved."""
        is_moved = self.parts and all(has_mark(one, "moved") for one in self.parts.values())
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
    return NO_FACTS.union(*(one.facts for one in values))


def deciding(facts: Iterable[Fact]) -> Facts:
    """Of values that choose rows or branches, and are no part of the amounts."""
    kept = (one for one in facts if isinstance(one, Operation | Concern | Mark))
    return frozenset(one for one in kept if not (isinstance(one, Concern) and one.latent))


def concerns_in(facts: Iterable[Fact], *kinds: Kind) -> list[Concern]:
    return [one for one in facts if isinstance(one, Concern) and (not kinds or one.kind in kinds)]


def recast(facts: Iterable[Fact], kind: Kind, /, **changes: Any) -> Facts:
    return frozenset(replace(one, **changes) if concerns_in([one], kind) else one for one in facts)


def without(facts: Iterable[Fact], *kinds: Kind) -> Facts:
    return frozenset(one for one in facts if not (isinstance(one, Concern) and one.kind in kinds))


def has_mark(facts: Iterable[Fact], kind: str) -> bool:
    return any(isinstance(one, Mark) and one.kind == kind for one in facts)


def unchecked(what: str) -> Operation:
    return Operation(f"not checked: {what}", checked=False)
