"""Has summaries worded as earlier releases worded them, since their calls to child agents hash that text."""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class SummaryRules:
    """The ways in which summaries have changed. The defaults are today's.

    Attributes:
        sample_rows: Show a few whole rows of each table.
        strict_joins: Suggest a join only on columns that look like keys.
        tuple_comma: Write a tuple of one item as `(1,)`, and not as `(1)`.
    """

    sample_rows: bool = True
    strict_joins: bool = True
    tuple_comma: bool = True


COMMIT_4C86770 = SummaryRules(sample_rows=False, strict_joins=False, tuple_comma=False)
COMMIT_79DAC95 = SummaryRules(tuple_comma=False)

summary_rules: ContextVar[SummaryRules] = ContextVar("summary_rules", default=SummaryRules())  # noqa: B039
