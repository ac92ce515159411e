"""The figures, names and verdicts that a statement spells out, and that could have come from data."""

import ast
import re
from collections.abc import Collection, Iterator

from rlm.evidence.analysis.stale_literals import texts_in
from rlm.support.printed import FIGURE, number, shows_text, significant_digits
from rlm.views.code.statements import Statement

_TAKES_NO_DATA = {"round", "range", "quantile", "astype", "agg", "replace"}
_EVERYDAY = {0, 1, 100}
_DISTINCT_DIGITS = 3
"""How many significant digits a figure needs, so that it is in a table by no accident."""
_PROPER_NAME = re.compile(r"\b[A-Z][\w&'.-]*\w(?: (?:& )?[A-Z][\w&'.-]*\w)*")
_VERDICT = re.compile(
    r"\b(?:there (?:are|is|were|was) no|no \w+ (?:were|was|found)|none of|clean|reconciles|balances?d)\b",
    re.IGNORECASE,
)


def figures_in(statement: Statement) -> Iterator[tuple[str, bool]]:
    """The figures that a statement spells out, each with whether it is distinct enough to seek in a table."""
    matched = {
        id(side)
        for node in statement.walk()
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.NotEq | ast.In | ast.NotIn)
        for side in ast.walk(node)
    }
    for node in _data_in(statement):
        match node:
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
                written = [repr(-value)]
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                written = [repr(value)]
            case ast.Constant(value=str(text)):
                written = [figure for figure in FIGURE.findall(text) if _is_distinct(figure)]
            case _:
                continue
        for figure in filter(FIGURE.fullmatch, written):
            size = abs(number(figure))
            if size not in _EVERYDAY and not (size == int(size) and 1900 <= size <= 2100):
                yield figure, _is_distinct(figure) or (id(node) in matched and size >= 10)


def names_in(statement: Statement, known: Collection[str]) -> list[str]:
    """A statement's texts, less a pattern's marks, and the names in its sentences.

    `known` are the data's values.
    """
    found = []
    for text in texts_in(_data_in(statement)):
        found.append(text.strip("%^$"))
        if len(text.split()) > 2 and not re.search(r"\bFROM\b", text):
            inside = [
                value for value in known if value[:1].isupper() and value in text and shows_text(text, value)
            ]
            found += inside or _PROPER_NAME.findall(text)
    return [name for name in dict.fromkeys(found) if len(name) > 1]


def verdicts_in(statement: Statement) -> Iterator[ast.expr]:
    """Finds each yes or no that is typed into an answer which no condition chose."""
    match statement.nodes[-1:]:
        case [ast.Expr(value=ast.Call(func=ast.Name(id="final"), args=[value, *_]))]:
            pending = [value]
        case _:
            return
    while pending:
        match node := pending.pop():
            case ast.Constant(value=bool()):
                yield node
            case ast.Constant(value=str(text)) if _VERDICT.search(text):
                yield node
            case (
                ast.Dict(values=parts)
                | ast.List(elts=parts)
                | ast.Tuple(elts=parts)
                | ast.JoinedStr(values=parts)
            ):
                pending += parts
            case ast.BinOp(op=ast.Add()):
                pending += [node.left, node.right]


def _is_distinct(figure: str) -> bool:
    return significant_digits(figure) >= _DISTINCT_DIGITS


def _data_in(statement: Statement) -> Iterator[ast.AST]:
    """A statement's nodes, less those that say how to compute: options, positions and decimal places."""
    pending: list[ast.AST] = list(statement.nodes)
    while pending:
        yield (node := pending.pop())
        match node:
            case ast.Call(func=ast.Name(id="round"), args=arguments):
                pending += arguments[:1]
            case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)) if name in _TAKES_NO_DATA:
                pending.append(node.func)
            case ast.keyword(arg=name, value=ast.Constant()) if name not in ("value", "other", "index"):
                pass
            case ast.Subscript(value=whole, slice=ast.Slice() | ast.Constant(value=int())):
                pending.append(whole)
            case ast.Dict(keys=keys, values=values):
                # A key in lower case is a label of the model's own, as in {"total": ...}.
                pending += [*values, *(key for key in keys if key and not ast.unparse(key).islower())]
            case ast.FormattedValue(value=value):
                pending.append(value)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant()):
                pass
            case _:
                pending += ast.iter_child_nodes(node)
