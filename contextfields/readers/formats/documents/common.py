"""What the readers of documents share: limits, merged cells, and the way from cells to typed tables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from contextfields.errors import InputError
from contextfields.loaded import Loaded
from contextfields.locations import Location
from contextfields.notes import Notes
from contextfields.options import Table, given_options
from contextfields.values.document import Document

if TYPE_CHECKING:
    from contextfields.readers.tables.parts import Part

MAX_PAGES = 10_000
MAX_CELLS = 10_000_000
# Markup takes many times its size once it is parsed, so these are tighter than the limits for a table.
MAX_EXPANSION = 100
FREE_EXPANSION_BYTES = 32 << 20


@dataclass(frozen=True)
class Cell:
    text: str
    across: int = 1
    down: int = 1


@dataclass(frozen=True)
class DocumentTable:
    """A table as a document prints it: rows of text, before its header and its types are known."""

    rows: list[list[str]]
    locations: list[Location]
    """The page of each row, and in a PDF its box. `parts_of` names the table and numbers its rows."""
    note: str = ""

    @property
    def is_table(self) -> bool:
        """Whether it has several rows and columns. A box around a paragraph does not."""
        return sum(map(any, self.rows)) > 1 and any(sum(map(bool, row)) > 1 for row in self.rows)


def refuse_expansion(path: Path, size: int, expanded: int) -> None:
    if expanded > max(FREE_EXPANSION_BYTES, size * MAX_EXPANSION):
        raise InputError(
            f"{path}: its text expands to over {MAX_EXPANSION} times its size, so it was not read."
        )


def paged(path: Path, pages: list[str], options: Table) -> Loaded:
    """A document with these pages as a value. Its tables are read from the file on first use."""
    document = Document._of(pages, str(path), given_options(options))
    return Loaded(document, reads=(str(path),))


def spread(rows: Sequence[Sequence[Cell]], file: str) -> list[list[str]]:
    """Rows of cells, some of them merged, as a full grid of text.

    A merged cell's text stands in its first column. Words are repeated down its rows, and a figure is not.
    """
    from contextfields.inference.cells import look_of

    if sum(c.across * min(c.down, len(rows)) for row in rows for c in row) > MAX_CELLS:
        raise InputError(f"{file}: a table spans over {MAX_CELLS:,} cells.")
    placed: list[dict[int, str]] = [{} for _ in rows]
    for at, row in enumerate(rows):
        column = 0
        for cell in row:
            while column in placed[at]:
                column += 1
            below = cell.text if cell.down > 1 and look_of(cell.text) != "number" else ""
            for down, line in enumerate(placed[at : at + cell.down]):
                line.update(dict.fromkeys(range(column, column + cell.across), ""))
                line[column] = below if down else cell.text
            column += cell.across
    width = max((max(line, default=0) + 1 for line in placed), default=0)
    if width * len(placed) > MAX_CELLS:
        raise InputError(f"{file}: a table spans over {MAX_CELLS:,} cells.")
    return [[line.get(column, "") for column in range(width)] for line in placed]


def parts_of(found: Iterable[DocumentTable], path: Path, options: Table, notes: Notes) -> list[Part]:
    """A document's tables as parts. Each is named for its position, and its lines count its own rows."""
    import numpy as np

    from contextfields.inference.grid import from_rows
    from contextfields.inference.layout import data_rows
    from contextfields.readers.tables.parts import Part, choose

    tables = {f"table_{at}": table for at, table in enumerate(table for table in found if table.is_table)}
    chosen = choose(path, list(tables), options.sheet, "table") if tables else []
    parts: list[Part] = []
    for name in chosen:
        table, about = tables[name], notes.about(f"sheet {name!r}" if chosen[1:] else "")
        if table.note:
            about.add(table.note)
        grid = from_rows(str(path), table.rows, range(1, len(table.rows) + 1), name)
        pages = np.array([location.page for location in table.locations])
        boxes = np.array([location.box for location in table.locations]) if table.locations[0].box else None
        grid = replace(grid, locations=replace(grid.locations, pages=pages, boxes=boxes), fields=None)
        parts += map(Part.held, data_rows([grid], options, about))
    return parts
