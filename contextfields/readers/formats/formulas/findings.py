"""What became of one sheet's formulas, and the notes that say so."""

from dataclasses import dataclass, field

from contextfields.notes import Notes, listed, quoted
from contextfields.readers.formats.workbook.sparse_sheets import column_letters
from contextfields.support.shape import counted

Place = tuple[int, int]
"""A cell's row and column, from 0."""


@dataclass
class Findings:
    """What became of a sheet's formulas. Each cell is known by its name, such as B5.

    Attributes:
        computed: Those that had no result, or a 0 that stood in for one.
        outdated: Those whose saved result was another, with that result and the computed one.
        emptied: Those that could not be computed and are read as null, with any saved result.
        unchecked: Those that could not be computed, and whose saved result nothing speaks against.
    """

    computed: list[str] = field(default_factory=list)
    outdated: dict[str, tuple[str, str]] = field(default_factory=dict)
    emptied: dict[str, str | None] = field(default_factory=dict)
    unchecked: list[str] = field(default_factory=list)

    def report(self, notes: Notes) -> None:
        if self.computed:
            notes.add(
                f"Computed {counted(len(self.computed), 'formula')} that the workbook had never "
                f"calculated: {listed(self.computed)}."
            )
        if self.outdated:
            cells = [
                f"{name} is {quoted(now)} and was saved as {quoted(saved)}"
                for name, (saved, now) in self.outdated.items()
            ]
            notes.warn(f"Saved results were out of date, so their formulas were computed: {listed(cells)}.")
        if self.emptied:
            cells = [
                f"{name} (saved as {quoted(saved)})" if saved else name
                for name, saved in self.emptied.items()
            ]
            notes.warn(
                "Formulas that could not be computed, and have no saved result or one that may be out of "
                f"date, were read as empty: {listed(cells)}. A total lacks them. Open the workbook in a "
                "spreadsheet, calculate it in automatic mode, and save it."
            )
        if self.unchecked:
            notes.add(f"Saved results were taken without a check: {listed(self.unchecked)}.")


def cell_name(place: Place) -> str:
    return f"{column_letters(place[1]).decode()}{place[0] + 1}"
