"""Finds what a step spells out that was true of the old data only, such as a month or a list of vendors."""

import ast
import calendar
import datetime as dt
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from contextfields.column_names import words
from contextfields.identity.profiles import Profile
from contextfields.notes import listed, quoted
from rlm.support.printed import is_named

_VOCABULARIES = {"status", "state", "type", "kind", "currency", "flag", "side", "method"}
"""Columns whose values are fixed words, which a step rightly spells out."""
_ISO = re.compile(r"(?<!\d)(\d{4})-(\d\d)(?:-(\d\d))?(?!\d)")
_NUMERIC = re.compile(r"(?<!\d)(\d\d?)[/.](\d\d?)[/.](\d{4})(?!\d)")
_MADE = re.compile(r"\b(?:Timestamp|date|datetime|make_date)\((\d{4}), ?(\d\d?), ?(\d\d?)\)?")
_PART = re.compile(
    r"\b(month|year|quarter)\b(?:\([^()]*\)| FROM [^()]*\))?['\"\]]* *(?:==?|\.eq\(|\.isin\(\[|IN \() *(\d+)",
    re.IGNORECASE,
)
_OPERAND = re.compile(r"(?:(?<=== )|(?<=[(\[])|(?<=, ))[A-Za-z_]\w*(?=[,)\] ])")
_MONTHS = {name.lower(): at for at, name in enumerate(calendar.month_name) if name}
_SQL_TEXT = re.compile(r"'((?:[^']|'')*)'")
_SQL_LIST = re.compile(r"\bIN\s*\(([^()]*)\)", re.IGNORECASE)
RANKS = re.compile(
    r"idxm(?:ax|in)|argm(?:ax|in)|sort_values|sorted\(|nlargest|nsmallest|value_counts|most_common|ORDER BY",
    re.IGNORECASE,
)
SUPERLATIVE = re.compile(r"\b(most|least|top|(?:larg|bigg|small|high|low)est)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Data:
    """What some inputs hold, together.

    Attributes:
        values: Those of each category column.
        names: Those of the tables and the columns.
        counts: Each table's number of rows.
    """

    values: dict[str, set[str]]
    days: tuple[dt.date, dt.date] | None
    names: set[str]
    counts: set[int]

    @classmethod
    def of(cls, profiles: Sequence[Profile]) -> "Data":
        tables = [table for profile in profiles for table in profile.values()]
        columns = [item for table in tables for item in table["columns"].items()]
        values: dict[str, set[str]] = {}
        for name, column in columns:
            values.setdefault(name, set()).update(column.get("values", ()))
        ranges = (day for _, column in columns for day in column.get("range", ()))
        days = [dt.date.fromisoformat(day) for day in ranges if _ISO.fullmatch(day)]
        return cls(
            values,
            (min(days), max(days)) if days else None,
            names={*values, *(name for profile in profiles for name in profile)},
            counts={table["rows"] for table in tables} - {None},
        )

    def is_fixed_word(self, text: str) -> bool:
        """Whether it is a value of a column such as a status, which a step rightly spells out."""
        fixed = (value for name, held in self.values.items() if words(name) & _VOCABULARIES for value in held)
        return text.casefold() in map(str.casefold, fixed)


class Stale(NamedTuple):
    words: str
    is_doubt: bool = True


def texts_in(nodes: Iterable[ast.AST]) -> list[str]:
    """The strings among these nodes, and those that SQL quotes inside them."""
    whole = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return list(dict.fromkeys(text for outer in whole for text in (outer, *_SQL_TEXT.findall(outer))))


def constants_in(nodes: Iterable[ast.stmt]) -> dict[str, str]:
    """Variables that are set to a whole number, as `month = 5` is."""
    found = {}
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=int(whole))):
                found[name] = str(whole)
    return found


def stale_dates(tree: ast.Module, before: Data, now: Data, constants: Mapping[str, str]) -> Iterator[Stale]:
    if before.days == now.days or not now.days:
        return
    spelt = _OPERAND.sub(lambda match: constants.get(match[0], match[0]), ast.unparse(tree))
    for written in dict.fromkeys(_periods(spelt, texts_in(ast.walk(tree)), before.days, now.days)):
        yield Stale(
            f"{quoted(written)}, a date of the old data. "
            f"The new data runs from {now.days[0]} to {now.days[1]}"
        )


