"""Values that cannot be added up as they stand: those in several units, and stand-ins for no value."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

import pandas as pd

from contextfields.column_names import unit_column
from contextfields.provenance.citing import same
from contextfields.support.kinds import holds_numbers
from rlm.rowchecks import wording
from rlm.rowchecks.checks import spelling
from rlm.rowchecks.checks.series import has_column
from rlm.rowchecks.checks.subjects import Total
from rlm.rowchecks.findings import Finding
from rlm.rowchecks.lineage import row_links, tables
from rlm.rowchecks.traces import Concern, Operation, Rows

_SAMPLE = 100_000
_NINES = (999, 9_999, 99_999, 999_999, 9_999_999)


_MOST_COMPARED = 50_000


def mixed(amount: Hashable, units: pd.Series[Any], groups: Any) -> Finding | None:
    """Find a total, or with `groups` one group's total, that takes in more than one unit."""
    if not spelling.is_text(units):
        return None
    if groups is None and len(units) > _SAMPLE and (found := mixed(amount, units.iloc[:_SAMPLE], None)):
        return found
    if len(held := units.dropna().unique() if units.hasnans else units.unique()) < 2:
        return None
    kinds = pd.factorize(spelling.folded(pd.Series(held)))[0]
    if not kinds.any():
        return None
    if groups is not None:
        codes = pd.factorize(units)[0]
        real = (codes >= 0) & (groups >= 0)
        if not pd.Series(kinds[codes[real]]).groupby(groups[real]).nunique().gt(1).any():
            return None
    return wording.units_mixed(amount, units.name, held)


def placeholders(values: pd.Series[Any]) -> Finding | None:
    """Find a value such as -999 that is far beyond every other, and so probably means "no value"."""
    if not holds_numbers(values.dtype) or values.dtype.kind == "u" or len(values) < 10:
        return None
    for sign, end, nines in ((-1, values.min(), _NINES), (1, values.max(), _NINES[1:])):
        if pd.isna(end) or sign * end not in nines:
            continue
        is_far = _is_far(values.iloc[:_SAMPLE], end, sign) and _is_far(values, end, sign)
        if is_far and (count := int((values == end).sum())) < values.count():
            return wording.placeholder_included(count, values.name, end)
    return None


def placeholder_included(total: Total) -> Iterator[Concern]:
    if found := placeholders(total.values):
        yield total.concern(found)


def units_mixed(total: Total) -> Iterator[Concern]:
    """Find mixed units in a total of amounts that are still as they were loaded."""
    values, groups = total.values, total.groups
    for root in () if total.is_of_flags else row_links.ancestry([total.rows]):
        if not (table := tables.table_of(root)) or not has_column(table.frame, values.name):
            continue
        unit = unit_column(values.name, table.frame.columns)
        if unit and (held := _units_of(total, root, table.frame[[values.name, unit]])) is not None:
            units, real = held
            if found := mixed(values.name, units, None if groups is None else groups[real]):
                yield Concern(Operation("total", len(values), total.rows_out), found)
            return


def _units_of(total: Total, root: Rows, loaded: pd.DataFrame) -> tuple[pd.Series[Any], Any] | None:
    """The unit of each row that came from `loaded`, and which rows those are.

    `loaded` has the amounts and their units. None if the total's values are no longer those amounts.
    """
    real: Any = slice(None)
    if total.rows is not root:
        if (places := row_links.origins(total.rows, root)) is None:
            return None
        loaded = loaded.iloc[places[real := places >= 0]]
    stride = max(len(loaded) // _MOST_COMPARED, 1)
    is_same = same(loaded.iloc[::stride, 0], total.values.iloc[real].iloc[::stride])
    return (loaded.iloc[:, 1], real) if is_same else None


def _is_far(values: pd.Series[Any], end: float, sign: int) -> bool:
    return not ((sign * values >= sign * end / 10) & (values != end)).any()
