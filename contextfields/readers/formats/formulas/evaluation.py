"""The program that computes a workbook's formulas with formualizer, and keeps only results that are sure.

It reads a line with an `engine.Request` and then the workbook, and prints the results.
"""

import json
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import formualizer

from contextfields.readers.formats.formulas.arithmetic import Arithmetic
from contextfields.readers.formats.formulas.engine import Cell, Request, Result, agree
from contextfields.readers.formats.formulas.translation import Translation, Unsure, quoted_sheet
from contextfields.readers.formats.formulas.watch import Watch

_ERRORS = {"Div": "#DIV/0!", "Na": "#N/A", "Num": "#NUM!"}
"""Any other error may be the library's own, as for text that Excel would take as a number."""
_ROW_NUMBER = re.compile(r"(?<![\w.])(\$?[A-Z]{1,3}\$?)\d+(?![\w(])")
_ALL = 2**31
_CLOSE_CALLS = 10
"""A saved figure may be off by this many times what the close calls in its formula are seen to change."""


@dataclass
class _Evaluation:
    """One pass over the workbook.

    Attributes:
        unsure: The formulas whose results are not to be used, leaving aside those that depend on them.
        by_name: Those that use defined names.
        varying: Those to which another spreadsheet may give another result.
    """

    book: Any
    results: dict[Cell, Result] = field(default_factory=dict)
    unsure: set[Cell] = field(default_factory=set)
    by_name: set[Cell] = field(default_factory=set)
    varying: set[Cell] = field(default_factory=set)


def _results(workbook: bytes, request: Request) -> list[Result]:
    own = _evaluated(workbook, request, arithmetic := Arithmetic(by_bits=False))
    disputed = {
        cell: saved
        for cell, saved in zip(request.formulas, request.saved, strict=True)
        if saved is not None and cell not in own.unsure and not agree(saved, own.results[cell])
    }
    unsure = own.unsure | (own.varying & disputed.keys())
    if disputed and arithmetic.had_close_call:
        other = _evaluated(workbook, request, Arithmetic(by_bits=True)).results
        unsure |= {
            cell for cell, saved in disputed.items() if _may_be_right(saved, own.results[cell], other[cell])
        }
    if unsure:  # The library does not list what depends on a cell through a defined name.
        unsure = _with_dependents(own.book, unsure | own.by_name)
    return [None if cell in unsure else own.results[cell] for cell in request.formulas]


def _may_be_right(saved: Result, own: Result, by_bits: Result) -> bool:
    """Whether a close call can explain that the saved result is not ours."""
    if type(saved) is float and type(own) is float and type(by_bits) is float:
        return abs(saved - own) <= _CLOSE_CALLS * abs(by_bits - own)
    return not agree(own, by_bits)


def _evaluated(workbook: bytes, request: Request, arithmetic: Arithmetic) -> _Evaluation:
    settings = formualizer.EvaluationConfig()
    settings.date_system = request.date_system
    settings.enable_parallel = False  # Threads would only queue for the functions that are in Python.
    book = formualizer.Workbook.from_bytes(workbook, config=formualizer.WorkbookConfig(eval_config=settings))
    book.set_temporal_egress("serial")
    book.set_changelog_enabled(False)
    watch = Watch([sheet for sheet, _, _ in request.formulas])
    for name, function in (arithmetic.functions() | watch.functions()).items():
        book.register_function(name, function, allow_override_builtin=True)
    for cell in request.linked:
        book.set_value(*cell, 0)  # A formula that the library cannot resolve would stop all the others.
    book.get_eval_plan([])  # Until the graph is built, each look at a formula goes through all of them.
    done = _Evaluation(book, unsure={*request.in_arrays, *request.linked})
    _translate(done, request)
    for cell in done.unsure:
        book.set_value(*cell, 0)
    book.evaluate_all()
    done.results = {cell: _result(book.get_value(*cell)) for cell in request.formulas}
    done.unsure |= {cell for cell, result in done.results.items() if result is None}
    watch.check_ranges(book)
    done.unsure |= {request.formulas[number] for number in watch.unsure}
    done.varying |= {request.formulas[number] for number in watch.varying}
    return done


def _translate(evaluation: _Evaluation, request: Request) -> None:
    """Respells the formulas that need it, and sorts all into the evaluation's sets."""
    book = evaluation.book
    names = _kinds_of_names(book)
    by_shape: dict[str, Translation | None] = {}
    for number, cell in enumerate(request.formulas):
        if cell in evaluation.unsure:
            continue
        formula = "=" + (book.get_formula(*cell) or "").removeprefix("=")
        if (shape := _ROW_NUMBER.sub(r"\1#", formula)) not in by_shape:
            try:
                by_shape[shape] = Translation(formula, number, names)
            except (Unsure, RecursionError):
                by_shape[shape] = None
        if (like := by_shape[shape]) is None or (like.adds_visible_rows and request.hides_rows):
            evaluation.unsure.add(cell)
            continue
        if like.is_respelt:
            book.set_formula(*cell, Translation(formula, number, names).text)
        if like.uses_names:
            evaluation.by_name.add(cell)
        if like.varies:
            evaluation.varying.add(cell)


def _kinds_of_names(book: Any) -> dict[str, str]:
    """The kind of reference that each defined name stands for. It is empty for a name of a formula."""
    kinds = {"cell": "CellRef", "literal": "CellRef", "range": "RangeRef"}
    found: dict[str, str] = {}
    for entry in (entry for sheet in book.sheet_names for entry in book.get_named_ranges(sheet)):
        name, kind = entry["name"].upper(), kinds.get(entry["kind"], "")
        found[name] = kind if found.get(name, kind) == kind else ""
    return found


def _with_dependents(book: Any, cells: set[Cell]) -> set[Cell]:
    found, waiting = set(cells), list(cells)
    while waiting:
        sheet, row, column = waiting.pop()
        address = f"{quoted_sheet(sheet)}!{formualizer.CellRef(None, row, column).str_col}{row}"
        for dependent in book.dependents(address, max_results=_ALL, max_work=_ALL).dependents:
            place: Any = formualizer.parse(f"={dependent.cell}").get_reference()
            if (cell := (place.sheet, place.row, place.col)) not in found:
                found.add(cell)
                waiting.append(cell)
    return found


def _result(value: Any) -> Result:
    if isinstance(value, dict):
        return {"error": _ERRORS[value["kind"]]} if value.get("kind") in _ERRORS else None
    if isinstance(value, bool | str):
        return value
    return float(value) if isinstance(value, int | float) else None


def _cells(listed: Iterable[list[Any]]) -> list[Cell]:
    return [(sheet, row, column) for sheet, row, column in listed]


if __name__ == "__main__":
    every, arrays, links, *rest = json.loads(sys.stdin.buffer.readline())
    asked = Request(_cells(every), _cells(arrays), _cells(links), *rest)
    print(json.dumps(_results(sys.stdin.buffer.read(), asked)))
