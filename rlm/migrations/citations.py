"""Turns the lines that commit 79dac95 stored for a value into citations.

That release stored a row's lines in words, such as "5, 7–9 and others, 1,234 in all", and knew no page.
"""

import re
from typing import Any

_MORE_FILES = re.compile(r"and (\d+) more")
_IN_ALL = re.compile(r" and others, ([\d,]+) in all")


def upgrade_citations(value_report: dict[str, Any]) -> None:
    """Replaces the fields `lines` and `row_lines` of a stored `ValueReport`, if it has them."""
    for flow in value_report.get("flows", ()):
        if "lines" in flow:
            flow["citations"] = [_citation(**lines) for lines in flow.pop("lines")]
    if tables := value_report.pop("row_lines", None):
        value_report["row_citations"] = {key: _row_citations(rows) for key, rows in tables.items() if rows}


def _citation(file: str, sheet: str | None, count: int, ranges: list[list[int]]) -> dict[str, Any]:
    locations = [
        {"file": file, "sheet": sheet, "line": first, "last_line": last if last > first else None}
        for first, last in ranges
    ]
    return {"count": count, "locations": locations}


def _row_citations(rows: list[list[list[str]]]) -> dict[str, Any]:
    """Turns the stored lines of a table's rows into columns of citations.

    Each file's name and its sheet were stored as one text, which stands in for the file.
    """
    files: dict[str, int] = {}
    entries, more_files = [], []
    for row, of_row in enumerate(rows):
        for name, words in of_row:
            if words == "…" and (more := _MORE_FILES.fullmatch(name)):
                more_files.append((row, int(more[1])))
                continue
            ends = (run.split("–") for run in _IN_ALL.sub("", words).split(", "))
            runs = [(int(numbers[0]), int(numbers[-1])) for numbers in ends]
            in_all = _IN_ALL.search(words)
            count = (
                int(in_all[1].replace(",", "")) if in_all else sum(last - first + 1 for first, last in runs)
            )
            entries += [(row, files.setdefault(name, len(files)), count, *run) for run in runs]
    names = ("rows", "file_numbers", "counts", "lines", "last_lines")
    columns = dict(zip(names, zip(*entries, strict=True), strict=True))
    return {"files": [(name, None) for name in files], "more_files": more_files, **columns}
