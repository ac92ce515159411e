"""The currency and the scale that a table states for its figures, and whether two such statements agree."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

SEVERAL = "several currencies"
"""What stands for the currency of a column whose rows have different ones."""
_SHARED_SIGNS = {
    "$": {"USD", "CAD", "AUD", "NZD", "HKD", "SGD", "MXN", "ARS", "CLP", "COP", "TWD", "BRL"},
    "¥": {"JPY", "CNY"},
    "KR": {"SEK", "NOK", "DKK", "ISK"},
}
_SCALE_NAMES = {
    1e-2: "hundredths",
    1e3: "thousands",
    1e4: "tens of thousands",
    1e5: "lakhs",
    1e6: "millions",
    1e7: "crores",
    1e8: "hundreds of millions",
    1e9: "billions",
}


@dataclass(frozen=True)
class Unit:
    """What a figure of 1 stands for.

    Attributes:
        currency: A code such as "GBP", or a sign that several currencies share. None if none is
            stated, and `SEVERAL` if the rows differ.
        scale: 1000 for figures in thousands, and 1 if no scale is stated.
        subject: The column's name without its unit, as "amount" for "Amount (£'000)".
    """

    currency: str | None = None
    scale: float = 1
    subject: str = ""

    def __str__(self) -> str:
        if self.scale == 1:
            return self.currency or "plain units"
        scale = _SCALE_NAMES[self.scale]
        return f"{scale} of {self.currency}" if self.currency else scale

    def conflicts_with(self, other: Unit) -> bool:
        """Whether figures in the two cannot be added. A currency that is not stated may be any."""
        if self.scale != other.scale:
            return True
        if not self.currency or not other.currency:
            return False
        return not _meanings(self.currency) & _meanings(other.currency)


Units = Mapping[str, Unit]
"""The unit of each column of figures in one table. It is empty if the table states no unit at all."""


class Conflict(NamedTuple):
    """A column that is in one unit in the first table, and in another in the second."""

    column: str
    first: Unit
    second: Unit


def conflicts(first: Units, second: Units) -> Iterator[Conflict]:
    """The columns whose units differ in two tables. They are paired by name, with or without the unit."""
    by_name = {name.casefold(): unit for name, unit in second.items()}
    paired = {name.casefold() for name in first}
    by_subject = {unit.subject: unit for name, unit in by_name.items() if name not in paired}
    for name, unit in (first or dict.fromkeys(second, Unit())).items():
        other = (by_name.get(name.casefold()) or by_subject.get(unit.subject)) if second else Unit()
        if other and unit.conflicts_with(other):
            yield Conflict(name, unit, other)


def distinctions(tables: Sequence[Units]) -> list[str]:
    """For each table, words for its units in the columns where any two conflict. Equal words go together.

    A column in which some table gives each row its own currency is no ground to part them.
    """
    distinct = list({tuple(units.items()): units for units in tables}.values())
    mixed = {unit.subject for units in distinct for unit in units.values() if unit.currency == SEVERAL}
    scales, currencies = set(), set()
    for first, second in combinations(distinct, 2):
        for _, unit, other in conflicts(first, second):
            subject = unit.subject or other.subject
            if unit.scale != other.scale:
                scales.add(subject)
            if subject not in mixed and replace(unit, scale=1).conflicts_with(replace(other, scale=1)):
                currencies.add(subject)

    def words(units: Units) -> str:
        telling = {
            (unit.subject, str(Unit(unit.currency if unit.subject in currencies else None, unit.scale)))
            for unit in units.values()
            if unit.subject in scales | currencies
        }
        if len(named := {text for _, text in telling}) <= 1:
            return next(iter(named), str(Unit()))
        return ", ".join(f"{text} for {subject}" for subject, text in sorted(telling))

    return [words(units) for units in tables]


def shared_units(tables: Iterable[Units]) -> Units:
    """The units of one table that was stacked from these."""
    stated: dict[str, dict[Unit, None]] = {}
    for units in tables:
        for name, unit in units.items():
            stated.setdefault(name, {})[unit] = None
    shared = {}
    for name, found in stated.items():
        fullest = max(found, key=lambda unit: len(unit.currency or ""))
        shared[name] = (
            replace(fullest, currency=SEVERAL) if any(map(fullest.conflicts_with, found)) else fullest
        )
    return shared


def as_plain(units: Units) -> dict[str, dict[str, Any]]:
    """Units as plain data, to store in JSON or a pickle."""
    return {name: asdict(unit) for name, unit in units.items()}


def from_plain(stored: Mapping[str, Mapping[str, Any]]) -> Units:
    return {name: Unit(**fields) for name, fields in stored.items()}


def _meanings(currency: str) -> set[str]:
    return _SHARED_SIGNS.get(currency, {currency})
