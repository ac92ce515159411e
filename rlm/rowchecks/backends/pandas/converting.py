"""Operations that give each row a new value."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from contextfields.column_names import is_amount, is_rate
from contextfields.notes import quoted
from contextfields.support.shape import counted
from rlm.rowchecks.backends.pandas.columns import as_mask
from rlm.rowchecks.checks import conversion, keys, order, spelling
from rlm.rowchecks.checks.amounts import figure, named
from rlm.rowchecks.lineage import doubts, row_links
from rlm.rowchecks.tracing.calls import Call
from rlm.rowchecks.tracing.traces import (
    NO_FACTS,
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


def converted(call: Call, before: pd.Series[Any], after: pd.Series[Any], rows: Rows) -> Facts:
    operation, name = Operation("conversion", len(before), len(after)), named(before.name)

    def concern(text: str, which: Any, kind: Any = "other", **more: Any) -> Facts:
        shown = spelling.some(before[which])
        text = text.replace("{}", f"{counted(int(which.sum()), 'value')} of {name}") + f", such as {shown}"
        return frozenset({doubts.about(operation, kind, text, rows, which, column=str(before.name), **more)})

    found = NO_FACTS
    function = getattr(call.option(0, "func"), "__name__", "") if call.name == "apply" else call.name
    is_parsed = function in CONVERSIONS or (order.meaning(before) and not spelling.is_text(after))
    if is_parsed and (lost := conversion.nulled(before, after)) is not None:
        found |= concern("made {} null", lost, "lost")
    if call.name == "to_datetime" and (swapped := conversion.swapped(before, after)) is not None:
        found |= concern("swapped the day and the month in {}", swapped)
    if _cuts(call, after) and (cut := conversion.cut(before, after)):
        text = (
            f"took {figure(cut[1])} off the column's total: it cut {{}} to whole numbers instead of rounding"
        )
        is_clear = is_amount(before.name) or conversion.is_float_error(before)
        if is_clear or call.name == "astype":
            found |= concern(text, cut[0], "cut", latent=not is_clear)
    if call.name == "astype" and (lossy := _lossy(before, after)):
        found |= concern(*lossy)
    return found


def stripped(call: Call, rows: Rows) -> Facts:
    before = call.receiver.value
    if (which := conversion.unsigned(before, call.result)) is None:
        return NO_FACTS
    text = f"took the sign off {counted(int(which.sum()), 'negative value')} of {named(before.name)}"
    operation = Operation("conversion", len(before), len(before))
    return frozenset(
        {doubts.about(operation, "other", f"{text}, such as {quoted(before[which].iloc[0])}", rows, which)}
    )


def looked_up(call: Call, table: TracedValue, rows: Rows) -> Facts:
    """`keys.map(table)`."""
    wanted, result = call.receiver.value, call.result
    known = pd.Index(list(table.value)) if isinstance(table.value, Mapping) else table.value.index
    operation = Operation("lookup", len(wanted), int(result.count()))
    found: set[Fact] = {Mark("looked up"), operation}
    if result.hasnans and known.nlevels == 1 and keys.may_miss([wanted], [pd.Series(known)]):
        lost = as_mask(result.isna() & ~wanted.isin(known))
        if misses := keys.near_misses([wanted[lost]], [pd.Series(known)]):
            lost = np.array(lost)
            lost[lost] = misses.found
            found.add(doubts.about(operation, "keys", misses.told(int(lost.sum()), ""), rows, lost))
    is_conversion = types.is_numeric_dtype(result) and table.is_literal and not concerns_in(found)
    if is_conversion and (lost := conversion.nulled(wanted, result)) is not None:
        text = f"made {counted(int(lost.sum()), 'value')} of {named(wanted.name)} null, having no entry for"
        found.add(
            doubts.about(
                operation, "skipped", f"{text} {spelling.some(wanted[lost])}", rows, lost, latent=True
            )
        )
    if table.trace.rows and known.nlevels == 1:
        positions = row_links.compact(known.get_indexer(wanted))
        matched = np.flatnonzero(row_links.mask_of(positions, len(known)))
        found.add(Used(row_links.chosen(table.trace.rows, matched, "unmatched")))
        name = table.value.name
        if is_amount(name) and not is_rate(name) and len(matched) < (positions >= 0).sum():
            cause = f"gave {counted(len(matched), 'value')} of {named(name)} to {operation.rows_out:,} rows"
            found.add(Side(operation, rows, positions, cause, column=str(name)))
    return frozenset(found)


def calculated(call: Call, facts: Facts, rows: Rows) -> Facts:
    operands = [one for one in (call.receiver, *call.args[:1]) if isinstance(one.value, pd.Series)]
    facts -= set(_shared_out(call, rows))
    if len(operands) < 2:
        return facts
    is_sum = call.name in _SUMS
    facts -= {side for pair in (operands, operands[::-1]) for side in _absorbed(call.name, *pair)}
    is_misaligned = not operands[0].value.index.equals(operands[1].value.index)
    if not call.result.hasnans or not all(types.is_numeric_dtype(one.value) for one in operands):
        return facts
    if not (is_sum or is_misaligned or has_mark(facts, "looked up")) or concerns_in(facts, "keys", "lost"):
        return facts
    return facts | frozenset(_skipped(call, operands, rows, is_misaligned=is_misaligned))


def filled(facts: Facts, result: Any, rows: Rows, *, by_literal: bool) -> Facts:
    """A zero is no cure for a value that was lost, and no constant is for a match that was."""
    if not concerns_in(facts) or np.ndim(result) != 1:
        return facts
    values = pd.Series(result)
    null = as_mask(values.isna())
    facts -= {one for one in concerns_in(facts, "spelling") if _is_respelt(one, values, rows)}
    facts = doubts.narrowed(facts, rows, null, "skipped", *(() if by_literal else ("keys",)))
    return doubts.narrowed(facts, rows, null | as_mask(values == 0), "lost")


def _is_respelt(concern: Concern, values: pd.Series[Any], rows: Rows) -> bool:
    """The test chose rows to rewrite, and those that it missed keep their own spelling."""
    missed = doubts.marked(concern, rows) if concern.spellings else None
    return missed is not None and bool(values[missed].isin(concern.spellings).all())


def _cuts(call: Call, after: pd.Series[Any]) -> bool:
    if call.name == "floordiv":
        return call.args[0].is_literal and call.args[0].value == 1
    if call.name == "apply":
        return getattr(call.option(0, "func"), "__name__", "") in ("int", "floor", "trunc")
    return types.is_integer_dtype(after) if call.name == "astype" else call.name in ("floor", "trunc", "fix")


def _lossy(before: pd.Series[Any], after: pd.Series[Any]) -> tuple[str, Any] | None:
    text, which = "", None
    if types.is_bool_dtype(after) and spelling.is_text(before):
        text, which = "made {} true, as any text is", conversion.denials(before)
    elif str(after.dtype).lower() in ("float32", "float16") and types.is_numeric_dtype(before):
        text, which = "has too few digits for {}", conversion.blurred(before, after)
    elif types.is_integer_dtype(before) and types.is_integer_dtype(after) and after.dtype.itemsize < 8:  # type: ignore[union-attr]
        text, which = "has too few digits for {}", conversion.overflowed(before, after)
    return None if which is None else (text, which)


def _absorbed(name: str, one: TracedValue, other: TracedValue) -> Iterator[Side]:
    """A repeated value is rightly used once for each row of another, as a price is for each quantity."""
    is_limit = any(
        isinstance(fact, Mark) and (fact.kind, fact.column) == ("limit", str(one.value.name))
        for fact in one.trace.facts
    )
    if name in (*_PRODUCTS, *_QUOTIENTS) or is_limit or not is_amount(one.value.name):
        own = one.trace.values - other.trace.values
        yield from (side for side in own if isinstance(side, Side) and not side.suspect)


def _shared_out(call: Call, rows: Rows) -> Iterator[Side]:
    """A repeated amount that is divided among its copies is whole again in a sum."""
    pairs = [(call.receiver, call.args[0]), (call.args[0], call.receiver)] if call.args else []
    for amount, other in pairs if call.name in _PRODUCTS else pairs[: call.name in _QUOTIENTS]:
        for side in (one for one in amount.trace.values - other.trace.values if isinstance(one, Side)):
            is_shareable = side.suspect or not isinstance(other.value, pd.Series)
            if is_shareable and (places := row_links.origins(rows, side.rows)) is not None:
                factors = pd.Series(other.value, call.result.index, float)
                shares = factors if call.name in _PRODUCTS else 1 / factors
                totals = shares.groupby(side.positions[places]).sum(min_count=1).dropna()
                yield from [side] if keys.are_shares(totals) else []


def _skipped(
    call: Call, operands: list[TracedValue], rows: Rows, *, is_misaligned: bool
) -> Iterator[Concern]:
    left, right = operands[0].value.align(operands[1].value)
    if len(left) != len(call.result):
        return
    ours, theirs = (one.to_numpy(float, na_value=np.nan) for one in (left, right))
    which = as_mask(call.result.isna()) & (np.abs(np.where(np.isnan(ours), theirs, ours)) > 0)
    which &= np.isnan(ours) != np.isnan(theirs)
    if which.any():
        operation = Operation("arithmetic", len(operands[0].value), len(call.result))
        names = f"{named(left.name)} and {named(right.name)}"
        if None in (left.name, right.name) or left.name == right.name:
            names = "its two operands"
        why = f"the labels of {names} differ" if is_misaligned else f"one of {names} is null"
        text = f"gave null in {counted(int(which.sum()), 'row')}, where {why}, and a sum then skipped them"
        null = left if np.isnan(ours[which]).any() else right
        yield doubts.about(operation, "skipped", text, rows, which, latent=True, column=str(null.name))
