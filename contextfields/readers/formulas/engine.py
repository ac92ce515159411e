"""Computes an xlsx workbook's formulas with formualizer, in a process of its own.

The library cannot be interrupted within a formula, and one over whole rows can take minutes. So `compute`
runs this file as a script, which is why it imports nothing of ours.

The library also gives wrong results, with no error, for some formulas that Excel evaluates over arrays.
So a result is taken only from a formula that is made of parts on which it agrees with a spreadsheet.
"""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

SECONDS = 30

Cell = tuple[str, int, int]
"""A sheet's name, and a row and a column from 1."""
Result = float | str | bool | dict[str, str] | None
"""A date is its serial number, an error is as in {"error": "#N/A"}, and None is no result that is sure."""

_ON_SINGLE_VALUES = """
    ABS CEILING CHOOSE CONCATENATE DATE DATEDIF DAY DAYS EDATE EOMONTH EXP FALSE FIND FLOOR FV HYPERLINK IF
    IFERROR IFNA IFS INT IPMT ISBLANK ISERROR ISNA ISNUMBER ISTEXT LEFT LEN LN LOWER MID MOD MONTH MROUND N NA
    NETWORKDAYS NOT PMT POWER PPMT PROPER PV RIGHT ROUND ROUNDDOWN ROUNDUP SEARCH SIGN SLN SQRT SUBSTITUTE
    SWITCH TEXT TIME TRIM TRUE TRUNC UPPER VALUE WEEKDAY YEAR YEARFRAC
"""
_ON_RANGES: dict[str, Callable[[int], bool]] = {
    "AND AVERAGE CONCAT COUNT COUNTA COUNTBLANK MAX MEDIAN MIN OR PRODUCT SUM SUMPRODUCT": lambda at: True,
    "NPV SUBTOTAL": lambda at: at > 0,
    "AVERAGEIF COUNTIF COUNTIFS SUMIF": lambda at: at % 2 == 0,
    "AVERAGEIFS MAXIFS MINIFS SUMIFS": lambda at: at == 0 or at % 2 == 1,
    "INDEX LARGE SMALL": lambda at: at == 0,
    "HLOOKUP MATCH VLOOKUP": lambda at: at == 1,
    "XLOOKUP": lambda at: at in (1, 2),
    _ON_SINGLE_VALUES: lambda at: False,
}
_TAKES_A_RANGE = {name: test for names, test in _ON_RANGES.items() for name in names.split()}
"""The functions that are computed, and which of their arguments may be ranges. None is volatile."""
_COMPARISONS = {"=": "TRUE", "<=": "TRUE", ">=": "TRUE", "<>": "FALSE", "<": "FALSE", ">": "FALSE"}
"""Each with its result for equal numbers."""
_OPERATORS = {"+", "-", "*", "/", "^", "&", "%", *_COMPARISONS}
_ERRORS = {"Div": "#DIV/0!", "Na": "#N/A", "Num": "#NUM!"}
"""Any other error may be the library's own, as for text that Excel would take as a number."""
_ROW_NUMBER = re.compile(r"(?<![\w.])(\$?[A-Z]{1,3}\$?)\d+(?![\w(])")
_ALL = 2**31


class Request(NamedTuple):
    """What to compute.

    Attributes:
        formulas: Every cell that a formula fills.
        in_arrays: Those of them that an array formula fills.
        linked: Those that refer to another file.
        date_system: The year from which days are counted, "1900" or "1904".
    """

    formulas: Sequence[Cell]
    in_arrays: Sequence[Cell]
    linked: Sequence[Cell]
    date_system: str


def compute(workbook: bytes, request: Request) -> list[Result]:
    """The result of each of the request's formulas."""
    message = json.dumps(request).encode() + b"\n" + workbook
    try:
        command = [sys.executable, "-P", __file__]
        reply = subprocess.run(command, input=message, capture_output=True, check=True, timeout=SECONDS)
    except (subprocess.SubprocessError, OSError):
        return [None] * len(request.formulas)
    results: list[Result] = json.loads(reply.stdout)
    return results


class _Unsure(Exception):
    """The library may compute this formula otherwise than Excel does."""


