"""Finds the unit that a table states for each column of figures, in its cells, names and titles."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from contextfields.column_names import promises_currencies, promises_dates, promises_ids
from contextfields.inference.cells import Cells
from contextfields.inference.grid import Grid
from contextfields.inference.numbers import currency_of, form_of, shape_of
from contextfields.units import SEVERAL, Unit, Units

_SAMPLED_CELLS = 24
_SIGN = r"(?<![A-Za-z])(?:US|AU|CA|NZ|HK|MX|[ACRS])\$|[$£€¥￥₹₩₽₺₪₫₦₱฿₴円元]"
_TOKEN = re.compile(rf"{_SIGN}|[^\W\d_円元]+")
_GLUED_SCALE = re.compile(r"(?i)(m[dn](?=kr)|[tkm])([a-z]{3}|kr)")
"""A scale that is joined to its currency, as in TEUR, MSEK and tkr."""
_NAMES = {
    name: code
    for code, names in {
        "GBP": ("sterling", "pence"),
        "EUR": ("euro", "euros"),
        "$": ("dollars",),
        "JPY": ("yen", "円"),
        "CNY": ("yuan", "renminbi", "rmb", "元"),
        "INR": ("rupees",),
        "¥": ("￥",),
        "AUD": ("a$", "au$"),
        "CAD": ("c$", "ca$"),
        "NZD": ("nz$",),
        "HKD": ("hk$",),
        "SGD": ("s$",),
        "MXN": ("mx$",),
        "BRL": ("r$",),
    }.items()
    for name in names
}
_DOLLARS = {"us": "USD", "u.s.": "USD", "canadian": "CAD", "australian": "AUD", "singapore": "SGD"}
_WHOSE_DOLLARS = re.compile(rf"(?i)\b({'|'.join(map(re.escape, _DOLLARS))}) dollars")
_ALSO_WORDS = {"RON", "TRY", "PEN", "MAD", "PHP", "COP", "SAR", "ARS", "GEL", "RUB", "AUD", "CAD", "ETH"}
_LOWER_CASE_CODES = {"usd", "eur", "gbp", "jpy", "chf", "cny", "inr", "sek", "nok", "dkk"}
_MONEY = "¤"
"""Stands for any currency, once it has been noted."""


_LOCAL_SIGN = r"(?-i:\b(?:RM|R[ps]?|[KUT]?[Ss]hs?|Tk))"
"""Letters that are a currency only before a scale, as in "R million"."""
_SCALE_LABEL = r"\b(?:units?|scale|multiplier|einheit|unités?|enhet)"
_END = r"\.?\s*(?:$|[)\],;:])"


def _scale_pattern(words: str, letters: str = "(?!)", anywhere: str = "(?!)") -> re.Pattern[str]:
    """The pattern of a scale in words.

    The words count only beside a currency, after "in" or set apart, and never after a figure.
    """
    either = f"(?:{words}|{letters})"
    return re.compile(
        rf"(?im){_MONEY}[ ,(]*{either}(?![\w'’]|[.,]\d)"
        rf"|(?<![\w.,])(?<!\d ){either}\.? ?(?:of |de |d['’])?{_MONEY}(?! ?\d)"
        rf"|(?:\b(?:in|en|i) |[(\[]|^|{_SCALE_LABEL}[:= ]+)(?:{words})(?:{_END}| (?:of|de|except|unless)\b)"
        rf"|(?:{_LOCAL_SIGN}[ .'’]+|[,:–-] (?=[^\W\d_]{{5}}))(?!\d)(?:{words})\.?\s*(?:$|[)\]])"
        rf"|(?<![\w.,])(?:{words}) omitted"
        rf"|{anywhere}"
    )


def _multiplied(groups: int) -> str:
    """The pattern of a scale in digits, as in "R'000", "x 1,000" and "Units: 1000" for one group."""
    zeros = rf"000(?:[.,'’ ]?000){{{groups - 1}}}['’]?s?\b(?![.,'’ ]\d{{3}}|[.,]\d)"
    lead = rf"(?:\bx|×|{_SCALE_LABEL} ?[:=]|\bin (?={_MONEY} ?1|1[.,' ]?000s)) ?(?:{_MONEY} ?)?"
    return rf"(?<![\d.,])['’‘]{zeros}|{lead}1[.,'’ ]?{zeros}"


def _last(word: str) -> str:
    """The pattern of a word that can only be a scale, at the end of a title and after no figure."""
    return rf"(?<!\d )\b{word}{_END}"


def _counted(characters: str) -> str:
    """The pattern of a Chinese, Japanese or Korean scale, before a currency and after no figure."""
    return (
        rf"(?<![\d一二三四五六七八九十百千])(?<!\d )(?:{characters}) ?(?:{_MONEY}|원|美{_MONEY}|港{_MONEY})"
    )


_SCALES = {
    10**9: _scale_pattern(
        "billions?|bn|mrd|milliarden|milliards|miljarder|млрд", "b|md", _counted("十億|十亿|십억")
    ),
    10**8: _scale_pattern("(?!)", anywhere=_counted("[億亿억]")),
    10**7: _scale_pattern("crores?", anywhere=rf"\bin crs?{_END}|{_last('crores')}|{_counted('千[万萬]')}"),
    10**6: _scale_pattern(
        "millions?|mio|mn|mln|millionen|millioner|miljoner|millones|milioni|млн|['’]?000[,'’]000s?",
        "mm?",
        rf"{_multiplied(2)}|{_counted('百[万萬]|백만')}|{_last('mio[.]')}|(?-i:\bR['’]?m){_END}",
    ),
    10**5: _scale_pattern("lakhs?|lacs", anywhere=_last("lakhs")),
    10**4: _scale_pattern("(?!)", anywhere=_counted("[万萬만]")),
    10**3: _scale_pattern(
        "thousands?|['’‘`]?000['’]?s?|tsd|tausend|tusental|tusen|milliers|miles(?= de)|migliaia|tys|tis|тыс",
        "k",
        rf"{_multiplied(1)}|{_counted('[千천]')}|{_last('tsd')}|(?<!\d )\bT\.?{_MONEY}",
    ),
    0.01: _scale_pattern("cents", anywhere=r"\bpence\b| cents$"),
}
_PERIOD = re.compile(r"(?i)\b(year|month|quarter|period|week|day)$")


def stated_units(grid: Grid) -> Units:
    """The unit that a table states for each column.

    A column's own cells count first, then its name, then the table's titles, then the sheet's name.
    It is empty for a table that states no unit. Cells are sampled.
    """
    whole = _combined([unit_in("\n".join(grid.captions)), unit_in(grid.sheet or "")])
    units = {}
    for position, name in enumerate(grid.names):
        if promises_ids(name) or promises_dates(name) or _PERIOD.search(name):
            continue
        if (signs := _currencies_in_cells(grid, position)) is None:
            continue
        below = grid.unit_row[position] if position < len(grid.unit_row) else ""
        named = unit_in(name)
        unit = _combined([Unit(next(iter(signs), None)), unit_in(below), named, whole])
        units[name] = Unit(SEVERAL if len(signs) > 1 else unit.currency, unit.scale, named.subject)
    return units if any(unit.currency or unit.scale != 1 for unit in units.values()) else {}


def with_currency_column(units: Units, grid: Grid) -> Units:
    """Adds the currency that a column names in every row, for the figures that state none."""
    columns = (grid.columns[at] for at, name in enumerate(grid.names) if promises_currencies(name))
    found = {_code(cell) or cell for column in columns for cell in column.unique()[:3].to_pylist() if cell}
    if len(found) != 1 or not (code := _code(found.pop())):
        return units
    stated = units or stated_units(replace(grid, captions=(f"in {code}",)))
    return {name: replace(unit, currency=unit.currency or code) for name, unit in stated.items()}


@lru_cache(maxsize=4096)
def unit_in(text: str) -> Unit:
    """What a title or a column's name states. Words that name two currencies, or two scales, state none."""
    found: set[str] = set()

    def noted(token: re.Match[str]) -> str:
        word, prefix = token[0], ""
        if not _code(word) and (glued := _GLUED_SCALE.fullmatch(word)):
            word, prefix = glued[2], glued[1]
        if not (code := _code(word)) or (word in _ALSO_WORDS and not _stands_alone(token)):
            return token[0]
        found.add(code)
        return f"pence {_MONEY}" if word.lower() == "pence" else prefix + _MONEY

    spelt = _WHOSE_DOLLARS.sub(lambda words: _DOLLARS[words[1].lower()], text.replace("_", " "))
    marked = _TOKEN.sub(noted, spelt)
    scales = []
    for scale, pattern in _SCALES.items():
        marked, count = pattern.subn(" ", marked)
        if count:
            scales.append(scale)
    currency = _currency(sorted(found))
    is_one = not any(Unit(currency).conflicts_with(Unit(other)) for other in found)
    subject = " ".join(word for word in re.findall(r"[^\W_]+", marked.casefold()) if word not in ("in", "en"))
    return Unit(currency if is_one else None, scales[0] if len(scales) == 1 else 1, subject)


