"""From the evidence on each column to a plan for reading it. Every choice leaves a note."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from contextfields.column_names import promises_amounts, promises_dates, promises_ids
from contextfields.errors import InputError
from contextfields.inference.dates import Day, likelier_order
from contextfields.inference.numbers import Form
from contextfields.inference.survey import Survey, TypeFit
from contextfields.notes import Doubt, Notes, listed, quoted
from contextfields.options import Table
from contextfields.support.shape import counted

MONEY_PLACES = 4
_INT64_DIGITS = 18
_FLOAT_DIGITS = 15
_DECIMAL_DIGITS = 38
_MARK_NAMES = {".": "point", ",": "comma"}
_ORDER_NAMES = {True: "day first", False: "month first"}


@dataclass(frozen=True)
class ColumnPlan:
    """How to read a column.

    Attributes:
        kind: One of `options.DTYPES`, or "verbatim" for text that was asked for.
        places: The decimal places of a number, or None if they are not fixed.
        unparsed: Values that do not parse go to a column of their own.
        units: So does each value's currency or unit.
    """

    kind: str = "text"
    decimal: str = "."
    places: int | None = None
    negative_side: str = "CR"
    dayfirst: bool = True
    zoned: bool = False
    unparsed: bool = False
    units: bool = False


@dataclass(frozen=True)
class _Habits:
    """The conventions that the table's columns prove. They settle a column that proves none."""

    marks: set[str]
    orders: set[bool]
    likely_mark: str
    is_american: bool


def plan_columns(
    surveys: Sequence[Survey], options: Table, notes: Notes, likely_mark: str, in_dollars: bool
) -> dict[str, ColumnPlan]:
    amounts = [s for s in surveys if s.number.share >= 0.8 and not promises_ids(s.name)]
    marks = {mark for survey in amounts for mark in _proven_marks(survey)}
    units = {form.currency for survey in amounts for form in survey.forms if form.is_money}
    is_english = any("date" in survey.name.lower() for survey in surveys)
    habits = _Habits(
        marks or {likely_mark for survey in amounts if _runs_into_thousands(survey, likely_mark)},
        {order for survey in surveys if survey.date.share >= 0.8 for order in _proven_orders(survey.days)},
        likely_mark,
        # Pesos have that sign too.
        is_american=units <= {"$", "USD"} and (in_dollars or "USD" in units or (bool(units) and is_english)),
    )
    return {s.name: _plan(s, options, habits, notes.about(repr(s.name))) for s in surveys}


def _plan(survey: Survey, options: Table, habits: _Habits, notes: Notes) -> ColumnPlan:
    if survey.wanted == "text":
        return ColumnPlan("verbatim")
    if survey.wanted == "boolean" or survey.boolean.share == 1:
        return _with_leftovers(ColumnPlan("boolean"), survey, survey.boolean, notes)
    if survey.wanted == "date" or _is_date(survey):
        return _with_leftovers(_plan_date(survey, options, habits, notes), survey, survey.date, notes)
    if survey.wanted or _is_number(survey, notes):
        return _with_leftovers(_plan_number(survey, options, habits, notes), survey, survey.number, notes)
    for evidence, kind in ((survey.number, "number"), (survey.date, "date")):
        if 0.5 <= evidence.share < 1 and not (promises_ids(survey.name) or _holds_codes(survey)):
            notes.warn(
                f"kept as text: most values are {kind}s, but not {evidence.unparsed.count:,} "
                f"({evidence.unparsed}). dtypes={{{survey.name!r}: {kind!r}}} reads the rest as {kind}s."
            )
    if promises_amounts(survey.name) and survey.number.share < 0.5 and survey.has_digits:
        notes.warn("kept as text, since its values are not plain numbers. It cannot be summed as it stands.")
    return ColumnPlan()


def _holds_codes(survey: Survey) -> bool:
    """Whether a column has whole numbers of one length and a few with letters. Nobody sums those."""
    is_whole = all(not (form.marks or form.unit or form.sign) for form in survey.forms)
    lengths = {form.digits for form in survey.forms}
    is_even = len(lengths) == 1 and min(lengths) > 4
    return survey.number.has_codes and is_whole and is_even and not promises_amounts(survey.name)


def _nearly_all(evidence: TypeFit) -> bool:
    return evidence.share >= 0.9 or (evidence.share > 0.5 and evidence.unparsed.count == 1)


