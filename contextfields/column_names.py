"""What a column's name says of its values."""

import re

_AMOUNTS = {
    "amount", "amt", "total", "sum", "gross", "net", "price", "cost", "value", "revenue", "sales", "spend",
    "paid", "pay", "payment", "salary", "wage", "fee", "tax", "vat", "balance", "debit", "credit", "budget",
    "refund", "profit", "margin", "discount", "cents", "pence", "usd", "eur", "gbp", "charge", "freight",
    "award", "awarded", "invoiced", "billed", "claimed", "spent", "income", "expense", "bonus", "rent",
    "book",
}  # fmt: skip
_RATES = {"price", "rate", "unit", "per", "each", "factor", "pct", "percent", "share", "fx", "weight"}
_LABELS = {
    "id", "no", "code", "key", "ref", "sku", "zip", "account", "phone", "number", "name", "type", "date",
}  # fmt: skip
_THINGS = {
    "year", "yr", "fy", "period", "month", "quarter", "week", "invoice", "order", "po", "voucher", "cheque",
    "transaction", "reference", "num", "nr", "line", "index", "postcode", "iban", "serial", "centre",
    "center", "element",
}  # fmt: skip
_COUNTS = {"count", "qty", "quantity", "n", "row", "size", "hours", "units"}


def is_amount(name: object) -> bool:
    return not words(name).isdisjoint(_AMOUNTS) and not is_label(name)


def is_additive(name: object) -> bool:
    return not is_rate(name) and (is_amount(name) or not words(name).isdisjoint({"qty", "quantity", "hours"}))


def is_rate(name: object) -> bool:
    """It holds for each row that looks it up, so adding it up once for each of them is right."""
    return not words(name).isdisjoint(_RATES)


def is_label(name: object) -> bool:
    return not words(name).isdisjoint(_LABELS)


def is_count(name: object) -> bool:
    return not words(name).isdisjoint(_COUNTS) or bool(re.match(r"(?i)(number|no\.?)[ _]of[ _]", str(name)))


def is_identifier(name: object) -> bool:
    """Its whole numbers name something, as those of `invoice` do and those of `invoice_total` do not."""
    if is_count(name):
        return False
    name = re.split(r"[ _]with[ _]", str(name))[0]
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name))
    if parts and parts[-1].lower() in _AMOUNTS:
        return False
    return is_label(name) or any(part.lower() in _THINGS for part in parts[-1:])


def words(name: object) -> set[str]:
    found = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name))}
    return found | {word.removesuffix("s") for word in found}