class _Translation:
    """One formula, spelt so that the library gives Excel's result. Raises `_Unsure` if that cannot be."""

    def __init__(self, formula: str, names: Mapping[str, str]) -> None:
        import formualizer

        self._names = names
        self.compares = self.uses_names = False
        try:
            tree = formualizer.parse(formula)
        except formualizer.ParserError as error:
            raise _Unsure from error
        self.text = "=" + self._spelt(tree)

    def _spelt(self, node: Any, *, may_be_range: bool = False, in_array: bool = False) -> str:
        match node.node_type():
            case "Function":
                return self._call(node)
            case "BinaryOp" | "UnaryOp" if node.get_operator() in _OPERATORS:
                return self._operation(node, in_array)
            case "Reference":
                self._check_reference(node, may_be_range or in_array)
            case "Literal" | "Omitted":
                pass
            case _:
                raise _Unsure
        return str(node.to_formula()[1:])

    def _call(self, node: Any) -> str:
        name = node.get_function_name().upper().removeprefix("_XLFN.")
        if name not in _TAKES_A_RANGE:
            raise _Unsure
        arguments = (
            self._spelt(argument, may_be_range=_TAKES_A_RANGE[name](at), in_array=name == "SUMPRODUCT")
            for at, argument in enumerate(node.children())
        )
        return f"{name}({','.join(arguments)})"

    def _operation(self, node: Any, in_array: bool) -> str:
        operator = node.get_operator()
        left, *others = (self._spelt(operand, in_array=in_array) for operand in node.children())
        if not others:
            return f"({left}%)" if operator == "%" else f"({operator}{left})"
        right = others[0]
        if operator not in _COMPARISONS or in_array:
            return f"({left}{operator}{right})"
        self.compares = True  # To Excel, 0.1 + 0.2 equals 0.3.
        is_near = f"ABS({left}-{right})<1E-9+1E-14*ABS({left})"
        is_equal = f"IF(AND(ISNUMBER({left}),ISNUMBER({right})),{is_near},FALSE)"
        return f"IF({is_equal},{_COMPARISONS[operator]},{left}{operator}{right})"

    def _check_reference(self, node: Any, may_be_range: bool) -> None:
        kind, text = type(node.get_reference()).__name__, node.get_reference_string()
        if kind == "NamedRangeRef":
            self.uses_names, kind = True, self._names.get(text.upper(), "")
        if "[" in text or not (kind == "CellRef" or (kind == "RangeRef" and may_be_range)):
            raise _Unsure


def _results(workbook: bytes, request: Request) -> list[Result]:
    import formualizer

    formulas, unsure = request.formulas, {*request.in_arrays, *request.linked}
    settings = formualizer.EvaluationConfig()
    settings.date_system = request.date_system
    book = formualizer.Workbook.from_bytes(workbook, config=formualizer.WorkbookConfig(eval_config=settings))
    book.set_temporal_egress("serial")
    book.set_changelog_enabled(False)
    for cell in request.linked:
        book.set_value(*cell, 0)  # A formula that the library cannot resolve would stop all the others.
    book.get_eval_plan([])  # Until the graph is built, each look at a formula goes through all of them.
    by_name = _translate(book, formulas, unsure)
    for cell in unsure:
        book.set_value(*cell, 0)
    book.evaluate_all()
    values = {cell: book.get_value(*cell) for cell in formulas}
    unsure |= {cell for cell, value in values.items() if _result(value) is None}
    if unsure:  # The library does not list what depends on a cell through a defined name.
        unsure = _with_dependents(book, unsure | by_name)
    return [None if cell in unsure else _result(values[cell]) for cell in formulas]


def _translate(book: Any, formulas: Iterable[Cell], unsure: set[Cell]) -> set[Cell]:
    """Respells the formulas that need it, and adds to `unsure`. Returns those that use defined names."""
    names = _kinds_of_names(book)
    by_shape: dict[str, _Translation | None] = {}
    by_name = set()
    for cell in (cell for cell in formulas if cell not in unsure):
        formula = "=" + (book.get_formula(*cell) or "").removeprefix("=")
        if (shape := _ROW_NUMBER.sub(r"\1#", formula)) not in by_shape:
            try:
                by_shape[shape] = _Translation(formula, names)
            except (_Unsure, RecursionError):
                by_shape[shape] = None
        if (like := by_shape[shape]) is None:
            unsure.add(cell)
            continue
        if like.compares:
            book.set_formula(*cell, _Translation(formula, names).text)
        if like.uses_names:
            by_name.add(cell)
    return by_name


def _kinds_of_names(book: Any) -> dict[str, str]:
    """Of each defined name, the kind of reference that it stands for. A formula is none."""
    kinds = {"cell": "CellRef", "literal": "CellRef", "range": "RangeRef"}
    found: dict[str, str] = {}
    for entry in (entry for sheet in book.sheet_names for entry in book.get_named_ranges(sheet)):
        name, kind = entry["name"].upper(), kinds.get(entry["kind"], "")
        found[name] = kind if found.get(name, kind) == kind else ""
    return found


def _with_dependents(book: Any, cells: set[Cell]) -> set[Cell]:
    import formualizer

    found, waiting = set(cells), list(cells)
    while waiting:
        sheet, row, column = waiting.pop()
        quoted = sheet.replace("'", "''")
        address = f"'{quoted}'!{formualizer.CellRef(None, row, column).str_col}{row}"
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


if __name__ == "__main__":
    *lists, system = json.loads(sys.stdin.buffer.readline())
    every, arrays, links = ([(sheet, row, column) for sheet, row, column in cells] for cells in lists)
    print(json.dumps(_results(sys.stdin.buffer.read(), Request(every, arrays, links, system))))
