"""Every problem that the built-in checks can find, each with its fields and its sentence.

A sentence goes on from its operation: "the merge in step 3" + "paired 2 rows of …". A parameter called
`table` is already in words, such as "`payments`" or "the left table".
"""

from collections.abc import Sequence
from pathlib import Path

from contextfields.notes import at_lines, quoted
from contextfields.support.shape import counted
from rlm.rowchecks.findings import Column, Finding, Values, examples, figure, finding, named


def _rows(count: int) -> str:
    return counted(count, "row")


def _values_of(count: int, column: Column) -> str:
    return f"{counted(count, 'value')} of {named(column)}"


# Clauses that end other sentences.


@finding()
def holding(total: float, amount: Column) -> str:
    return f", holding {figure(total)} of {named(amount)}"


@finding()
def see_lines(file: str, lines: Sequence[int], has_more: bool) -> str:
    return f" (see {Path(file).name}, {at_lines(lines)}{' and more' if has_more else ''})"


@finding()
def among_sums(sums: int) -> str:
    return f" in one of {sums} sums that are too large"


# Repeated rows. A cause is worded when the rows are repeated, and its effect when they are added up.


@finding("repeats")
def keys_repeated(keys: int, is_twice: bool, table: str, values: Values) -> str:
    often = "twice" if is_twice else "more than once"
    return f"{counted(keys, 'key')} {'is' if keys == 1 else 'are'} {often} in {table} ({examples(values)})"


@finding("repeats")
def some_key_repeated(table: str) -> str:
    return f"a key is in several rows of {table}"


@finding("repeats")
def rows_repeated(rows: int, table: str, rows_after: int, why: Finding | None) -> str:
    return f"turned {_rows(rows)} of {table} into {rows_after:,}" + (f", because {why}" if why else "")


@finding("repeats")
def values_repeated(values: int, column: Column, rows_after: int) -> str:
    return f"gave {_values_of(values, column)} to {rows_after:,} rows"


@finding("repeats")
def group_totals_repeated(how: str) -> str:
    return f"put each group's {how} on all of its rows"


@finding("repeats")
def sum_of_repeats(cause: Finding, column: Column, excess: float) -> str:
    return f"{cause}; the sum of {named(column)} {'rose' if excess > 0 else 'fell'} by {figure(abs(excess))}"


@finding("repeats")
def count_of_repeats(cause: Finding, excess: int) -> str:
    return f"{cause}; the count rose by {excess:,}"


@finding("repeats")
def average_of_repeats(cause: Finding, which: str, column: Column, got: float, right: float) -> str:
    """`which` is "the mean", "a median" or the like."""
    return f"{cause}; {which} of {named(column)} is {figure(got)}, and {figure(right)} with each row once"


@finding("twice")
def parts_overlap(rows: int) -> str:
    return f"has {_rows(rows)} twice, once from each of its parts"


@finding("twice", subject=None)
def input_has_copies(table: str, rows: int, key: Column, values: Values) -> str:
    twice = f"{table} has {_rows(rows)} twice, with the same {named(key)} ({examples(values)})"
    return f"{twice}, and a sum took in both"


# Joins and lookups.


@finding("keys")
def keys_nearly_match(rows: int, table: str, pair: Values, types: Sequence[str]) -> str:
    """`types` has "the number ", or the like, for each of the pair that is not text."""
    shown = " and ".join(kind + quoted(key) for kind, key in zip(types, pair, strict=True))
    whose = f"{_rows(rows)} of {table}" if table else _rows(rows)
    return f"found no match for {whose} whose key differs only in how it is written, such as {shown}"


@finding("keys")
def null_keys_paired(rows: int, table: str, other_rows: int, other_table: str) -> str:
    paired = f"paired {_rows(rows)} of {table} with {other_rows:,} of {other_table}"
    return f"{paired} only because their keys are null"


@finding(subject="a WHERE on {table}")
def left_join_undone(table: str, groups: int) -> str:
    return f"undid the LEFT JOIN, and so dropped {counted(groups, 'group')}"


@finding("skipped")
def lookup_has_no_entry(rows: int, column: Column, values: Values) -> str:
    return f"made {_values_of(rows, column)} null, having no entry for {examples(values)}"


