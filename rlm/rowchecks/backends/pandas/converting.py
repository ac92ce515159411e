"""Operations that give each row a new value."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from contextfields.column_names import is_amount, is_rate
from rlm.rowchecks import wording
from rlm.rowchecks.calls import Call
from rlm.rowchecks.checks import conversion, filters, keys, spelling
from rlm.rowchecks.checks.series import as_mask
from rlm.rowchecks.checks.subjects import Conversion
from rlm.rowchecks.checks.table import concerns_about
from rlm.rowchecks.lineage import doubts, row_links
from rlm.rowchecks.traces import (
    Concern,
    Fact,
    Facts,
    Mark,
    Operation,
    Rows,
    Side,
    TracedValue,
    Used,
    concerns_in,
    has_mark,
)

CONVERSIONS = (
    "astype", "to_numeric", "to_datetime", "to_timedelta", "apply", "floor", "trunc", "fix", "floordiv",
)  # fmt: skip
_SUMS = ("add", "sub", "radd", "rsub", "subtract")
_PRODUCTS, _QUOTIENTS = ("mul", "multiply"), ("div", "truediv", "divide")
ARITHMETIC = (*_SUMS, *_PRODUCTS, *_QUOTIENTS)
FILLS = (
    "fillna", "combine_first", "where", "mask", "select", "ffill", "bfill", "interpolate", "update",
    "nan_to_num",
)  # fmt: skip


def converted(call: Call, facts: Facts, rows: Rows) -> Facts:
    """The rule for one of CONVERSIONS."""
    return facts if call.receiver.via else checked(call, facts, rows)


def checked(call: Call, facts: Facts, rows: Rows) -> Facts:
    """Add what the checks find in a change of each value."""
    before, after = call.receiver.value, call.result
    operation = Operation("conversion", len(before), len(after))
    return facts | concerns_about(Conversion(call.name, operation, rows, call, before, after))


def mapped(call: Call, facts: Facts, rows: Rows) -> Facts:
    """The rule for `map`, which looks values up in a table or applies a function."""
    table = call.argument(0, "func", "arg")
    if table and isinstance(table.value, Mapping | pd.Series):
        return facts | looked_up(call, table, rows)
    return converted(replace(call, name="apply"), facts, rows)


def looked_up(call: Call, table: TracedValue, rows: Rows) -> Facts:
    """The facts of `keys.map(table)`."""
    wanted, result = call.receiver.value, call.result
    known = pd.Index(list(table.value)) if isinstance(table.value, Mapping) else table.value.index
    operation = Operation("lookup", len(wanted), int(result.count()))
    found: set[Fact] = {Mark("looked up"), operation}
    if result.hasnans and known.nlevels == 1:
        misses = filters.members(wanted, as_mask(result.isna() & ~wanted.isin(known)), pd.Series(known))
        found.update(doubts.about(operation, problem, rows, lost) for problem, lost in misses)
    is_conversion = types.is_numeric_dtype(result) and table.is_literal and not concerns_in(found)
    if is_conversion and (lost := conversion.nulled(wanted, result)) is not None:
        problem = wording.lookup_has_no_entry(lost.sum(), wanted.name, spelling.some(wanted[lost]))
        found.add(doubts.about(operation, problem, rows, lost, latent=True))
    if table.trace.rows and known.nlevels == 1:
        positions = row_links.compact(known.get_indexer(wanted))
        matched = np.flatnonzero(row_links.mask_of(positions, len(known)))
        found.add(Used(row_links.chosen(table.trace.rows, matched, "unmatched")))
        name = table.value.name
        if is_amount(name) and not is_rate(name) and len(matched) < (positions >= 0).sum():
            cause = wording.values_repeated(len(matched), name, operation.rows_out)
            found.add(Side(operation, rows, positions, cause, column=str(name)))
    return frozenset(found)


def calculated(call: Call, facts: Facts, rows: Rows) -> Facts:
    operands = [
        operand for operand in (call.receiver, *call.args[:1]) if isinstance(operand.value, pd.Series)
    ]
    facts -= set(_shared_out(call, rows))
    if len(operands) < 2:
        return facts
    is_sum = call.name in _SUMS
    facts -= {side for pair in (operands, operands[::-1]) for side in _absorbed(call.name, *pair)}
    is_misaligned = not operands[0].value.index.equals(operands[1].value.index)
    if not call.result.hasnans or not all(types.is_numeric_dtype(operand.value) for operand in operands):
        return facts
    if not (is_sum or is_misaligned or has_mark(facts, "looked up")) or concerns_in(facts, "keys", "lost"):
        return facts
    return facts | frozenset(_skipped(call, operands, rows, is_misaligned=is_misaligned))


def filled(facts: Facts, result: Any, rows: Rows, *, by_literal: bool) -> Facts:
    """The facts that are left after nulls were filled.

    A zero is no cure for a lost value, and no constant is a cure for a lost match.
    """
    if not concerns_in(facts) or np.ndim(result) != 1:
        return facts
    values = pd.Series(result)
    null = as_mask(values.isna())
    facts -= {concern for concern in concerns_in(facts, "spelling") if _is_respelt(concern, values, rows)}
    facts = doubts.narrowed(facts, rows, null, "skipped", *(() if by_literal else ("keys",)))
    return doubts.narrowed(facts, rows, null | as_mask(values == 0), "lost")


def _is_respelt(concern: Concern, values: pd.Series[Any], rows: Rows) -> bool:
    """The test chose rows to rewrite, and those that it missed keep their own spelling."""
    missed = doubts.marked(concern, rows) if concern.spellings else None
    return missed is not None and bool(values[missed].isin(concern.spellings).all())


def _absorbed(name: str, repeated: TracedValue, other: TracedValue) -> Iterator[Side]:
    """Find repeated values that are rightly used once for each row, as a price is for a quantity."""
    is_limit = any(
        isinstance(fact, Mark) and (fact.kind, fact.column) == ("limit", str(repeated.value.name))
        for fact in repeated.trace.facts
    )
    if name in (*_PRODUCTS, *_QUOTIENTS) or is_limit or not is_amount(repeated.value.name):
        own = repeated.trace.values - other.trace.values
        yield from (side for side in own if isinstance(side, Side) and not side.suspect)


def _shared_out(call: Call, rows: Rows) -> Iterator[Side]:
    """Find repeated amounts that are divided among their copies, and so are whole again in a sum."""
    if not call.args or call.name not in (*_PRODUCTS, *_QUOTIENTS):
        return
    pairs = [(call.receiver, call.args[0])]
    if call.name in _PRODUCTS:
        pairs.append((call.args[0], call.receiver))
    for amount, other in pairs:
        for side in (fact for fact in amount.trace.values - other.trace.values if isinstance(fact, Side)):
            is_shareable = side.suspect or not isinstance(other.value, pd.Series)
            if is_shareable and (places := row_links.origins(rows, side.rows)) is not None:
                factors = pd.Series(other.value, call.result.index, float)
                shares = factors if call.name in _PRODUCTS else 1 / factors
                if keys.are_shares(shares.groupby(side.positions[places]).sum(min_count=1).dropna()):
                    yield side


def _skipped(
    call: Call, operands: list[TracedValue], rows: Rows, *, is_misaligned: bool
) -> Iterator[Concern]:
    left, right = operands[0].value.align(operands[1].value)
    if len(left) != len(call.result):
        return
    ours, theirs = (side.to_numpy(float, na_value=np.nan) for side in (left, right))
    which = as_mask(call.result.isna()) & (np.abs(np.where(np.isnan(ours), theirs, ours)) > 0)
    which &= np.isnan(ours) != np.isnan(theirs)
    if which.any():
        operation = Operation("arithmetic", len(operands[0].value), len(call.result))
        found = wording.arithmetic_gave_null(which.sum(), left.name, right.name, is_misaligned)
        null = left if np.isnan(ours[which]).any() else right
        yield doubts.about(operation, found, rows, which, latent=True, column=str(null.name))
