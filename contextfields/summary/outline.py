"""A summary as ranked lines, and how it is fitted to a number of characters."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from contextfields.support.shape import counted


class Rank(IntEnum):
    """How important a line is. It decides what is kept when room is short."""

    HEAD = 0
    WARNING = 1
    NAME = 2
    FINDING = 3
    DETAIL = 4
    NOTE = 5
    PREVIEW = 6


@dataclass(frozen=True)
class Line:
    """One line of a summary, or one passage.

    Attributes:
        brief: A short form, kept at `rank`. The full text then comes at `Rank.DETAIL`.
        noun: What to call it when it is left out.
        order: Its place among lines of the same rank, so that several tables take turns.
        elastic: It may be cut to fit.
    """

    text: str
    rank: Rank = Rank.HEAD
    brief: str | None = None
    noun: str = "line"
    order: int = 0
    elastic: bool = False


def size(lines: Sequence[Line]) -> int:
    return max(sum(len(line.text) + 1 for line in lines) - 1, 0)


def fit(lines: Sequence[Line], room: int, more: str) -> str:
    """Join lines into at most `room` characters, ending with what was left out. `more` says where it is."""
    if size(lines) <= room:
        return "\n".join(line.text for line in lines)
    reserve = min(len(_left_out(lines, {}, more)) + 30, room // 2)
    shown = _choose(lines, room - reserve)
    body = "".join(f"{shown[index]}\n" for index in sorted(shown))
    endings = (_left_out(lines, shown, more), f"(More: {more})", "(cut)", "")
    return (body + next(ending for ending in endings if len(body) + len(ending) <= room)).rstrip("\n")


def fair_shares(wants: Sequence[int], total: int) -> list[int]:
    """Divide room into equal shares. What one part does not need goes to the others."""
    shares = [0] * len(wants)
    for served, index in enumerate(sorted(range(len(wants)), key=wants.__getitem__)):
        shares[index] = min(wants[index], total // (len(wants) - served))
        total -= shares[index]
    return shares


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else (text[: max(most - 3, 0)] + "...")[: max(most, 0)]


def _choose(lines: Sequence[Line], room: int) -> dict[int, str]:
    steps = [(line.rank, line.order, index, line.brief or line.text) for index, line in enumerate(lines)]
    steps += [(Rank.DETAIL, line.order, index, line.text) for index, line in enumerate(lines) if line.brief]
    shown: dict[int, str] = {}
    for rank, _, index, text in sorted(steps, key=lambda step: step[:3]):
        freed = len(shown[index]) + 1 if index in shown else 0
        if len(text) >= room + freed:
            if freed or not (lines[index].elastic and room > 20):
                if rank == Rank.HEAD and index:
                    break  # Later lines would seem to belong to the heading before.
                continue
            text = cut(text, room - 1 if rank == Rank.PREVIEW or not index else room // 2)
        shown[index] = text
        room -= len(text) + 1 - freed
    return shown


def _left_out(lines: Sequence[Line], shown: dict[int, str], more: str) -> str:
    missing = Counter(line.noun for index, line in enumerate(lines) if index not in shown)
    parts = [counted(count, noun) for noun, count in missing.items()]
    if any(text != lines[index].text for index, text in shown.items()):
        parts.append("some detail")
    return f"(Left out: {', '.join(parts)}. See {more})"
