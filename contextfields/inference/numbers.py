"""Numbers as people write them.

A column of millions of amounts has only a few dozen *shapes* ("£9,999.99", "(999.99)"). Each shape is
understood once, in Python, and the values are then rewritten in bulk. So every value has a say in the
column's type, at little cost.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from contextfields.inference.grid import PIECE, TEXT, Integers, Mask, as_numpy, offsets, raw_bytes, repeated

_MOST_PLACES = 6
_CODES = (
    "AED|ARS|AUD|BDT|BGN|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|GHS|HKD|HUF|IDR|ILS|INR|ISK|JPY|KES|"
    "KRW|KWD|MAD|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|QAR|RMB|RON|RSD|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|"
    "VND|ZAR"
)
_OTHER_CODES = frozenset(
    {"BHD", "CNH", "DZD", "GBX", "GEL", "HRK", "JOD", "KZT", "LKR", "OMR", "TND", "TZS", "UGX", "XAF", "XOF"}
    | {"BTC", "ETH", "USDC", "USDT"}
)
# The last few are what a wrong encoding makes of a currency sign.
_SYMBOL = r"(?:US|AU|CA|NZ|HK|MX|[ACRS])?\$|[£€¥￥₹₩₽₺₪₫₦₱฿₴¢円元]|Â£|â‚¬|œ|[?\ufffd]"
_CURRENCY_WORD = rf"{_CODES}|[Kk]r\.?|Rs\.?|S?Fr\.|zł|Kč|Ft|lei|руб\.?|[Ee]uros?"
_SAME_CURRENCY = {
    spelling: code
    for code, spellings in {
        "GBP": ("£", "Â£", "œ"),
        "EUR": ("€", "â‚¬", "Euro", "Euros", "euro", "euros"),
        "CHF": ("Fr.", "SFr."),
        "INR": ("₹", "Rs", "Rs."),
        "USD": ("US$",),
        "kr": ("kr.", "Kr", "Kr."),
    }.items()
    for spelling in spellings
}
_MEASURE = (
    r"[kmµ]?g|[kcm]?m|m[²³]|m?[lL]|t|lbs?|oz|ft|mi|m?s|sec|min|h|hrs?|hours?|days?|years?|pcs|units?|"
    r"[kMG]?Wh?|[kKMGT]B|km/h|mph"
)
_MINUS = "-−–—‐‑"
_INVISIBLE = "\u200b\u200e\u200f\u202a-\u202e\ufeff"  # Direction marks, as in figures copied from a page.
_GROUPING = " \u00a0\u202f\u2009'’"
_NUMBER = re.compile(
    rf"""(?P<before>(?:[{_MINUS}+(\s{_INVISIBLE}]|'(?=-)|{_SYMBOL}|{_CURRENCY_WORD}|[CD][Rr]\s)*)
    (?P<core>[09](?:[09.,{_GROUPING}]*[09])?\.??|[.,][09]+)(?P<exponent>[eE][-+]?[09]{{1,3}})?
    (?P<no_cents>[.,/][{_MINUS}]{{1,2}})?
    (?P<after>(?:[{_MINUS}+)\s%‰{_INVISIBLE}]|{_SYMBOL}|{_CURRENCY_WORD}|°[CF]?|kg|km|\s(?:{_MEASURE})
        |[CD][Rr]\.?|[cd]r|\([CD][Rr]\)|(?<=,[09]{{2}})\s?[SH]$)*)
    """,
    re.VERBOSE,
)
_SIDE = re.compile(r"(?<![A-Za-z])((?i:[cd]r)\b|[SH]$)\.?")
_BRACKETED_SIDE = re.compile(r"\(([CD][Rr])\)")
_SIDES = {"CR": "CR", "DR": "DR", "H": "CR", "S": "DR"}  # Haben and Soll.
_PUNCTUATION = re.compile(rf"[{_MINUS}+()'\s{_INVISIBLE}]+")
_CURRENCY = re.compile(f"{_SYMBOL}|{_CURRENCY_WORD}")
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_LATER_ZERO = re.compile(r"(?<=[09.,])0")
_WIDE = dict(zip("０１２３４５６７８９．，－＋", "0123456789.,-+", strict=True))
_NARROW = str.maketrans(_WIDE)
_NINES = str.maketrans("12345678", "9" * 8)
_LONGEST = 80


def _convention(mark: str, other: str) -> re.Pattern[str]:
    # Groups of three, or the Indian 12,34,567. One kind of separator throughout.
    grouped = rf"9[09]{{0,2}}(?P<by>[{other}{_GROUPING}])(?:(?:[09]{{3}}(?P=by))*|(?:[09]{{2}},)+)[09]{{3}}"
    return re.compile(rf"(?:{grouped}|[09]*)(?:[{mark}](?P<fraction>[09]*))?")


_CONVENTIONS = {".": _convention(".", ","), ",": _convention(",", ".")}


@dataclass(frozen=True)
class Form:
    """What one shape of number means.

    Attributes:
        lead, tail: How many characters stand before and after the digits.
        places: For each decimal mark under which the shape is a number, its decimal places.
        grouping: The spaces or apostrophes between its digits.
        side: "CR", "DR" or "".
        padded: It has a leading zero, as identifiers do.
        scientific: It has an exponent or is infinite, so it has no fixed decimal places.
    """

    places: dict[str, int]
    lead: int = 0
    tail: int = 0
    digits: int = 0
    marks: str = ""
    grouping: str = ""
    sign: str = ""
    unit: str = ""
    side: str = ""
    plain_minus: bool = False
    padded: bool = False
    scientific: bool = False

    @property
    def ambiguous(self) -> bool:
        """Whether it is a number under either decimal mark but not the same one, like 1,234."""
        return bool(self.marks) and len(self.places) == 2

    @property
    def negative(self) -> bool:
        return self.sign not in ("", "+")

    @property
    def is_money(self) -> bool:
        return bool(self.side or _CURRENCY.fullmatch(self.unit))

    @property
    def currency(self) -> str:
        """The unit, under one name however it is spelled."""
        return _SAME_CURRENCY.get(self.unit, self.unit)

    def mark(self, preferred: str) -> str:
        return preferred if preferred in self.places else next(iter(self.places))


def currency_of(text: str) -> str | None:
    """The code of the currency that a cell names, if that is all it holds."""
    code = _SAME_CURRENCY.get(text, text).upper()
    return code if code in _OTHER_CODES or (_CURRENCY.fullmatch(code) and code not in "?\ufffd") else None


def shape_of(value: str) -> str:
    """A value's shape, in which each digit becomes 9 but a zero that starts a number stays."""
    return _LATER_ZERO.sub("9", value[: _LONGEST + 1].translate(_NARROW).translate(_NINES))


@lru_cache(maxsize=8192)
def form_of(shape: str, native: bool = False) -> Form | None:
    """The meaning of a shape, or None if it is no number."""
    if _INFINITY.fullmatch(shape):
        return Form({".": 0}, scientific=True)
    match = _NUMBER.fullmatch(shape) if len(shape) <= _LONGEST else None
    if match is None:
        return None
    before, core, after = match["before"], match["core"], _BRACKETED_SIDE.sub(r" \1 ", match["after"])
    no_cents = match["no_cents"] or ""
    readings = ((mark, _CONVENTIONS[mark].fullmatch(core)) for mark in ("." if native else ".,"))
    places = {mark: len(found["fraction"] or "") for mark, found in readings if found}
    marks = "".join(mark for mark in ".," if mark in core)
    if match["exponent"] and marks:
        places = {marks: len(core.partition(marks)[2])} if core.count(marks[0]) == len(marks) == 1 else {}
    if no_cents[:1] in _CONVENTIONS:  # In 50.- and 1.200,- the dash stands for the cents, and is no minus.
        places = {mark: 0 for mark in places if mark == no_cents[0] and mark not in core}
    sign = _sign(before, after)
    side = _SIDE.search(f"{before} {after}")
    units = _PUNCTUATION.sub(" ", _SIDE.sub("", f"{before} {after}")).split()
    is_code = not marks and (before.strip(_MINUS)[-1:].isalpha() or re.match(r"[A-Z]+-", before))  # CAD001
    if not places or sign is None or is_code or "?" in after or len(units) > 2:
        return None
    return Form(
        places,
        lead=len(before),
        tail=len(no_cents) + len(after),
        digits=sum(map(str.isdigit, core)),
        marks=marks,
        grouping="".join(sorted(set(core) & set(_GROUPING))),
        sign=sign,
        unit=max(units, key=len, default=""),
        side=_SIDES[side[1].upper()] if side else "",
        plain_minus=before == "-",
        padded=core[:2] in ("00", "09"),
        scientific=bool(match["exponent"]),
    )


def _sign(before: str, after: str) -> str | None:
    """How the sign is written: "", "+", "-", "trailing" or "brackets". None if it makes no sense."""
    front, back = (re.sub("[^-+()]", "", re.sub(f"[{_MINUS}]", "-", part)) for part in (before, after))
    return {
        ("", ""): "",
        ("+", ""): "+",
        ("", "+"): "+",
        ("-", ""): "-",
        ("", "-"): "trailing",
        ("(", ")"): "brackets",
        ("(-", ")"): "brackets",
    }.get((front, back))


@dataclass(frozen=True, eq=False)
class Shaped:
    """A column as its distinct shapes, and which of them each value has."""

    text: pa.Array
    shapes: list[str]
    forms: list[Form | None]
    codes: Integers

    @classmethod
    def of(cls, text: pa.Array, native: Mask | None = None) -> Shaped:
        text = _narrowed(text)
        shapes, codes = _digit_shapes(text) or _any_shapes(text)
        forms = [form_of(shape) for shape in shapes]
        if native is not None:
            codes = codes + native * len(shapes)
            shapes, forms = shapes * 2, forms + [form_of(shape, True) for shape in shapes]
        return cls(text, shapes, forms, codes)

    def canonical(self, decimal: str, negative_side: str = "CR") -> pa.Array:
        """Each value as "-1234.5", or null if it is no number."""
        edits: dict[_Edit | None, int] = {}
        per_shape = [
            edits.setdefault(_edit_for(form, decimal, negative_side) if form else None, len(edits))
            for form in self.forms
        ]
        if len(edits) <= 1:
            return _apply(next(iter(edits), None), self.text)
        groups = np.array(per_shape, np.int16)[self.codes]
        order = np.argsort(groups, kind="stable")
        rows = np.split(order, np.cumsum(np.bincount(groups, minlength=len(edits)))[:-1])
        parts = [_apply(edit, self.text.take(part)) for edit, part in zip(edits, rows, strict=True)]
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        return pa.concat_arrays(parts).take(back)

    def units(self) -> pa.Array:
        return pa.array([(form and form.unit) or None for form in self.forms], TEXT).take(self.codes)


def _narrowed(text: pa.Array) -> pa.Array:
    if raw_bytes(text).max(initial=0) >= 0xEF:  # The first byte of every full-width character.
        for wide, narrow in _WIDE.items():
            text = pc.replace_substring(text, wide, narrow)
    return text


def _digit_shapes(text: pa.Array) -> tuple[list[str], Integers] | None:
    """The shapes of a column of digits alone. Length and first digit give each, with no hashing."""
    data, bounds = raw_bytes(text), offsets(text)
    if not len(data) or data.min() < ord("0") or data.max() > ord("9"):
        return None
    lengths = np.diff(bounds)
    if lengths.max() > _LONGEST:
        return None
    starts_with_zero = data.take(bounds[:-1] - bounds[0], mode="clip") == ord("0")
    keys = lengths.astype(np.uint8) * np.uint8(2) + (starts_with_zero & (lengths > 0))
    found = np.flatnonzero(np.bincount(keys))
    codes = np.zeros(found[-1] + 1, np.int32)
    codes[found] = np.arange(len(found))
    return [("0" * (key % 2)).ljust(key // 2, "9") for key in found.tolist()], codes.take(keys)


def _any_shapes(text: pa.Array) -> tuple[list[str], Integers]:
    encoded = _shapes(text).dictionary_encode()
    return encoded.dictionary.to_pylist(), as_numpy(encoded.indices)


def _shapes(text: pa.Array) -> pa.Array:
    """`shape_of` for a whole column, on its bytes."""
    data, bounds = raw_bytes(text), offsets(text) - offsets(text)[0]
    digits = data - np.uint8(ord("0")) < 10
    shapes = np.maximum(data, digits * np.uint8(ord("9")))
    first = np.ones(len(data) + 1, bool)
    first[1:] = ~digits & (data != ord(".")) & (data != ord(","))
    first[bounds] = True
    shapes[np.flatnonzero(first[:-1] & (data == ord("0")))] = ord("0")
    return pa.Array.from_buffers(TEXT, len(text), [None, pa.py_buffer(bounds), pa.py_buffer(shapes)])


@dataclass(frozen=True)
class _Edit:
    lead: int = 0
    tail: int = 0
    remove: str = ""
    comma: bool = False
    negate: bool = False


def _edit_for(form: Form, decimal: str, negative_side: str) -> _Edit:
    mark = form.mark(decimal)
    remove, comma = form.grouping + form.marks.replace(mark, ""), mark == "," and "," in form.marks
    if form.plain_minus and not form.side:  # Like the positives beside it, so one edit serves both.
        return _Edit(0, form.tail, remove, comma)
    return _Edit(form.lead, form.tail, remove, comma, form.negative or form.side == negative_side)


def _apply(edit: _Edit | None, text: pa.Array) -> pa.Array:
    if edit is None:
        return pa.nulls(len(text), TEXT)
    if edit.lead or edit.tail:
        text = pc.utf8_slice_codeunits(text, edit.lead, -edit.tail or _LONGEST)
    for character in edit.remove:
        text = pc.replace_substring(text, character, "")
    if edit.comma:
        text = pc.replace_substring(text, ",", ".")
    if edit.negate:
        text = pc.binary_join_element_wise(repeated("-", len(text)), text, pa.scalar("", TEXT))
    return text


def decimal_places(values: NDArray[np.floating[Any]]) -> int | None:
    """The fewest decimal places that hold every value exactly, if they are few."""
    places = 0
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(values), PIECE):
            piece = values[start : start + PIECE]
            while not np.array_equal(piece.round(places), piece):
                if (places := places + 1) > _MOST_PLACES:
                    return None
    return places