def _with_leftovers(plan: ColumnPlan, survey: Survey, evidence: TypeFit, notes: Notes) -> ColumnPlan:
    if plan.kind == "text":
        return plan
    if evidence.missing.count:
        what = "a spreadsheet error or placeholder" if evidence.errors else "a placeholder"
        text = f"{counted(evidence.missing.count, 'cell')} with {what} read as null ({evidence.missing})."
        notes.add(text, warning=bool(evidence.errors))
    if evidence.unparsed.count:
        notes.warn(
            f"{counted(evidence.unparsed.count, 'value')} did not parse as {plan.kind} "
            f"({evidence.unparsed}). Null here, so left out of any sum; "
            f"the text is in column {survey.name + '_unparsed'!r}."
        )
    return replace(plan, unparsed=bool(evidence.unparsed.count))


def _is_date(survey: Survey) -> bool:
    named = promises_dates(survey.name)
    if not named and any(day.style in ("digits", "serial") for day in survey.days):
        return False
    if not named and promises_ids(survey.name) and any(day.short_year for day in survey.days):
        return False  # A sort code such as 20-11-45.
    return survey.date.share == 1 or (_nearly_all(survey.date) and survey.number.share < 1)


def _proven_orders(days: Iterable[Day]) -> dict[bool, Day]:
    return {day.monthfirst is None: day for day in days if None in (day.dayfirst, day.monthfirst)}


def _plan_date(survey: Survey, options: Table, habits: _Habits, notes: Notes) -> ColumnPlan:
    if len(survey.zoned) > 1:
        notes.warn("kept as text: some times have a time zone and some have none.")
        return ColumnPlan()
    dayfirst = _order(survey, options, habits, notes)
    if dayfirst is None:
        return ColumnPlan()
    styles = {day.style for day in survey.days}
    for holds, text in (
        (len(styles) > 1, "dates are spelled in several ways."),
        ("serial" in styles, "numbers read as spreadsheet serial dates, counted from 1899-12-30."),
        ("digits" in styles, "eight digits read as year, month, day."),
        (any(day.short_year for day in survey.days), "the year read last, with two digits for 1969 to 2068."),
        (any(day.has_second for day in survey.days), "where a cell has two dates, the first was taken."),
        (True in survey.zoned, "times converted to UTC, which can change the day."),
        (survey.cut_clock, "times cut to microseconds."),
    ):
        if holds:
            notes.add(text)
    return ColumnPlan("date", dayfirst=dayfirst, zoned=True in survey.zoned)


def _order(survey: Survey, options: Table, habits: _Habits, notes: Notes) -> bool | None:
    """Whether the day comes first. None if the column cannot be read either way."""
    proven = {order: survey.days[day] for order, day in _proven_orders(survey.days).items()}
    doubtful = [day for day in survey.days if day.ambiguous]
    if options.dayfirst is not None:
        if against := proven.get(not options.dayfirst):
            notes.warn(f"{against} is no date with dayfirst={options.dayfirst}; such values were swapped.")
        return options.dayfirst
    if len(proven) == 2:
        conflict = f"some dates are day first ({proven[True]}) and some month first ({proven[False]})"
        if doubtful and not survey.wanted:
            notes.warn(f"kept as text: {conflict}. Set dayfirst= to read those that could be either.")
            return None
        notes.warn(
            f"{conflict}. Any that could be either were read day first; dayfirst= changes that.",
            _other_order(True),
        )
        return True
    if proven:
        notes.add(f"dates read {_ORDER_NAMES[next(iter(proven))]}.")
        return next(iter(proven))
    if not doubtful:
        return True
    if len(habits.orders) == 1:
        order = next(iter(habits.orders))
        notes.add(f"dates read {_ORDER_NAMES[order]}, like the table's other dates; dayfirst= changes that.")
        return order
    order = doubtful[0].style == "." or likelier_order(list(survey.days), usual=not habits.is_american)
    notes.warn(
        f"ambiguous dates, such as {survey.days[doubtful[0]]}, were read {_ORDER_NAMES[order]}. "
        "Set dayfirst=True or False (--dayfirst, --monthfirst) to settle it.",
        _other_order(order),
    )
    return order


def _other_order(dayfirst: bool) -> Doubt:
    return Doubt(f"dates read {_ORDER_NAMES[not dayfirst]}", (("dayfirst", not dayfirst),))


