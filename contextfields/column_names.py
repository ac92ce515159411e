"""What a column's name says of its values.

There are two strengths of evidence. An `is_` function asks what a column probably holds, which is enough to
choose a format or to run a row check: `Gross` and `Betrag` are both amounts. A `promises_` function is
strict, because loading changes values on its word: `Betrag` promises amounts, but `Gross` may hold a flag.
"""

import re
from collections.abc import Hashable, Iterable
from functools import lru_cache

_WORDS_FOR_AMOUNT = ("amount", "amt", "betrag", "umsatz", "montant", "importe", "bedrag", "belopp", "beløp")
_WORDS_FOR_CURRENCY = ("currency", "ccy", "währung", "devise", "moneda")
_AMOUNTS = {
    *_WORDS_FOR_AMOUNT, "total", "sum", "gross", "net", "price", "cost", "value", "revenue", "sales", "spend",
    "paid", "pay", "payment", "salary", "wage", "fee", "tax", "vat", "balance", "debit", "credit", "budget",
    "refund", "profit", "margin", "discount", "cents", "pence", "usd", "eur", "gbp", "charge", "freight",
    "award", "awarded", "invoiced", "billed", "claimed", "spent", "income", "expense", "bonus", "rent",
    "book",
}  # fmt: skip
_RATES = {"price", "rate", "unit", "per", "each", "factor", "pct", "percent", "share", "fx", "weight"}
_LABELS = {
    "id", "no", "code", "key", "ref", "sku", "zip", "account", "phone", "number", "name", "type", "date",
}  # fmt: skip
_NUMBERED_THINGS = {
    "year", "yr", "fy", "period", "month", "quarter", "week", "invoice", "order", "po", "voucher", "cheque",
    "transaction", "reference", "num", "nr", "line", "index", "postcode", "iban", "serial", "centre",
    "center", "element",
}  # fmt: skip
_COUNTS = {"count", "qty", "quantity", "n", "row", "size", "hours", "units"}
_CONVERTED = {"base", "home", "reporting", "functional", "converted", "usd", "eur", "gbp", "euro", "dollar"}
_UNCONVERTED = {"original", "orig", "foreign", "local"}

_WORD = re.compile(r"[A-ZÀ-ÖØ-Þ]?[a-zß-öø-ÿ]+|[A-ZÀ-ÖØ-Þ]+(?![a-zß-öø-ÿ])")
_AMOUNT_NAME = re.compile(rf"(^| )({'|'.join(_WORDS_FOR_AMOUNT)})( \w{{3}})?$")
_CURRENCY_NAME = re.compile(rf"(^| )({'|'.join(_WORDS_FOR_CURRENCY)})( code)?$")
_DATE_NAME = re.compile(r"(^| )(dates?|fecha|dt|dob)( |$)|datum")
_IDENTIFIER_NAME = re.compile(
    r"(^| )(id|code|ref|reference|version|sku|zip|postcode|phone|tel|iban|number|no|nr|account|invoice)$"
    r"|nummer$"
)
_BALANCE_NAME = re.compile(r"\b(balance|bal|saldo|solde|running|cumulative)\b")


def is_amount(name: object) -> bool:
    """Whether it holds money, as `gross` and `account_amount` do and `payment_id` does not."""
    if _last_word(name) in _WORDS_FOR_AMOUNT:
        return True
    return not words(name).isdisjoint(_AMOUNTS) and not is_label(name)


def is_additive(name: object) -> bool:
    """Whether its values are usually added up, as amounts and quantities are."""
    return not is_rate(name) and (is_amount(name) or not words(name).isdisjoint({"qty", "quantity", "hours"}))


def is_rate(name: object) -> bool:
    """Whether it holds prices or rates, which rightly count once for each row that looks them up."""
    return not words(name).isdisjoint(_RATES)


def is_label(name: object) -> bool:
    """Whether it holds names, codes or dates, which tell rows apart and measure nothing."""
    return not words(name).isdisjoint(_LABELS)


def is_count(name: object) -> bool:
    return not words(name).isdisjoint(_COUNTS) or bool(re.match(r"(?i)(number|no\.?)[ _]of[ _]", str(name)))


def is_identifier(name: object) -> bool:
    """Whether its whole numbers name something, as in `invoice` but not in `invoice_total`."""
    if is_count(name):
        return False
    name = re.split(r"[ _]with[ _]", str(name))[0]
    last = _last_word(name)
    return last not in _AMOUNTS and (is_label(name) or last in _NUMBERED_THINGS)


def unit_column(amount: Hashable, columns: Iterable[Hashable]) -> Hashable | None:
    """The column that gives the unit or the currency of the column `amount`, if there is clearly one."""
    names, own = {name: words(name) for name in columns}, words(amount)
    for name, held in names.items():
        adds_unit = held > own and held - own in ({"unit"}, {"unit", "units"}, {"uom"})
        if own and adds_unit and not is_amount(name):
            return name
    found = [name for name, held in names.items() if not held.isdisjoint(_WORDS_FOR_CURRENCY)]
    is_clear = len(found) == 1 and not any(held & _UNCONVERTED for held in names.values())
    return found[0] if is_clear and is_amount(amount) and not own & _CONVERTED else None


def promises_amounts(name: str) -> bool:
    return bool(_AMOUNT_NAME.search(_phrase(name)))


def promises_balances(name: str) -> bool:
    return bool(_BALANCE_NAME.search(_phrase(name)))


def promises_currencies(name: str) -> bool:
    return bool(_CURRENCY_NAME.search(_phrase(name)))


def promises_dates(name: str) -> bool:
    phrase = _phrase(name)
    return bool(_DATE_NAME.search(phrase)) and "to date" not in phrase


def promises_ids(name: str) -> bool:
    phrase = _phrase(name)
    return bool(_IDENTIFIER_NAME.search(phrase)) and not re.search(
        r"\b(amount|total|per|value|sum)\b", phrase
    )


def words(name: object) -> set[str]:
    """The words of a name in lower case, each also without a plural's s."""
    found = {word.lower() for word in _WORD.findall(str(name))}
    return found | {word.removesuffix("s") for word in found}


def _last_word(name: object) -> str:
    found = _WORD.findall(str(name))
    return found[-1].lower() if found else ""


@lru_cache(maxsize=4096)
def _phrase(name: str) -> str:
    """The name in lower case, with single spaces between its words. Unlike `words`, it keeps digits."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()
