"""What a check is shown: a join, a total, a grouping and so on, just after pandas has done it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api import types

from rlm.rowchecks.calls import Call
from rlm.rowchecks.findings import Finding
from rlm.rowchecks.lineage import doubts, row_links
from rlm.rowchecks.traces import Concern, Operation, Rows, TracedValue

if TYPE_CHECKING:
    from rlm.rowchecks.traces import Mask, Positions


@dataclass(frozen=True)
class Subject:
    method: str
    """What was called, such as `merge`, `sum` or `eq`."""
    operation: Operation
    rows: Rows
    """The rows that went into it. For a join, those that came out."""

    def concern(self, finding: Finding, which: Mask | None = None, **more: Any) -> Concern:
        """A concern about this operation. `more` sets other fields of the `Concern`.

        `which` marks the `rows` that are in doubt. The concern then cites their lines, and is dropped once
        none of them matters any more.
        """
        if which is None:
            return Concern(self.operation, finding, **more)
        return doubts.about(self.operation, finding, self.rows, which, **more)


@dataclass(frozen=True)
class JoinSide:
    """One of the two tables of a join."""

    table: Any
    rows: Rows
    name: str
    """In words, such as "`payments`" or "the left table"."""
    keys: list[pd.Series[Any]]
    """A column for each part of the key."""
    indexer: Positions | None
    """For each row of the result, its row in this table, or -1. None stands for every row in turn."""
    is_kept: bool
    """Whether its rows that match nothing are in the result."""

    @cached_property
    def positions(self) -> Positions:
        return np.arange(len(self.table), dtype=np.int32) if self.indexer is None else self.indexer

    @cached_property
    def growth(self) -> float:
        """How often each of its rows in the result is there, on average."""
        if self.indexer is None:
            return 1
        present = np.count_nonzero(row_links.mask_of(self.indexer, len(self.table)))
        return float(np.count_nonzero(self.indexer >= 0) / present) if present else 1

    def matched(self, other: JoinSide) -> Mask:
        """Which of its rows were paired with a row of the other table."""
        if self.indexer is None:
            return np.ones(len(self.table), bool) if other.indexer is None else other.indexer >= 0
        paired = self.indexer if other.indexer is None else self.indexer[other.indexer >= 0]
        return row_links.mask_of(paired, len(self.table))


@dataclass(frozen=True)
class Join(Subject):
    """A `merge` or a `join` by key. A concern about a left join bears only on the columns that it added."""

    left: JoinSide
    right: JoinSide


@dataclass(frozen=True)
class Total(Subject):
    """A `sum`, `mean`, `count`, `max` or the like of one column, as a whole or by group."""

    values: pd.Series[Any]
    groups: Positions | None
    """The number of each row's group, or -1. None if there is one figure for all."""

    @property
    def is_of_flags(self) -> bool:
        """Whether the values are booleans, whose sum is really a count."""
        return types.is_bool_dtype(self.values)

    @property
    def rows_out(self) -> int:
        return 1 if self.groups is None else int(self.groups.max()) + 1


@dataclass(frozen=True)
class GroupKey:
    name: Hashable
    values: pd.Series[Any]
    """Each distinct value once."""
    codes: Positions
    """For each row, the place of its key in `values`, or -1 for a null."""


Plan = dict[Hashable, tuple[Hashable, str]]
"""For each column of a grouped result: the column that it sums up, and how."""


@dataclass(frozen=True)
class Grouping(Subject):
    """A `groupby`, a pivot or a `value_counts`."""

    table: Any
    keys: list[GroupKey]
    plan: Plan


@dataclass(frozen=True)
class Comparison(Subject):
    """A test of each value of a column, such as `==`, `isin` or `str.contains`."""

    call: Call
    values: pd.Series[Any]
    other: TracedValue
    """What the values were compared with."""
    matches: Mask


@dataclass(frozen=True)
class Conversion(Subject):
    """An `astype`, a `to_numeric`, a `replace`, an `apply` or the like, on one column."""

    call: Call
    before: pd.Series[Any]
    after: pd.Series[Any]


@dataclass(frozen=True)
class Selection(Subject):
    """A method that drops or reorders rows, such as `dropna`, `drop_duplicates` or `sort_values`.

    A concern that sets `column` bears on that column alone.
    """

    call: Call
    table: Any
    keys: list[Any]
    """The columns that it went by, if it named any."""
    dropped: Mask | None
    """None if it dropped no row, or if it is not known which."""
    was_sorted: bool


@dataclass(frozen=True)
class InputTable(Subject):
    """An input or a loaded table, when the code first uses it."""

    table: pd.DataFrame
    name: str