def _other_mark(mark: str) -> Doubt:
    other = "," if mark == "." else "."
    return Doubt(f"a decimal {_MARK_NAMES[other]}", (("decimal", other),))


def _is_number(survey: Survey, notes: Notes) -> bool:
    forms = survey.forms
    if survey.number.share < 1:
        is_amount = any(form.marks or form.is_money for form in forms) or not survey.number.has_codes
        if not (is_amount and _nearly_all(survey.number)) or promises_ids(survey.name):
            return False
    if reason := _identifier_sign(survey, forms):
        notes.add(f"kept as text, as identifiers {reason}.")
        if rounded := [cite for shape, (_, cite) in survey.written.items() if "E+" in shape]:
            notes.warn(
                f"a spreadsheet has rounded some identifiers, such as {rounded[0]}; their digits are lost."
            )
        return False
    return True


def _identifier_sign(survey: Survey, forms: list[Form]) -> str | None:
    if any(form.is_money for form in forms):
        return None
    if any(form.scientific for form in forms) and any(
        f.digits > _FLOAT_DIGITS and not f.marks for f in forms
    ):
        return "too long for a float"
    has_cents = all(2 in form.places.values() for form in forms)
    if (
        promises_ids(survey.name)
        and not has_cents
        and any(
            form.marks or form.grouping or form.scientific or form.sign == "+"
            for form, _ in survey.written.values()
        )
    ):
        return "whose punctuation may matter"
    if any(form.marks or form.negative or form.unit for form in forms):
        return None
    if any(form.padded for form in forms) and not promises_amounts(survey.name):
        return "with leading zeros"
    if any(form.digits > _INT64_DIGITS for form in forms):
        return "too long for an integer"
    if any(form.sign == "+" and form.digits > 9 for form in forms):
        return "like phone numbers"
    if any(re.fullmatch(r"\d{2,}[eE]\d+|\dE\d{2,}", shape) for shape in survey.written):
        return "with an E among their digits"
    return None


def _proven_marks(survey: Survey) -> dict[str, str]:
    return {
        next(iter(form.places)): cite
        for form, cite in survey.written.values()
        if len(form.places) == 1 and form.marks
    }


def _runs_into_thousands(survey: Survey, decimal: str) -> bool:
    """Whether whole numbers get a mark just where they reach four digits, like 498, 853 and 1,338."""
    forms = [form for form, _ in survey.written.values()]
    bare = {form.digits for form in forms if not form.marks}
    marks = {form.marks for form in forms} - {""}
    return max(bare, default=0) == 3 and len(marks) == 1 and decimal not in marks


def _plan_number(survey: Survey, options: Table, habits: _Habits, notes: Notes) -> ColumnPlan:
    decimal = _decimal_mark(survey, options, habits, notes)
    if decimal is None:
        return ColumnPlan()
    forms = survey.forms
    _note_spellings(forms, decimal, notes)
    if promises_amounts(survey.name) and any(form.padded and not form.marks for form in forms):
        notes.warn("has leading zeros and no decimal mark. If the last digits are cents, divide by 100.")
    places = max((form.places[form.mark(decimal)] for form in forms), default=0)
    whole = max((form.digits - form.places[form.mark(decimal)] for form in forms), default=0)
    fixed = not any(form.scientific for form in forms)
    kind = _number_kind(survey, options, whole, places if fixed else None, notes)
    return ColumnPlan(
        kind,
        decimal,
        places if fixed else None,
        negative_side=_negative_side(survey.name, forms, notes),
        units=_has_several_units(survey, notes),
    )


def _number_kind(survey: Survey, options: Table, whole: int, places: int | None, notes: Notes) -> str:
    fits = places is not None and whole + places <= _DECIMAL_DIGITS
    if survey.wanted == "decimal" and not fits:
        raise InputError(
            f"{options.path}: column {survey.name!r} has exponents or more than {_DECIMAL_DIGITS} digits, "
            "so it cannot be read as exact decimals. Use 'number' or 'text'."
        )
    if survey.wanted:
        return survey.wanted
    if places == 0 and whole <= _INT64_DIGITS:
        return "integer"
    if fits and options.exact_decimals:
        return "decimal"
    if places is not None and fits and places <= MONEY_PLACES and whole + places > _FLOAT_DIGITS:
        notes.add("read as exact decimals, since float64 cannot hold all the digits.")
        return "decimal"
    if options.exact_decimals:
        notes.warn("read as float64 despite exact_decimals, since it has exponents or too many digits.")
    if any(not form.digits for form in survey.forms):
        notes.warn("holds an infinite value.")
    return "number"


