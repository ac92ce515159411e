"""Finds the numbers by which a step picks or counts the rows of the old data."""

import ast
from collections.abc import Collection, Iterator

from rlm.support.printed import is_named
from rlm.views.code.statements import Statement

_LAST_ROWS = 2
"""The most rows that a step may leave off a table's end, and be taken to have cut them by number."""


def row_numbers(
    statement: Statement, task: str, counts: Collection[int], *, is_ranked: bool
) -> Iterator[str]:
    """Words for each number by which a statement picks or counts the old rows.

    `counts` are the old numbers of rows. In a ranking, a position means a rank.
    """
    for node in statement.walk():
        if any(not is_named(str(row), task) for row in _rows_picked(node, counts, is_ranked=is_ranked)):
            yield f"`{_shortly(node)}`, which picks rows of the old data by their number"
        match node:
            case (
                ast.BinOp(op=ast.Div() | ast.FloorDiv(), right=ast.Constant(value=int(count)))
                | ast.Assign(value=ast.Constant(value=int(count)))
            ) if count not in (0, 1, 100) and not is_named(str(count), task):
                if count in counts:
                    yield f"{count}, which was the number of rows in the old data"
                elif count + 1 in counts and count > 12:
                    yield f"{count}, which was one less than the number of rows in the old data"


def _rows_picked(node: ast.AST, counts: Collection[int], *, is_ranked: bool) -> list[int]:
    """The numbers of the rows that an expression picks.

    The first two rows are also where a grouping or a query puts its result, so to read those is safe.
    """
    match node:
        case ast.Call(func=ast.Attribute(attr="drop"), args=given, keywords=options):
            by_name = {option.arg: option.value for option in options}
            is_by_row = "columns" not in by_name and ast.unparse(by_name.get("axis", node)) not in (
                "1",
                "'columns'",
            )
            return _numbers(*given[:1], by_name.get("index"), by_name.get("labels")) if is_by_row else []
        case ast.Compare(left=ast.Attribute(attr="index"), comparators=given):
            return _numbers(*given)
        case ast.Call(func=ast.Attribute(value=ast.Attribute(attr="index"), attr="isin"), args=given):
            return _numbers(*given)
        case ast.Call(func=ast.Attribute(attr="head" | "tail"), args=given) if not is_ranked:
            return _near(_numbers(*given), counts)
        case ast.Subscript(value=ast.Attribute(attr="loc" | "at" | "iloc" | "iat" as how), slice=key):
            rows = key.elts[0] if isinstance(key, ast.Tuple) and key.elts else key
            if is_ranked and how.startswith("i"):
                return []
            if isinstance(rows, ast.Slice):
                return [
                    *(row for row in _numbers(rows.lower) if row > 1),
                    *_near(_numbers(rows.upper), counts),
                ]
            is_chosen = isinstance(node.ctx, ast.Store) or isinstance(rows, ast.List)
            return [row for row in _numbers(rows) if is_chosen or row > 1]
    return []


def _numbers(*nodes: ast.AST | None) -> list[int]:
    """The row numbers that are written out, alone or in a list.

    A year is a label of a grouping, and no row's.
    """
    found: list[int] = []
    for node in nodes:
        match node:
            case ast.Constant(value=int(row)) if not (isinstance(row, bool) or 1990 <= row <= 2100):
                found.append(row)
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                found += _numbers(*items)
            case ast.Subscript(value=ast.Attribute(attr="index"), slice=position):
                found += _numbers(position)
    return found


def _near(bounds: list[int], counts: Collection[int]) -> list[int]:
    return [
        bound for bound in bounds if bound > 1 and any(0 <= count - bound <= _LAST_ROWS for count in counts)
    ]


def _shortly(node: ast.AST) -> str:
    """An expression's code from its method or indexer on, without the table before it."""
    code = ast.unparse(node)
    match node:
        case ast.Call(func=ast.Attribute(value=table)) | ast.Subscript(value=ast.Attribute(value=table)):
            return code.removeprefix(ast.unparse(table)).removeprefix(".")[:80]
    return code[:80]