def _code(word: str) -> str | None:
    if word.lower() in _NAMES:
        return _NAMES[word.lower()]
    is_a_word = word.isascii() and word.isalpha() and not word.isupper()
    if is_a_word and word.lower() not in _LOWER_CASE_CODES:
        return "KR" if word.lower() == "kr" else None
    return None if word == "œ" else currency_of(word)


def _stands_alone(token: re.Match[str]) -> bool:
    """Whether a code that is also a word, such as RON, is meant as a code."""
    before, after = token.string[: token.start()], token.string[token.end() :]
    return bool(re.search(r"(?i)(\b(in|of)|[(\[:])\s*$", before)) or not re.match(r"\s*[^\W\d_]{3}", after)


def _currency(stated: Iterable[str | None]) -> str | None:
    """The first currency that is stated, or a later one that says which currency its sign stands for."""
    known = [currency for currency in stated if currency]
    fitting = (code for code in known if len(code) == 3 and not Unit(known[0]).conflicts_with(Unit(code)))
    return next(fitting, known[0]) if known else None


def _combined(units: Sequence[Unit]) -> Unit:
    scale = next((unit.scale for unit in units if unit.scale != 1), 1)
    return Unit(_currency(unit.currency for unit in units), scale)


def _currencies_in_cells(grid: Grid, position: int) -> set[str] | None:
    """The currencies in a column's cells. None if it holds no figures, or those of another measure."""
    probe = Cells(grid, position).probe
    cells = probe[:: len(probe) // _SAMPLED_CELLS + 1]
    forms = [form for cell in cells if (form := form_of(shape_of(cell)))]
    if len(forms) * 2 <= len(cells) or any(form.unit and not form.is_money for form in forms):
        return None
    return {code for form in forms if form.unit and (code := _code(form.currency) or currency_of(form.unit))}
