"""The built-in skills, each in a folder of its own, and the helpers that their scripts share.

A journal or an export holds the source of each script that its run loaded, and that source imports these
names from here. So none may be removed or renamed, or give another result than it did.
"""

from rlm.skills.columns import (
    UNITS_IN_ONE,
    amounts_in_units,
    column_of,
    day_numbers,
    from_units,
    reference_words,
    require_numbers,
    text_of,
    to_units,
)

__all__ = [
    "UNITS_IN_ONE",
    "amounts_in_units",
    "column_of",
    "day_numbers",
    "from_units",
    "reference_words",
    "require_numbers",
    "text_of",
    "to_units",
]
