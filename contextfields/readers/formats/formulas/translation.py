"""Spells a formula so that the library gives a spreadsheet's result, or refuses it.

The library gives wrong results, with no error, for some formulas that Excel evaluates over arrays.
So a result is taken only from a formula that is made of parts on which it agrees with a spreadsheet.
The functions that are put in here are those of `arithmetic` and `watch`.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

import formualizer

_ON_SINGLE_VALUES = """
    ABS CEILING CHOOSE CONCATENATE DATE DATEDIF DAY DAYS EDATE EOMONTH EXP FALSE FIND FLOOR FV HYPERLINK IF
    IFERROR IFNA IFS INT IPMT ISBLANK ISERROR ISNA ISNUMBER ISTEXT LEFT LEN LN LOWER MID MOD MONTH MROUND N NA
    NETWORKDAYS NOT PMT POWER PPMT PROPER PV RIGHT ROUND ROUNDDOWN ROUNDUP SEARCH SIGN SLN SQRT SUBSTITUTE
    SWITCH TEXT TIME TRIM TRUE TRUNC UPPER VALUE WEEKDAY YEAR YEARFRAC
"""
_Positions = Callable[[int], bool]


def _by_function(positions: Mapping[str, _Positions]) -> dict[str, _Positions]:
    return {name: test for names, test in positions.items() for name in names.split()}


_TAKES_A_RANGE = _by_function(
    {
        "AND AVERAGE CONCAT COUNT COUNTA COUNTBLANK MAX MEDIAN MIN OR PRODUCT SUM SUMPRODUCT": lambda at: (
            True
        ),
        "NPV SUBTOTAL": lambda at: at > 0,
        "AVERAGEIF COUNTIF COUNTIFS SUMIF": lambda at: at % 2 == 0,
        "AVERAGEIFS MAXIFS MINIFS SUMIFS": lambda at: at == 0 or at % 2 == 1,
        "INDEX LARGE SMALL": lambda at: at == 0,
        "HLOOKUP MATCH VLOOKUP": lambda at: at == 1,
        "XLOOKUP": lambda at: at in (1, 2),
        _ON_SINGLE_VALUES: lambda at: False,
    }
)
"""The functions that are computed, and which of their arguments may be ranges. None is volatile."""
_TAKES_TEXT = _by_function(
    {
        "CONCAT CONCATENATE LEN LOWER PROPER TRIM UPPER": lambda at: True,
        "LEFT MID RIGHT": lambda at: at == 0,
        "FIND SEARCH": lambda at: at < 2,
        "SUBSTITUTE": lambda at: at < 3,
    }
)
_TAKES_A_WHOLE_NUMBER = _by_function(
    {
        "DATE DAY EDATE EOMONTH MONTH NOT SIGN TIME WEEKDAY YEAR": lambda at: True,
        "CHOOSE IF": lambda at: at == 0,
        "INDEX LARGE LEFT MID RIGHT SMALL": lambda at: at > 0,
        "HLOOKUP VLOOKUP": lambda at: at == 2,
    }
)
"""Arguments that are cut to a whole number, or compared with 0."""
_TAKES_A_CRITERION = _by_function(
    {
        "AVERAGEIF COUNTIF COUNTIFS SUMIF": lambda at: at % 2 == 1,
        "AVERAGEIFS MAXIFS MINIFS SUMIFS": lambda at: at > 0 and at % 2 == 0,
    }
)
_LOOKUPS = {"HLOOKUP", "MATCH", "VLOOKUP", "XLOOKUP"}
_VARYING = {"DATEDIF", "PROPER", "TEXT", "VALUE", "YEARFRAC"}
"""Their results depend on the spreadsheet, or on its language."""
_COMPARISONS = {"=": "TRUE", "<=": "TRUE", ">=": "TRUE", "<>": "FALSE", "<": "FALSE", ">": "FALSE"}
"""Each with its result for equal numbers."""
_OPERATORS = {"+", "-", "*", "/", "^", "&", "%", *_COMPARISONS}
_CORNERS = re.compile(r"\$?([A-Z]+)\$?\d*(?::\$?([A-Z]+)\$?\d*)?")


class Unsure(Exception):
    """Raised for a formula that the library may compute differently from Excel."""


class Translation:
    """One formula, spelt anew. Raises `Unsure` if that cannot be.

    Attributes:
        text: The new spelling. It passes `number` to the functions of `watch`.
        is_respelt: The library needs `text` in place of the formula.
        varies: Another spreadsheet, or one in another language, may give another result.
        adds_visible_rows: Its result depends on which rows are hidden.
    """

    def __init__(self, formula: str, number: int, names: Mapping[str, str]) -> None:
        self._names, self._number = names, number
        self.is_respelt = self.uses_names = self.varies = self.adds_visible_rows = False
        try:
            tree = formualizer.parse(formula)
        except formualizer.ParserError as error:
            raise Unsure from error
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
                raise Unsure
        return str(node.to_formula()[1:])

    def _call(self, node: Any) -> str:
        name = node.get_function_name().upper().removeprefix("_XLFN.")
        if name not in _TAKES_A_RANGE:
            raise Unsure
        self.varies |= name in _VARYING
        self.adds_visible_rows |= name == "SUBTOTAL"
        nodes = node.children()
        call = f"{name}({','.join(self._argument(name, nodes, at) for at in range(len(nodes)))})"
        for factor in filter(self._kind, nodes if name == "SUMPRODUCT" else []):
            call = self._in_range("MULTIPLIED", call, factor)
        return call

    def _argument(self, name: str, nodes: list[Any], at: int) -> str:
        def is_in(table: Mapping[str, _Positions]) -> bool:
            return name in table and table[name](at)

        node = nodes[at]
        text = self._spelt(node, may_be_range=is_in(_TAKES_A_RANGE), in_array=name == "SUMPRODUCT")
        if not text:
            return text
        if name == "SUMPRODUCT" and node.node_type() == "BinaryOp" and node.get_operator() in _COMPARISONS:
            raise Unsure  # Excel counts no truth value, and other spreadsheets do.
        if is_in(_TAKES_TEXT):
            return self._watched("AS_TEXT", text)
        if is_in(_TAKES_A_CRITERION):
            return self._in_range("SOUGHT", text, nodes[at - 1])
        if name in _LOOKUPS and at == 0 and nodes[1:]:
            return self._in_range("SOUGHT", text, nodes[1])
        if is_in(_TAKES_A_WHOLE_NUMBER) and node.node_type() != "Literal":
            return self._watched("WHOLE", text)
        return text

    def _operation(self, node: Any, in_array: bool) -> str:
        operator, nodes = node.get_operator(), node.children()
        left, *others = (self._spelt(operand, in_array=in_array) for operand in nodes)
        if not others:
            return f"({left}%)" if operator == "%" else f"({operator}{left})"
        right = others[0]
        if operator == "&":
            return f"({self._watched('AS_TEXT', left)}&{self._watched('AS_TEXT', right)})"
        if operator not in _COMPARISONS:
            return f"({left}{operator}{right})"
        if not in_array:
            self.is_respelt = True
            return f"IF(IS_NEAR({left},{right}),{_COMPARISONS[operator]},{left}{operator}{right})"
        if self._kind(nodes[0]) == "RangeRef":
            return f"({left}{operator}{self._in_range('SOUGHT', right, nodes[0])})"
        if self._kind(nodes[1]) == "RangeRef":
            return f"({self._in_range('SOUGHT', left, nodes[1])}{operator}{right})"
        return f"({self._watched('COMPARED', left, right)}{operator}{right})"

    def _in_range(self, function: str, value: str, among: Any) -> str:
        """A call that watches a value together with a range.

        The range's whole columns stand for it, so that formulas can share them.
        """
        if not self._kind(among):
            raise Unsure
        area = among.to_formula()[1:]
        if type(among.get_reference()).__name__ == "NamedRangeRef":
            return self._watched(function, value, _literal(area), "TRUE")
        sheet, mark, cells = area.rpartition("!")
        if corners := _CORNERS.fullmatch(cells):
            cells = f"{corners[1]}:{corners[2] or corners[1]}"
        return self._watched(function, value, _literal(sheet + mark + cells), "TRUE" if sheet else "FALSE")

    def _watched(self, function: str, *arguments: str) -> str:
        self.is_respelt = True
        return f"{function}({self._number},{','.join(arguments)})"

    def _kind(self, node: Any) -> str:
        """What a reference or a defined name stands for. It is empty for anything else."""
        if node.node_type() != "Reference":
            return ""
        kind = type(node.get_reference()).__name__
        return self._names.get(node.get_reference_string().upper(), "") if kind == "NamedRangeRef" else kind

    def _check_reference(self, node: Any, may_be_range: bool) -> None:
        self.uses_names |= type(node.get_reference()).__name__ == "NamedRangeRef"
        kind = self._kind(node)
        if "[" in node.get_reference_string() or not (
            kind == "CellRef" or (kind == "RangeRef" and may_be_range)
        ):
            raise Unsure


def quoted_sheet(name: str) -> str:
    return "'" + name.replace("'", "''") + "'"


def _literal(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