# Groups.


@finding("null key")
def null_keys_left_out(rows: int, key: Column, is_binned: bool) -> str:
    return f"left out {_rows(rows)} {'in no bin of' if is_binned else 'with no'} {named(key, 'key')}"


@finding("split")
def spellings_grouped_apart(key: Column, values: Values) -> str:
    return f"kept spellings of one {named(key, 'key')} apart: {examples(values, 4)}"


@finding()
def pivot_averages(column: Column) -> str:
    return f"has no aggfunc, so it averages {named(column)} and adds nothing up"


# Filters.


@finding("spelling")
def spellings_missed(wanted: Values, column: Column, rows: int, missed: Values, held_as: str) -> str:
    """`held_as` is "text", "numbers" or "dates" where the column's type is not that of the wanted values."""
    written = f"{held_as}, {examples(missed)}" if held_as else examples(missed)
    return f"looked for {examples(wanted)} in {named(column)}, and missed {_rows(rows)} written as {written}"


@finding("spelling")
def other_case_missed(wanted: Values, column: Column, rows: int, missed: Values) -> str:
    sought = f"looked for {examples(wanted)} in {named(column)}"
    return f"{sought}, and missed {_rows(rows)} in another case, such as {examples(missed)}"


@finding("spelling")
def spellings_compared_unequal(rows: int, pair: Values) -> str:
    return (
        f"told apart two spellings of one value in {_rows(rows)}, such as {' and '.join(map(quoted, pair))}"
    )


@finding("spelling")
def spellings_treated_differently(column: Column, values: Values) -> str:
    return f"treated spellings of one {named(column, 'value')} differently: {examples(values, 4)}"


@finding("nothing")
def nothing_matched(wanted: Values, column: Column, held: Values) -> str:
    return f"found no {examples(wanted)} in {named(column)}, which holds {examples(held, 6)}"


@finding()
def nulls_fail_comparison(rows: int, column: Column) -> str:
    return f"dropped {_rows(rows)} whose {named(column)} is null, since no comparison with a null is true"


@finding()
def not_in_meets_null(rows: int) -> str:
    return f"lost {_rows(rows)} that it should keep, since NOT IN is never true of a list with a null"


# Order. `meaning` is "numbers" or "dates".


@finding("order")
def compared_as_text(column: Column, meaning: str, rows: int, values: Values) -> str:
    text = f"compared {named(column)} as text, though it holds {meaning}"
    return f"{text}, and so got {_rows(rows)} wrong, such as {examples(values)}"


@finding("order")
def extreme_of_text(column: Column, meaning: str) -> str:
    return f"compared {named(column)} as text, though it holds {meaning}"


@finding("sorted")
def sorted_as_text(column: Column, meaning: str) -> str:
    return f"put {named(column)} in the order of text, though it holds {meaning}"


@finding("order")
def day_cut_short(day: Values, column: Column, rows: int) -> str:
    """`day` is empty where each row has its own."""
    took = f"took {examples(day) or 'each day'} to end at 00:00"
    return f"{took}, though {named(column)} is later that day in {_rows(rows)}"


# Conversions.


@finding("lost")
def values_made_null(rows: int, column: Column, values: Values) -> str:
    return f"made {_values_of(rows, column)} null, such as {examples(values)}"


@finding()
def day_and_month_swapped(rows: int, column: Column, values: Values) -> str:
    return f"swapped the day and the month in {_values_of(rows, column)}, such as {examples(values)}"


@finding("cut")
def amounts_truncated(rows: int, column: Column, values: Values, loss: float) -> str:
    cut = f"it cut {_values_of(rows, column)} to whole numbers instead of rounding"
    return f"took {figure(loss)} off the column's total: {cut}, such as {examples(values)}"


@finding()
def amounts_truncated_in_query(rows: int, column: Column, loss: float) -> str:
    cut = f"cut {_values_of(rows, column)} to whole numbers instead of rounding"
    return f"{cut}, which took {figure(loss)} off their total"


@finding(subject="int()")
def figure_truncated(values: Values) -> str:
    return f"cut {examples(values)} to a whole number instead of rounding"


@finding()
def text_made_true(rows: int, column: Column, values: Values) -> str:
    return f"made {_values_of(rows, column)} true, as any text is, such as {examples(values)}"


