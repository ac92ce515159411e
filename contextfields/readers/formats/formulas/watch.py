"""Finds the formulas that met a value on which the library and a spreadsheet may part.

One is a key that equals a cell of its range but for noise. Spreadsheets differ on whether those match.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from contextfields.readers.formats.formulas.arithmetic import as_text, is_figure, meant
from contextfields.readers.formats.formulas.translation import quoted_sheet

_FIGURE = re.compile(r"(?i)[<>=]*\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*")
_FIGURE_PATTERN = re.compile(r"[<>=]*(?=.*[*?])[-\d.*?]+")
_LOCAL_DATE = re.compile(r"[<>]=?\s*\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}")
_SCRATCH = "Ranges [watched]"
"""No sheet of a workbook can have this name."""


class _Figures:
    """The figures in one value, or in the rows of a range.

    Attributes:
        floats: For each figure, the floats that stand for it.
        in_text: The figures that are held as text.
    """

    def __init__(self, value: Any) -> None:
        cells = _cells(value)
        self.floats: dict[float, set[float]] = {}
        for figure in set(filter(is_figure, cells)):
            self.floats.setdefault(meant(figure), set()).add(figure)
        found = map(_FIGURE.fullmatch, {cell for cell in cells if isinstance(cell, str)})
        self.in_text = {float(figure[1]) for figure in found if figure}

    def has_twin_in(self, others: "_Figures") -> bool:
        """Whether one of these is one of the others but for noise."""
        own = self.floats or {meant(figure): {figure} for figure in self.in_text}
        return any(
            len(floats | others.floats[key]) > 1 for key, floats in own.items() if key in others.floats
        )


class Watch:
    """Functions that pass a value on, and note it. Each first takes the formula's place in `sheets`.

    Attributes:
        unsure: The formulas whose results may be wrong.
        varying: Those whose results are Excel's, and may not be another spreadsheet's.
    """

    def __init__(self, sheets: Sequence[str]) -> None:
        self._sheets = sheets
        self.unsure: set[int] = set()
        self.varying: set[int] = set()
        self._keys: dict[str, dict[float | str, set[int]]] = defaultdict(lambda: defaultdict(set))
        self._products: dict[str, set[int]] = defaultdict(set)

    def functions(self) -> dict[str, Callable[..., Any]]:
        return {
            "AS_TEXT": self._text,
            "WHOLE": self._whole,
            "SOUGHT": self._sought,
            "COMPARED": self._compared,
            "MULTIPLIED": self._multiplied,
        }

    def check_ranges(self, book: Any) -> None:
        """Add to `unsure` and `varying` what the watched ranges show, once the book has been evaluated."""
        ranges = _figures_of(book, list({*self._keys, *self._products}))
        for area, formulas in self._products.items():
            if area not in ranges or ranges[area].in_text:  # The library multiplies text, and Excel does not.
                self.unsure |= formulas
        for area, keys in self._keys.items():
            for key, formulas in keys.items():
                if (held := ranges.get(area)) is None or _Figures(key).has_twin_in(held):
                    self.unsure |= formulas
                elif key in held.in_text or (held.floats and _FIGURE_PATTERN.fullmatch(str(key))):
                    self.varying |= formulas

    def _text(self, number: float, value: Any) -> Any:
        if isinstance(value, list):
            return [self._text(number, item) for item in value]
        if isinstance(value, bool):
            self.varying.add(int(number))
        if not is_figure(value):
            return value
        if (text := as_text(value)) is None:
            self.unsure.add(int(number))
        return text

    def _whole(self, number: float, value: Any) -> Any:
        if is_figure(value) and value % 1 and not meant(value) % 1:
            self.unsure.add(int(number))
        return value

    def _sought(self, number: float, key: Any, area: str, needs_no_sheet: bool) -> Any:
        for value in _cells(key):
            text = value if isinstance(value, str) else ""
            if _LOCAL_DATE.match(text):
                self.unsure.add(int(number))
            elif is_figure(value) or _FIGURE.fullmatch(text) or _FIGURE_PATTERN.fullmatch(text):
                self._keys[self._address(number, area, needs_no_sheet)][value].add(int(number))
        return key

    def _compared(self, number: float, left: Any, right: Any) -> Any:
        if _Figures(left).has_twin_in(_Figures(right)):
            self.unsure.add(int(number))
        return left

    def _multiplied(self, number: float, product: Any, area: str, needs_no_sheet: bool) -> Any:
        self._products[self._address(number, area, needs_no_sheet)].add(int(number))
        return product

    def _address(self, number: float, area: str, needs_no_sheet: bool) -> str:
        return area if needs_no_sheet else f"{quoted_sheet(self._sheets[int(number)])}!{area}"


def _figures_of(book: Any, areas: Sequence[str]) -> dict[str, _Figures]:
    """The figures in each of these ranges. A range that the library cannot resolve is left out."""
    found = {}

    def note(at: float, cells: Any) -> bool:
        if not isinstance(cells, dict):
            found[areas[int(at)]] = _Figures(cells)
        return True

    book.register_function("NOTE_RANGE", note)
    book.add_sheet(_SCRATCH)
    for at, area in enumerate(areas):
        book.set_formula(_SCRATCH, at + 1, 1, f"=NOTE_RANGE({at},{area})")
    book.evaluate_all()
    return found


def _cells(value: Any) -> list[Any]:
    return [cell for row in value for cell in row] if isinstance(value, list) else [value]
