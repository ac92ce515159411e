"""Load notes. A cell value in a note always stands between « and », so that it can be withheld."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

_QUOTED = re.compile("«[^»]*»")
_UNPRINTABLE = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029]+")


def quoted(value: object, width: int = 50) -> str:
    text = _UNPRINTABLE.sub(" ", str(value)[: width * 4]).replace("»", '"')
    return f"«{text if len(text) <= width else text[: width - 3] + '...'}»"


def without_values(note: str) -> str:
    return _QUOTED.sub("«hidden»", note)


def listed(items: Sequence[object], most: int = 5) -> str:
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def at_lines(lines: Iterable[int]) -> str:
    numbers = list(lines)
    return f"line{'' if len(numbers) == 1 else 's'} {listed(numbers)}"


@dataclass(frozen=True)
class Notes:
    """Collects notes. The same thing said of several files or columns becomes one note."""

    subject: str = ""
    _said: dict[tuple[str, bool], dict[str, None]] = field(default_factory=dict)

    def about(self, subject: str) -> Notes:
        """The same collection, for a file, sheet or column within the present subject."""
        return Notes(f"{self.subject} {subject}".strip(), self._said)

    def add(self, text: str, *, warning: bool = False) -> None:
        self._said.setdefault((text, warning), {})[self.subject] = None

    def warn(self, text: str) -> None:
        """Note something that could make a total wrong."""
        self.add(text, warning=True)

    def absorb(self, other: Notes) -> None:
        for (text, warning), subjects in other._said.items():
            for subject in subjects:
                self.about(subject).add(text, warning=warning)

    def texts(self, *, warnings_only: bool = False) -> tuple[str, ...]:
        return tuple(
            f"{listed(named, 8)}: {text}" if (named := [s for s in subjects if s]) else text
            for (text, warning), subjects in self._said.items()
            if warning or not warnings_only
        )
