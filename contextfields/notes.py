"""Load notes. A cell value in a note always stands between « and », so that it can be withheld."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from contextfields.support.shape import counted

_QUOTED = re.compile("«[^»]*»")
_PARTICULARS = re.compile(
    r"«[^»]*»( at [^«»]*?line \d+)?|\B'[^']*'\B|[\w-]+\.[a-z]\w*"
    r"| and [\d,]+ more|\b(line|value|cell|row)s?\b|[\d\s,.]"
)
_UNPRINTABLE = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029]+")


def quoted(value: object, width: int = 50) -> str:
    """A cell's value as it stands in a note: on one line, shortened, and between « and »."""
    text = _UNPRINTABLE.sub(" ", str(value)[: width * 4]).replace("»", '"')
    return f"«{text if len(text) <= width else text[: width - 3] + '...'}»"


def without_values(note: str) -> str:
    """A note with each cell value hidden."""
    return _QUOTED.sub("«hidden»", note)


def listed(items: Sequence[object], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def at_lines(lines: Iterable[int]) -> str:
    numbers = list(lines)
    return f"line{'' if len(numbers) == 1 else 's'} {listed(numbers)}"


def cause_of(error: Exception, file: Path) -> str:
    """The message of an error about a file, without the path that it starts with."""
    return str(error).removeprefix(str(file)).lstrip(":, ")


def unread_warning(causes: Mapping[str, str]) -> str:
    """The warning for files that could not be read, from each one's name and cause."""
    by_cause: dict[str, list[str]] = {}
    for name, cause in causes.items():
        by_cause.setdefault(cause, []).append(name)
    details = " ".join(f"{listed(names, 200)}: {cause}" for cause, names in by_cause.items())
    return f"{counted(len(causes), 'file')} could not be read, so no total has them. {details}"


@dataclass(frozen=True)
class Doubt:
    """The other way in which something ambiguous could be read.

    Attributes:
        words: That other reading, as a phrase.
        options: The options of `Table` that give it.
        negated: A column whose signs are the other way round.
        lines: Rows that are data if they were set aside, and totals if they were kept.
        place: The file and the sheet of those lines.
    """

    words: str
    options: tuple[tuple[str, object], ...] = ()
    negated: str = ""
    lines: tuple[int, ...] = ()
    place: tuple[str, str | None] | None = None

    @classmethod
    def of_totals(cls, lines: Iterable[int], place: tuple[str, str | None]) -> Doubt:
        numbers = tuple(sorted(set(lines)))
        return cls(f"{at_lines(numbers)} set aside as no data", lines=numbers, place=place)


@dataclass(frozen=True)
class Notes:
    """Collects notes. The same thing said of several files or columns becomes one note."""

    subject: str = ""
    _said: dict[tuple[str, bool], dict[str, None]] = field(default_factory=dict)
    doubts: dict[Doubt, None] = field(default_factory=dict)

    def about(self, subject: str) -> Notes:
        """The same collection, for a file, sheet or column within the present subject."""
        return Notes(f"{self.subject} {subject}".strip(), self._said, self.doubts)

    def add(self, text: str, *, warning: bool = False) -> None:
        self._said.setdefault((text, warning), {})[self.subject] = None

    def warn(self, text: str, doubt: Doubt | None = None) -> None:
        """Note something that could make a total wrong."""
        if doubt:
            self.doubts[doubt] = None
        self.add(text, warning=True)

    def warn_first(self, text: str) -> None:
        """Add a warning ahead of all other notes."""
        said = {(text, True): {"": None}} | self._said
        self._said.clear()
        self._said.update(said)

    def absorb(self, other: Notes, *, warnings_only: bool = False) -> None:
        """Take over another collection's notes, as being about the present subject."""
        self.doubts.update(other.doubts)
        for (text, warning), subjects in other._said.items():
            for subject in subjects if warning or not warnings_only else ():
                self.about(subject).add(text, warning=warning)

    def texts(self, *, warnings_only: bool = False) -> tuple[str, ...]:
        """The notes as lines. The first warning of each kind names the others, which become notes."""
        kinds: dict[str, list[str]] = {}
        for (text, warning), subjects in self._said.items():
            if warning:
                kinds.setdefault(_kind(text), []).extend(subjects)
        texts = []
        for (text, warning), subjects in self._said.items():
            line = f"{listed(named, 8)}: {text}" if (named := [s for s in subjects if s]) else text
            if warning and (alike := kinds.pop(_kind(text), None)):
                others = [subject for subject in dict.fromkeys(alike) if subject and subject not in subjects]
                if more := len(alike) - len(subjects):
                    line += f" Likewise {listed(others, 8) if others else f'{more:,} more'}: see the notes."
                texts.append(line)
            elif not warnings_only:
                texts.append(line)
        return tuple(texts)


def _kind(text: str) -> str:
    """A warning without its values, names and figures. What was chosen, such as "day first", stays."""
    return _PARTICULARS.sub("", text)