@finding()
def too_few_digits(rows: int, column: Column, values: Values) -> str:
    return f"has too few digits for {_values_of(rows, column)}, such as {examples(values)}"


@finding()
def sign_stripped(rows: int, column: Column, values: Values) -> str:
    return (
        f"took the sign off {counted(rows, 'negative value')} of {named(column)}, such as {examples(values)}"
    )


@finding(subject="a lookup among floats")
def decimal_key_missed() -> str:
    return "passed over exact decimals (look up float(value))"


@finding(subject="a test for floats")
def decimals_turned_down() -> str:
    return "passed over exact decimals (test cells for numbers.Number, and columns with is_numeric_dtype)"


# Nulls that hide amounts.


@finding("skipped")
def arithmetic_gave_null(rows: int, left: Column, right: Column, is_misaligned: bool) -> str:
    names = (
        "its two operands" if None in (left, right) or left == right else f"{named(left)} and {named(right)}"
    )
    why = f"the labels of {names} differ" if is_misaligned else f"one of {names} is null"
    return f"gave null in {_rows(rows)}, where {why}, and a sum then skipped them"


@finding("skipped")
def update_gave_null(rows: int, column: Column, operand: Column) -> str:
    where = f"where {named(operand, 'the other operand')} is"
    return f"made {named(column)} null in {_rows(rows)}, {where}, and a sum then skipped them"


@finding("skipped")
def sum_skipped_nulls(rows: int, left: Column, right: Column) -> str:
    names = f"{named(left, 'a constant')} and {named(right, 'a constant')}"
    return f"skipped {_rows(rows)}, where one of {names} is null"


@finding("skipped")
def labels_differ(column: Column, rows: int) -> str:
    return f"lined {named(column)} up by labels that differ, which left {_rows(rows)} null"


@finding("no values")
def sum_of_nothing(column: Column, rows: int) -> str:
    return f"gave 0, because {named(column)} has no value in any of the {_rows(rows)}"


@finding("no values")
def group_sums_of_nothing(groups: int, column: Column, rows: int) -> str:
    gave = f"gave 0 for {counted(groups, 'group')}"
    return f"{gave}, because {named(column)} has no value in any of the {_rows(rows)}"


# Rows that are dropped before a sum.


@finding()
def incomplete_rows_dropped(rows: int, column: Column) -> str:
    return f"dropped {_rows(rows)} for a null in any column, such as {named(column)}"


@finding()
def equal_amounts_dropped(rows: int, column: Column) -> str:
    return f"dropped {_rows(rows)} only because another has the same {named(column)}"


@finding()
def other_amounts_dropped(rows: int, column: Column) -> str:
    return f"dropped {_rows(rows)} whose {named(column)} differs from that of the row that it kept"


@finding()
def union_dropped_rows(rows: int) -> str:
    return f"has no ALL, so it dropped {_rows(rows)} equal to another"


@finding()
def distinct_sum_dropped_rows(rows: int, column: Column) -> str:
    return f"left {_rows(rows)} out of SUM(DISTINCT), because another has the same {named(column)}"


# Totals.


@finding("units")
def units_mixed(amount: Column, unit: Column, units: Values) -> str:
    return f"added up {named(amount)} across values of {named(unit)}: {examples(units)}"


@finding("units")
def placeholder_included(rows: int, column: Column, placeholder: float) -> str:
    return f"took in {_rows(rows)} where {named(column)} is {placeholder:.0f}, a likely stand-in for none"


@finding("spelling")
def spellings_counted_apart(column: Column, values: Values) -> str:
    return f"counted spellings of one value apart in {named(column)}: {examples(values, 4)}"


@finding("vacuous")
def tested_no_rows() -> str:
    return "ran on no rows, so it could not fail"


# Work that is lost.


@finding()
def wrote_to_a_copy(column: Column) -> str:
    return f"wrote to a copy and not through `loc`, so {named(column, 'the table')} did not change"


@finding()
def dict_kept_last(column: Column, keys: int, values: Values) -> str:
    kept = f"kept only the last {named(column, 'value')} of {counted(keys, 'key')} with several"
    return f"{kept}, such as {examples(values)}"