def _decimal_mark(survey: Survey, options: Table, habits: _Habits, notes: Notes) -> str | None:
    """The mark for values that could be read either way. None if the column contradicts itself."""
    proven = _proven_marks(survey)
    doubtful = next((cite for form, cite in survey.written.values() if form.ambiguous), None)
    if options.decimal:
        if against := proven.get("," if options.decimal == "." else "."):
            notes.warn(
                f"{against} is no number with decimal={options.decimal!r}; such values use the other mark."
            )
        return options.decimal
    if len(proven) == 2:
        conflict = f"some numbers have a decimal point ({proven['.']}) and some a comma ({proven[',']})"
        if doubtful and not survey.wanted:
            notes.warn(f"kept as text: {conflict}. Set decimal= to read {doubtful}.")
            return None
        notes.warn(f"{conflict}. Each was read by its own mark, and any that could be either by the point.")
        return "."
    if proven or not doubtful:
        mark = next(iter(proven), ".")
        if cites := [cite for surprises, cite in filter(None, survey.unproven.values()) if mark in surprises]:
            notes.warn(
                f"{cites[0]} was read with a decimal {_MARK_NAMES[mark]} only because other files use one; "
                "the other reading is 1000 times off. If that file differs, load it alone with decimal=.",
                _other_mark(mark),
            )
        return mark
    if len(habits.marks) == 1:
        mark = next(iter(habits.marks))
        notes.add(
            f"read with a decimal {_MARK_NAMES[mark]}, like the table's other numbers; decimal= changes that."
        )
        return mark
    mark = "." if any(form.unit in ("£", "$") for form in survey.forms) else habits.likely_mark
    notes.warn(
        f"ambiguous numbers, such as {doubtful}, were read with a decimal {_MARK_NAMES[mark]}; "
        "the other reading is 1000 times off. Set decimal='.' or ',' (--decimal) to settle it.",
        _other_mark(mark),
    )
    return mark


def _note_spellings(forms: list[Form], decimal: str, notes: Notes) -> None:
    found = {
        "a decimal comma": any("," in f.marks and f.mark(decimal) == "," for f in forms),
        "thousands marks": any(f.grouping or f.marks.replace(f.mark(decimal), "") for f in forms),
        "brackets for negatives": any(f.sign == "brackets" for f in forms),
        "a trailing minus": any(f.sign == "trailing" for f in forms),
    }
    if spellings := [name for name, holds in found.items() if holds]:
        notes.add(f"read as numbers written with {listed(spellings)}.")


def _negative_side(name: str, forms: list[Form], notes: Notes) -> str:
    sides = {form.side for form in forms}
    # Where only one side is marked and the other is bare, the marked one is the exception.
    negative = "DR" if sides == {"DR", ""} else "CR"
    if sides - {""}:
        notes.warn(
            f"has CR or DR marks (or H and S). Amounts marked {negative} were read as negative; "
            "check that sign.",
            Doubt(f"the signs of {name!r} the other way round", negated=name),
        )
    return negative


def _has_several_units(survey: Survey, notes: Notes) -> bool:
    units = sorted({form.unit for form in survey.forms})
    named = [quoted(unit) for unit in units if unit]
    if {"?", "\ufffd"} & set(units):
        notes.warn("an unreadable character beside some numbers was ignored. It may have been a minus sign.")
    if len({form.currency for form in survey.forms} - {""}) > 1 or units == ["", "%"]:
        notes.warn(
            f"mixes currencies or units ({listed(named)}{', none' if '' in units else ''}), so a plain sum "
            f"is meaningless. Each row's is in column {survey.name + '_unit'!r}."
        )
        return True
    marked = [cite for form, cite in survey.written.values() if form.unit and form.is_money]
    if marked and any(not form.unit and shape[0] != "0" for shape, (form, _) in survey.written.items()):
        notes.warn(f"only some amounts name a currency, such as {marked[0]}. The others may be in another.")
    if named:
        notes.add(f"{listed(named)} removed from the numbers, which are otherwise as written.")
    return False
