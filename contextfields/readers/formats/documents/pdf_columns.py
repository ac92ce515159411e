"""A PDF's words as lines of phrases, and the columns that their alignment implies."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from pdfplumber.utils.clustering import cluster_objects
from pdfplumber.utils.text import extract_words

from contextfields.inference.cells import look_of
from contextfields.locations import Box, Location
from contextfields.markup.marks import one_cell

LINE_POINTS = 2
_GAP = 0.6
"""Words farther apart than this share of their height are in different columns."""
_ITEM_NUMBER = re.compile(r"\(?\d{1,2}(\.\d{1,2})*[.)]?")
_MOST_WRAPS = 3
_PAGE_NUMBER = re.compile(r"(?i)(page|seite|p[aá]gina) \d+( ?(of|von|de|sur|/) ?\d+)?")


@dataclass(frozen=True)
class Phrase:
    left: float
    right: float
    top: float
    height: float
    text: str

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


Line = list[Phrase]
Span = tuple[float, float]


def box_of(phrases: Iterable[Phrase]) -> Box:
    """The box around some phrases, to a hundredth of a point."""
    box = Box.around(
        (phrase.left, phrase.top, phrase.right, phrase.top + phrase.height) for phrase in phrases
    )
    return Box(*(round(float(edge), 2) for edge in box))


def lines_of(chars: list[Any]) -> list[Line]:
    lines = []
    for words in cluster_objects(
        extract_words(chars, y_tolerance=LINE_POINTS, extra_attrs=["size"]), "bottom", LINE_POINTS
    ):
        line: Line = []
        for word in sorted(words, key=lambda word: word["x0"]):
            left, text, height = word["x0"], word["text"], word["bottom"] - word["top"]
            if line and left - line[-1].right <= height * _GAP:
                left, text = line[-1].left, f"{line.pop().text} {text}"
            line.append(Phrase(left, word["x1"], word["top"], height, text))
        lines.append(line)
    return lines


def runs(lines: list[Line]) -> Iterator[list[Line]]:
    """Stretches of evenly spaced lines that have several phrases, with figures among them."""
    run: list[Line] = []
    for line in [*(line for line in lines if not any(_PAGE_NUMBER.fullmatch(p.text) for p in line)), None]:
        is_far = line is None or (run and line[0].top - run[-1][0].top > 3.5 * line[0].height)
        is_prose = len(run) > _MOST_WRAPS and all(
            len(earlier) == 1 and earlier[0].left < run[0][0].right for earlier in run[-_MOST_WRAPS - 1 :]
        )
        if is_far or is_prose or (line and _starts_anew(run, line)):
            while run and len(run[-1]) == 1 and not _is_wrapped(run):
                run.pop()
            if any(map(is_record, run)) and len(columns_of(run)) > 1:
                yield run
            run = []
        if line and (run or len(line) > 1):
            run.append(line)


def _is_wrapped(run: list[Line]) -> bool:
    """Whether its last line starts just under a later phrase of the line above."""
    (last,), above = run[-1], run[-2]
    is_near = last.top - above[0].top < 1.8 * last.height
    return is_near and any(abs(phrase.left - last.left) < 1 < last.left - run[0][0].left for phrase in above)


def _starts_anew(run: list[Line], line: Line) -> bool:
    """Whether a line starts a new table: it has only names, and more columns than the lines above it."""
    return bool(run) and not is_record(line) and len(line) > max(map(len, run))


def is_record(line: Line) -> bool:
    """Whether a line has several phrases and a figure among them.

    The number of a list's item is no figure.
    """
    cells = line[1:] if len(line) == 2 and _ITEM_NUMBER.fullmatch(line[0].text) else line
    return len(line) > 1 and has_figure(phrase.text for phrase in cells)


def has_figure(cells: Iterable[str]) -> bool:
    return any(look_of(cell) in ("number", "date") for cell in cells)


def columns_of(lines: list[Line]) -> list[Span]:
    """The left and right edge of each column. Full rows count first, and no later phrase may join two."""
    columns: list[Span] = []
    for line in sorted((line for line in lines if len(line) > 1), key=len, reverse=True):
        for phrase in line:
            met = [span for span in columns if phrase.left < span[1] and span[0] < phrase.right]
            if len(met) < 2:
                left, right = met[0] if met else (phrase.left, phrase.right)
                wider = min(left, phrase.left), max(right, phrase.right)
                columns = sorted([*(span for span in columns if span not in met), wider])
    # A name need not overlap its own figures, as when only they are set to the right.
    width = max(map(len, lines))
    while len(columns) > width and (at := _parted(lines, columns)) is not None:
        columns[at : at + 2] = [(columns[at][0], columns[at + 1][1])]
    return columns


def _parted(lines: list[Line], columns: list[Span]) -> int | None:
    """The position of a column that has only a name and lies beside one that has none, if there is one."""
    names, *rows = in_columns(lines, columns)
    is_named, is_filled = list(map(bool, names)), [any(column) for column in zip(*rows, strict=True)]
    for at in range(len(columns) - 1):
        if is_named[at] != is_named[at + 1] and is_filled[at] != is_filled[at + 1] == is_named[at]:
            return at
    return None


def in_columns(lines: list[Line], columns: list[Span]) -> list[list[str]]:
    def column_of(phrase: Phrase) -> int:
        overlaps = [min(right, phrase.right) - max(left, phrase.left) for left, right in columns]
        return overlaps.index(max(overlaps))

    blank = [""] * len(columns)
    return [merged([blank, *([""] * column_of(phrase) + [phrase.text] for phrase in line)]) for line in lines]


def unwrapped(lines: list[list[str]], locations: list[Location]) -> tuple[list[list[str]], list[Location]]:
    """Join each wrapped line to its row, and give the rows with their locations.

    A line is wrapped if it has only words, stands under words, and is clear of the first column.
    """
    rows: list[list[str]] = []
    row_locations: list[Location] = []
    for line, location in zip(lines, locations, strict=True):
        above = [cell for cell, own in zip(rows[-1], line, strict=True) if own] if rows else [""]
        looks = set(map(look_of, above))
        is_wrap = looks == {"text"} and (has_figure(rows[-1]) if has_figure(line) and rows else bool(rows))
        # Where the amount is set on a row's last line, the dated line above has none yet.
        is_open = bool(rows) and look_of(rows[-1][0]) == "date" and "number" not in map(look_of, rows[-1])
        if not line[0] and (is_wrap or (is_open and looks <= {"text", "blank"})):
            rows[-1] = merged([rows[-1], line])
            row_locations[-1] = _extended(row_locations[-1], location)
        else:
            rows.append(line)
            row_locations.append(location)
    return rows, row_locations


def _extended(row: Location, rest: Location) -> Location:
    """A row's location with the rest of its text. A row that runs on to the next page stays on its first."""
    if rest.page != row.page:
        return row
    return replace(row, box=Box.around(filter(None, (row.box, rest.box))))


def merged(lines: Iterable[list[str]]) -> list[str]:
    return [one_cell(cells) for cells in zip_longest(*lines, fillvalue="")]
