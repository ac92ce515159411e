"""What a column's name says of its values, and how figures are worded."""

import re
from typing import Any

_AMOUNTS = {
    "amount", "amt", "total", "sum", "gross", "net", "price", "cost", "value", "revenue", "sales", "spend",
    "paid", "pay", "payment", "salary", "wage", "fee", "tax", "vat", "balance", "debit", "credit", "budget",
    "refund", "profit", "margin", "discount", "cents", "pence", "usd", "eur", "gbp", "charge", "freight",
    "award", "awarded", "invoiced", "billed", "claimed", "spent", "income", "expense", "bonus", "rent",
}  # fmt: skip
_RATES = {"price", "rate", "unit", "per", "each", "factor", "pct", "percent", "share", "fx", "weight"}
_LABELS = {
    "id",
    "no",
    "code",
    "key",
    "ref",
    "sku",
    "zip",
    "account",
    "phone",
    "number",
    "name",
    "type",
    "date",
}


def is_amount(name: object) -> bool:
    return not words(name).isdisjoint(_AMOUNTS) and not is_label(name)


def is_additive(name: object) -> bool:
    return not is_rate(name) and (is_amount(name) or not words(name).isdisjoint({"qty", "quantity", "hours"}))


def is_rate(name: object) -> bool:
    """It holds for each row that looks it up, so adding it up once for each of them is right."""
    return not words(name).isdisjoint(_RATES)


def is_label(name: object) -> bool:
    return not words(name).isdisjoint(_LABELS)


def figure(number: float) -> str:
    return f"{number:,.2f}".removesuffix(".00")


def money_in(table: Any, which: Any) -> str:
    """Words for the first amount that these rows of a frame or a Series hold."""
    for name, values in table.items() if table.ndim == 2 else [(table.name, table)]:
        if values.dtype.kind in "iuf" and is_amount(name) and values[which].notna().any():
            return f", holding {figure(float(values[which].sum()))} of {named(name)}"
    return ""


def named(name: object, otherwise: str = "the values") -> str:
    return otherwise if name is None or name == "" else f"`{name}`"


def words(name: object) -> set[str]:
    found = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name))}
    return found | {word.removesuffix("s") for word in found}
