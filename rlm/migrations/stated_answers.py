"""Gives an answer as the exports of commit 4c86770 stated it, so that they still verify."""

from typing import Any

from contextfields.support.kinds import is_frame


def without_numeric_row_labels(answer: Any) -> Any:
    """The answer, less a table's row labels if they are unnamed whole numbers, such as years."""
    if is_frame(answer) and not any(answer.index.names) and answer.index.dtype.kind in "iu":
        return answer.reset_index(drop=True)
    return answer
