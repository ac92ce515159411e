"""Whether a table's row labels say something, or are only the places that its rows had."""

from typing import Any

from contextfields.column_names import is_identifier
from contextfields.support.kinds import holds_numbers
from rlm.presentation.figures import Column


def has_labels(table: Any) -> bool:
    """Whether a table's index is worth showing.

    Unnamed whole numbers are, if they are years or if nothing else tells the rows apart.
    """
    index = table.index
    if any(index.names) or index.dtype.kind not in "iu":
        return True
    if sorted(index.dropna()[:1000]) == list(range(min(len(index), 1000))) or index.hasnans:
        return False
    if len(index) > 1 and index.is_unique and index.min() >= 1900 and index.max() <= 2100:
        return True
    kinds = table.dtypes.items() if table.ndim == 2 else [(table.name, table.dtype)]
    return index.is_unique and all(holds_numbers(kind) and not is_identifier(name) for name, kind in kinds)


def names_of(index: Any) -> list[str]:
    return ["" if name is None else str(name) for name in index.names]


def heading_of(label: object) -> str:
    """The heading of a column, whose label may have several levels."""
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(Column("id", [part]).texts[0] for part in parts if part != "")
