"""How figures and columns are worded in a concern."""

from typing import Any

from contextfields.column_names import is_amount
from contextfields.support.kinds import holds_numbers


def figure(number: float) -> str:
    return f"{number:,.2f}".removesuffix(".00")


def money_in(table: Any, which: Any) -> str:
    """Words for the first amount that these rows of a frame or a Series hold."""
    for name, values in table.items() if table.ndim == 2 else [(table.name, table)]:
        if holds_numbers(values.dtype) and is_amount(name) and values[which].notna().any():
            return f", holding {figure(float(values[which].sum()))} of {named(name)}"
    return ""


def named(name: object, otherwise: str = "the values") -> str:
    return otherwise if name is None or name == "" else f"`{name}`"
