"""Finds what a step spells out that was true of the old data only, such as a month or a list of vendors."""

import ast
import calendar
import datetime as dt
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from contextfields.notes import listed, quoted
from contextfields.profiles import Profile
from rlm.support.column_names import words
from rlm.support.syntax import tree_of

_VOCABULARIES = {"status", "state", "type", "kind", "currency", "flag", "side", "method"}
"""Columns whose values are fixed words, which a step rightly spells out."""
_ISO = re.compile(r"(?<!\d)(\d{4})-(\d\d)(?:-(\d\d))?(?!\d)")
_NUMERIC = re.compile(r"(?<!\d)(\d\d?)[/.](\d\d?)[/.](\d{4})(?!\d)")
_MADE = re.compile(r"\b(?:Timestamp|date|datetime|make_date)\((\d{4}), ?(\d\d?), ?(\d\d?)")
_PART = re.compile(
    r"\b(month|year|quarter)\b(?:\([^()]*\)| FROM [^()]*\))?['\"\]]* *(?:==?|\.eq\(|\.isin\(\[|IN \() *(\d+)",
    re.IGNORECASE,
)
_OPERAND = re.compile(r"(?:(?<=== )|(?<=[(\[])|(?<=, ))[A-Za-z_]\w*(?=[,)\] ])")
_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_name) if name}
_SQL_TEXT = re.compile(r"'((?:[^']|'')*)'")
_SQL_LIST = re.compile(r"\bIN\s*\(([^()]*)\)", re.IGNORECASE)


@dataclass(frozen=True)
class Data:
    """Of the inputs that have changed, together."""

    values: dict[str, set[str]]
    """Of each category column."""
    days: tuple[dt.date, dt.date] | None

    @classmethod
    def of(cls, profiles: Sequence[Profile]) -> "Data":
        columns = [item for one in profiles for table in one.values() for item in table["columns"].items()]
        values: dict[str, set[str]] = {}
        for name, column in columns:
            values.setdefault(name, set()).update(column.get("values", ()))
        ranges = (day for _, column in columns for day in column.get("range", ()))
        days = [dt.date.fromisoformat(day) for day in ranges if _ISO.fullmatch(day)]
        return cls(values, (min(days), max(days)) if days else None)


def constants_in(codes: Iterable[str]) -> dict[str, str]:
    """Variables that are set to a whole number, as `month = 5` is."""
    found = {}
    for node in (node for tree in filter(None, map(tree_of, codes)) for node in tree.body):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=int(number))):
                found[name] = str(number)
    return found


def stale(
    code: str, task: str, shown: str, before: Data, now: Data, constants: Mapping[str, str]
) -> Iterator[str]:
    """Words for each. `shown` is what earlier steps printed."""
    if (tree := tree_of(code)) is None:
        return
    texts = [
        node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    if before.days != now.days and now.days:
        spelt = _OPERAND.sub(lambda match: constants.get(match[0], match[0]), ast.unparse(tree))
        for written in dict.fromkeys(_periods(spelt, texts, before.days, now.days)):
            yield (
                f"{quoted(written)}, a date of the old data. "
                f"The new data runs from {now.days[0]} to {now.days[1]}"
            )
    told: set[str] = set()
    for group in _lists(tree, texts):
        column = next((name for name, held in before.values.items() if held.issuperset(group)), None)
        is_copied = (
            not words(column) & _VOCABULARIES
            if column
            else all(len(one) > 2 and one in shown for one in group)
        )
        if (
            is_copied
            and not any(one in before.values or one in now.values for one in group)
            and not all(one.lower() in task.lower() for one in group)
        ):
            told.update(group)
            yield (
                f"{listed([*map(quoted, group)])}, which were picked from the old "
                f"{f'`{column}`' if column else 'data'}"
            )
    for text in dict.fromkeys(
        one for whole in texts for one in (whole, *_SQL_TEXT.findall(whole)) if one not in told
    ):
        for name in (name for name, held in before.values.items() if text in held and now.values.get(name)):
            if text not in now.values[name] and text not in before.values:
                yield f"{quoted(text)}, which was in the old `{name}` and is not in the new"
                break


def _lists(tree: ast.AST, texts: list[str]) -> Iterator[list[str]]:
    for node in ast.walk(tree):
        items: list[Any] = (
            node.elts
            if isinstance(node, ast.List | ast.Tuple | ast.Set)
            else node.keys
            if isinstance(node, ast.Dict)
            else []
        )
        if len(items) > 1 and all(
            isinstance(one, ast.Constant) and isinstance(one.value, str) for one in items
        ):
            yield [one.value for one in items]
    for found in (_SQL_TEXT.findall(inner) for text in texts for inner in _SQL_LIST.findall(text)):
        yield from [found] if len(found) > 1 else []


def _periods(
    code: str, texts: list[str], before: tuple[dt.date, dt.date] | None, now: tuple[dt.date, dt.date]
) -> Iterator[str]:
    """Those that the old data touches. Where its range is not known, those that the new data does not."""

    def is_old(year: int | None, month: int | None) -> bool:
        first, last = before or now
        months = range(first.year * 12 + first.month - 1, last.year * 12 + last.month + (year is not None))
        is_inside = any(year in (None, one // 12) and month in (None, one % 12 + 1) for one in months)
        return is_inside == bool(before)

    for match in (*_ISO.finditer(code), *_MADE.finditer(code)):
        yield from [match[0]] if is_old(int(match[1]), int(match[2])) else []
    for match in _NUMERIC.finditer(code):
        yield from [match[0]] if any(is_old(int(match[3]), int(match[at])) for at in (1, 2)) else []
    for match in _PART.finditer(code):
        part, number = match[1].lower(), int(match[2])
        is_past = (
            is_old(number, None) and now[1].year != number
            if part == "year"
            else is_old(None, number * 3 if part == "quarter" else number)
        )
        yield from [match[0]] if is_past else []
    for text in (one for one in texts if len(one) < 40):
        named = [_MONTHS[word] for word in re.findall(r"[a-z]+", text.lower()) if word in _MONTHS]
        is_verb = re.search(r"\bmay [a-z]", text)
        yield from [text] if not is_verb and any(is_old(None, month) for month in named) else []
