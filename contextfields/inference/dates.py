"""Dates as people write them. Each distinct day and clock time is parsed once.

General date parsers fill in what is missing and swap day and month value by value. Here a value is a
date only if it is complete, and the order is decided for the column as a whole.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from contextfields.inference.grid import Integers, as_numpy
from contextfields.support.months import MONTHS

_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_WITH_SECOND = re.compile(
    r"(.+?) \(?(?:as of|as at|value(?: date)?|valuta|eff(?:ective|\.)?|posted):? (.+?)\)?"
)
_YEAR_FIRST = re.compile(r"(\d{4})(?:([-/.])|年)\s?(\d\d?)(?:\2|月)\s?(\d\d?)[日.]?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])\s?(\d\d?)\2\s?(\d{4}|\d\d)")
_GAP, _WORD, _DAY = (
    r"(?:[-/.,\s]|\bde\b|\bof\b)*",
    r"(?P<m>[^\W\d]{3,10})",
    r"(?P<d>\d\d?)(?:st|nd|rd|th|er)?",
)
_NAMED = (
    re.compile(rf"{_DAY}{_GAP}{_WORD}{_GAP}(?P<y>\d{{4}}|\d\d)"),
    re.compile(rf"{_WORD}{_GAP}{_DAY}[-/.,\s]+(?P<y>\d{{4}}|\d\d)"),
    re.compile(rf"(?P<y>\d{{4}}){_GAP}{_WORD}{_GAP}{_DAY}"),
)
_CLOCK = re.compile(
    r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?\s*([ap]m)?\s*(z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?"
)
_DAY_AND_CLOCK = r"(?s)^(?P<day>.*?)(?:(?:T|,? +)(?P<clock>\d\d?:\d\d.*))?$"
_EPOCH = date(1970, 1, 1).toordinal()
_SERIAL_ZERO = date(1899, 12, 30).toordinal()
_MICROSECONDS_A_DAY = 86_400_000_000


@dataclass(frozen=True)
class Day:
    """A written day, as days since 1970 under each order. An impossible reading is None."""

    dayfirst: int | None
    monthfirst: int | None
    style: str
    short_year: bool = False
    has_second: bool = False
    """Whether a second date follows it, such as a value date."""

    @property
    def ambiguous(self) -> bool:
        return None not in (self.dayfirst, self.monthfirst) and self.dayfirst != self.monthfirst

    def read(self, dayfirst: bool) -> int | None:
        first, second = (self.dayfirst, self.monthfirst) if dayfirst else (self.monthfirst, self.dayfirst)
        return second if first is None else first


@dataclass(frozen=True)
class Clock:
    microseconds: int
    zoned: bool = False
    cut: bool = False


@lru_cache(maxsize=65536)
def day_of(text: str, digits_allowed: bool = False) -> Day | None:
    """The day that `text` spells. Bare digits (20240131, 45322) count only where they are allowed."""
    if len(text) > 60:
        return None
    text = _WEEKDAY.sub("", text.lower())
    if found := _WITH_SECOND.fullmatch(text):
        day = day_of(found[2]) and day_of(found[1])
        return day and replace(day, has_second=True)
    if found := _YEAR_FIRST.fullmatch(text):
        return _certain(_days(found[1], found[3], found[4]), "year first")
    if found := _YEAR_LAST.fullmatch(text):
        first, separator, second, year = found.groups()
        readings = _days(year, second, first), _days(year, first, second)
        is_version = separator == "." and len(year) == 2 and len(first + second) < 4  # 1.2.10
        return None if is_version or readings == (None, None) else Day(*readings, separator, len(year) == 2)
    for pattern in _NAMED:
        if (found := pattern.fullmatch(text)) and found["m"] in MONTHS:
            days = _days(found["y"], MONTHS[found["m"]], found["d"])
            return _certain(days, "month name", len(found["y"]) == 2)
    return _from_digits(text) if digits_allowed and text.isdecimal() else None


def _from_digits(text: str) -> Day | None:
    if len(text) == 8 and text[:2] in ("19", "20"):
        return _certain(_days(text[:4], text[4:6], text[6:]), "digits")
    if len(text) == 5 and 20_000 <= int(text) <= 65_000:
        return _certain(_SERIAL_ZERO + int(text) - _EPOCH, "serial")
    return None


def _certain(days: int | None, style: str, short_year: bool = False) -> Day | None:
    return None if days is None else Day(days, days, style, short_year)


def _days(year: str, month: str | int, day: str) -> int | None:
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return date(century + int(year), int(month), int(day)).toordinal() - _EPOCH
    except ValueError:
        return None


def clock_of(text: str) -> Clock | None:
    if not text:
        return Clock(0)
    if not (found := _CLOCK.fullmatch(text.lower())):
        return None
    hour, minute, second = (int(part or 0) for part in found.groups()[:3])
    fraction, half, zone, sign, zone_hours, zone_minutes = found.groups("")[3:]
    if hour > (12 if half else 23) or minute > 59 or second > 59:
        return None
    if half:
        hour = hour % 12 + 12 * (half == "pm")
    offset = (int(zone_hours or 0) * 60 + int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    seconds = (hour * 60 + minute - offset) * 60 + second
    microseconds = seconds * 1_000_000 + int(fraction[:6].ljust(6, "0"))
    return Clock(microseconds, zoned=bool(zone or sign), cut=bool(fraction[6:].strip("0")))


def is_date(text: str, digits_allowed: bool = False) -> bool:
    found = re.match(_DAY_AND_CLOCK, text[:80])
    return bool(found and day_of(found["day"], digits_allowed) and clock_of(found["clock"] or ""))


def iso_timestamps(present: pa.Array) -> pa.Array | None:
    """The column as timestamps if every value is in ISO 8601, which needs no inference."""
    for zone in (None, "UTC"):
        try:
            present[:50].cast(pa.timestamp("us", zone))  # A failing cast is slow on a long column.
            return present.cast(pa.timestamp("us", zone))
        except pa.ArrowInvalid:
            continue
    return None


@dataclass(frozen=True, eq=False)
class Dated:
    """A column as its distinct days and clock times, and which of them each value has."""

    spellings: list[str]
    days: list[Day | None]
    day_codes: Integers
    clocks: list[Clock | None]
    clock_codes: Integers

    @classmethod
    def of(cls, text: pa.Array, digits_allowed: bool) -> Dated:
        values = text.dictionary_encode()
        parts, codes = pc.extract_regex(values.dictionary, _DAY_AND_CLOCK), as_numpy(values.indices)
        days, clocks = (parts.field(name).dictionary_encode() for name in ("day", "clock"))
        spellings = days.dictionary.to_pylist()
        return cls(
            spellings,
            [day_of(spelling, digits_allowed) for spelling in spellings],
            as_numpy(days.indices)[codes],
            [clock_of(spelling) for spelling in clocks.dictionary.to_pylist()],
            as_numpy(clocks.indices)[codes],
        )

    def timestamps(self, dayfirst: bool) -> pa.Array:
        """The column as timestamps, with null where a value is no date."""
        days = pa.array([day and day.read(dayfirst) for day in self.days], pa.int64())
        clocks = pa.array([clock and clock.microseconds for clock in self.clocks], pa.int64())
        midnights = pc.multiply(days, _MICROSECONDS_A_DAY).take(self.day_codes)
        return pc.add(midnights, clocks.take(self.clock_codes)).cast(pa.timestamp("us"))


def likelier_order(days: list[Day], *, usual: bool) -> bool:
    """Whether day-first is the better guess when no value settles it: ledgers cover short periods."""
    readings = {order: np.array([d.read(order) for d in days], "datetime64[D]") for order in (True, False)}
    for order, dates in readings.items():
        if len(days) > 2 and (dates == dates.astype("datetime64[M]")).all():  # A monthly series.
            return order
    # Two days are close together under one order or the other by chance.
    is_tighter = np.ptp(readings[not usual]) < np.ptp(readings[usual]) and (usual or len(days) > 2)
    return not usual if is_tighter else usual