def stale_values(
    tree: ast.Module, task: str, shown: str, before: Data, now: Data, *, is_ranked: bool
) -> Iterator[Stale]:
    """Finds the values of the old data that a statement spells out.

    `shown` is what earlier steps printed. `is_ranked` says whether any code behind the answer ranks.
    """
    texts, told = texts_in(ast.walk(tree)), set[str]()
    for group, is_mapping in _lists(tree, texts):
        column = next((name for name, held in before.values.items() if held.issuperset(group)), None)
        if column:
            is_copied = not words(column) & _VOCABULARIES
        else:
            is_copied = all(len(text) > 2 and text in shown for text in group)
        has_name = any(text in before.names or text in now.names for text in group)
        if is_mapping and _still_covers(tree, column, before, now):
            told.update(group)
        elif is_copied and not has_name and not all(is_named(text, task) for text in group):
            told.update(group)
            origin = f"`{column}`" if column else "data"
            yield Stale(f"{listed([*map(quoted, group)])}, which were picked from the old {origin}")
    for text in (text for text in texts if text not in told and text not in before.names):
        if (column := next((name for name, held in before.values.items() if text in held), None)) is None:
            continue
        is_picked = not (is_named(text, task) or before.is_fixed_word(text))
        if now.values.get(column) and text not in now.values[column]:
            yield Stale(f"{quoted(text)}, which was in the old `{column}` and is not in the new", is_picked)
        elif is_picked and not is_ranked and SUPERLATIVE.search(task):
            yield Stale(f"{quoted(text)}, which was picked from the old `{column}` by eye")


def _still_covers(tree: ast.AST, column: str | None, before: Data, now: Data) -> bool:
    """Whether a dict of the old values serves for the new. `replace` lets those that it lacks pass."""
    if any(isinstance(node, ast.Attribute) and node.attr in ("replace", "rename") for node in ast.walk(tree)):
        return True
    return column is not None and bool(now.values.get(column)) and now.values[column] <= before.values[column]


def _lists(tree: ast.AST, texts: list[str]) -> Iterator[tuple[list[str], bool]]:
    """Finds the lists of two texts or more, each with whether it is the keys of a dict."""
    for node in ast.walk(tree):
        match node:
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items) | ast.Dict(keys=items):
                found = [item.value for item in items if isinstance(item, ast.Constant)]
                if len(items) == len(group := [text for text in found if isinstance(text, str)]) > 1:
                    yield group, isinstance(node, ast.Dict)
    for group in (_SQL_TEXT.findall(inner) for text in texts for inner in _SQL_LIST.findall(text)):
        if len(group) > 1:
            yield group, False


def _periods(
    code: str, texts: list[str], before: tuple[dt.date, dt.date] | None, now: tuple[dt.date, dt.date]
) -> Iterator[str]:
    """The dates and periods in the code that the old data touches.

    Where its range is not known, they are those that the new data does not touch.
    """

    def is_old(year: int | None, month: int | None) -> bool:
        first, last = before or now
        months = range(first.year * 12 + first.month - 1, last.year * 12 + last.month + (year is not None))
        is_inside = any(year in (None, count // 12) and month in (None, count % 12 + 1) for count in months)
        return is_inside == bool(before)

    for match in (*_ISO.finditer(code), *_MADE.finditer(code)):
        if is_old(int(match[1]), int(match[2])):
            yield match[0]
    for match in _NUMERIC.finditer(code):
        if any(is_old(int(match[3]), int(match[at])) for at in (1, 2)):
            yield match[0]
    for match in _PART.finditer(code):
        part, value = match[1].lower(), int(match[2])
        is_past = (
            is_old(value, None) and now[1].year != value
            if part == "year"
            else is_old(None, value * 3 if part == "quarter" else value)
        )
        if is_past:
            yield match[0]
    for text in (text for text in texts if len(text) < 40):
        named = [_MONTHS[word] for word in re.findall(r"[a-z]+", text.lower()) if word in _MONTHS]
        is_verb = re.search(r"\bmay [a-z]", text)
        if not is_verb and any(is_old(None, month) for month in named):
            yield text
