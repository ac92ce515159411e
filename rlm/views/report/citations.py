"""Citations in words. This is the one place where the report and the workpaper turn a location into text."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from pathlib import Path

from contextfields.locations import Location
from contextfields.provenance.citations import Citation, CitedRow
from contextfields.support.shape import counted
from rlm.presentation.figures import Column

_MOST_FILES, _BRIEF_CHARS = 8, 32


def sentences(citations: Sequence[Citation]) -> list[str]:
    """A line of text for each file, such as "bank.pdf, sheet table_0, lines 5–6 on page 2"."""
    lines = [_sentence(citation) for citation in citations[:_MOST_FILES]]
    if others := citations[_MOST_FILES:]:
        count = sum(citation.count for citation in others)
        lines.append(f"and {counted(count, 'line')} of {counted(len(others), 'more file')}")
    return lines


def source_columns(rows: Sequence[CitedRow], *, whole: bool) -> list[Column]:
    """Columns that give each row's files, pages and lines. Unless `whole`, a long list of lines is cut."""
    files = [_cell(row, _file, f"and {row.more_files} more") for row in rows]
    lines = _numbers([_cell(row, _lines if whole else _first_lines, "…") for row in rows])
    has_pages = any(citation.locations[0].page for row in rows for citation in row.citations)
    pages = _numbers([_cell(row, _pages, "…") for row in rows]) if has_pages else []
    if not whole and len(set(files)) == 1:
        lines_column = Column(f"Lines of {files[0]}", lines, about="line")
        return [lines_column, Column("On page", pages, about="line")] if pages else [lines_column]
    columns = [Column("Source file", files), Column("Source line", lines)]
    return [*columns, Column("Source page", pages, about="line")] if pages else columns


def _sentence(citation: Citation) -> str:
    first = citation.locations[0]
    name = Path(first.file).name + (f", sheet {first.sheet}" if first.sheet else "")
    by_page = groupby(citation.locations, lambda location: location.page)
    runs = "; ".join(_runs(on_page) + (f" on page {page}" if page else "") for page, on_page in by_page)
    more = f" and {citation.unlisted:,} more" if citation.unlisted > 0 else ""
    return f"{name}, {'lines' if citation.count > 1 else 'line'} {runs}{more}"


def _cell(row: CitedRow, worded: Callable[[Citation], str], for_more_files: str) -> str:
    """A part for each of the row's files, so that the cells of its columns line up."""
    parts = [worded(citation) for citation in row.citations]
    return "; ".join([*parts, for_more_files] if row.more_files else parts)


def _numbers(cells: list[str]) -> list[int] | list[str]:
    return [int(cell) for cell in cells] if all(map(str.isdecimal, cells)) else cells


def _file(citation: Citation) -> str:
    first = citation.locations[0]
    return f"{Path(first.file).name} {first.sheet or ''}".strip()


def _lines(citation: Citation) -> str:
    others = f" and others, {citation.count:,} in all" if citation.unlisted > 0 else ""
    return _runs(citation.locations) + others


def _first_lines(citation: Citation) -> str:
    return textwrap.shorten(_lines(citation), _BRIEF_CHARS, placeholder=" and more")


def _pages(citation: Citation) -> str:
    """The pages of the lines that are listed. A file without pages has a dash."""
    pages = sorted({location.page for location in citation.locations if location.page})
    if not pages:
        return "–"
    return _ranges(range(page, page + 1) for page in pages) + (
        " and perhaps later" if citation.unlisted > 0 else ""
    )


def _runs(locations: Iterable[Location]) -> str:
    return _ranges(location.lines for location in locations)


def _ranges(ranges: Iterable[range]) -> str:
    """Rising numbers as "5, 7–9". Ranges that touch are joined, as lines that run on over a page do."""
    joined: list[range] = []
    for numbers in filter(None, ranges):
        start = joined.pop().start if joined and joined[-1].stop == numbers.start else numbers.start
        joined.append(range(start, numbers.stop))
    return ", ".join(f"{numbers[0]}–{numbers[-1]}" if numbers[1:] else str(numbers[0]) for numbers in joined)
