"""The checks on pandas operations. Those on queries are listed in `backends/sql/rules.py`."""

import functools
import pkgutil
from collections.abc import Callable, Iterable
from typing import Any

from rlm.rowchecks.checks.subjects import (
    Comparison,
    Conversion,
    Grouping,
    InputTable,
    Join,
    Selection,
    Subject,
    Total,
)
from rlm.rowchecks.traces import Concern

CHECKS: tuple[tuple[str, type[Subject], str], ...] = (
    # The check, as `file:function` in this folder; what it is shown; and for which methods, or "" for all.
    ("copies:in_input", InputTable, ""),
    ("keys:null_keys_paired", Join, ""),
    ("keys:keys_nearly_match", Join, ""),
    ("groups:null_keys_left_out", Grouping, ""),
    ("groups:spellings_grouped_apart", Grouping, ""),
    ("comparisons:bounds", Comparison, "lt le gt ge between"),
    ("comparisons:equality", Comparison, "eq ne"),
    ("comparisons:membership", Comparison, "isin"),
    ("comparisons:patterns", Comparison, "contains startswith endswith match fullmatch"),
    ("conversion:spellings_treated_differently", Conversion, "apply"),
    ("conversion:values_made_null", Conversion, "astype to_numeric to_datetime to_timedelta apply floordiv"),
    ("conversion:day_and_month_swapped", Conversion, "to_datetime"),
    ("conversion:amounts_truncated", Conversion, "astype apply floor trunc fix floordiv"),
    ("conversion:type_too_narrow", Conversion, "astype"),
    ("conversion:sign_stripped", Conversion, "replace strip lstrip"),
    ("order:sorted_as_text", Selection, "sort_values"),
    ("dropping:incomplete_rows", Selection, "dropna"),
    ("dropping:equal_amounts", Selection, "drop_duplicates"),
    ("dropping:other_amounts", Selection, "drop_duplicates"),
    ("units:units_mixed", Total, "sum mean"),
    ("empty_sums:sum_of_nothing", Total, "sum"),
    ("empty_sums:tested_no_rows", Total, "all any sum is_unique is_monotonic_increasing"),
    ("order:extreme_of_text", Total, "min max idxmin idxmax"),
    ("units:placeholder_included", Total, "sum mean min max std"),
    ("spelling:spellings_counted_apart", Total, "nunique"),
)


def concerns_about(subject: Subject) -> frozenset[Concern]:
    """Run the checks that apply to an operation."""
    kind: type = type(subject)
    checks = _checks_for(kind, subject.method)
    return frozenset(concern for check in checks for concern in check(subject))


@functools.cache
def _checks_for(kind: type, method: str) -> list[Callable[[Any], Iterable[Concern]]]:
    return [
        pkgutil.resolve_name(f"{__package__}.{check}")
        for check, subject, methods in CHECKS
        if subject is kind and (not methods or method in methods.split())
    ]
